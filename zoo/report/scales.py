"""Matplotlib's axes on logicle and arcsinh scales."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Locator, MaxNLocator, NullLocator

from zoo.processing.scales import LINEAR, LOG, Scale

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SMALLEST_GAP = 0.09
"""Between two ticks, as a share of the axis."""


def set_scale(axes: Axes, name: Literal["x", "y"], scale: Scale) -> None:
    """Values and limits stay in the data's units."""
    axis, change = (axes.xaxis, axes.set_xscale) if name == "x" else (axes.yaxis, axes.set_yscale)
    if scale in (LINEAR, LOG):
        change(scale.kind)
        return
    change("function", functions=(scale.forward, scale.inverse))
    axis.set(major_locator=_Decades(scale), minor_locator=NullLocator(), major_formatter=_format_decade)


class _Decades(Locator):
    """Zero, and the powers of ten on both sides that have room."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale

    def __call__(self) -> list[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        gap = _SMALLEST_GAP * np.ptp(self._scale.forward([low, high]))
        powers = [sign * 10.0**power for power in range(12, -7, -1) for sign in (1, -1)]
        ticks: dict[float, float] = {}
        for value, place in zip([0.0, *powers], self._scale.forward([0, *powers]), strict=True):
            if low <= value <= high and all(abs(place - other) >= gap for other in ticks.values()):
                ticks[value] = place
        return sorted(ticks) if len(ticks) > 1 else list(MaxNLocator(3).tick_values(low, high))


def _format_decade(value: float, position: int | None) -> str:
    if abs(value) <= 10 or np.log10(abs(value)) % 1:
        return f"{value:g}"
    return ("\N{MINUS SIGN}10" if value < 0 else "10") + str(round(np.log10(abs(value)))).translate(_RAISED)
