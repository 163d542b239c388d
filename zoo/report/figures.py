"""One look for every plot, and the step from a plot to a report's picture."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure

from zoo.report.page import Picture

P = ParamSpec("P")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#555555")
GREY = "#8a96a3"
STYLE = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays editable
    "text.parse_math": False,  # a user's label may hold dollar signs
}
SCREEN_DPI = 100


def plot(
    width_in: float = 4.8, height_in: float = 3.4, *, svg: bool = False, margins: tuple[float, ...] = ()
) -> Callable[[Callable[Concatenate[Figure, P], str]], Callable[P, Picture]]:
    """Turn ``draw(figure, ...) -> caption`` into ``draw(...) -> Picture``.

    ``margins`` (left, bottom, right, top) spare the automatic layout, which draws everything twice.
    """

    def decorate(draw: Callable[Concatenate[Figure, P], str]) -> Callable[P, Picture]:
        @wraps(draw)
        def render(*args: P.args, **kwargs: P.kwargs) -> Picture:
            with mpl.rc_context(STYLE):  # type: ignore[arg-type]
                figure = Figure(figsize=(width_in, height_in), layout=None if margins else "constrained")
                if margins:
                    figure.subplots_adjust(*margins)
                caption = draw(figure, *args, **kwargs)
                png, vector = _encoded(figure, "png"), _encoded(figure, "svg") if svg else None
            return Picture(png, caption, width_px=round(figure.get_figwidth() * SCREEN_DPI), svg=vector)

        return render

    return decorate


def _encoded(figure: Figure, kind: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=kind, dpi=1.5 * SCREEN_DPI)
    return content.getvalue()
