"""The flagged images, with which a report begins."""

from collections.abc import Callable
from typing import Any

import polars as pl

from zoo.processing.quality.flags import BLURRED, NO_STAIN, NOISY, SATURATED, UNFAMILIAR, UNSTABLE
from zoo.report.page import Block, Picture, Section

MOST_THUMBNAILS = 12
_WIDTH_PX = 200
_MEANINGS = {
    SATURATED: "Overexposure has moved the objects' edges, and cut off their intensities.",
    NOISY: "The objects hardly stand out from the noise, so some are missed.",
    BLURRED: "The edges are blurred, so the outlines lie off them.",
    NO_STAIN: "What shows is unlike nuclei: none were found, light lies outside them, or they are hollow. "
    "Check the channel.",
    UNSTABLE: "The outlines change when the image is flipped. Fine-tuning on such images may help.",
    UNFAMILIAR: "The network is unsure what is an object. Fine-tuning on such images may help.",
}


def report_flagged(images: pl.DataFrame, find_thumbnail: Callable[[dict[str, Any]], bytes]) -> list[Section]:
    """A section if any image has a quality flag, or else none.

    Args:
        images: A row for each image, with ``file``, ``flags`` and whatever else is to be shown.
        find_thumbnail: From such a row to a JPEG. It is asked for the first few of each flag.
    """
    flag = pl.col("flags").str.extract(f"({'|'.join(_MEANINGS)})")
    if not len(flagged := images.filter(flag.is_not_null())):
        return []
    tally = flagged.group_by(flag=flag, maintain_order=True).len("images")
    turn = pl.int_range(pl.len()).over(flag)
    shown = flagged.sort(turn, maintain_order=True).head(MOST_THUMBNAILS).iter_rows(named=True)
    # Where a file holds several images, its name does not tell them apart.
    places = [
        name
        for name in ("series", "time")
        if name in images and images.n_unique(["file", name]) > images["file"].n_unique()
    ]

    def caption(row: dict[str, Any]) -> str:
        return ", ".join([row["file"], *(f"{name} {row[name]}" for name in places)]) + f": {row['flags']}"

    blocks: list[Block] = [
        f"{len(flagged):,} of {len(images):,} images have a quality flag. Check their outlines.",
        tally.with_columns(meaning=pl.col("flag").replace_strict(_MEANINGS)),
        *(Picture(find_thumbnail(row), caption(row), "jpeg", _WIDTH_PX) for row in shown),
        flagged.select(column for column in flagged if column.count()),
    ]
    return [Section("Flagged images", blocks)]
