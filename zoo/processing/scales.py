"""The scales on which values are plotted and gated: linear, log, arcsinh and logicle."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, log

import numpy as np
from numpy.typing import ArrayLike

from zoo.settings import format_value

PATTERN = r"(?:linear|logicle|log|arcsinh|asinh)(?:\([^()]*\))?"
_DEFAULTS = {"linear": (), "log": (), "arcsinh": (150.0,), "logicle": (262144.0, 0.5, 4.5, 0.0)}
_ADVICE = {
    "arcsinh": "give arcsinh a cofactor above 0, as in arcsinh(150)",
    "logicle": "write logicle(T,W,M,A) with T > 0, 0 < M <= 20, 0 <= W <= M/2 and -W <= A <= M-2W",
}
_DECADES_TABULATED, _NODES = 30, 1 << 15


@dataclass(frozen=True)
class Scale:
    """A rising function from values to places on an axis.

    Args:
        kind: linear, log, arcsinh or logicle.
        parameters: The cofactor of arcsinh, or logicle's T, W, M and A as Gating-ML 2.0 defines them.

    Examples:
        >>> places = Scale.parse("logicle(262144,0.5,4.5,0)").forward([-100, 0, 1e4])
    """

    kind: str = "linear"
    parameters: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Scale":
        """The reverse of ``str``. Parameters that are left out have their usual values."""
        kind, *given = re.findall(r"[^\s(),]+", text)
        usual = _DEFAULTS[kind := kind.replace("asinh", "arcsinh")]
        scale = cls(kind, (*map(float, given), *usual[len(given) :]))
        if len(given) > len(usual) or not scale._is_valid():
            raise ValueError(_ADVICE.get(kind, f"{kind} takes no parameters"))
        return scale

    def __str__(self) -> str:
        if self.parameters == _DEFAULTS[self.kind]:
            return self.kind
        return f"{self.kind}({','.join(format_value(float(number)) for number in self.parameters)})"

    def forward(self, values: ArrayLike) -> np.ndarray:
        """Each value's place. It is not finite where a log axis has none."""
        values = np.asarray(values, float)
        if self.kind == "log":
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.log10(values)
        if self.kind == "arcsinh":
            return np.arcsinh(values / self.parameters[0])
        return self._logicle.forward(values) if self.kind == "logicle" else values

    def inverse(self, places: ArrayLike) -> np.ndarray:
        """The value at each place."""
        places = np.asarray(places, float)
        if self.kind == "log":
            return 10**places
        if self.kind == "arcsinh":
            return np.sinh(places) * self.parameters[0]
        return self._logicle.inverse(places) if self.kind == "logicle" else places

    def _is_valid(self) -> bool:
        if not all(map(isfinite, self.parameters)) or min(self.parameters[:1], default=1) <= 0:
            return False
        if self.kind != "logicle":
            return True
        _, width, decades, extra = self.parameters
        return 0 < decades <= 20 and 0 <= width <= decades / 2 and -width <= extra <= decades - 2 * width

    @cached_property
    def _logicle(self) -> "_Logicle":
        return _Logicle(*self.parameters)


LINEAR, LOG = Scale(), Scale("log")


@dataclass(frozen=True)
class Axis:
    """How a column is best shown, and its other names that a rule may use."""

    label: str
    scale: Scale = LINEAR
    aliases: Sequence[str] = ()


def estimate_scale(values: np.ndarray) -> Scale:
    """For a fluorescence: log if it is positive, or else a logicle as wide as its negative values.

    The width is that of Parks, Roederer and Moore (2006), from the negative values' fifth percentile.
    """
    values = values[np.isfinite(values)]
    if not len(values) or values.max() <= 0:
        return LINEAR
    if values.min() > 0:
        return LOG
    top, decades = 2.0 ** np.ceil(np.log2(float(values.max()))), 4.5
    spread = -np.quantile(values[values < 0], 0.05) if values.min() < 0 else values[values > 0].min()
    width = np.clip((decades - np.log10(top / spread)) / 2, 0.2, 2)
    return Scale("logicle", (float(top), round(float(width), 1), decades, 0.0))


class _Logicle:
    """The biexponential of Moore and Parks (2012), about the place of zero. The top's place is 1."""

    def __init__(self, top: float, width: float, decades: float, extra: float) -> None:
        self._zero, linear = (extra + width) / (decades + extra), width / (decades + extra)
        self._rise = (decades + extra) * log(10)
        low, high = 0.0, self._rise
        for _ in range(100):  # bisection, for no curvature at zero
            middle = (low + high) / 2
            is_above = 2 * log(middle / self._rise) + linear * (self._rise + middle) > 0
            low, high = (low, middle) if is_above else (middle, high)
        self._fall, self._weight = high, (self._rise / high) ** 2
        self._unit = top / self._grow(np.array(1 - self._zero))
        self._distances = np.linspace(0, _DECADES_TABULATED / (decades + extra), _NODES)
        self._sizes = self._grow(self._distances)

    def _grow(self, distance: np.ndarray) -> np.ndarray:
        return np.expm1(self._rise * distance) - self._weight * np.expm1(-self._fall * distance)

    def inverse(self, places: np.ndarray) -> np.ndarray:
        return np.copysign(self._unit * self._grow(np.abs(places - self._zero)), places - self._zero)

    def forward(self, values: np.ndarray) -> np.ndarray:
        """It has no closed form. One step of Newton's method takes a table's guess to twelve digits."""
        sizes = np.minimum(np.abs(values) / self._unit, self._sizes[-1])
        guess = np.interp(sizes, self._sizes, self._distances)
        rising, falling = np.exp(self._rise * guess), self._weight * np.exp(-self._fall * guess)
        error = rising - falling + (self._weight - 1) - sizes
        return self._zero + np.copysign(guess - error / (self._rise * rising + self._fall * falling), values)
