"""What becomes of a checkpoint whose LightningModule a user trains."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo import __version__
from zoo.errors import UserError
from zoo.pretrained.checkpoint import Spec
from zoo.processing.encoders.base import Encoder

if TYPE_CHECKING:
    from torch import Tensor

Weights = dict[str, "Tensor"]
OWN_TRAINER = "own_trainer"
"""The key of ``Spec.training`` that marks such a checkpoint."""
UNSCORED = "It was trained in a user's own code, so nothing that was measured on {} holds for it."
INHERITED = "Its thresholds were tuned for {}, and not for these weights."


@dataclass(eq=False)
class Tuning:
    """Goes with a loaded module: how it takes its inputs, and what it has learnt from since it was loaded."""

    parent: Spec
    encoder: Encoder
    loaded: Weights
    """A copy, against which any change shows, whatever has made it."""
    fingerprints: set[int]
    is_changed: bool = False
    input_range: list[list[float]] | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What is known of the new training data, as in ``Spec.training``."""

    def detect_change(self, weights: Weights) -> bool:
        """Whether these differ from the loaded ones, or once have."""
        if weights.keys() != self.loaded.keys() or any(
            value.shape != self.loaded[name].shape for name, value in weights.items()
        ):
            raise UserError(
                f"The layers of {self.parent.name} have been replaced, so they no longer fit its checkpoint.",
                remedy="For other classes, load it again and call with_classes.",
            )
        self.is_changed = self.is_changed or not all(
            old.equal(weights[name].to(old)) for name, old in self.loaded.items()
        )
        return self.is_changed

    def note_samples(self, fingerprints: np.ndarray, input_range: list[list[float]] | None) -> None:
        """Record that it learns from these."""
        self.fingerprints.update(fingerprints.tolist())
        if input_range and (known := self.input_range or self.parent.input_range):
            lowest, highest = np.minimum(known[0], input_range[0]), np.maximum(known[1], input_range[1])
            self.input_range = [lowest.tolist(), highest.tolist()]

    def describe(self) -> Spec:
        """The parent's spec, without what was measured on its weights or is true of its data alone."""
        parent = self.parent
        notes = [UNSCORED, INHERITED] if parent.is_segmenter and parent.thresholds else [UNSCORED]
        return replace(
            parent,
            cytozoo_version=__version__,
            name=self.name_tagged("tuned"),
            description="",
            task={name: value for name, value in (parent.task or {}).items() if name != "temperature"},
            thresholds={
                name: value
                for name, value in parent.thresholds.items()
                if parent.is_segmenter or name == "vote"
            },
            input_range=self.input_range or parent.input_range,
            training={
                "source": "a user's own data",
                "licence": None,
                "simulated": False,
                "init": parent.name,
                "input": self.encoder.steps(),
                "notes": [note.format(parent.name) for note in notes],
                OWN_TRAINER: True,
                **self.facts,
            },
            scores={},
            files={},
        )

    def name_tagged(self, tag: str) -> str:
        is_simulated = self.facts.get("simulated")
        return (
            f"{self.parent.name.split('.')[0]}.{tag.removesuffix('_sim') + '_sim' if is_simulated else tag}"
        )


def inherit_head(fresh: Weights, wider: Weights, parent: Weights, rows: list[int | None]) -> Weights:
    """The ``parent``'s weights for other classes. In the last layer, only those new to it start afresh.

    Args:
        fresh: The weights of a new task for these classes.
        wider: Those of one with a class more, which show the last layer.
        parent: The weights to take.
        rows: Each class's place among the parent's, or None.
    """
    head = {name: value for name, value in fresh.items() if value.shape != wider[name].shape}
    for name, value in head.items():
        for row, source in enumerate(rows):
            if source is not None and value.shape[1:] == wider[name].shape[1:]:
                value[row] = parent[name][source]
    return parent | head


def forget_cached(instance: object, *, but: str = "") -> None:
    """Have its cached properties computed again."""
    for name in list(vars(instance)):
        if name != but and isinstance(getattr(type(instance), name, None), cached_property):
            del vars(instance)[name]
