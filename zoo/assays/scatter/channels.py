"""Which of a file's channels are the two detectors, and at what rate they were sampled."""

import math
import re
from pathlib import Path

from zoo.assays.calibration import describe_overrides
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.readers.trace import Trace
from zoo.assays.scatter.settings import ScatterSettings
from zoo.errors import UserError, listed
from zoo.io.files import natural_order
from zoo.io.tables.reading import name_key

FEWEST_SAMPLES_IN_A_SLIT = 3
_FORWARD = re.compile(r"(?<![a-z])(fsc?|fwd|fals)(?![a-z])|forward", re.IGNORECASE)
_LARGE_ANGLE = re.compile(r"(?<![a-z])(las|ssc?|side)(?![a-z])|large.?angle|sidescatter", re.IGNORECASE)
_COUNTER = re.compile(r"[0-9]+|(?<![a-z])[a-h](?![a-z])", re.IGNORECASE)
"""As in CH1 and CH2, or Channel A and Channel B."""


def choose_channels(path: Path, trace: Trace, settings: ScatterSettings) -> list[int]:
    """Forward and perhaps large-angle scatter: as set, by their names, or by the numbers of two."""
    names = [name or str(number) for number, name in enumerate(trace.names, start=1)]
    forward = _find_named_channel(path, names, "forward_channel", settings.forward_channel)
    choice = settings.large_angle_channel
    second = None if choice == "none" else _find_named_channel(path, names, "large_angle_channel", choice)
    if forward is not None and forward == second:
        raise UserError(
            "forward_channel and large_angle_channel name the same channel. Change one.",
            setting=("forward_channel", "large_angle_channel"),
        )
    free = [at for at in range(len(names)) if at not in (forward, second)]
    seconds = [at for at in free if _LARGE_ANGLE.search(names[at])]
    if forward is None:
        forward = _find_forward(path, names, free, seconds)
    others = [1 - forward] if len(names) == 2 else [at for at in seconds if at != forward]
    if choice is None and others:
        second = _require_one(path, names, others, "large_angle_channel")
    return [forward] if second is None else [forward, second]


def _find_forward(path: Path, names: list[str], free: list[int], seconds: list[int]) -> int:
    named = [at for at in free if _FORWARD.search(names[at])]
    if not (candidates := named or [at for at in free if at not in seconds]):
        raise UserError(
            f"{path} has no forward scatter among {listed(names)}.",
            setting="forward_channel",
            remedy="Set forward_channel.",
        )
    are_numbered = len({_COUNTER.sub("0", name) for name in names}) == 1
    if not named and len(candidates) == len(names) == 2 and are_numbered:
        return min(candidates, key=lambda at: natural_order(names[at]))  # wherever its column stands
    return _require_one(path, names, candidates, "forward_channel")


def _require_one(path: Path, names: list[str], candidates: list[int], setting: str) -> int:
    if len(candidates) > 1:
        choices = listed([names[at] for at in candidates], most=20)
        raise UserError(f"{path}: any of {choices} could be the detector. Name it as {setting}.")
    return candidates[0]


def choose_sample_rate(path: Path, trace: Trace, device: Device) -> tuple[float, list[str]]:
    if (rate_hz := device.settings.sample_rate_hz or trace.rate_hz) is None:
        condition = "".join(f" {note}" for note in trace.notes)
        raise UserError(f"{path} does not state its sample rate. Give it as sample_rate_hz.{condition}")
    if rate_hz < (needed_hz := FEWEST_SAMPLES_IN_A_SLIT / device.finest_s):
        rounding = 10 ** (math.floor(math.log10(needed_hz)) - 1)
        needed_hz = math.ceil(needed_hz / rounding) * rounding
        raise UserError(
            f"{path}: a sample rate of {rate_hz:.0f} Hz cannot resolve the slits, which the fastest cell "
            f"crosses in {1000000.0 * device.finest_s:.0f} us. Record at {needed_hz:.0f} Hz or more, or "
            "lower the flow.",
            setting=("sample_rate_hz", "flow_rate_ul_min"),
            remedy="If either is misread, set sample_rate_hz or flow_rate_ul_min.",
        )
    return rate_hz, describe_overrides(device.settings, sample_rate_hz=trace.rate_hz)


def _find_named_channel(path: Path, names: list[str], setting: str, choice: str | int | None) -> int | None:
    if choice is None:
        return None
    for at, name in enumerate(names):
        if name_key(str(choice)) in (name_key(name), name_key(name.rpartition("/")[2])):
            return at
    if str(choice).isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    raise UserError(
        f"{setting}={choice}: the channels of {path} are {listed(names, most=20)}. Choose one.",
        setting=setting,
    )
