"""Where a calibration that the user gave contradicts the file's own."""

import math

_ROUNDING = 1e-3


def find_conflicts(given: object, **stated: float | None) -> list[tuple[str, float, float]]:
    """The name, given value and stated value of each calibration on which the two disagree.

    Args:
        given: Settings as they were typed, or set by a sample sheet. None stands for no value.
        **stated: The file's own values, each under its setting's name.
    """
    pairs = [(name, getattr(given, name), own) for name, own in stated.items()]
    return [
        (name, value, own)
        for name, value, own in pairs
        if value and own and not math.isclose(value, own, rel_tol=_ROUNDING)
    ]


def describe_overrides(given: object, **stated: float | None) -> list[str]:
    """A note with both values for each of ``find_conflicts``, which takes the same arguments."""
    return [
        f"{name}={value:.7g} is used as given, but the file states {own:.7g}."
        for name, value, own in find_conflicts(given, **stated)
    ]
