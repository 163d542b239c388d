"""Measures `cytozoo app` in Chromium, and takes the manual's screenshots. Run it in a checkout.

python scripts/benchmarks/app.py [start limits scale gates screenshots]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import tifffile
from PIL import Image
from playwright.sync_api import BrowserContext, expect, sync_playwright

from scripts.benchmarks.app_user import PATIENCE_MS, User
from scripts.benchmarks.harness import CYTOZOO

DOCS = Path(__file__).parents[2] / "docs"
REPEATS = 5
KEPT = re.compile(r"^[\d,]+ kept$")
# A limit, and a value of it that drops everything.
LIMITS = {
    "nuclei": ("Minimum area", "9999"),
    "holography": ("Minimum area", "9999"),
    "deformability": ("Minimum radius", "99"),
}
LIMITS |= {"scatter": ("Flow rate", "10")}
SHOWS = "text => [...document.querySelectorAll('.heading')].some(heading => heading.innerText === text)"


@contextmanager
def app(browser: BrowserContext) -> Iterator[User]:
    with tempfile.TemporaryDirectory() as folder:
        command = [CYTOZOO, "app", "--no-browser"]
        environment = os.environ | {"XDG_STATE_HOME": folder}  # not the list of recent experiments
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            page = browser.new_page()
            try:
                page.goto(process.stdout.readline().split()[-1])
                yield User(page)
            finally:
                page.close()
                process.terminate()


def sample(user: User, assay: str) -> str:
    user.begins(assay)
    user.press("Try a simulated sample")
    return user.sees(KEPT)


def start(browser: BrowserContext) -> None:
    """From the command until the page has answered a click."""
    seconds = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        with app(browser) as user:
            user.page.get_by_role("button", name="Nuclei").click()
            user.page.wait_for_function(SHOWS, arg="New experiment: nuclei")
            seconds.append(time.perf_counter() - began)
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def limits(browser: BrowserContext) -> None:
    """From typing a limit until the preview shows its effect, with the pause that waits for more typing."""

    def measure(name: str, label: str, drastic: str) -> None:
        seconds, usual, kept = [], user.page.get_by_label(label).input_value(), user.sees(KEPT)
        for text, outcome in [(drastic, "0 kept"), (usual, kept)] * 2:
            began = time.perf_counter()
            user.type(label, text)
            user.page.wait_for_function(SHOWS, arg=outcome)
            seconds.append(time.perf_counter() - began)
        print(f"{name:<44}median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")

    import zoo

    with app(browser) as user, tempfile.TemporaryDirectory() as folder:
        for assay, limit in LIMITS.items():
            sample(user, assay)
            measure(f"{assay}, the sample", *limit)
        zoo.simulate("nuclei", folder, stacks=1)
        user.begins("nuclei")
        user.chooses(Path(folder, "stacks"))
        user.open("Preview")
        measure("nuclei, 500 in 10 x 1024 x 1024", *LIMITS["nuclei"])


def write_large_experiment(folder: Path) -> Path:
    """10,000 tiny images, and the tables of one of them repeated to a million nuclei."""
    import zoo
    from zoo.app.document import Document
    from zoo.app.experiment import Experiment

    (images := folder / "images").mkdir()
    files = [str(images / f"image_{number}.tif") for number in range(10_000)]
    tifffile.imwrite(files[0], np.pad(np.full((12, 12), 200, np.uint8), 26))
    tables = zoo.analyze("nuclei", files[0], folder / "large", segmenter="threshold").tables
    for file in files[1:]:
        shutil.copyfile(files[0], file)
    rng = np.random.default_rng(0)
    for name, each in {"counts": 1, "nuclei": 100}.items():
        table = tables[name][[0] * (each * len(files))].with_columns(file=pl.Series(np.repeat(files, each)))
        table = table.with_columns(pl.selectors.float() * pl.Series(rng.uniform(1, 2, len(table))))
        table.write_csv(folder / "large" / f"{name}.csv")
    document = Document("nuclei", [str(images)], {"segmenter": "threshold"})
    experiment = Experiment.create(folder / "large", document)
    experiment.tables()  # as the end of a run does
    return experiment.folder


def measure(user: User, step: Callable[[], object]) -> str:
    server = next(child for child in psutil.Process().children() if "app" in child.cmdline())
    began, used = time.perf_counter(), sum(server.cpu_times()[:2])
    step()
    user.page.wait_for_timeout(100)
    expect(user.page.locator(".busy")).to_have_count(0)
    return f"{time.perf_counter() - began:6.2f} s ({sum(server.cpu_times()[:2]) - used:.2f} s of CPU)"


def gates(browser: BrowserContext) -> None:
    """The Gates tab with a million simulated events of eight parameters, two gates and a population."""
    import zoo
    from zoo.app.document import Document
    from zoo.app.experiment import Experiment
    from zoo.io.tables.fcs import write_fcs

    rng = np.random.default_rng(0)
    events = {name: rng.normal(5e4, 1e4, 10**6) for name in ("FSC-A", "FSC-H", "SSC-A")}
    events |= {f"FL{n}-A": rng.normal(0, 100, 10**6) + rng.lognormal(5, 2, 10**6) for n in range(1, 6)}
    rules = {"gates.cells": "FSC-A, SSC-A in (2e4,2e4) (8e4,2e4) (8e4,7e4) (3e4,8e4)"}
    rules |= {"gates.single": "FSC-H in 3e4..", "populations.bright": "FL3-A in 1000.."}
    with tempfile.TemporaryDirectory() as folder, app(browser) as user:
        write_fcs(file := Path(folder, "tube.fcs"), pl.DataFrame(events))
        output, page = zoo.analyze("scatter", file, Path(folder, "out"), **rules).folder, user.page
        user.reopens(Experiment.create(output, Document("scatter", [str(file)], rules)).folder)
        steps = {
            "open, at first": partial(user.open, "Gates"),
            "open again": lambda: (user.open("Files"), user.open("Gates")),
            "logicle x": partial(user.pick, "x axis", "FL1-A"),
            "logicle y": partial(user.pick, "y axis", "FL2-A"),
            "drag a box": partial(user.drags, (300, 200), (700, 600), lets_go=False),
            "let go": lambda: (page.mouse.up(), user.press("Cancel"), user.press("Polygon")),
            "place corners": partial(user.clicks_picture, (200, 700), (900, 700), (900, 100)),
            "move the next": partial(page.mouse.move, 500, 250),
        }
        for name, step in steps.items():
            print(f"{name:<15}", measure(user, step), page.locator(".live").all_inner_texts())


def scale(browser: BrowserContext) -> None:
    """Each screen with 10,000 images and a million cells: the first time after a start, and again."""

    with tempfile.TemporaryDirectory() as folder, app(browser) as user:
        user.reopens(write_large_experiment(Path(folder)))
        steps = {tab: partial(user.open, tab) for tab in ("Run", "Files", "Preview", "Results")}
        steps |= {sheet: partial(user.press, sheet) for sheet in ("nuclei.csv", "All files", "Report")}
        steps |= {tab: partial(user.open, tab) for tab in ("Gates", "Compare", "Models")}
        rounds = [[measure(user, step) for step in steps.values()] for _ in range(2)]
        for name, *times in zip(steps, *rounds, strict=True):
            print(f"{name:<14}", *times)


def screenshots(browser: BrowserContext) -> None:
    """Writes docs/app_gates.png."""

    def save(name: str) -> None:
        user.waits()
        user.page.mouse.move(0, 0)
        user.page.wait_for_timeout(1000)
        picture = Image.open(BytesIO(user.page.screenshot())).convert("RGB")
        picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
            DOCS / f"app_{name}.png", optimize=True
        )

    with app(browser) as user:
        sample(user, "scatter")
        user.runs()
        user.open("Gates")
        user.sees("rows are kept")
        user.press("Polygon")
        user.draws((330, 520), (290, 300), (520, 90), (850, 170), (830, 520))
        user.type("Name", "bright")
        user.press("Save gate")
        user.sees(re.compile(r"^\d+ dropped"))
        save("gates")


def main(names: list[str]) -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser = chromium.new_context(viewport={"width": 1366, "height": 700})
        browser.set_default_timeout(PATIENCE_MS)
        for name in names or ["start", "limits"]:
            run = {run.__name__: run for run in (start, limits, scale, gates, screenshots)}[name]
            print(f"\n{name}: {run.__doc__}", flush=True)
            run(browser)


if __name__ == "__main__":
    main(sys.argv[1:])
