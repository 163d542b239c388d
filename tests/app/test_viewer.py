"""The viewer and its tools, in a browser."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from playwright.sync_api import expect

from zoo.app.page import APPLY
from zoo.io.images import read_labels
from zoo.pretrained.catalogue import folder_of
from zoo.pretrained.foundation import SAM, fetch_weights, is_downloaded

pytestmark = pytest.mark.slow

LEFT, RIGHT, SMALL, FREE = (30, 50), (80, 50), (55, 15), (100, 85)
ON_SCREEN = """(svg, [x, y]) => {
    const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
    return [point.x, point.y]; }"""
COLOUR = """(canvas, [x, y]) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data].slice(0, 3); }"""


def disc(x, y, radius):
    return np.hypot(*(np.mgrid[:100, :120] + 0.5 - np.reshape([y, x], (2, 1, 1)))) < radius


def save(path, names=("DAPI", "GFP"), times=1):
    """Three planes. The second channel has an object where the first has its left nucleus."""
    nuclei, other = disc(*LEFT, 14) | disc(*RIGHT, 14) | disc(*SMALL, 5), disc(*LEFT, 14) | disc(*FREE, 8)
    channels = [100 + 900 * nuclei, 50 + 3000 * other][: len(names)]
    pixels = np.array([[np.array(channels) + time] * 3 for time in range(times)], np.uint16)
    metadata = {"axes": "TZCYX", "Channel": {"Name": list(names)}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata)


def previews(user, folder, **settings):
    user.begins("nuclei")
    user.chooses(folder)
    saved = {"assay": "nuclei", "settings": {"segmenter": "threshold", **settings}}
    user.loads("mine.json", json.dumps(saved).encode())
    user.press(APPLY)
    user.sees("Loaded mine.json")
    user.open("Preview")
    user.sees(re.compile(r"^\d+ kept$"))


def locate(user, point):
    return user.page.locator(".canvas").evaluate(ON_SCREEN, point)


def drags(user, start, *points):
    mouse = user.page.mouse
    mouse.move(*locate(user, start))
    mouse.down()
    for point in points:
        mouse.move(*locate(user, point), steps=3)
    mouse.up()


def takes(user, key, tool):
    user.page.locator(".canvas").press(key)
    expect(user.page.get_by_role("button", name=tool, exact=True)).to_have_attribute("aria-pressed", "true")


def sees_colour(user, point, colour):
    canvas = user.page.locator(".stage canvas").element_handle()
    test = f"([canvas, at, colour]) => String(({COLOUR})(canvas, at)) === String(colour)"
    user.page.wait_for_function(test, arg=[canvas, locate(user, point), colour], timeout=20_000)


def test_channels_contrast_planes_and_values(user, tmp_path):
    page = user.page
    page.set_viewport_size({"width": 1024, "height": 640})
    save(tmp_path / "a.ome.tif", times=2)
    previews(user, tmp_path)
    user.sees("Outlined in: DAPI")
    expect(page.locator(".scale-bar")).to_have_text(re.compile(r"^\d+ µm$"))
    length_um = int(page.locator(".scale-bar").inner_text().split()[0])
    on_screen = locate(user, (length_um / 0.5, 0))[0] - locate(user, (0, 0))[0]
    assert page.locator(".scale-bar").bounding_box()["width"] == pytest.approx(on_screen, abs=1)
    assert page.locator(".screen").evaluate("screen => screen.scrollWidth <= screen.clientWidth")

    sees_colour(user, FREE, [0, 255, 0])
    user.press("GFP")
    sees_colour(user, FREE, [0, 0, 0])
    user.press("Contrast")
    dapi = page.get_by_role("group", name="DAPI")
    dapi.get_by_label("Colour").select_option("red")
    dapi.get_by_label("Brightest").fill("4600")
    page.keyboard.press("Tab")
    sees_colour(user, RIGHT, [51, 0, 0])
    page.keyboard.press("Escape")

    user.sees("Plane 1 of 3 (z = 0)")
    page.locator(".canvas").press(".")
    user.sees("Plane 2 of 3 (z = 1)")
    page.keyboard.press("PageDown")
    user.sees("Time point 2 of 2")
    page.mouse.move(*locate(user, (30.5, 50.5)))
    user.sees("x 30, y 50 · DAPI: 1001 · GFP: 3051")
    page.reload()
    user.sees("Time point 2 of 2")
    sees_colour(user, RIGHT, [51, 0, 0])


def test_a_large_image_shows_every_pixel_and_the_next_file_starts_afresh(user, tmp_path):
    page, picture = user.page, np.zeros((300, 4200), np.uint8)
    picture[100:140, 100:140] = picture[151, 2101] = 200
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(tmp_path / name, picture)
    previews(user, tmp_path)
    expect(page.locator(".scale-bar")).to_have_text(re.compile(r"^\d+ px$"))
    takes(user, "a", "Add")
    for _ in range(11):
        page.keyboard.press("+")
    sees_colour(user, (2101.5, 151.5), [255, 255, 255])
    sees_colour(user, (2100.5, 151.5), [0, 0, 0])
    user.clicks_picture((2090, 145), (2110, 145))
    expect(page.locator(".draft")).to_have_count(1)
    page.keyboard.press("n")
    expect(page.locator(".canvas")).to_have_attribute("viewBox", "0 0 4200 300")
    expect(page.locator(".draft")).to_have_count(0)


def test_tools_reach_the_tables_and_hit_no_other_object(user, tmp_path, cli):
    page = user.page
    save(tmp_path / "in" / "a.ome.tif")
    previews(user, tmp_path / "in", min_area_px="100")
    user.sees("1 dropped: small")
    expect(page.locator(".canvas .dropped")).to_have_attribute("d", re.compile("^M"))

    takes(user, "d", "Delete")
    page.mouse.dblclick(*locate(user, LEFT))
    user.sees("1 correction here")
    user.open("Files")
    user.sees("Found 1 input.")
    expect(page.get_by_role("button", name="Try a simulated sample")).to_have_count(0)  # it would replace it
    user.open("Preview")
    user.sets("channel", "GFP")
    user.sees("GFP seems to be no nuclear stain")
    user.sees("1 correction not applied")
    user.sees("2 kept")
    user.page.get_by_role("button", name=re.compile("^Undo")).click()
    user.sees("1 correction here")

    takes(user, "s", "Split")
    drags(user, (80, 30), (80, 70))
    user.sees("2 kept")
    takes(user, "m", "Merge")
    user.clicks_picture((74, 50))
    expect(page.locator(".canvas .marked")).to_have_attribute("d", re.compile("^M"))
    user.clicks_picture((86, 50))
    user.sees("1 kept")
    takes(user, "e", "Eraser")
    drags(user, (60, 38), (100, 38))
    user.sees("4 corrections here")
    takes(user, "b", "Brush")
    for key in ("Shift+ArrowDown", "Shift+ArrowDown", "Space"):
        page.keyboard.press(key)
    user.sees("2 kept")
    page.keyboard.press("Control+z")
    user.sees("4 corrections here")

    output = user.runs()
    assert pl.read_csv(output / "counts.csv")["count"].to_list() == [1]
    assert read_labels(output / "labels" / "a.ome.tif")[:, 38, 80].tolist() == [0, 1, 1]
    cli(*user.copies("analyze")[:-1], "again")
    assert Path("again/nuclei.csv").read_bytes() == (output / "nuclei.csv").read_bytes()


def test_a_file_without_the_channel_is_shown_and_offers_its_own(user, tmp_path):
    save(tmp_path / "a.ome.tif")
    save(tmp_path / "b.ome.tif", names=["Hoechst"])
    previews(user, tmp_path, channel="DAPI")
    user.press("Next file")
    user.sees("This file has no channel DAPI.")
    user.press("Count Hoechst")
    user.sees("Outlined in: Hoechst")
    user.press("Previous file")
    user.sees("Outlined in: DAPI")


def test_the_wand_asks_before_it_downloads(user, tmp_path):
    """That nothing connects is the server's own check."""
    save(tmp_path / "a.ome.tif")
    previews(user, tmp_path)
    user.press("Wand")
    user.sees("156 MB are fetched once")
    user.press("Cancel")
    user.waits()
    expect(user.page.get_by_role("button", name="Inspect")).to_have_attribute("aria-pressed", "true")


@pytest.fixture
def downloaded(server):
    repository = fetch_weights(SAM.name).parents[2]
    (link := server.hub / repository.name).symlink_to(repository)
    yield
    link.unlink()


@pytest.mark.skipif(not is_downloaded(), reason="sam2.tiny is not downloaded")
def test_the_wand_outlines_from_a_click_and_from_a_box(user, tmp_path, downloaded):
    tifffile.imwrite(tmp_path / "a.tif", (20 + 200 * (disc(*LEFT, 14) | disc(*RIGHT, 14))).astype(np.uint8))
    previews(user, tmp_path, min_area_px="5000")
    takes(user, "w", "Wand")
    user.sees("Ready: click")
    user.clicks_picture(LEFT)
    user.sees("1 kept")
    drags(user, (64, 34), (96, 66))
    user.sees("2 kept")
    takes(user, "i", "Inspect")
    user.clicks_picture(RIGHT)
    area = re.search(r"Area \(px\S*\s+(\d+)", user.page.locator(".facts").inner_text())[1]
    assert int(area) == pytest.approx(disc(*RIGHT, 14).sum(), rel=0.12)


def test_the_training_folder_grows_and_a_spared_file_judges_the_model(user, tmp_path):
    def saves():
        user.press("Save as training folder")
        user.type("Folder", tmp_path / "training")
        user.press("Save")

    for name in "ab":
        save(tmp_path / name / f"{name}.ome.tif")
    for count, name in enumerate("ab", start=1):  # two experiments, as after a restart
        previews(user, tmp_path / name)
        takes(user, "d", "Delete")
        user.clicks_picture(SMALL)
        user.sees("1 correction here")
        saves()
        user.sees(f"Images saved: 1. The folder now holds {count}.")

    user.press("Fine-tune on these")
    user.sees("Fine-tuning")
    words = user.copies("train")
    user.press("Cancel")
    data = Path(next(word for word in words if word.startswith("data.path=")).partition("=")[2])
    assert "init=unet.nuclei" in words
    assert [path.name for path in (data / "masks").iterdir()] == ["of_a.ome"]
    shutil.copytree(
        folder_of("unet.nuclei"), Path(words[-1], "checkpoint")
    )  # in place of minutes of training
    Path(words[-1], "run.json").write_text("{}")
    user.page.reload()
    user.press("Before and after")
    user.sees("The model did not learn from this file.")
    expect(user.page.get_by_text("It matches 2 of your 2 outlines")).to_have_count(2)
    user.press("Use this model")
    user.sees("is in use")

    (tmp_path / "b" / "b.ome.tif").rename(tmp_path / "b" / "c.ome.tif")
    user.open("Files")
    user.open("Preview")
    user.sees("1 correction kept for files that are no longer chosen")
    saves()
    user.sees("so nothing was saved")
