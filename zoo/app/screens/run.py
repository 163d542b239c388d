"""Running the batch."""

from functools import partial

from nicegui import ui

from zoo.app.experiment import LABELS, RESULTS, Experiment
from zoo.app.freshness import SCORE_AGAIN, describe_changes
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.watching import progress_bar, when_over
from zoo.app.widgets import action, box, command_box, fill_later, fold, heading, hint, message
from zoo.app.wording import make_rewording, to_ui_message
from zoo.app.worker import succeeds
from zoo.report.wording import format_count
from zoo.workflows.running.results import Results

MOST_MESSAGES = 50


def show(session: Session, go: Go) -> None:
    experiment = session.experiment
    job = experiment.job
    experiment.forget_survey()
    with box("sheet stack"):
        heading("Run the batch").classes("title")
        with box("card stack"):
            if job and job.state == "running":
                progress_bar(job)
                when_over(job, lambda: go("Run"))
                hint("You can use the other tabs, or close this page, while it runs.")
            else:
                fill_later(experiment.list_changes, partial(_controls, experiment, go))
            with box("line"):
                hint("Results go to")
                hint(str(experiment.folder)).classes("grow folder")
        if experiment.has_results and (job is None or job.state == "done"):
            fill_later(experiment.results, _outcome, "card stack")
        if job:
            with fold("The same in a terminal"):
                command_box(job.words)


def _controls(experiment: Experiment, go: Go, changes: list[str]) -> None:
    async def start() -> None:
        if await succeeds(experiment.start):
            go("Run")

    state = experiment.job.state if experiment.job else None
    if experiment.job and state == "failed":
        message(experiment.job.failure)
    if state == "cancelled":
        message("Cancelled. Finished inputs are saved, and Resume goes on from them.", "note")
    elif changes and RESULTS not in changes:
        message(describe_changes(changes) + f" {SCORE_AGAIN}" * (LABELS in changes), "note")
    changes = [part for part in changes if part != LABELS]
    with box("line"):
        verb = "Resume" if state == "cancelled" else "Start" if changes else "Run again"
        action(verb, start, "play_arrow", main=bool(changes))
        hint("Only new or changed inputs are analysed.").classes("grow")
        if not changes:
            action("See the results", lambda: go("Results"), "arrow_forward", main=True)


def _outcome(results: Results) -> None:
    record, failed = results.record, results.failed
    inputs, reword = len(record["inputs"]), make_rewording(record)
    with box("line"):
        ui.icon(
            "error_outline" if failed else "check_circle",
            color="warning" if failed else "positive",
            size="sm",
        )
        heading(
            f"Last run: {inputs - len(failed):,} of {format_count(inputs, 'input')} "
            f"in {record['seconds']:.0f} s"
        )
    for file, failure in list(failed.items())[:MOST_MESSAGES]:
        message(reword(to_ui_message(failure.of_input(file))))
    for note in record["notes"][:MOST_MESSAGES]:
        message(reword(note), "note")
    if max(len(failed), len(record["notes"])) > MOST_MESSAGES:
        hint("There are more, which the report lists.")
