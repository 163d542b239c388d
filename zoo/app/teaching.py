"""Fine-tuning a segmenter on the corrected images, and judging it on one that it did not learn from."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from zoo.app.document import Document, TrainedModel, digest_of
from zoo.app.experiment import Experiment
from zoo.app.training import Training
from zoo.assays.viewing import Field
from zoo.errors import UserError
from zoo.io.files import STATE, sha256
from zoo.pretrained.catalogue import is_checkpoint
from zoo.stats.instance_metrics import Matching
from zoo.workflows.batches.preview import Previews
from zoo.workflows.batches.training_folder import (
    PARTS,
    list_corrected_planes,
    list_images,
    name_run,
    save_training,
)

NAME = "Outlines"
FEWEST_FILES_TO_SPARE = 3
"""With fewer corrected files, all are learnt from, and the comparison is on one that is not corrected."""
FEWEST_FILES_TO_SCORE = 5


@dataclass(frozen=True)
class Comparison:
    file: str
    plane: int
    fields: tuple[Field, Field]
    """Before and after, without corrections."""
    matchings: tuple[Matching, ...]
    """Of each with the user's outlines, if that plane was corrected."""


def find_training_folder(experiment: Experiment) -> Path:
    return Path(experiment.document.training_folder or experiment.folder / "training")


def save_corrected(experiment: Experiment, folder: Path) -> set[Path]:
    """Add the corrected planes to a training folder, which Models then offers to train on."""
    document = experiment.document
    saved = save_training(experiment.previews(document), document.edits, folder, str(experiment.folder))
    form = {"data": str(folder), "start_from": _find_parent(experiment)}
    if len({name.parent for name in list_images(folder)}) < FEWEST_FILES_TO_SCORE:
        form["held_out_percent"] = "0"
    experiment.fill_in(
        training_folder=str(folder), training=form if not document.training.get("data") else document.training
    )
    return saved


def fine_tune(experiment: Experiment) -> TrainedModel:
    """Start the training, on a copy of the training folder, so that its command keeps its meaning."""
    previews, folder = experiment.previews(), find_training_folder(experiment)
    own = {name.parts[0] for name in save_corrected(experiment, folder)}
    images, spared = list_images(folder), None
    runs = {name.parts[0] for name in images}
    has_others = any(name_run(file) not in runs for file in previews.files.values())
    if len(runs) >= (FEWEST_FILES_TO_SPARE if has_others else 2):
        spared = max(own)
    files = [
        path
        for part in PARTS
        for path in sorted((folder / part).glob("*/*.tif"))
        if path.parent.name != spared
    ]
    data = experiment.folder / "app" / f"training_{digest_of([sha256(path) for path in files])[:8]}"
    for path in files:
        (copy := data / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (data / STATE).mkdir(exist_ok=True)
    settings = Training(data=str(data), start_from=_find_parent(experiment), held_out_percent=0).settings()
    return experiment.train(NAME, "train", settings)[0]


def list_fine_tuned(document: Document) -> list[TrainedModel]:
    return [model for model in document.models if model.name.rpartition(" ")[0] == NAME]


def read_setting(model: TrainedModel, name: str) -> str:
    """From the command that trained it."""
    return next(word.removeprefix(f"{name}=") for word in model.words if word.startswith(f"{name}="))


def compare_with_parent(experiment: Experiment, model: TrainedModel) -> Comparison:
    """On a file that it did not learn from: a corrected one, if there is any."""
    document = experiment.document
    previews, learnt = experiment.previews(document), list_images(Path(read_setting(model, "data.path")))
    runs = {name.parts[0] for name in learnt}
    unseen = [name for name, file in previews.files.items() if name_run(file) not in runs]
    groups = previews.group_edits(document.edits)
    places = [place for place in groups if place[0] in unseen] + [(file, None) for file in unseen]
    for file, given in places:
        index = previews.of(file).first() if given is None else given
        if isinstance(truth := previews.view(file, index, document.edits), Field):
            break
    else:
        raise UserError(
            "It learnt from every chosen image, so none is left to judge it on. Add one under Files."
        )
    before, after = (
        _view_with(document, {"segmenter": segmenter}, file, index)
        for segmenter in (read_setting(model, "init"), str(model.checkpoint))
    )
    if not (planes := list_corrected_planes(truth, groups.get((file, index), ()))):
        return Comparison(file, int((after.labels > 0).sum(axis=(1, 2)).argmax()), (before, after), ())
    matchings = tuple(
        Matching.of(truth.labels[max(planes)], each.labels[max(planes)]) for each in (before, after)
    )
    return Comparison(file, max(planes), (before, after), matchings)


def _find_parent(experiment: Experiment) -> str:
    """The network to start from. It is never one fine-tuned here, which may have seen the spared file."""
    document = experiment.document
    chosen = document.settings.get("segmenter", "")
    for model in list_fine_tuned(document):
        if chosen == str(model.checkpoint):
            return read_setting(model, "init")
    if chosen and is_checkpoint(chosen):
        return chosen
    settings = {name: text for name, text in document.settings.items() if name not in ("segmenter", "preset")}
    previews = Previews(document.assay, document.inputs, settings)
    file, index = next(iter(previews.group_edits(document.edits)))
    return str(getattr(previews.view(file, index), "segmenter", None))


def _view_with(document: Document, settings: Mapping[str, str], file: str, index: int) -> Field:
    view = Previews(document.assay, document.inputs, document.settings | dict(settings)).view(file, index)
    assert isinstance(view, Field)
    return view
