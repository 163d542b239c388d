"""Columns that count samples or tell the time. They give the sample rate, and are no signals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.assays.scatter.readers.trace import Trace
from zoo.errors import UserError
from zoo.io.damage import report_damage

_TIME = re.compile(r"(.*/)?(t|time|times|timestamps?|zeit|temps|seconds?|secs?)([^a-z].*)?", re.IGNORECASE)
# A micro sign in an older code page is read as the replacement character.
_PREFIX = re.compile(
    r"[^a-z]([mnuµμ\N{REPLACEMENT CHARACTER}]|milli|micro|nano)s(ec|econds?)?\W*$", re.IGNORECASE
)
_SECONDS = {"m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9}


@dataclass(frozen=True)
class _Ramp:
    first: float
    step: float
    slack: float
    """For times that were rounded when they were written."""

    @classmethod
    def fit_to(cls, values: np.ndarray) -> "_Ramp | None":
        places = np.flatnonzero(np.isfinite(values))
        known = values[places].astype(float)
        steps = np.diff(known)
        if not (steps >= 0).all() or (steps > 0).sum() < 8:
            return None
        step = (known[-1] - known[0]) / (places[-1] - places[0])
        return cls(known[0] - step * places[0], step, max(2 * step, 1.5 * float(np.median(steps[steps > 0]))))

    def fits(self, values: np.ndarray, start: int) -> bool:
        places = np.arange(0, len(values), 16)
        elapsed = self.step * (start + places)
        return not (np.abs(values[places] - self.first - elapsed) > self.slack + 1e-4 * elapsed).any()


def split_off_clocks(path: Path, trace: Trace) -> Trace:
    firsts = next(trace.read(range(len(trace.names))), None) if trace.names else None
    if firsts is None:
        raise UserError(f"{path} holds no samples. A trace is one or more long columns of numbers.")
    ramps = {at: ramp for at, values in enumerate(firsts) if (ramp := _Ramp.fit_to(values))}
    signals = [at for at in range(len(firsts)) if at not in ramps]
    clock = _choose_clock(trace.names, ramps)
    if not signals:
        raise UserError(f"{path} holds times, but no signal. Save it again with the detector's channel.")
    if backwards := [trace.names[at] for at in signals if re.match(r"(?i)time(\b|_)", trace.names[at])]:
        raise _uneven_times_error(path, backwards[0])

    def read(chosen: Sequence[int]) -> Iterator[Sequence[np.ndarray]]:
        start = 0
        with report_damage(path):
            for piece in trace.read([signals[at] for at in chosen] + ([] if clock is None else [clock])):
                if clock is not None and not ramps[clock].fits(piece[-1], start):
                    raise _uneven_times_error(path, trace.names[clock])
                start += len(piece[0])
                yield piece[: len(chosen)]

    rate_hz = trace.rate_hz
    if rate_hz is None and clock is not None:
        unit_s = _SECONDS.get(found[1].lower(), 1e-6) if (found := _PREFIX.search(trace.names[clock])) else 1
        rate_hz = float(f"{1 / (ramps[clock].step * unit_s):.7g}")
    return Trace([trace.names[at] for at in signals], read, rate_hz, trace.notes)


def _choose_clock(names: list[str], ramps: dict[int, _Ramp]) -> int | None:
    """The first ramp that is named as a time; or else the first that is no sample counter."""
    named = [at for at in ramps if _TIME.fullmatch(names[at])]
    return next(iter(named or [at for at, ramp in ramps.items() if ramp.step != 1]), None)


def _uneven_times_error(path: Path, name: str) -> UserError:
    return UserError(
        f"{path}: the times in '{name or 'the first column'}' do not rise in even steps, so this is not one "
        "unbroken trace. Save each stretch as a file of its own."
    )
