"""Saying so, on the page and in a download's name, when a result is older than the experiment."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from nicegui import ui

from zoo.app.experiment import ANALYSIS, FILES, LABELS, RESULTS, Experiment
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.watching import progress_bar, watch
from zoo.app.widgets import action, box, explain, fill_later
from zoo.app.wording import to_ui_message
from zoo.app.worker import succeeds

STALE = "out_of_date"
SCORE_AGAIN = "Score the experiment again, or clear “Classifying model” under Preview."
PARTS = {
    "inputs": "the choice of files",
    "method": "the settings",
    "edits": "the corrections",
    "compared": "the comparison",
    FILES: "the files on disk",
    RESULTS: "the tables",
}


def describe_changes(parts: list[str]) -> str:
    *others, last = dict.fromkeys(PARTS.get(part, f"the {part.replace('_', ' ')}") for part in parts)
    return f"Out of date: there are changes to {', '.join(others)}{' and ' * bool(others)}{last}."


def mark_name(experiment: Experiment, name: str, result: str = ANALYSIS) -> str:
    """What a download of ``result`` is called."""
    path = PurePath(name)
    return path.name if experiment.is_current(result) else f"{path.stem}_{STALE}{path.suffix}"


def with_results(
    session: Session,
    go: Go,
    show: Callable[[Any], object],
    classes: str,
    work: Callable[[], Any] | None = None,
) -> None:
    """For a screen of results: ``show`` gets the tables, or what ``work`` gives, below the banner."""
    results_banner(session, go)
    if session.experiment.has_results:
        fill_later(work or session.experiment.tables, show, classes)
    else:
        explain("Results appear here once the batch has run.", "insights")


def results_banner(session: Session, go: Go, minds_labels: bool = True) -> None:
    """The batch's progress, or why its results are out of date. The screen is drawn anew when it ends."""

    async def update() -> None:
        if await succeeds(experiment.start):
            await banner.refresh()

    def look() -> str:
        if not experiment.has_results:
            return "There are no results yet."
        changes = [part for part in experiment.list_changes() if minds_labels or part != LABELS]
        if RESULTS in changes:
            return "These results may be out of date: what made them is not on record here."
        return describe_changes(changes) if changes else ""

    def show(text: str) -> None:
        job = experiment.job
        if job and job.state == "running":
            with box("banner"):
                progress_bar(job)
        elif text == describe_changes([LABELS]):
            with box("banner stale line").props("role=status"):
                ui.label(f"{text} {SCORE_AGAIN}").classes("grow")
                action("Open Phenotypes", lambda: go("Phenotypes"), "arrow_forward", main=True)
        elif text:
            with box("banner stale line").props("role=status"):
                failure = (
                    f" The last run failed: {to_ui_message(job.failure)}"
                    if job and job.state == "failed"
                    else ""
                )
                ui.label(text + failure).classes("grow")
                action(
                    "Update" if experiment.has_results else "Run the batch", update, "play_arrow", main=True
                )

    experiment, tab = session.experiment, session.tab
    experiment.forget_survey()
    banner = fill_later(look, show, "quiet")
    watch(lambda: experiment.job if experiment.is_running else experiment.document, banner.refresh)
    watch(
        lambda: None if experiment.is_running else experiment.job,
        lambda: None if experiment.is_running else go(tab),
    )
