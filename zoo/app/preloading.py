"""Loading libraries and reading results while the user looks at a screen, so that the next one is ready."""

import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from types import ModuleType

from zoo.app.experiment import Experiment
from zoo.app.screens import TABS
from zoo.app.session import Session
from zoo.app.worker import compute, wait_until_idle
from zoo.assays.base import assay_names, find_assay
from zoo.assays.viewing import find_viewer

Step = Callable[[], object]
RANKED_IN_A_STEP = 250
_importing = threading.Lock()
"""Two threads that enter one library by different modules can each wait for the other."""


@cache
def load_screen(tab: str) -> ModuleType:
    with _importing:
        return import_module(f"zoo.app.screens.{tab.lower()}")


@cache
def list_tabs(assay: str) -> list[str]:
    """Those that the assay has a use for. It loads the assay."""
    with _importing:
        has = {"Plate": find_viewer(assay).plate, "Phenotypes": find_assay(assay).cells}
    return [tab for tab in TABS if has.get(tab, True)]


async def preload(session: Session) -> None:
    """In small steps, each of which gives way to what the user asks for. A screen reports what fails."""
    experiment = session.current
    for step in _list_steps(experiment):
        await wait_until_idle()
        if session.current is not experiment:
            return
        await compute(step)


def _list_steps(experiment: Experiment | None) -> Iterator[Step]:
    yield from (partial(load_screen, tab) for tab in TABS)
    yield _load_figures
    if experiment is None:
        yield from (partial(list_tabs, assay) for assay in assay_names())
        return
    has_results = experiment.has_results and not experiment.is_running
    if has_results:
        yield experiment.tables
    yield experiment.previews
    if has_results:
        yield from _list_phenotyping(experiment)


@cache
def _load_figures() -> None:
    """Matplotlib's first figure also finds the fonts."""
    with _importing:
        import_module("zoo.app.gate_plot")
        from zoo.report.figures import plot

        plot(1, 1)(lambda figure: figure.subplots().set_title("").get_text())()


def _list_phenotyping(experiment: Experiment) -> Iterator[Step]:
    from zoo.app.phenotyping.gallery import MOST_RANKED, UNSURE, offer_cells
    from zoo.app.phenotyping.scoring import draw_scores
    from zoo.app.phenotyping.sorting import open_sorting, prepare_sorting

    def rank(count: int) -> None:
        """The model measures each cell only once."""
        if (sorting := open_sorting(experiment)) and sorting.list_sorted():
            offer_cells(sorting, UNSURE, sorting.cells.find_rows()[:count])

    yield partial(prepare_sorting, experiment)
    yield lambda: (sorting := open_sorting(experiment)) and draw_scores(sorting)
    yield from (partial(rank, count) for count in range(0, MOST_RANKED + 1, RANKED_IN_A_STEP))
