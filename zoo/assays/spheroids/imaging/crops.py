"""The crop of a well's spheroid, or those of a field's organoids."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.assays.base import Findings
from zoo.assays.cropping import cut_crops
from zoo.assays.spheroids.readers.pictures import WellImage
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.io.crop_store import CropWriter


def add_crops(
    findings: Findings,
    picture: WellImage,
    labels: np.ndarray,
    settings: SpheroidSettings,
    folder: Path,
    stem: str,
) -> Findings:
    """A spheroid is named by its file alone, and is the first of the ``labels``."""
    if not settings.crops:
        return findings
    objects = findings.tables.get("objects")
    ids = [1] if objects is None else objects["id"].to_list()
    crops = CropWriter(folder, stem, [] if objects is None else ["id"])
    for number, crop in cut_crops(
        picture.channels, labels, ids if findings.tables["sizes"]["kept"][0] else []
    ):
        keys = [] if objects is None else [number]
        crops.add(keys, crop, picture.names, settings.pixel_size_um or picture.pixel_size_um)
    return replace(findings, tables=findings.tables | crops.tables)
