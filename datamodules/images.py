"""Labelled pictures of single cells, in LABEL/file or LABEL/RUN/file."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from pydantic import PositiveInt

from zoo.datamodules.arrays import ArrayDataModule, folder_columns
from zoo.errors import UserError
from zoo.io.files import find_files
from zoo.io.images import IMAGE_SUFFIXES, read_image
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.samples import Samples
from zoo.progress import progress

LARGEST_DEFAULT_SIDE_PX = 64


@dataclass(eq=False, kw_only=True)
class ImageData(ArrayDataModule):
    size_px: PositiveInt | None = None
    """The longer side that the network sees; by default the pictures' own, up to 64."""
    augmentation: Any = None
    """An albumentations ``Compose``."""

    def read(self) -> Samples:
        files = find_files([self.required_path()], IMAGE_SUFFIXES)
        rows: list[dict[str, Any]] = [
            {"sample": file.relative.as_posix(), "file": str(file.path), **folder_columns(file.relative)}
            for file in files
        ]
        if not any("label" in row for row in rows):
            raise UserError(
                f"{self.path} has no folders to give labels. Put each picture in LABEL/ or LABEL/RUN/."
            )
        images: list[Any] = [None] * len(files)
        for position, file in enumerate(progress(files, "Reading", unit="images")):
            try:
                images[position] = read_image(file.path)
            except UserError as error:
                rows[position]["reason"] = str(error)
        if all(image is None for image in images):
            raise UserError(rows[0]["reason"])
        if self.encoder is None:
            self.encoder = self._make_encoder([image.shape for image in images if image is not None])
        assert isinstance(self.encoder, ImageEncoder)
        for row, image in zip(rows, images, strict=True):
            if image is not None and (fault := self.encoder.fault(image)):
                row["reason"] = fault
        return Samples(images, pl.DataFrame(rows, infer_schema_length=None))

    def augment(self, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.augmentation is None:
            return inputs
        self.augmentation.set_random_seed(int(rng.integers(2**31)))  # it ignores the global seeds
        images = np.ascontiguousarray(inputs.transpose(0, 2, 3, 1))
        # Left channels-last in memory, the layout in which convolutions run fastest.
        return np.stack([self.augmentation(image=image)["image"] for image in images]).transpose(0, 3, 1, 2)

    def _make_encoder(self, shapes: list[tuple[int, ...]]) -> ImageEncoder:
        channels = Counter(shape[0] for shape in shapes).most_common(1)[0][0]
        sides = np.array([max(shape[1:]) for shape in shapes])
        # Square, so that a picture can be turned; one stray overview must not set the size.
        field = int(sides[sides <= 2 * np.quantile(sides, 0.9)].max())
        size = self.size_px or min(field, LARGEST_DEFAULT_SIDE_PX)
        return ImageEncoder(channels, [field, field], [size, size])
