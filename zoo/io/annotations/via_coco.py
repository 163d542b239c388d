"""Outlines drawn in the VGG Image Annotator (versions 1 and 2, JSON or CSV) or saved as COCO JSON."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from skimage import draw

from zoo.io.damage import report_damage
from zoo.io.documents import read_user_json
from zoo.io.files import require_path
from zoo.io.tables.reading import is_workbook, read_table

ANNOTATION_SUFFIXES = (".json", ".csv")
Region = dict[str, Any]
"""VIA's shape attributes. COCO's objects take the names "polygons", "runs" and "crowd"."""

_VIA_COLUMN = "region_shape_attributes"
_VIA_HEADER = re.compile(rb"region[ _]shape[ _]attributes", re.IGNORECASE)
_MEASURES = re.compile(r"all_points_[xy]|[cr]?[xy]|width|height|r|theta")
_OUTLINES = ("polygon", "polyline", "rect", "circle", "ellipse", "polygons", "runs")


def read_annotations(path: str | Path) -> dict[str, list[Region]]:
    """Each image's regions, by its file name. Empty if the file is neither VIA's nor COCO's."""
    path = require_path(path)
    regions = defaultdict[str, list[Region]](list)
    with report_damage(path, "annotations"):
        for name, found in (
            _read_json_regions(path) if path.suffix.lower() == ".json" else _read_via_table(path)
        ):
            name = unicodedata.normalize("NFC", name.strip().replace("\\", "/"))
            regions[name] += [_normalise_region(region) for region in found if region]
    return dict(regions)


def is_outline(region: Region) -> bool:
    """Points and crowds outline no single object."""
    return region.get("name") in _OUTLINES


def draw_regions(regions: list[Region], shape: tuple[int, ...]) -> np.ndarray:
    """A label image. Where outlines overlap, the smaller object lies on top."""
    for region in regions:  # COCO states the image's size. On a resized one, the outlines would miss
        stated = tuple(int(side or 0) for side in region.get("image_size", shape))
        if all(stated) and stated != shape:
            raise ValueError(f"outlines drawn on {list(stated)} px for an image of {list(shape)} px")
    objects = [_rasterise_region(region, shape) for region in regions if is_outline(region)]
    labels = np.zeros(shape, np.int32)
    for number, pixels in enumerate(sorted(objects, key=lambda pixels: -len(pixels[0])), start=1):
        labels[pixels] = number
    return labels


def _read_json_regions(path: Path) -> Iterator[tuple[str, list[Region]]]:
    content = read_user_json(path, "annotations")
    if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
        names = {str(image["id"]): image["file_name"] for image in content["images"]}
        yield from ((name, []) for name in names.values())
        sizes = {str(image["id"]): [image.get("height"), image.get("width")] for image in content["images"]}
        for item in content["annotations"]:
            yield names[key := str(item["image_id"])], [{"image_size": sizes[key]} | _coco_region(item)]
    elif isinstance(content, dict):
        for image in content.get("_via_img_metadata", content).values():
            if isinstance(image, dict) and "regions" in image:
                regions = image["regions"]  # VIA 1 numbers them in a dict
                regions = regions.values() if isinstance(regions, dict) else regions
                yield image["filename"], [region["shape_attributes"] for region in regions]


def _read_via_table(path: Path) -> Iterator[tuple[str, list[Region]]]:
    with path.open("rb") as file:
        head = file.read(2**16).replace(b"\0", b"")
    if is_workbook(path) or _VIA_HEADER.search(head):
        table = read_table(path)
        names = table.text(table.find("#filename", "file_name") or "filename")
        for name, shape in zip(names, table.text(_VIA_COLUMN), strict=True):
            yield name, [json.loads(shape or "{}")]


def _normalise_region(region: Region) -> Region:
    """Scripts write numbers as text, and a lost point as null or NaN."""
    tidy = region | {key: _require_finite(value) for key, value in region.items() if _MEASURES.fullmatch(key)}
    if "parts" in region:
        tidy["parts"] = list(map(_require_finite, region["parts"]))
    return tidy | {"name": region["name"].strip().lower()}


def _require_finite(numbers: Any) -> Any:
    if not np.isfinite(array := np.array(numbers, float)).all():
        raise ValueError("an outline has a point that is no number")
    return array.tolist()


def _coco_region(annotation: dict[str, Any]) -> Region:
    outline = annotation.get("segmentation")
    if not outline:
        return {"name": "box without an outline"}
    if isinstance(outline, list):
        return {"name": "polygons", "parts": outline}
    # Tools that export masks mark single objects as crowds too, but COCO's own have plain counts.
    is_plain = isinstance(outline["counts"], list) and "attributes" not in annotation
    is_crowd = is_plain and int(annotation.get("iscrowd") or 0)
    return {"name": "crowd" if is_crowd else "runs", **outline}


def _rasterise_region(region: Region, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    match region["name"]:
        case "polygon" | "polyline":
            return draw.polygon(region["all_points_y"], region["all_points_x"], shape)
        case "rect":
            x, y = round(region["x"]), round(region["y"])
            right, bottom = x + round(region["width"]) - 1, y + round(region["height"]) - 1
            return draw.polygon([y, y, bottom, bottom], [x, right, right, x], shape)
        case "circle":
            return draw.disk((region["cy"], region["cx"]), region["r"], shape=shape)
        case "ellipse":
            y, x, radius_y, radius_x = (region[key] for key in ("cy", "cx", "ry", "rx"))
            return draw.ellipse(y, x, radius_y, radius_x, shape, rotation=-region.get("theta", 0))
        case "polygons":  # COCO puts a pixel's centre at 0.5
            corners = (np.reshape(part, (-1, 2)) - 0.5 for part in region["parts"])
            return tuple(np.hstack([draw.polygon(xy[:, 1], xy[:, 0], shape) for xy in corners]))
    counts = region["counts"]
    runs = list(map(int, counts)) if isinstance(counts, list) else _unpack_runs(counts)
    if tuple(map(int, region["size"])) != shape or sum(runs) != math.prod(shape):
        raise ValueError(f"a mask of {region['size']} px on an image of {list(shape)} px")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F").nonzero()


def _unpack_runs(text: str) -> list[int]:
    """COCO's text form: signed numbers in 5-bit digits, from the fourth on relative to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for digit in (ord(character) - 48 for character in text):
        value, shift = value | (digit & 31) << shift, shift + 5
        if not digit & 32:
            value -= (1 << shift) if digit & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
