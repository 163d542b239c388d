"""Images that must be flagged, images that must not, and stained sections."""

import json
import re

import cv2
import numpy as np
import polars as pl
import pytest
import skimage.data
import tifffile
from PIL import Image
from skimage.color import hed2rgb

import zoo
from tests.outlines import ellipses, stained
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.assays.nuclei.viewer import preview
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.images import read_image
from zoo.processing.histology import is_stained_section

LABELS = ellipses(0, (160, 176), tries=25)


def blur(image, sigma_px):
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px)


def spoil_nuclei():
    """An image for each flag, and one for none."""
    rng, inside = np.random.default_rng(0), LABELS > 0
    fibres = np.float32(inside & (LABELS < 5))
    for ends in rng.integers(0, 160, (30, 2, 2)).tolist():
        cv2.line(fibres, *ends, 0.9, 3)
    lights = {
        "fine": blur(inside, 0.8),
        "out of focus": blur(inside, 4.5),
        "no nuclear stain": blur(fibres, 0.8),
        "noisy": inside + rng.normal(0, 1.2, inside.shape),
    }
    images = {name: rng.normal(5000 + 1000 * light, 10) for name, light in lights.items()}
    images["saturated"] = rng.normal(5000 + 1000 * blur(inside, 2), 10).clip(max=5150)
    return {name: image.astype(np.uint16) for name, image in images.items()}


def stain_section(eosin=0.03, dab_in=()):
    rng, is_brown = np.random.default_rng(0), np.isin(LABELS, dab_in)
    chromatin = 1 + blur(rng.normal(0, 0.5, LABELS.shape), 1)
    stroma = eosin * (LABELS == 0) * (1 + blur(rng.normal(0, 4, LABELS.shape), 2)).clip(0)
    stains = np.dstack([0.11 * ((LABELS > 0) & ~is_brown) * chromatin, stroma, 0.2 * is_brown * chromatin])
    return rng.normal(240 * hed2rgb(blur(stains, 0.7)), 1.5).clip(0, 255).astype(np.uint8)


def compress(rgb):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_COLOR)


@pytest.mark.slow
def test_spoilt_images_are_flagged_alike_by_both_commands_and_lead_the_report(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, image in (images := spoil_nuclei()).items():
        tifffile.imwrite(folder / f"{name}.tif", image)
    expected = {str(folder / f"{name}.tif"): None if name == "fine" else name for name in images}
    analysed = zoo.analyze("nuclei", folder, tmp_path / "analysed", channel=1, workers=1)
    predicted = zoo.predict("unet.nuclei", folder, output=tmp_path / "predicted")
    for result, table in ((analysed, "counts"), (predicted, "predictions")):
        assert dict(result.tables[table].select("file", "flags").rows()) == expected
        assert any("1 out of focus" in note for note in result.notes)
        first = re.split("<h2>", (result.folder / "report.html").read_text("utf-8"))[1]
        assert first.startswith("Flagged images")
        assert (first.count("<img"), "fine.tif" in first) == (4, False)


@pytest.mark.slow
def test_a_real_cytoplasmic_stain_is_flagged_and_large_nucleoli_are_not(real_data):
    model = zoo.load("unet.nuclei")
    cytoplasm = read_image(real_data / "plates/bbbc013/images/BBBC013_B01_s1_w1.tif")
    assert model.assess(cytoplasm)[1].flag == "no nuclear stain"
    assert model.assess(read_image(real_data / "nuclei/ctc_gold/images/N2DH-GOWT1_t01.png"))[1].flag is None


@pytest.mark.slow
def test_a_checkpoint_is_not_flagged_on_images_like_those_that_it_was_tuned_on():
    model, soft = zoo.load("unet.nuclei"), spoil_nuclei()["out of focus"]
    tuned = model.with_thresholds({"limits": model.calibrate_limits([soft, soft[::-1]])})
    assert model.assess(soft[None])[1].flag == "out of focus"
    assert tuned.assess(soft[None])[1].flag is None
    assert model.calibrate_limits([spoil_nuclei()["fine"]]) == {}


@pytest.mark.slow
def test_empty_fields_count_zero(tmp_path):
    rng, (y, x) = np.random.default_rng(0), np.indices((192, 192))
    fields = {
        "vignette": rng.poisson(100 + 200 * np.exp(-((y - 96) ** 2 + (x - 96) ** 2) / 9000)),
        "mottled": rng.poisson(100 + blur(rng.normal(0, 200, y.shape), 5)),
        "compressed": compress(np.dstack([rng.normal(7, 1.5, y.shape).astype(np.uint8)] * 3))[..., 1],
    }
    path = tmp_path / "empty.tif"
    tifffile.imwrite(path, np.uint16([*fields.values()]), imagej=True, metadata={"axes": "TYX"})
    assert zoo.analyze("nuclei", path, tmp_path / "out").summary["count"].to_list() == [0, 0, 0]
    one_nucleus = blur((y - 96) ** 2 + (x - 96) ** 2 < 70**2, 2)
    assert zoo.load("unet.nuclei").predict(rng.poisson(100 + 300 * one_nucleus)).max() == 1


def test_sections_are_told_from_colour_exports_of_fluorescence():
    grey = cv2.normalize(stained(LABELS), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    section, dark, other = stain_section(), 0 * grey, grey[::-1]
    toluidine = np.dstack([235 - grey * share for share in (0.8, 0.6, 0.2)]).astype(np.uint8)
    sections = {
        "H&E": section,
        "on glass": np.pad(stain_section(eosin=0), [(200, 200), (0, 0), (0, 0)], constant_values=240),
        "yellow lamp": section * [1, 0.9, 0.7],
        "16 bits": section.astype(np.uint16) * 16,
        "padded": np.pad(section, [(20, 20), (20, 20), (0, 0)]),
        "DAB": skimage.data.immunohistochemistry(),
        "toluidine blue": compress(toluidine),
    }
    others = {
        "blue": np.dstack([dark, dark, grey]),
        "merged": compress(np.dstack([other, other // 2, grey])),
        "on a grey background": np.dstack([120 + dark, 120 + other // 2, 120 + grey // 2]),
        "false colour": cv2.applyColorMap(grey, cv2.COLORMAP_VIRIDIS)[..., ::-1],
        "inverted grey": cv2.rectangle(compress(np.dstack([~grey] * 3)), (9, 9), (50, 13), (255, 0, 0), -1),
        "inverted, tinted": np.dstack([~grey] * 3) * [1, 0.9, 0.75],
        "inverted blue": ~np.dstack([dark, dark, grey]),
        "black": np.dstack([dark] * 3),
    }
    found = [name for name, rgb in (sections | others).items() if is_stained_section(np.moveaxis(rgb, 2, 0))]
    assert found == list(sections)


@pytest.mark.slow
def test_each_image_gets_its_model_and_a_section_its_stains(tmp_path):
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(stain_section(dab_in=[1, 2, 3])).save(section := folder / "a.png")
    negative = ~cv2.normalize(stained(LABELS), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    Image.fromarray(negative).convert("RGB").save(folder / "b.png")
    result = zoo.analyze("nuclei", folder, tmp_path / "out")
    counts = result.tables["counts"]
    assert counts["segmenter"].to_list() == ["unet.histology", "unet.nuclei"]
    assert counts["count"].to_list() == pytest.approx([LABELS.max()] * 2, abs=1)
    assert any("a.png: This is a stained section, so unet.histology" in note for note in result.notes)
    assert "unet.histology" in json.loads((result.folder / "run.json").read_text())["checkpoints"]
    nuclei = result.tables["nuclei"].filter(file=str(section))
    assert len(nuclei.filter(pl.col("mean_intensity_c3") > pl.col("mean_intensity_c1"))) == 3

    view = preview(InputFile(section, section, "a"), NucleiSettings()).view(0)
    assert (view.segmenter, view.labels.max()) == ("unet.histology", counts["count"][0])
    assert "stained section" in view.caption


@pytest.mark.slow
def test_a_named_segmenter_outlines_a_section_too(tmp_path):
    Image.fromarray(stain_section()).save(path := tmp_path / "a.png")
    for name in ("unet.nuclei", "threshold"):
        counts = zoo.analyze("nuclei", path, tmp_path / name, segmenter=name).tables["counts"]
        assert counts.select("segmenter", "count").row(0) == (name, pytest.approx(LABELS.max(), abs=2))
    with pytest.raises(UserError, match="channel="):
        zoo.analyze("nuclei", path, tmp_path / "paper", preset="paper")
