"""Axes on a cytometer's scales."""

from matplotlib.figure import Figure

from zoo.processing.scales import Scale
from zoo.report.scales import set_scale


def test_an_axis_within_one_decade_is_labelled():
    axes = Figure().subplots()
    set_scale(axes, "x", Scale.parse("logicle"))
    axes.set_xlim(10_500, 36_000)
    assert {"10⁴", "20000"} <= {label.get_text() for label in axes.get_xticklabels()}
