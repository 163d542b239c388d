"""Measures `cytozoo app` in Chromium, and takes the manual's screenshots. Run it in a checkout.

python -m scripts.benchmarks.app [screens start limits screenshots]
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

import psutil
from PIL import Image
from playwright.sync_api import BrowserContext, expect, sync_playwright

from scripts.benchmarks.app_experiments import write_large_plate, write_large_tube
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

REST_S = 0.5
NOTE_CHANGES = """() => {
    if (!window.times) {
        const note = () => (times.changed = performance.now());
        const acts = () => (times.acted = note());
        // Vue sets some attributes again to what they were.
        const isNew = ({ attributeName: name, target, oldValue }) =>
            !name || target.getAttribute(name) !== oldValue;
        new MutationObserver((all) => all.some(isNew) && note()).observe(document.querySelector(".screen"), {
            subtree: true, childList: true, attributeOldValue: true, characterData: true });
        for (const kind of ["pointerdown", "pointermove"]) document.addEventListener(kind, acts, true);
        document.addEventListener("load", note, true);  // of a picture, or the report's frame
    }
    window.times = {}; }"""
SETTLED = """() => !document.querySelector(".busy") && times.changed > times.acted
    && performance.now() - times.changed > 500 && (times.changed - times.acted) / 1000"""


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


def measure(user: User, step: Callable[[], object]) -> tuple[float, float]:
    """The seconds from the click until the page has last changed, and those of the server's processor."""
    used = count_server_seconds()
    user.page.evaluate(NOTE_CHANGES)
    step()
    seconds = user.page.wait_for_function(SETTLED, polling=50).json_value()
    expect(user.page.locator(".message.problem, .banner, .empty")).to_have_count(0)
    return seconds, count_server_seconds() - used


def count_server_seconds() -> float:
    server = next(child for child in psutil.Process().children() if "app" in child.cmdline())
    return sum(server.cpu_times()[:2])


def wait_for_rest(user: User) -> float:
    """The seconds until the server has no more to do."""
    began, used = time.perf_counter(), -1.0
    while (now := count_server_seconds()) - used > 0.05:
        used = now
        user.page.wait_for_timeout(1000 * REST_S)
    return time.perf_counter() - began - REST_S


def time_steps(
    user: User, folder: Path, steps: dict[str, Callable[[], object]], once: dict[str, Callable[[], object]]
) -> None:
    """Prints rows of the manual's table: each of ``steps`` after a start and again, and then ``once``."""

    def report(name: str, *times: tuple[float, float]) -> None:
        cells = [f"{wall:.2f} ({processor:.2f})" for wall, processor in times]
        print(f"| {name} | {' | '.join([*cells, ''][:2])} |", flush=True)

    wait_for_rest(user)
    user.press("Open a folder")
    user.goes_to(folder)
    report("opening the experiment", measure(user, partial(user.press, "Choose this folder")))
    used = count_server_seconds()
    report("reading ahead, in the background", (wait_for_rest(user), count_server_seconds() - used))
    rounds = [[measure(user, step) for step in steps.values()] for _ in range(2)]
    for name, *times in zip(steps, *rounds, strict=True):
        report(name, *times)
    for name, step in once.items():
        report(name, measure(user, step))


def screens(browser: BrowserContext) -> None:
    """Each screen at scale: wall seconds in the browser, and in brackets those of the server's processor."""

    def open_tabs(*tabs: str) -> dict[str, Callable[[], object]]:
        return {tab: partial(user.open, tab) for tab in tabs}

    print("| | first time | again |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        plate, flow = write_large_plate(Path(folder)), write_large_tube(Path(folder))
        print("| **10,000 images with a million nuclei** | | |")
        with app(browser) as user:
            steps = open_tabs("Preview", "Plate", "Run", "Results")
            sheets = {"a million rows": "nuclei.csv", "all files": "All files", "the report": "Report"}
            steps |= {f"Results: {name}": partial(user.press, sheet) for name, sheet in sheets.items()}
            steps |= open_tabs("Gates", "Phenotypes")
            steps["Phenotypes: the scores"] = partial(user.press, "Scores")
            steps["Phenotypes: back to the cells"] = partial(user.press, "Sort cells")
            time_steps(user, plate, steps | open_tabs("Compare", "Models", "Files"), {})
        print("| **A million FCS events, under two gates** | | |")
        with app(browser) as user:
            drawing = {
                "Gates: a logicle axis": partial(user.pick, "x axis", "FL1-A"),
                "Gates: a box's percentage": partial(user.drags, (300, 200), (700, 600), lets_go=False),
            }
            time_steps(user, flow, open_tabs("Preview", "Compare", "Gates"), drawing)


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
        for name in names or ["screens"]:
            run = {run.__name__: run for run in (screens, start, limits, screenshots)}[name]
            print(f"\n{name}: {run.__doc__}", flush=True)
            run(browser)


if __name__ == "__main__":
    main(sys.argv[1:])
