"""A field of view whose channels, planes or time points lie in several files, read as one stack."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack

Opener = Callable[[str], AbstractContextManager[list[Stack]]]
_APART = "If these files are not of one field, give pattern=none."


@dataclass(frozen=True)
class FieldFiles:
    times: tuple[tuple[tuple[str, ...], ...] | str, ...]
    """For each time point, the absolute path of each channel's planes, or else what is wrong with them."""
    labels: tuple[str, ...]
    """The channels as the files' names have them, such as w1. Empty if they name none."""
    names: tuple[str, ...]
    """Their stains, where the names or the instrument's header state them."""
    calibration: Calibration


def join_files(path: Path, field: FieldFiles, open_file: Opener) -> Stack:
    """The stack of the field that begins in ``path``. Its files are open only while they are read."""
    whole = next((channels for channels in field.times if not isinstance(channels, str)), None)
    if whole is None:
        is_lacking = str(field.times[0]).startswith("it lacks")
        repair = "Restore the missing files" if is_lacking else "Give each of its files once"
        raise UserError(
            f"{path} is of a field that cannot be measured: {field.times[0]}.",
            setting="pattern",
            remedy=f"{repair}. If it was acquired so, analyse it apart from the others; "
            "if the names were misread, give pattern=.",
        )
    heads = [_describe_file(planes[0], open_file) for planes in whole]
    first = heads[0]
    is_colour = first.colour and not field.labels
    in_files = {"T": len(field.times), "C": len(whole), "Z": len(whole[0])}
    for axis, what in (("T", "time points"), ("C", "channels"), ("Z", "planes")):
        if in_files[axis] > 1 and first.sizes.get(axis, 1) > 1:
            raise UserError(
                f"{first.path} holds several {what}, and its name makes it one.",
                setting="pattern",
                remedy=_APART,
            )
    sizes = {axis: count * first.sizes.get(axis, 1) for axis, count in in_files.items()}
    sizes |= {"S": 3} if is_colour else {}
    sizes = {axis: sizes[axis] for axis in "TCSZ" if sizes.get(axis, 1) > 1}
    sizes |= {axis: first.sizes.get(axis, 1) for axis in "YX"}

    def read_file(name: str, time: int) -> np.ndarray:
        with open_file(name) as stacks:
            if len(stacks) > 1 or _measure_extent(stacks[0]) != _measure_extent(first):
                raise UserError(
                    f"{name} differs in shape from {first.path.name}.", setting="pattern", remedy=_APART
                )
            pixels = stacks[0].read(time)
        if is_colour:
            return np.broadcast_to(pixels, (3, *pixels.shape[1:]))
        # An export paints each channel in a colour of its own.
        return pixels.max(axis=0, keepdims=True) if stacks[0].colour else pixels

    def fetch(index: Mapping[str, int]) -> np.ndarray:
        outer, inner = divmod(index.get("T", 0), first.time_points)
        if isinstance(channels := field.times[outer], str):
            raise MissingPlanesError(path, channels)
        return np.concatenate(
            [np.concatenate([read_file(name, inner) for name in planes], axis=1) for planes in channels]
        )

    names = first.channel_names
    if field.labels and first.sizes.get("C", 1) == 1:
        choices = zip(field.names, (head.names(1)[0] for head in heads), field.labels, strict=True)
        names = tuple(name or own or ("" if label.isdecimal() else label) for name, own, label in choices)
        names = tuple(
            f"{label} {name}" if name and names.count(name) > 1 else name
            for label, name in zip(field.labels, names, strict=True)
        )
    steps = zip(astuple(field.calibration), astuple(first.calibration), strict=True)
    calibration = Calibration(*(stated or own for stated, own in steps))
    return replace(
        first,
        path=path,
        sizes=sizes,
        fetch=fetch,
        name="",
        channel_names=names,
        calibration=calibration,
        colour=is_colour,
        position={},
        is_joined=max(in_files.values()) > 1,
    )


def _describe_file(name: str, open_file: Opener) -> Stack:
    with open_file(name) as stacks:
        return stacks[0]


def _measure_extent(stack: Stack) -> list[int]:
    return [stack.sizes.get(axis, 1) for axis in "TCZYX"]
