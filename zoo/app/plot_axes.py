"""From a plot's values to its shares, which run from 0 to 1 along each axis, and back to shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import polars as pl

from zoo.app.canvas import FIGURE_WIDTH
from zoo.processing.populations import Region
from zoo.processing.scales import LINEAR, Axis, Scale
from zoo.workflows.batches.shapes import Polygon, Range, Shape

SIZE_IN, CORNER_IN, SIDES_IN = np.array([6.0, 5.0]), np.array([0.85, 0.55]), np.array([4.95, 4.0])
"""Of the figure, and the axes' lower left corner and sides within it."""
REACH = 0.03
"""How near to a corner or a dot the pointer has to be."""
FEW_ROWS, SAMPLED_ROWS = 5000, 50_000
_UNITS_PER_IN = FIGURE_WIDTH / SIZE_IN[0]


@dataclass(frozen=True)
class PlotAxis:
    column: str
    label: str
    scale: Scale
    low: float
    high: float
    """As places on the scale."""

    @classmethod
    def around(cls, values: pl.Series, label: str, scale: Scale) -> "PlotAxis":
        """Of many values, the few that lie far out are left beyond its ends."""
        sample = values.gather_every(1 + len(values) // SAMPLED_ROWS).to_numpy()
        places = scale.forward(np.append(sample, np.array([values.min(), values.max()], float)))
        places = places[np.isfinite(places)] if np.isfinite(places).any() else np.zeros(1)
        low, first, last, high = np.quantile(places, [0, 0.002, 0.998, 1])
        if len(values) > FEW_ROWS and first < last:
            low, high = max(low, first - (last - first) / 4), min(high, last + (last - first) / 2)
        margin = 0.04 * (high - low) or 0.5
        return cls(values.name, label, scale, low - margin, high + margin)

    def locate(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """What a log axis has no place for lies infinitely low. A missing value stays missing."""
        places = self.scale.forward(values)
        places = np.where(np.isnan(places) & ~np.isnan(values), -inf, places)
        return (places - self.low) / (self.high - self.low)

    def read(self, shares: np.ndarray | Sequence[float]) -> np.ndarray:
        return self.scale.inverse(self.low + np.asarray(shares) * (self.high - self.low))

    def round(self, share: float) -> float:
        """The value there, in the fewest digits that the eye cannot tell from it."""
        exact = self.read([share])[0]
        values = [float(f"{exact:.{digits}g}") for digits in range(1, 16)]
        return values[int(np.argmax(abs(self.locate(values) - share) < 1e-3))]

    def select(self, first: float, last: float) -> list[Shape]:
        """A side that reaches the axis's end is open, and so holds what lies beyond."""
        first, last = sorted([first, last])
        low, high = (
            self.round(min(first, 1)) if first > 0 else -inf,
            self.round(max(last, 0)) if last < 1 else inf,
        )
        scale = None if self.scale == LINEAR else self.scale
        return [Range(self.column, low, high, scale=scale)] if (low, high) != (-inf, inf) else []


Axes = Sequence[PlotAxis]
"""x and y, or only x for a histogram."""


def to_shares(points: Sequence[Sequence[float]]) -> np.ndarray:
    """From the canvas's coordinates."""
    inches = np.array(points, float) / _UNITS_PER_IN * (1, -1) + (0, SIZE_IN[1])
    return (inches - CORNER_IN) / SIDES_IN


def to_path(shares: np.ndarray) -> str:
    points = (shares * SIDES_IN + CORNER_IN - (0, SIZE_IN[1])) * (1, -1) * _UNITS_PER_IN
    return "M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in points) + "Z"


def draw_shapes(axes: Axes, tool: str, shares: np.ndarray) -> tuple[Shape, ...]:
    """None, where the pointer has enclosed nothing, or everything."""
    if tool in ("above", "below"):
        at = float(np.clip(shares[-1, 0], 1e-3, 1 - 1e-3))
        return tuple(axes[0].select(at, float(tool == "above")))
    if tool == "polygon":
        return (_round_polygon(axes, shares),) if len(shares) > 2 else ()
    spans = zip(axes, shares.min(axis=0), shares.max(axis=0), strict=False)
    return tuple(shape for axis, first, last in spans for shape in axis.select(first, last))


def trace_outline(axes: Axes, shapes: Sequence[Shape]) -> np.ndarray | None:
    """The corners, if all of the shapes show on these axes."""
    columns, scales = tuple(axis.column for axis in axes), tuple(axis.scale for axis in axes)
    if len(shapes) == 1 and isinstance(only := shapes[0], Polygon):
        if (only.columns, only.scales) != (columns, scales):
            return None
        return np.transpose(
            [axis.locate(own) for axis, own in zip(axes, np.transpose(only.corners), strict=True)]
        )
    ranges = {shape.column: shape for shape in shapes if isinstance(shape, Range) and shape.column in columns}
    if not shapes or len(ranges) < len(shapes):
        return None
    sides = [[0.0, 1.0], [0.0, 1.0]]
    for side, axis in zip(sides, axes, strict=False):
        if own := ranges.get(axis.column):
            side[:] = axis.locate([own.low, own.high]).clip(0, 1)
    (left, right), (bottom, top) = sides
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def measure_grip(outline: np.ndarray, shapes: Sequence[Shape], at: np.ndarray) -> float:
    """The outline with the least is the one that a drag from there takes. It is infinite if none would."""
    if _find_grips(outline, isinstance(shapes[0], Polygon), at).any():
        return 0
    is_inside = Region(("", ""), tuple(map(tuple, outline))).contains(at[:1], at[1:])[0]
    return float(np.ptp(outline, axis=0).prod()) if is_inside else inf


def drag_shapes(axes: Axes, shapes: Sequence[Shape], start: np.ndarray, end: np.ndarray) -> tuple[Shape, ...]:
    """With the corner or the sides at ``start`` moved, or else the whole."""
    outline = trace_outline(axes, shapes)
    assert outline is not None
    grips = _find_grips(outline, is_polygon := isinstance(shapes[0], Polygon), start)
    if is_polygon:
        return (_round_polygon(axes, outline + (end - start) * (grips if grips.any() else 1)),)
    grips = grips if grips.any() else (outline > 0) & (outline < 1)
    moved, found = outline + (end - start) * grips, []
    for shape in (shape for shape in shapes if isinstance(shape, Range)):
        side = [axis.column for axis in axes].index(shape.column)
        for new in (new for new in axes[side].select(*moved[::2, side]) if isinstance(new, Range)):
            # A limit that was not dragged keeps its digits, and its place off the plot.
            has_crossed = moved[0, side] > moved[2, side]
            kept = {end: getattr(shape, end) for end, at in (("low", 0), ("high", 2)) if not grips[at, side]}
            found.append(new if has_crossed else replace(new, **kept))
        if not grips[:, side].any() and shape.column not in (own.column for own in found):
            found.append(shape)
    return tuple(found)


def _find_grips(outline: np.ndarray, is_polygon: bool, at: np.ndarray) -> np.ndarray:
    """Which coordinates of which corners lie under the pointer."""
    if is_polygon:
        distances = np.hypot(*(outline - at).T)
        return np.repeat((distances == min(distances.min(), REACH))[:, None], 2, axis=1)
    is_alongside = ((outline.min(axis=0) - REACH < at) & (at < outline.max(axis=0) + REACH)).all()
    distances = np.where((outline > 0) & (outline < 1), abs(outline - at), inf)
    return (distances == np.minimum(distances.min(axis=0), REACH)) & is_alongside


def _round_polygon(axes: Axes, shares: np.ndarray) -> Polygon:
    x, y = axes
    corners = tuple((x.round(across), y.round(up)) for across, up in shares)
    return Polygon((x.column, y.column), corners, (x.scale, y.scale))


def choose_columns(table: pl.DataFrame, usual: Sequence[str], known: Mapping[str, Axis]) -> tuple[str, str]:
    """Those of the ``usual`` that have values, then an instrument's, then the most varied."""
    numbers = [column for column in table.select(pl.selectors.numeric()) if column.count()]
    sample = {column.name: column.gather_every(1 + len(column) // FEW_ROWS).n_unique() for column in numbers}
    varied = sorted(
        sample, key=lambda name: (sample[name] < 2, table[name].dtype.is_integer(), -sample[name])
    )
    own = [name for name in known if name in sample]
    # FSC-A goes with SSC-A, and not with FSC-H.
    own[1:] = sorted(own[1:], key=lambda name: (name[:2] == own[0][:2], name[-2:] != own[0][-2:]))
    wanted = [name for name in usual if sample.get(name, 0) > 1]
    x, y, *_ = [*dict.fromkeys([*wanted, *own, *varied]), ""]
    return x, y


def list_scales(values: pl.Series, known: Scale) -> dict[str, str]:
    """As rules spell them, with their labels. Logicle reaches to the highest value."""
    top = 2 ** np.ceil(np.log2(max(float(np.array(values.max() or 1)), 1)))
    logicle = known if known.kind == "logicle" else Scale("logicle", (float(top), 0.5, 4.5, 0.0))
    usual = {"linear": "linear", "log": "log", str(logicle): "logicle", "arcsinh(5)": "arcsinh(5)"}
    return {str(known): str(known)} | usual | {"arcsinh": "arcsinh(150)"}
