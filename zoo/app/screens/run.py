"""Running the batch."""

from nicegui import ui

from zoo.app.project import Project
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.watching import progress_bar, when_over
from zoo.app.widgets import (
    action,
    box,
    command_box,
    fill_later,
    heading,
    hint,
    message,
    short_names,
    text_field,
)
from zoo.app.wording import label_settings, to_ui_message
from zoo.app.worker import succeeds
from zoo.workflows.running.results import Results

MOST_FAILURES = 50


def show(session: Session, go: Go) -> None:
    async def start() -> None:
        project.look_again()
        if await succeeds(project.start):
            go(session.tab)

    def move(folder: str) -> None:
        project.choices.output = folder.strip() or project.choices.output

    project = session.project
    job = project.job
    state = job.state if job else None
    with box("sheet stack"):
        with box("card stack"):
            heading("Run the batch")
            output = text_field("Output folder", project.choices.output)
            output.on_value_change(lambda event: move(event.value)).set_enabled(state != "running")
            if job and state == "running":
                progress_bar(job)
                when_over(job, lambda: go("Run"))
                hint("You can use the other tabs, or close this page, while it runs.")
            else:
                if job and state == "failed":
                    message(job.failure)
                if state == "cancelled":
                    message("Cancelled. Finished inputs are saved, and Resume goes on from them.", "note")
                is_done = state == "done" and not project.is_behind
                with box("line"):
                    verb = "Resume" if state == "cancelled" else "Run again" if is_done else "Start"
                    action(verb, start, "play_arrow", main=not is_done)
                    hint("Only new or changed inputs are analysed.").classes("grow")
                    if is_done:
                        action("See the results", lambda: go("Results"), "arrow_forward", main=True)
        if state == "done" and project.has_results:
            fill_later(project.results, _outcome, "card stack")
        if job:
            with box("card stack"):
                heading("The same in a terminal")
                command_box(job.words)


def _outcome(results: Results) -> None:
    def shorten(text: str) -> str:
        return text.replace(folder, "") if len(folder) > 1 else text

    file, name = next(iter(short_names([entry["file"] for entry in results.record["inputs"]]).items()))
    folder = file.removesuffix(name)
    inputs, failed = len(results.record["inputs"]), results.failed
    heading(f"Finished: {inputs - len(failed):,} of {inputs:,} inputs in {results.record['seconds']:.0f} s")
    for file, failure in list(failed.items())[:MOST_FAILURES]:
        message(shorten(to_ui_message(failure.of_input(file))))
    if len(failed) > MOST_FAILURES:
        hint(f"And {len(failed) - MOST_FAILURES:,} more, which run.json lists.")
    for note in results.record["notes"]:
        message(shorten(label_settings(note, results.record["settings"])), "note")


def has_results(project: Project, go: Go, tab: str) -> bool:
    """For the screens that need results: says so if there are none, or if they are behind the settings."""
    if project.job and project.is_running:
        with box("banner"):
            progress_bar(project.job)
        when_over(project.job, lambda: go(tab))
    elif not project.has_results or project.is_behind:
        with box("banner line"):
            text = "There are no results yet."
            if project.job and project.job.state == "failed":
                text = to_ui_message(project.job.failure)
            elif project.has_results:
                text = "These results are older than your last changes."
            ui.label(text).classes("grow")
            action("Run the batch", lambda: go("Run"), "arrow_forward", main=True)
    return project.has_results
