"""Labelled pictures of single cells, in LABEL/file or LABEL/RUN/file; or a deformability analysis's masks."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import PositiveInt

from zoo.datamodules.analysis import Analysis
from zoo.datamodules.arrays import ArrayDataModule, folder_columns, read_each
from zoo.datamodules.outlines import CavityData
from zoo.datamodules.sheets import attach_identifiers
from zoo.errors import UserError
from zoo.io.files import find_files
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.images import IMAGE_SUFFIXES
from zoo.processing.encoders.images import ImageEncoder, read_cell
from zoo.processing.encoders.outlines import CavityEncoder
from zoo.processing.samples import Samples
from zoo.stats.splits import Split

LARGEST_DEFAULT_SIDE_PX = 64


@dataclass(eq=False, kw_only=True)
class ImageData(ArrayDataModule):
    size_px: PositiveInt | None = None
    """The longer side that the network sees; by default the pictures' own, up to 64."""
    augmentation: Any = None
    """An albumentations ``Compose``."""
    simulated_cells: PositiveInt = 600

    def read(self) -> Samples:
        if self.path is None or Analysis.at(self.path, CavityData.modality):
            return self._cavity_masks()
        images, rows = read_labelled(self.path, read_cell)
        if isinstance(self.encoder, CavityEncoder):
            raise UserError(
                f"This model reads the output folder of `analyze deformability`, not {self.path}."
            )
        if self.encoder is None:
            self.encoder = self._make_encoder([image.shape for image in images if image is not None])
        assert isinstance(self.encoder, ImageEncoder)
        for row, image in zip(rows, images, strict=True):
            if image is not None and (fault := self.encoder.fault(image)):
                row["reason"] = fault
        samples = Samples(images, pl.DataFrame(rows, infer_schema_length=None))
        return attach_identifiers(samples, self.path, self.group, self.notes)

    def for_split(self, split: Split) -> Self:
        order = self.samples.take(split.train).order_by_content()  # so that file names decide no batch
        return super().for_split(split._replace(train=split.train[order]))

    def augment(self, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if isinstance(self.encoder, CavityEncoder):  # any interpolation would blur the outline's fine lumps
            return np.rot90(inputs[:, :, :: rng.choice([-1, 1])], int(rng.integers(4)), axes=(2, 3)).copy()
        if self.augmentation is None:
            return inputs
        self.augmentation.set_random_seed(int(rng.integers(2**31)))  # it ignores the global seeds
        images = np.ascontiguousarray(inputs.transpose(0, 2, 3, 1))
        # Left channels-last in memory, the layout in which convolutions run fastest.
        return np.stack([self.augmentation(image=image)["image"] for image in images]).transpose(0, 3, 1, 2)

    def _cavity_masks(self) -> Samples:
        if not isinstance(self.encoder, CavityEncoder | None):
            raise UserError("This model reads pictures. Give a folder of them as data.path=PATH.")
        cavities = CavityData(
            path=self.path,
            group=self.group,
            seed=self.seed,
            reads_only=True,
            encoder=self.encoder,
            size_px=self.size_px or CavityEncoder.size_px,
            simulated_cells=self.simulated_cells,
        )
        samples = cavities.read()
        self.encoder, self.notes = cavities.encoder, self.notes + cavities.notes
        return samples

    def _make_encoder(self, shapes: list[tuple[int, ...]]) -> ImageEncoder:
        channels = Counter(shape[0] for shape in shapes).most_common(1)[0][0]
        sides = np.array([max(shape[1:]) for shape in shapes])
        # Square, so that a picture can be turned; one stray overview must not set the size.
        field = int(sides[sides <= 2 * np.quantile(sides, 0.9)].max())
        size = self.size_px or min(field, LARGEST_DEFAULT_SIDE_PX)
        return ImageEncoder(channels, [field, field], [size, size], low_bits=True)


def read_labelled(path: str, read: Callable[[Path], np.ndarray]) -> tuple[list[Any], list[dict[str, Any]]]:
    """Each picture and its row of ``info``. One that cannot be read is None, and has a reason."""
    files = gather_filesets(find_files([path], IMAGE_SUFFIXES))
    rows: list[dict[str, Any]] = [
        {"sample": file.relative.as_posix(), "file": str(file.path), **folder_columns(file.relative)}
        for file in files
    ]
    if not any("label" in row for row in rows):
        raise UserError(f"{path} has no folders to give labels. Put each picture in LABEL/ or LABEL/RUN/.")
    return read_each([file.path for file in files], read, rows), rows
