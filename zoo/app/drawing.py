"""The figures that the app draws of a trace or a curve."""

from matplotlib.figure import Figure

from zoo.assays.viewing import MOST_DOTS, Chart
from zoo.report.figures import COLOURS, plot

KEPT, DROPPED = "#009e73", "#e69f00"


@plot(7.6, 5.2)
def chart_picture(figure: Figure, chart: Chart, marked: int | None = None) -> str:
    panels = figure.subplots(chart.lines.width, sharex=True, squeeze=False)[:, 0]
    objects = chart.objects.iter_rows(named=True) if "start" in chart.objects else ()
    spans = [(row["start"], row["stop"], row["kept"], row["id"] == marked) for row in objects]
    step = -(-len(chart.x) // MOST_DOTS) if chart.style == "." and len(chart.x) else 1
    x = chart.x[::step]
    for axes, line in zip(panels, chart.lines, strict=True):
        size = 4 if len(line) < 500 else 1
        axes.plot(x, line[::step], chart.style, linewidth=0.9, markersize=max(size, 1.5))
        axes.set_ylabel(line.name)
        for start, stop, kept, is_marked in spans:
            colour = KEPT if kept else DROPPED
            axes.axvspan(start, stop, color=colour, alpha=0.25 if is_marked else 0.16, lw=0)
        if "start" not in chart.objects and "kept" in chart.objects:
            is_dropped = ~chart.objects["kept"][::step]
            axes.plot(
                x.filter(is_dropped), line[::step].filter(is_dropped), "o", color=DROPPED, markersize=size + 1
            )
        if marked is not None and "start" not in chart.objects:
            axes.plot(
                chart.x[marked], line[marked], "o", color=COLOURS[1], markersize=12, fillstyle="none", mew=2
            )
    for start, stop, _, is_marked in spans:
        if is_marked and stop > start:
            panels[-1].set_xlim(start - 2 * (stop - start), stop + 2 * (stop - start))
    panels[-1].ticklabel_format(axis="x", useOffset=False)
    panels[-1].set_xlabel(chart.x.name)
    figure.align_ylabels()
    return chart.caption
