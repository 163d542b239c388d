"""One picture, mask, film or set of outlines, saved in every way, reads back the same."""

import csv
import json
import unicodedata
from zipfile import ZipFile

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.io.formats import FORMATS, FRAMES, SQUARE, frames, rois
from zoo.errors import UserError
from zoo.io.annotations.pairs import find_outlined
from zoo.io.files import find_files
from zoo.io.images import read_image, read_labels
from zoo.io.video.reading import VIDEO_SUFFIXES, gather_frames, open_video

MASK = np.zeros((12, 16), np.uint8)
MASK[2:7, 2:7] = 1
WHITE = np.full_like(MASK, 255)


def paletted(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(np.ravel(colours).tolist())
    return image


def shuffled_palette(grey):
    order = np.random.default_rng(0).permutation(256)
    return paletted(np.argsort(order).astype(np.uint8)[grey], order.repeat(3))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_as_a_viewer_shows_it(tmp_path, mode, orientation):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(FRAMES[0]).convert(mode).save(path := tmp_path / "a.JPG", exif=exif)
    with Image.open(path) as image:
        shown = np.array(ImageOps.exif_transpose(image).convert("L"))
    np.testing.assert_allclose(read_image(path)[0], shown, atol=1)


@pytest.mark.parametrize(("kind", "name"), [("PNG", "a.tif"), ("TIFF", "a.png"), ("BMP", "a.jpg")])
def test_a_renamed_picture(tmp_path, kind, name):
    Image.fromarray(FRAMES[0]).save(tmp_path / name, kind)
    np.testing.assert_array_equal(read_image(tmp_path / name)[0], FRAMES[0])
    np.testing.assert_array_equal(read_labels(tmp_path / name), FRAMES[0])
    assert frames(tmp_path / name)[0] == [FRAMES[0].tobytes()]


MASKS = {
    "1 bit": Image.fromarray(MASK > 0),
    "grey and alpha": Image.fromarray(np.dstack([255 * MASK, WHITE])),
    "white, in alpha": Image.fromarray(np.dstack([WHITE, WHITE, WHITE, 255 * MASK])),
    "black, in alpha": Image.fromarray(np.dstack([0 * MASK] * 3 + [255 * MASK])),
    "yellow on purple": paletted(MASK, [(68, 1, 84), (253, 231, 37)]).convert("RGBA"),
    "palette with white first": paletted(1 - MASK, [(255, 255, 255), (0, 0, 0)]),
    "inverting palette": paletted(MASK, [(255, 255, 255), (0, 0, 0)]),
}


@pytest.mark.parametrize("suffix", [".PNG", ".TIF"])
@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_however_it_was_drawn(tmp_path, kind, suffix):
    MASKS[kind].save(path := tmp_path / f"mask{suffix}")
    np.testing.assert_array_equal(read_labels(path) > 0, MASK > 0)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_one_bit_pictures(tmp_path, suffix):
    MASKS["1 bit"].save(path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(path)[0], MASK, strict=True)
    assert frames(path)[0] == [MASK.tobytes()]


def test_deep_planar_and_big_endian_masks(tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(np.dstack([MASK.astype("u2")] * 3)))
    tifffile.imwrite(tmp_path / "big.tif", MASK.astype("u2"), byteorder=">")
    tifffile.imwrite(tmp_path / "huge.tif", MASK * np.uint32(4_000_000_000))
    tifffile.imwrite(tmp_path / "planar.tif", [MASK] * 3, photometric="rgb", planarconfig=2, metadata=None)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_labels(path), MASK, path.name)


@pytest.mark.parametrize("suffix", [".TIF", ".PNG"])
@pytest.mark.parametrize("mode", ["P", "LA", "RGBA"])
def test_frames_in_any_mode(tmp_path, mode, suffix):
    pictures = [shuffled_palette(frame).convert(mode) for frame in FRAMES]
    for number, picture in enumerate(pictures, start=5):
        picture.copy().save(tmp_path / f"f{number}{suffix}")
    assert frames(tmp_path)[0] == [frame.tobytes() for frame in FRAMES]
    pictures[0].save(tmp_path / "all.tif", save_all=True, append_images=pictures[1:])
    assert frames(tmp_path / "all.tif")[0] == [frame.tobytes() for frame in FRAMES]


def test_big_endian_frames(tmp_path):
    deep = FRAMES.astype("u2") << 4
    for number, frame in enumerate(deep):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame, byteorder=">")
    assert frames(tmp_path)[0] == [frame.tobytes() for frame in deep]
    tifffile.imwrite(tmp_path / "all.tif", deep, byteorder=">", imagej=True)
    assert frames(tmp_path / "all.tif")[0] == [frame.tobytes() for frame in deep]


def test_an_avi_with_a_palette(tmp_path):
    palette = np.column_stack([np.full(256, 255), *[np.arange(256)] * 3]).astype(np.uint8)
    with av.open(tmp_path / "a.AVI", "w") as container:
        stream = container.add_stream("rawvideo", 30, height=32, width=48, pix_fmt="pal8")
        for frame in FRAMES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray((frame, palette), "pal8")))
    assert frames(tmp_path / "a.AVI")[0] == [frame.tobytes() for frame in FRAMES]


def test_channels_are_not_taken_for_frames(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES.reshape(4, 2, 32, 48), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(UserError, match="several channels"):
        frames(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["{}.png", "cells ({}).png", "{}_cam2.png", "img_channel0_time{}_z000.png"])
def test_the_frames_number_may_stand_anywhere(tmp_path, name):
    for number, frame in zip([7, 8, 9, 10, 11, 13, 14, 15], FRAMES, strict=True):
        Image.fromarray(frame).save(tmp_path / name.format(number))
    for litter in ("._" + name.format(7), "Thumbs.db", "desktop.ini"):
        (tmp_path / litter).write_bytes(b"litter")
    (recording,) = gather_frames(find_files([tmp_path], VIDEO_SUFFIXES))
    with open_video(recording) as video:
        np.testing.assert_array_equal(video.read(0, 8), FRAMES)
        assert video.numbers.tolist() == [0, 1, 2, 3, 4, 6, 7, 8]


def via_table(path, name, header=("Filename", "Region Shape Attributes")):
    with path.with_suffix(".CSV").open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([header, [name, json.dumps(SQUARE)]])


def via_with_text(path, name):
    shape = {key: str(value) for key, value in SQUARE.items()}
    path.write_text(
        json.dumps({"a": {"filename": name, "regions": [{"shape_attributes": shape}]}}), "utf-8-sig"
    )


def coco_with_text(path, name):
    outline = {"image_id": "1", "iscrowd": "0", "segmentation": [list("22727727")]}
    path.write_text(
        json.dumps({"images": [{"id": 1, "file_name": f"C:\\data\\{name}"}], "annotations": [outline]})
    )


@pytest.mark.parametrize("write", [via_table, via_with_text, coco_with_text])
def test_outlines_find_their_image(tmp_path, write):
    Image.fromarray(MASK).save(tmp_path / unicodedata.normalize("NFD", "Zellé 1.PNG"))
    write(tmp_path / "outlines.json", "zellé 1.png")
    (image,), notes = find_outlined(tmp_path)
    np.testing.assert_array_equal(image.labels(MASK.shape), MASK)
    assert not notes


def test_rois_zipped_in_finder(tmp_path):
    FORMATS["rois.zip"][0](clean := tmp_path / "clean.zip")
    with ZipFile(clean) as source, ZipFile(tmp_path / "Archive.ZIP", "w") as archive:
        archive.mkdir("set")
        for name in source.namelist():
            archive.writestr(f"set/{name}", source.read(name))
            archive.writestr(f"__MACOSX/set/._{name}", b"litter")
    assert rois(tmp_path / "Archive.ZIP") == rois(clean)
