"""Times the app's wand, and takes the picture of its viewer. Run it in a checkout.

python -m scripts.benchmarks.app_outlines [wand screenshot]
"""

import asyncio
import shutil
import statistics
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.ndimage import find_objects

import zoo
from scripts.benchmarks.app import DOCS, KEPT, app
from scripts.benchmarks.app_user import PATIENCE_MS, User
from zoo.app.outlines import outline_paths
from zoo.app.wand import Wand, choose_window

FIELD = {"nuclei": 45, "frame_shape": (400, 560), "photons": 200}
NAMES = ["DAPI", "GFP reporter", "Cy5 foci"]


def simulate_field(folder: Path) -> np.ndarray:
    """One well's channels."""
    zoo.simulate("nuclei", folder, plate=True, replicates=1, doses_um=[0.1], **FIELD)
    return np.stack([tifffile.imread(path) for path in sorted(folder.glob("images/*A02*"))[: len(NAMES)]])


def wand(folder: Path) -> None:
    """Processor time from a prompt to its outline's path, once the image is ready."""

    async def measure() -> None:
        tool, window = Wand(), choose_window(plane.shape, None)
        for step in ("loading and the first image", "another image"):
            began = time.process_time()
            await tool.prepare(plane if step == "another image" else plane[::-1], window)
            print(f"{step}: {time.process_time() - began:.1f} s")
        for name, prompts in (("click", [[np.mean(box, axis=0)] for box in boxes]), ("box", boxes)):
            seconds = []
            for points in prompts:
                began = time.process_time()
                outline_paths((await tool.outline(plane, window, points)).view(np.uint8))
                seconds.append(time.process_time() - began)
            print(f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")

    plane = simulate_field(folder)[0]
    found = find_objects(zoo.load("unet.nuclei").predict(plane))[10:20]
    boxes = [[(columns.start, rows.start), (columns.stop, rows.stop)] for rows, columns in found]
    asyncio.run(measure())


def screenshot(folder: Path) -> None:
    """Writes docs/app_preview.png."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser = chromium.new_context(viewport={"width": 1366, "height": 700})
        browser.set_default_timeout(PATIENCE_MS)
        with app(browser) as user:
            take_picture(user, folder)


def take_picture(user: User, folder: Path) -> None:
    def find_centre(number: int) -> np.ndarray:
        corners = user.page.locator(".canvas .kept").get_attribute("d").split("Z")[number][1:].split()
        return np.mean([[float(value) for value in corner.split(",")] for corner in corners], axis=0)

    metadata = {"axes": "CYX", "Channel": {"Name": NAMES}, "PhysicalSizeX": 0.38, "PhysicalSizeY": 0.38}
    (folder / "plate").mkdir()
    field = simulate_field(folder / "simulated")
    tifffile.imwrite(
        folder / "plate" / "simulated_A02.ome.tif", field, photometric="minisblack", metadata=metadata
    )
    user.begins("nuclei")
    user.chooses(folder / "plate")
    user.open("Preview")
    user.sees(KEPT)
    user.clicks_picture(find_centre(20).tolist())
    user.sees("Touches border")
    user.waits()
    user.page.wait_for_timeout(2000)
    picture = Image.open(BytesIO(user.page.screenshot())).convert("RGB")
    picture.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3).save(DOCS / "app_preview.png", optimize=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["wand"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"wand": wand, "screenshot": screenshot}[name](Path(scratch))
