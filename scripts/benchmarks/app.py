"""Measures `cytozoo app` in Chromium, and takes the manual's screenshots. Run it in a checkout.

python scripts/benchmarks/app.py [start limits screenshots]
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import BrowserContext, expect, sync_playwright

from scripts.benchmarks.app_user import PATIENCE_MS, User
from scripts.benchmarks.harness import CYTOZOO

DOCS = Path(__file__).parents[2] / "docs"
REPEATS = 5
KEPT = re.compile(r"^[\d,]+ kept$")
# A limit, and a value of it that drops everything.
LIMITS = {
    "nuclei": ("Min area", "9999"),
    "holography": ("Min area", "9999"),
    "deformability": ("Min radius", "99"),
}
LIMITS |= {"scatter": ("Flow rate", "10")}
SHOWS = "text => [...document.querySelectorAll('.heading')].some(heading => heading.innerText === text)"


@contextmanager
def app(browser: BrowserContext) -> Iterator[User]:
    with tempfile.TemporaryDirectory() as folder:
        command = [CYTOZOO, "app", "--no-browser"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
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
            user.page.wait_for_function(SHOWS, arg="Nuclei: files")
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


def screenshots(browser: BrowserContext) -> None:
    """Writes docs/app_*.png."""

    def save(name: str) -> None:
        user.waits()
        user.page.mouse.move(0, 0)
        user.page.wait_for_timeout(1000)
        picture = Image.open(BytesIO(user.page.screenshot())).convert("RGB")
        picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
            DOCS / f"app_{name}.png", optimize=True
        )

    with app(browser) as user:
        sample(user, "nuclei")
        user.type("Min area", 200)
        user.sees("dropped: small")
        user.page.locator(".side").first.evaluate(
            "side => { document.activeElement.blur(); side.scrollTop = 0; }"
        )
        corners = user.page.locator(".canvas .kept").get_attribute("d").split("Z")[3][1:].split()
        user.clicks_picture(
            [statistics.mean(float(corner.split(",")[axis]) for corner in corners) for axis in (0, 1)]
        )
        user.sees("touches_border")
        save("preview")
        sample(user, "scatter")
        user.runs()
        user.open("Gates")
        user.sees("rows are kept")
        user.press("Polygon")
        user.draws((300, 370), (250, 200), (480, 40), (760, 120), (740, 370))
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
            run = {run.__name__: run for run in (start, limits, screenshots)}[name]
            print(f"\n{name}: {run.__doc__}", flush=True)
            run(browser)


if __name__ == "__main__":
    main(sys.argv[1:])
