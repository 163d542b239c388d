"""Labelled pictures of single cells, as descriptors of each."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from zoo.datamodules.images import ImageData
from zoo.errors import UserError
from zoo.io.lazy import spread_evenly
from zoo.pretrained.embedded_descriptors import EmbeddedDescriptorEncoder
from zoo.processing.encoders.descriptors import CELLS_TO_CHOOSE_ON, DescriptorEncoder
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.intensities import find_phase_channels
from zoo.processing.samples import Samples


@dataclass(eq=False, kw_only=True)
class DescriptorData(ImageData):
    """conf/data/descriptors.yaml describes its settings."""

    intensity: Literal["auto", "relative", "above_background"] = "auto"
    backbone: str | None = None
    _views: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def read(self) -> Samples:
        given = self.encoder
        samples = super().read() if self.path else self._draw_simulated_cells()
        if not isinstance(self.encoder, ImageEncoder):
            raise UserError(f"{self.path} has no crops.", remedy="Analyse it again with crops=true.")
        if given is None and samples.usable.any():
            encoder = DescriptorEncoder.suiting(
                self.encoder, samples.take(samples.usable).inputs, self.size_px
            )
            given = replace(encoder, measures_level=self.intensity != "relative")
            if self.backbone:
                given = EmbeddedDescriptorEncoder.extending(given, self.backbone)
        self.encoder = given or self.encoder
        return samples

    @property
    def has_intensities(self) -> bool:
        return False

    def encode_views(self, positions: np.ndarray) -> np.ndarray:
        """``DescriptorEncoder.encode_views``. Folds share what has been measured."""
        assert isinstance(self.encoder, DescriptorEncoder)
        if new := [place for place in positions.tolist() if place not in self._views]:
            views = self.encoder.encode_views(self.samples.take(np.array(new)).inputs)
            self._views.update(zip(new, views, strict=True))
        return np.stack([self._views[place] for place in positions.tolist()])

    def holds_phase(self, positions: np.ndarray) -> bool:
        """Whether these samples are phase maps, whose level is a measurement."""
        assert isinstance(self.encoder, DescriptorEncoder)
        some = self.samples.take(spread_evenly(positions, CELLS_TO_CHOOSE_ON))
        return bool(find_phase_channels(self.encoder.resample(some.inputs)).any())

    def _draw_simulated_cells(self) -> Samples:
        self.encoder = None
        samples = super().read()
        masks = self.required_encoder()(samples.take(samples.usable).inputs)
        self.encoder = ImageEncoder(masks.shape[1], list(masks.shape[2:]), list(masks.shape[2:]))
        return Samples(masks, samples.info.filter(samples.usable))
