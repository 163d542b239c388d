"""The experiment's own models, the zoo's cards, and training on labelled data."""

from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from zoo.app.document import Document, TrainedModel
from zoo.app.experiment import TRAINING, Experiment
from zoo.app.fitting import list_fitting
from zoo.app.form import Form, Options, as_options
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.training import LabelledData, Training
from zoo.app.watching import progress_bar, report_frame, watch, when_over
from zoo.app.widgets import (
    action,
    box,
    card_button,
    confirm,
    fill_later,
    fold,
    heading,
    hint,
    icon_action,
    message,
)
from zoo.app.wording import label_and_unit
from zoo.errors import UserError
from zoo.pretrained.card import model_card
from zoo.pretrained.catalogue import catalogue, describe_model, list_experiments, list_shipped
from zoo.settings import configure

VERBS = {"train": "Model", "crossval": "Cross-validation"}


def show(session: Session, go: Go) -> None:
    def look() -> tuple[Options, list[dict[str, Any]]]:
        return list_fitting(session.experiment.document, session.experiment.planner), catalogue()

    fill_later(look, lambda found: _screen(session, go, *found), "columns models")
    when_over(session.experiment.jobs.get(TRAINING), lambda: go("Models"))


def _screen(session: Session, go: Go, fitting: Options, entries: list[dict[str, Any]]) -> None:
    def list_cards(purposes: dict[str, str], titles: dict[str, str]) -> None:
        for key, purpose in purposes.items():
            card_button(titles.get(key, key), purpose, key == memory["card"], partial(open_card, key))

    def open_card(key: str) -> None:
        memory["card"] = key
        go("Models")

    experiment, memory = session.experiment, session.experiment.memory("models")
    own = {model.folder: model for model in reversed(experiment.document.models)}
    others = {entry["name"]: entry["description"].partition(". ")[0].removesuffix(".") for entry in entries}
    offered = dict.fromkeys(name for options in fitting.values() for name in options)
    fit = {name: others.pop(name) for name in offered if name in others}
    if memory.get("card") not in (keys := [*own, *fit, *others]):
        memory["card"] = keys[0]
    with box("side stack tight"):
        if own:
            heading("Yours")
            states = {key: _describe_state(experiment, model) for key, model in own.items()}
            list_cards(states, {key: model.name for key, model in own.items()})
        if fit:
            heading(f"For {experiment.document.assay}")
            list_cards(fit, {})
        with fold("For other data", is_open=memory["card"] in others):
            list_cards(others, {})
    with box("middle stack scrolls"):
        if model := own.get(memory["card"]):
            _own_model(experiment, go, model, fitting)
        else:
            _offer(experiment, go, memory["card"], fitting)
            card = model_card(describe_model(memory["card"]))
            ui.markdown(card, extras=["tables", "code-friendly"]).classes("model-card")
    with box("side stack"):
        heading("Train on your own data")
        Form(session, Training, "training").show("data")
        work = lambda: _list_trainable(experiment.document)  # noqa: E731
        rest = fill_later(work, partial(_training_form, session, go))
        watch(lambda: experiment.document.training.get("data"), rest.refresh)


def _list_trainable(document: Document) -> Options | None:
    """The models to start from, and the kinds of model, that fit the form's data."""
    if not (path := document.training.get("data")):
        return None
    data = LabelledData.survey(path)
    names = as_options(list_shipped()) | {str(model.checkpoint): model.name for model in document.models}
    return {
        "start_from": {key: name for key, name in names.items() if data.fits_checkpoint(key)},
        "experiment": as_options([name for name in list_experiments() if data.fits_experiment(name)]),
    }


def _training_form(session: Session, go: Go, options: Options | None) -> None:
    def start(verb: str) -> None:
        values = experiment.document.training
        for name, fitting in (options or {}).items():
            if values.get(name) and values[name] not in fitting and not Path(values[name]).is_absolute():
                raise UserError(
                    f"{values[name]} does not fit these data. Change “{label_and_unit(name)[0]}”."
                )
        model, _ = experiment.train(VERBS[verb], verb, configure(Training, values).settings())
        experiment.memory("models")["card"] = model.folder
        go("Models")

    experiment = session.experiment
    if options is None:
        hint("Choose the data, and the models that fit them are offered.")
        return
    form = Form(session, Training, "training", options=options)
    form.show(*["start_from"] * bool(options["start_from"] or "start_from" in experiment.document.training))
    form.show("experiment", "epochs", "held_out_percent")
    with box("line"):
        action("Train", partial(start, "train"), main=True).classes("grow")
        action("Cross-validate", partial(start, "crossval"))
    form.show_folded("More settings", "folds", "label", "group", "other")


def _describe_state(experiment: Experiment, model: TrainedModel) -> str:
    if (job := experiment.find_job(model)) and job.state in ("running", "failed"):
        return "Training" if job.state == "running" else "Failed"
    data = next((word.partition("=")[2] for word in model.words if word.startswith("data.path=")), "")
    return f"On {Path(data).name}" if model.is_finished else "Not finished"


def _own_model(experiment: Experiment, go: Go, model: TrainedModel, fitting: Options) -> None:
    def resume() -> None:
        experiment.train(model.name, model.words[0], dict(word.split("=", 1) for word in model.words[1:-2]))
        go("Models")

    async def remove() -> None:
        if await confirm(
            f"Take {model.name} off the list?", f"Its files stay in {model.folder}", "Take it off"
        ):
            experiment.edit(
                "Remove a model", models=[each for each in experiment.document.models if each != model]
            )
            go("Models")

    job = experiment.find_job(model)
    state = job.state if job else None
    with box("line"):
        heading(model.name).classes("grow")
        icon_action("delete", f"Remove {model.name}", remove).set_visibility(state != "running")
    if job and state == "running":
        progress_bar(job)
    elif job and state == "failed":
        message(job.failure)
    elif not model.is_finished:
        with box("message note line"):
            ui.label("It was stopped. It can go on from the last saved epoch.").classes("grow")
            action("Resume", resume, "play_arrow")
    else:
        _offer(experiment, go, str(model.checkpoint), fitting)
        report_frame(Path(model.folder))


def _offer(experiment: Experiment, go: Go, checkpoint: str, fitting: Options) -> None:
    async def use(setting: str, label: str) -> None:
        earlier = experiment.document.settings.get(setting)
        question = f"It is now {fitting[setting].get(earlier or '', earlier)}."
        if not earlier or await confirm(f"Replace “{label}”?", question, "Replace"):
            experiment.set(setting, checkpoint, f"Change “{label}”")
            go("Preview")

    for setting in (name for name, options in fitting.items() if checkpoint in options):
        label = label_and_unit(setting)[0]
        with box("line"):
            if experiment.document.settings.get(setting) == checkpoint:
                ui.label(f"In use as “{label}”").classes("chip")
            else:
                action(f"Use as “{label}”", partial(use, setting, label), "arrow_forward")
