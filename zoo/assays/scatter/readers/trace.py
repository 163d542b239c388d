"""What every trace reader gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoo.io import limits
from zoo.io.tables.reading import name_key

PIECE = 1 << 17
MOST_CHANNELS = 64
_RATES = {"samplerate", "samplingrate", "samplefrequency", "samplingfrequency", "rate", "fs", "sr"}
_INTERVALS = {"wfincrement", "dt", "dts", "sampleinterval", "sampleintervals", "xincrement", "xinc"}


@dataclass(frozen=True)
class Trace:
    names: list[str]
    """Each channel's; empty where the file gives none."""
    read: Callable[[Sequence[int]], Iterator[Sequence[np.ndarray]]]
    """Pieces of equal length from each of the chosen channels, starting at the first sample."""
    rate_hz: float | None = None
    notes: list[str] = field(default_factory=list)
    """Complete once the samples have been read."""


@dataclass(frozen=True)
class Channel:
    """One of a file's arrays, or a column of one."""

    name: str
    samples: int
    array: Any
    line: str | int | None = None
    """A field of the array, or its row or column: time runs along the longer axis."""

    def read(self, part: slice) -> np.ndarray:
        if not isinstance(self.line, int):
            return self.array[part][self.line] if self.line else self.array[part]
        return self.array[(part, self.line) if self.array.shape[0] == self.samples else (self.line, part)]


def join_channels(
    path: Path, channels: Sequence[Channel], rate_hz: float | None, notes: Sequence[str] = ()
) -> Trace:
    """A trace of the long channels. Short ones hold settings, or were not recorded."""
    longest = max((channel.samples for channel in channels), default=0)
    limits.SAMPLES.check(path, longest)
    channels = [channel for channel in channels if channel.samples > longest / 2]

    def read(chosen: Sequence[int]) -> Iterator[Sequence[np.ndarray]]:
        samples = min(channels[index].samples for index in chosen)
        for start in range(0, samples, PIECE):
            yield [channels[index].read(slice(start, min(samples, start + PIECE))) for index in chosen]

    notes = list(notes)
    if not notes and (shortest := min((channel.samples for channel in channels), default=0)) < longest:
        notes.append(
            f"Its channels have from {shortest:,} to {longest:,} samples. The shortest in use sets the end."
        )
    return Trace([channel.name for channel in channels], read, rate_hz, notes)


def stated_rate(properties: Mapping[str, Any]) -> float | None:
    """The sample rate, under any of the names that acquisition programs give it."""
    for name, value in properties.items():
        key = name_key(name).replace("_", "").replace("(", "").replace(")", "").removesuffix("hz")
        with suppress(TypeError, ValueError):
            if key in _RATES | _INTERVALS and 0 < (number := float(np.asarray(value).item())) < np.inf:
                return number if key in _RATES else float(f"{1 / number:.12g}")
    return None
