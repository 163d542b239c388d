"""Pictures of single cells, as measurements of each and a frozen backbone's embedding."""

from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np

from zoo.errors import UserError
from zoo.io.files import sha256
from zoo.pretrained.backbone import Backbone, find_weights
from zoo.pretrained.foundation import TIMM_PREFIX
from zoo.pretrained.hub import WEIGHTS
from zoo.processing.encoders.descriptors import EMBEDDING, DescriptorEncoder


@dataclass
class EmbeddedDescriptorEncoder(DescriptorEncoder):
    """A checkpoint names the backbone, whose weights are others' and too large to copy into each."""

    backbone: str = field(kw_only=True)
    """timm/NAME, or the full path of a folder."""
    backbone_sha256: str = field(kw_only=True)
    embedding_size: int = field(kw_only=True)

    @classmethod
    def extending(cls, descriptors: DescriptorEncoder, source: str) -> Self:
        """``descriptors`` with the backbone that ``source`` names, which is downloaded if need be."""
        if (folder := Path(source).expanduser()).is_dir():
            source = str(folder.resolve())
        else:
            source = TIMM_PREFIX + source.removeprefix(TIMM_PREFIX)
        backbone = Backbone(source)
        size = backbone.embed(np.zeros((1, descriptors.n_channels, *descriptors.size_px))).shape[1]
        digest = sha256(backbone.weights)
        return cls(**asdict(descriptors), backbone=source, backbone_sha256=digest, embedding_size=size)

    @cached_property
    def channels(self) -> list[str]:
        return [*self._name_descriptors(), *(f"{EMBEDDING}_{at + 1}" for at in range(self.embedding_size))]

    def steps(self) -> str:
        return f"{super().steps()} The last {self.embedding_size} are the embedding by {self.backbone}."

    def _measure(self, fields: np.ndarray) -> np.ndarray:
        backbone = _load_backbone(self.backbone, self.backbone_sha256)
        return np.hstack([super()._measure(fields), backbone.embed(fields)])


@cache
def _load_backbone(source: str, digest: str) -> Backbone:
    """Only from this computer: to open a checkpoint is not to ask for a download."""
    is_there = source.startswith(TIMM_PREFIX) or Path(source, WEIGHTS).is_file()
    if not is_there or sha256(find_weights(source, downloads=False)[1]) != digest:
        raise UserError(
            f"The model learnt with the backbone {source}, which {'has changed' if is_there else 'is gone'}.",
            remedy="Put it back as it was, or train the model again.",
        )
    return Backbone(source)
