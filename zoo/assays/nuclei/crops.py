"""What a classifier sees of a nucleus: its crop, or its measurements."""

import polars as pl

from zoo.assays.base import CellFacts
from zoo.assays.cropping import cut_crops
from zoo.assays.nuclei.counting import Count
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.io.crop_store import CropWriter
from zoo.io.files import InputFile
from zoo.io.image_formats.stack import Stack
from zoo.io.images import open_stacks

NUCLEUS = ("series", "time", "id")
CONTEXT = 2.0
"""Wide enough for the cytoplasm around it."""
_SIZES = "area_(px|um2)|volume_(voxels|um3)"
_PROFILE = r"(AreaShape|Intensity|Texture|RadialDistribution|Correlation|Neighbors)_\w+"
FEATURES = (_SIZES, r"(?!illumination|background|nuclear_ratio|probability)[a-z_]+_c\d+", _PROFILE)
"""The background would tell the image, and not the cell. A cell without signal has no nuclear ratio."""


def write_crops(
    crops: CropWriter, count: Count, nuclei: pl.DataFrame, stack: Stack, pixel_um: float | None
) -> None:
    """Of one time point's kept ``nuclei``. A stained section keeps its colours."""
    image, kept = count.channels if count.rgb is None else count.rgb, nuclei.filter("kept")
    found = cut_crops(image, count.labels, kept["id"].to_list(), CONTEXT)
    for keys, (_, crop) in zip(kept.select(NUCLEUS).rows(), found, strict=True):
        crops.add(keys, crop, stack.names(len(image)), pixel_um)


def describe_nuclei(file: InputFile, settings: NucleiSettings) -> CellFacts:
    with open_stacks(file, settings.axes) as stacks:
        names = stacks[0].names(len(stacks[0].read(0)))
    numbers = "|".join(map(str, range(1, len(names) + 1)))
    columns = [_SIZES, rf"[a-z_]+_c({numbers})", "[xyz]_(px|um|plane)|planes", *[_PROFILE] * settings.profile]
    return CellFacts(names, "|".join(columns))
