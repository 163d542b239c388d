"""Outlines as GeoJSON, which QuPath opens as detections."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, repeat
from math import isfinite
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from zoo.io.annotations.rois import Roi, trace_edges
from zoo.io.files import atomic_write


@contextmanager
def geojson_writer(path: Path) -> Iterator[Callable[[Roi, str, Mapping[str, Any]], None]]:
    """A function that adds an outline to a FeatureCollection, with its class and the numbers of its row."""
    separators = chain([""], repeat(",\n"))
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8") as file:

        def add(roi: Roi, kind: str, row: Mapping[str, Any]) -> None:
            file.write(next(separators) + json.dumps(_build_feature(roi, kind, row), separators=(",", ":")))

        file.write('{"type":"FeatureCollection","features":[\n')
        yield add
        file.write("\n]}\n")


def _build_feature(roi: Roi, kind: str, row: Mapping[str, Any]) -> dict[str, Any]:
    parts = [[ring] for ring in _trace_rings(roi)]
    geometry = {
        "type": "Polygon" if len(parts) == 1 else "MultiPolygon",
        "coordinates": parts[0] if len(parts) == 1 else parts,
        "plane": {"c": -1, "z": roi.plane or 0, "t": roi.time or 0},  # -1 is every channel
    }
    numbers = {name: float(value) for name, value in row.items() if isinstance(value, int | float)}
    properties = {
        "objectType": "detection",
        "name": roi.name,
        "classification": {"name": kind, "color": roi.colour},
        "measurements": {name: value for name, value in numbers.items() if isfinite(value)},
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _trace_rings(roi: Roi) -> Iterator[list[list[int]]]:
    """A valid ring does not touch itself. So holes are filled, and pixels that share only a corner part."""
    outside = np.pad(roi.mask.astype(np.uint8), 1)
    cv2.floodFill(outside, None, (0, 0), (2,))
    count, parts = cv2.connectedComponents((outside[1:-1, 1:-1] != 2).astype(np.uint8), connectivity=4)
    for part in range(1, count):
        (corners,) = trace_edges(parts == part, roi.box)
        corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)].tolist()
        yield [*corners, corners[0]]
