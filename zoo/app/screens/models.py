"""The zoo's model cards, and training on the user's own labelled folder."""

from dataclasses import dataclass
from functools import partial

from nicegui import ui

from zoo.app.form import Form
from zoo.app.jobs import Job, command_words, new_folder
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.watching import progress_bar, report_frame, when_over
from zoo.app.widgets import action, box, card_button, command_box, fill_later, heading, message
from zoo.app.worker import complain
from zoo.assays.base import find_assay, path_setting
from zoo.errors import Failure, UserError
from zoo.pretrained.card import model_card
from zoo.pretrained.catalogue import (
    catalogue,
    describe_model,
    list_experiments,
    list_shipped,
    open_checkpoint,
)
from zoo.settings import configure, setting

OWN = "Your model"
SETTING_FOR_KIND = {
    "segmentation": "segmenter",
    "detection": "segmenter",
    "classification": "classifier",
    "forecasting": "forecaster",
}


@dataclass(frozen=True)
class Training:
    data: str | None = path_setting(
        None, "a folder with images/ and masks/, a folder for each class, or a table"
    )
    start_from: str | None = setting(None, "the model to fine-tune; without one, training starts afresh")
    experiment: str | None = setting(None, "the kind of model; by default that of the one above")
    epochs: int | None = setting(None, "passes over the data; by default the experiment's own", ge=1)
    held_out_percent: float = setting(
        20.0, "of the data, to score the model on; 0 trains on all of it", ge=0, lt=100
    )
    folds: int = setting(5, "for cross-validation", ge=2)
    label: str | None = setting(None, "the column of classes, if it is not named label")
    group: str | None = setting(None, "the column of runs or wells that a split keeps together")
    other: dict[str, str] = setting({}, "any other setting of the command, as key=value")

    def settings(self) -> dict[str, str]:
        if not self.data:
            raise UserError("Choose your labelled folder under Data.")
        if not (experiment := self.experiment or (self.start_from and _experiment_of(self.start_from))):
            raise UserError("Choose a model to start from, or an experiment.")
        named = {
            "experiment": experiment,
            "init": self.start_from,
            "data.path": self.data,
            "data.label": self.label,
            "data.group": self.group,
            "trainer.max_epochs": self.epochs,
            "split.test": self.held_out_percent / 100 if self.held_out_percent != 20 else None,
            "split.folds": self.folds if self.folds != 5 else None,
        }
        return {key: str(value) for key, value in named.items() if value is not None} | self.other


def show(session: Session, go: Go) -> None:
    def open_card(name: str) -> None:
        session.card = name
        if name in list_shipped():
            session.training["start_from"] = name
            session.training.pop("experiment", None)
        go("Models")

    entries = {
        entry["name"]: entry["description"].partition(". ")[0].removesuffix(".") for entry in catalogue()
    }
    if job := session.training_job:
        entries = {OWN: "What you trained or cross-validated last"} | entries
    if session.card is None:
        session.card = next(iter(entries))
        session.training.setdefault("start_from", session.card)
    with box("columns models"):
        with box("side stack tight"):
            heading("Models")
            for name, purpose in entries.items():
                card_button(name, purpose, name == session.card, partial(open_card, name))
        with box("middle stack scrolls"):
            if job and session.card == OWN:
                _own_model(session, go, job)
            else:
                card = model_card(describe_model(session.card))
                ui.markdown(card, extras=["tables", "code-friendly"]).classes("model-card")
        with box("side stack"):
            _training_form(session, go)


def _training_form(session: Session, go: Go) -> None:
    def start(verb: str) -> None:
        try:
            settings = configure(Training, session.training).settings()
        except UserError as error:
            complain(Failure.from_error(error))
            return
        last, words = (session.training_job, command_words(verb, [], settings, new_folder(verb)))
        resumes = last and last.state == "cancelled" and last.words[:-1] == words[:-1]
        session.training_job, session.card = Job(last.words if last and resumes else words), OWN
        go("Models")

    heading("Train on your own data")
    options = {"start_from": list_shipped(), "experiment": list_experiments()}
    form = Form(session, Training, session.training, options=options)
    form.show("data", "start_from", "experiment", "epochs", "held_out_percent")
    is_free = not session.training_job or session.training_job.state != "running"
    with box("line"):
        action("Train", partial(start, "train"), main=True).classes("grow").set_enabled(is_free)
        action("Cross-validate", partial(start, "crossval")).classes("grow").set_enabled(is_free)
    form.show_folded("More", "folds", "label", "group", "other")
    when_over(session.training_job, lambda: go("Models"))


def _own_model(session: Session, go: Go, job: Job) -> None:
    state, checkpoint = job.state, job.output / "checkpoint"
    command_box(job.words)
    if state == "running":
        progress_bar(job)
    elif state == "failed":
        message(job.failure)
    elif state == "cancelled":
        message("Cancelled. With the same settings, Train goes on from the last saved epoch.", "note")
    else:
        if session.assay and checkpoint.is_dir():
            offer = partial(_offer, session, go, str(checkpoint))
            fill_later(partial(_setting_for, session.assay, str(checkpoint)), offer)
        report_frame(job.output)


def _experiment_of(checkpoint: str) -> str:
    """A checkpoint MODEL.TAG comes from the experiment MODEL_TAG if there is one, and else from MODEL."""
    model, _, tag = open_checkpoint(checkpoint).spec.name.partition(".")
    return f"{model}_{tag}" if f"{model}_{tag}" in list_experiments() else model


def _setting_for(assay: str, checkpoint: str) -> str | None:
    name = SETTING_FOR_KIND.get(open_checkpoint(checkpoint).spec.kind, "")
    return name if hasattr(find_assay(assay).settings(), name) else None


def _offer(session: Session, go: Go, checkpoint: str, name: str | None) -> None:
    def use() -> None:
        session.project.choices.settings[str(name)] = checkpoint
        go("Preview")

    if name:
        with box("line"):
            action(f"Use as the {name} of {session.assay}", use, "arrow_forward", main=True)
