"""``edits=``, by which an image assay applies the corrections that were made in the app."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.assays.base import summary_setting
from zoo.io.files import InputFile

if TYPE_CHECKING:
    from zoo.io.annotations.edits import Edit

WAITING = (
    "Some corrections were not applied: they were made on another channel, or on objects that these "
    "settings do not find."
)


@dataclass(frozen=True)
class Corrected:
    """What became of one image's corrections."""

    applied: int = 0
    waiting: "tuple[Edit, ...]" = ()
    drawn: frozenset[int] = frozenset()
    """The objects that the user drew or reshaped."""

    @property
    def notes(self) -> list[str]:
        return ["Its outlines were corrected by hand."] * bool(self.applied) + [WAITING] * bool(self.waiting)

    def renumbered(self, numbers: Mapping[int, int]) -> "Corrected":
        return replace(self, drawn=frozenset(numbers[old] for old in self.drawn if old in numbers))


UNCORRECTED = Corrected()


def edits_setting() -> Any:
    """Each input carries its own as ``InputFile.edits``, so a new correction redoes that input alone."""
    return summary_setting(None, "a file of corrections to outlines, as the app saves it", is_path=True)


def edits_of(file: InputFile, view: int = 0) -> "list[Edit]":
    """Those of one image or frame."""
    return [edit for edit in file.edits if edit.view == view]


def correct_labels(
    labels: np.ndarray, edits: "Sequence[Edit]", channel: int | None = None, depth: int = 1
) -> tuple[np.ndarray, Corrected]:
    """Apply one image's edits in turn.

    Args:
        labels: (Z, Y, X). They stay as they are.
        edits: In the order in which they were made.
        channel: The one that was outlined, from 0.
        depth: How many of the image's planes each plane of labels stands for.
    """
    if not edits:
        return labels, UNCORRECTED
    from zoo.processing.instances.corrections import apply_edit
    from zoo.processing.instances.label_editing import LabelEditor

    editor = LabelEditor(labels.astype(np.int32, order="C"), int(labels.max()) + 1)
    drawn, waiting = set[int](), []
    for edit in edits:
        if edit.channel not in (None, channel) or (touched := apply_edit(editor, edit, depth)) is None:
            waiting.append(edit)
        else:
            drawn.update(touched)
    return editor.labels, Corrected(len(edits) - len(waiting), tuple(waiting), frozenset(drawn))
