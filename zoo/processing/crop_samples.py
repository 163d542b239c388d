"""An analysis's crops as a model's samples: with its channels, at its pixel size, and read as needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from zoo.errors import UserError, listed
from zoo.io.crop_store import CropStore
from zoo.io.lazy import LazyArrays
from zoo.processing.encoders.images import LARGEST_OVERHANG, ImageEncoder
from zoo.processing.samples import Samples

SAME_SCALE = 0.02
PLACES = ("plate", "well", "field", "hours")


def crop_samples(store: CropStore, encoder: ImageEncoder) -> Samples:
    """A sample for each crop, with its keys. One that is not kept, or does not fit, has a reason."""
    check_assay(store.assay, encoder)
    index, notes = store.index, list[str]()
    channels = index.select("crop_channels")
    layouts = channels.unique(maintain_order=True).with_row_index()
    codes = channels.join(layouts, "crop_channels", maintain_order="left")["index"]
    picks, faults = list[list[int]](), list[str | None]()
    for names in layouts["crop_channels"].to_list():
        try:
            picks.append(match_channels(names, encoder, notes))
            faults.append(None)
        except UserError as error:
            picks.append([])
            faults.append(error.message)
    zoom = index["crop_pixel_um"] / pl.Series([encoder.pixel_size_um], dtype=pl.Float64)
    notes += _describe_scales(zoom, encoder)
    zoom = zoom.fill_null(1)
    is_large = index["crop_cell_px"] * zoom > LARGEST_OVERHANG * max(encoder.field_px)
    info = index.select(
        "file",
        cs.by_name(*PLACES, require_all=False),
        *store.keys,
        sample="crop",
        **({"cell": pl.col("cell_id").cast(pl.String)} if "view" in store.keys else {}),
        reason=pl.coalesce(
            pl.when(~pl.col("kept")).then(pl.col("reason").fill_null("not kept")),
            pl.Series(faults, dtype=pl.String).gather(codes),
            pl.when(is_large).then(pl.lit("too large for the classifier's field of view")),
        ),
    )
    reader = _FittingReader(store, picks, codes.to_numpy(), zoom.to_numpy())
    images = store.images
    return Samples(LazyArrays(reader, images.places, images.fingerprints), info, notes=notes)


def check_assay(assay: str, encoder: ImageEncoder) -> None:
    if encoder.assay not in (None, assay):
        raise UserError(
            f"The model learnt from the crops of {encoder.assay}, and these are of {assay}.",
            remedy="Train one on this assay's crops.",
        )


def match_channels(names: Sequence[str], encoder: ImageEncoder, notes: list[str]) -> list[int]:
    """The places in ``names`` of the model's channels: by name, or failing that as they come."""
    given = [name.casefold() for name in names]
    known = [name.casefold() for name in encoder.channel_names or [""] * encoder.n_channels]
    if given != known and all(name and given.count(name) == known.count(name) == 1 for name in known):
        return [given.index(name) for name in known]
    theirs, ours = (listed(filter(None, each), 12) for each in (names, encoder.channel_names or ()))
    is_moved = any(name and name != own and name in known for name, own in zip(given, known, strict=False))
    if len(given) != len(known) or is_moved:
        raise UserError(
            f"The model takes {len(known)} channel(s){f' ({ours})' * bool(ours)}, but the images have "
            f"{len(given)}{f' ({theirs})' * bool(theirs)}.",
            remedy="Train one on crops of these images.",
        )
    if any(name and own and name != own for name, own in zip(given, known, strict=True)):
        notes.append(f"The channels {theirs} are taken for the model's {ours}. Check that they are alike.")
    return list(range(len(known)))


def _describe_scales(zoom: pl.Series, encoder: ImageEncoder) -> list[str]:
    if encoder.pixel_size_um is None:
        return []
    size = f"the model's {encoder.pixel_size_um:.4g} um"
    notes = {
        f"Crops of another pixel size are rescaled to {size}.": ((zoom - 1).abs() > SAME_SCALE).any(),
        f"Crops without a pixel size are taken to have {size}. pixel_size_um= gives it.": zoom.has_nulls(),
    }
    return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class _FittingReader:
    store: CropStore
    picks: list[list[int]]
    layouts: np.ndarray
    """Each row's place in ``picks``."""
    zooms: np.ndarray

    def __call__(self, row: int) -> np.ndarray:
        image, zoom = self.store.read_image(row)[self.picks[self.layouts[row]]], self.zooms[row]
        if abs(zoom - 1) <= SAME_SCALE:
            return image
        from zoo.processing.instances.intensity import resize

        side = max(2, round(image.shape[-1] * zoom))
        return np.stack([resize(plane, (side, side)) for plane in image.astype(np.float32)])
