"""Sorting cells into classes, the model that learns from them, and each well's scores."""

import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

import polars as pl
from nicegui import background_tasks, ui

from zoo.app.experiment import TRAINING, Experiment
from zoo.app.freshness import mark_name, results_banner
from zoo.app.outputs import list_files, write_archive
from zoo.app.phenotyping.gallery import UNSURE, Gallery, colour_class, offer_cells
from zoo.app.phenotyping.scoring import (
    FEWEST_TO_JUDGE,
    Scores,
    draw_scores,
    start_scoring,
)
from zoo.app.phenotyping.sorting import Sorting, add_class, prepare_sorting, remove_class, rename_class
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.tables import DataTable
from zoo.app.viewer import ViewerDialog
from zoo.app.watching import progress_bar, watch, when_over
from zoo.app.widgets import (
    action,
    ask,
    box,
    confirm,
    explain,
    fill_later,
    heading,
    hint,
    icon_action,
    message,
    save_buttons,
    text_field,
    toggle,
)
from zoo.app.worker import Latest, complaining, compute_or_complain, succeeds
from zoo.errors import Failure, listed
from zoo.io.tables.reading import write_table
from zoo.report.page import Picture
from zoo.report.wording import format_count

if TYPE_CHECKING:
    from zoo.app.phenotyping.learning import Lesson

TAB = "Phenotypes"
NOTABLE_SHARE = 0.05
_learning_thread = ThreadPoolExecutor(1)
"""Its own, so that no page of cells waits for the model."""


class Learnt(NamedTuple):
    lesson: "Lesson | None"
    guesses: dict[int, tuple[str, float]]


def show(session: Session, go: Go) -> object:
    def fill(sorting: Sorting | None) -> None:
        Screen(session, go, sorting) if sorting else _offer_crops(experiment, go)

    experiment = session.experiment
    results_banner(session, go, minds_labels=False)  # it would push the gallery down amid the sorting
    fill_later(partial(prepare_sorting, experiment), fill, "columns phenotypes")
    return SimpleNamespace(follows_document=True)


def _offer_crops(experiment: Experiment, go: Go) -> None:
    async def cut() -> None:
        experiment.set("crops", "true", "Save each cell's picture")
        if await succeeds(experiment.restart):
            go(TAB)

    if experiment.is_running:
        explain("The cells appear here once the batch has run.")
    elif experiment.has_results and experiment.results().record["settings"].get("crops"):
        explain("The last run has no picture of a kept cell. The column “Reason” under Results says why.")
    else:
        with explain("Sort a few cells into classes of your own, and a model scores all the others."):
            action("Cut out the cells", cut, main=True)
            hint("This runs the batch, and saves a picture of each cell.")


class Screen:
    def __init__(self, session: Session, go: Go, sorting: Sorting) -> None:
        self._session, self._go, self._sorting = session, go, sorting
        self._experiment = experiment = session.experiment
        self._memory, self._gallery = experiment.memory("phenotypes"), None
        self._has_ranked = False
        shows_scores = self._memory.get("side") == "scores"
        with box("side stack"):
            toggle(
                {"cells": "Sort cells", "scores": "Scores"}, "scores" if shows_scores else "cells", self._open
            )
            self._classes = box("stack classes")
            with box("line"):
                self._new = text_field("New class").classes("grow").on("keydown.enter", self._add)
                icon_action("add", "Add the class", self._add)
            self._judgement = box("stack tight later grow")
            self._show_scoring()
        self._model = Latest(self._learn, self._show_lesson, self._judgement, _learning_thread)
        with box("middle stack tight"):
            self._unmatched = box()
            if shows_scores:
                scores = fill_later(partial(draw_scores, sorting), partial(_scores, experiment), "stack fill")
                watch(lambda: experiment.document.labels, scores.refresh)
            else:
                self._gallery = Gallery(sorting, self._open_cell, self._follow)
        self._follow()
        watch(lambda: (experiment.document.classes, experiment.document.labels), self._follow)

    def _open(self, side: str) -> None:
        self._memory["side"] = side
        self._go(TAB)

    def _follow(self) -> None:
        sorting, classes = self._sorting, self._experiment.document.classes
        sizes = Counter((labels := sorting.list_sorted()).values())
        with self._classes.clear():
            for number, name in enumerate(classes, start=1):
                self._show_class(number, name, sizes[name])
        with self._unmatched.clear():
            if unmatched := len(sorting.list_unmatched()):
                with box("message note line"):
                    ui.label(
                        f"Set aside: {format_count(unmatched, 'label')} that no kept cell matches any "
                        "longer. A label counts again when its cell is back."
                    ).classes("grow")
                    action("Forget them", sorting.forget_unmatched).props("flat dense", remove="outline")
        if self._gallery:
            self._gallery.show_labels(labels)
        background_tasks.create(self._model.refresh())

    # The classes

    def _show_class(self, number: int, name: str, size: int) -> None:
        async def rename() -> None:
            if typed := await ask("Rename the class", "Name", name, "Rename"):
                rename_class(experiment, name, typed)

        async def remove() -> None:
            labels = sum(label.name == name for label in experiment.document.labels)
            question = f"Its {format_count(labels, 'label')} will go too."
            if not labels or await confirm(f"Remove “{name}”?", question, "Remove"):
                remove_class(experiment, name)

        experiment = self._experiment
        with box("line class").style(f"--class: {colour_class(experiment.document.classes, name)}"):
            with ui.element("button").classes("row-button line grow") as button:
                ui.label(str(number) if number < 10 else "").classes("digit")
                ui.label(name).classes("one-line grow")
                hint(f"{size:,}")
            button.props["title"] = f"Sort the chosen cells into {name}"
            if self._gallery:
                button.on("click", partial(self._gallery.sort_chosen, number))
            icon_action("edit", f"Rename {name}", rename)
            icon_action("delete", f"Remove {name}", remove)

    def _add(self) -> None:
        """Enter in the empty field leads on to the cells."""
        if not self._new.value and self._gallery and self._experiment.document.classes:
            self._gallery.focus()
            return
        with complaining():
            add_class(self._experiment, self._new.value or "")
            self._new.value = ""

    async def _open_cell(self, row: int) -> None:
        if found := await compute_or_complain(partial(self._sorting.look_up, row)):
            ViewerDialog(self._session, self._go).open(found)

    # The model

    def _learn(self) -> Learnt:
        sorting, labels = self._sorting, self._sorting.list_sorted()
        if not labels or (lesson := sorting.learner.learn(labels)) is None:
            return Learnt(None, {})
        return Learnt(lesson, sorting.learner.predict(lesson, self._gallery.rows if self._gallery else []))

    def _show_lesson(self, outcome: Learnt | Failure) -> None:
        classes = self._experiment.document.classes
        self._judgement.clear()
        if isinstance(outcome, Failure):
            message(outcome)
            return
        if gallery := self._gallery:
            gallery.show_guesses(outcome.guesses)
        if outcome.lesson is None:
            hint("Name two classes or more, and sort a few cells into each. A model learns as you go.")
            return
        _judge(outcome.lesson, classes, self._sorting.cells.unit)
        if gallery:
            if not self._has_ranked:  # ahead of time, since each cell is measured only once
                self._has_ranked = True
                _learning_thread.submit(offer_cells, self._sorting, UNSURE, self._sorting.cells.find_rows())
            action("Show the least sure", partial(gallery.offer, UNSURE), "help_outline")

    def _show_scoring(self) -> None:
        async def score() -> None:
            earlier = experiment.document.settings.get("classifier")
            if earlier and not experiment.find_taught_model(earlier):
                question = f"It is now {earlier}."
                if not await confirm("Replace “Classifying model”?", question, "Replace"):
                    return
            if await succeeds(partial(start_scoring, self._sorting)):
                self._open("scores")

        experiment, job = self._experiment, self._experiment.jobs.get(TRAINING)
        if job and job.state == "running":
            progress_bar(job)
            when_over(job, lambda: self._go(TAB))
            return
        if job and job.state == "failed" and experiment.find_taught_model(str(job.output / "checkpoint")):
            message(job.failure)
        action("Score the experiment", score, "insights", main=True).set_enabled(not experiment.is_running)


def _judge(lesson: "Lesson", classes: list[str], unit: str) -> None:
    """The held-out confusion matrix, and how far it can be trusted."""
    sizes = dict(zip(lesson.classes, lesson.confusion.sum(axis=1), strict=True))
    if few := [f"“{name}”" for name in classes if 0 < sizes.get(name, 0) < FEWEST_TO_JUDGE]:
        hint(f"Too few cells to judge the model. Sort at least {FEWEST_TO_JUDGE} into {listed(few)}.")
        return
    shown = {number: lesson.classes.index(name) for number, name in enumerate(classes, 1) if name in sizes}
    ui.label(f"On held-out {lesson.held_out or 'cell'}s").classes("strong")
    with box("confusion").style(f"--classes: {len(shown)}").props("aria-label='Confusion matrix'"):
        hint("You ↓  Model →")
        for number in shown:
            ui.label(str(number)).classes("digit").style(
                f"--class: {colour_class(classes, classes[number - 1])}"
            )
        for row in shown.values():
            ui.label(lesson.classes[row]).classes("one-line")
            for column in shown.values():
                share = (count := lesson.confusion[row, column]) / sizes[lesson.classes[row]]
                kind = "count right" if row == column else "count"
                ui.label(str(count)).classes(kind).style(f"--share: {share:.2f}")
    recall = (lesson.confusion.diagonal() / lesson.confusion.sum(axis=1)).mean()
    hint(f"Balanced accuracy {recall:.0%}, on {format_count(int(lesson.confusion.sum()), 'sorted cell')}.")
    if lesson.held_out is None:
        message(
            f"This may flatter. Sort cells of each class from several {unit}s, to hold out whole ones.",
            "note",
        )
    if unlearnt := [f"“{name}”" for name in classes if name not in sizes]:
        hint(f"Not learnt, for lack of cells: {listed(unlearnt)}.")


def _scores(experiment: Experiment, outcome: tuple[Scores, Picture] | None) -> None:
    def save_table() -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "table"), scores.table)
            ui.download.content(path.read_bytes(), name("phenotypes.csv"), "text/csv")

    def save_model() -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = write_archive(
                model.checkpoint, list_files(model.checkpoint)["name"], Path(folder, "model")
            )
            ui.download.content(path.read_bytes(), name(f"{Path(model.folder).name}.zip"), "application/zip")

    if outcome is None:
        job = experiment.jobs.get(TRAINING)
        is_busy = experiment.is_running or (job and job.state == "running")
        explain("The scores are on their way." if is_busy else "Sort some cells, and score the experiment.")
        return
    scores, figure = outcome
    model, name = scores.model, partial(mark_name, experiment)
    if not experiment.is_current(model.result):
        message("Out of date: there are changes to the labels. Score the experiment again.", "note stale")
    if scores.unfamiliar >= NOTABLE_SHARE:
        message(
            f"Unlike any that you sorted: {scores.unfamiliar:.0%} of the cells. Distrust their classes.",
            "note",
        )
    with box("stack fill" + " outdated" * (not experiment.is_current())):
        with box("line"):
            heading(f"Scored by {model.name}").classes("grow")
            action("Model", save_model, "download")
            action("CSV", save_table, "download")
            save_buttons(lambda kind: name(f"phenotypes.{kind}"), lambda: figure)
        ui.element("img").classes("figure").props.update(src=figure.uri, alt=figure.caption)
        grid = DataTable(scores.table.with_columns(pl.col("^percent_.*$").round(1))).grid.classes("fill")
        titles = {f"percent_{own}": f"{own} (%)" for own in scores.classes}  # as the user spelt them
        grid.columns = [own | {"label": titles.get(own["name"], own["label"])} for own in grid.columns]
