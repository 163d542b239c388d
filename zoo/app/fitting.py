"""Which checkpoints fit an experiment's assay."""

from contextlib import suppress
from dataclasses import replace

from zoo.app.document import Document
from zoo.assays.base import find_assay
from zoo.assays.classifying import reads_crops
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError
from zoo.pretrained.catalogue import folder_of, list_shipped
from zoo.pretrained.checkpoint import SEGMENTER_KINDS, read_spec
from zoo.settings import configure
from zoo.workflows.batches.planning import Planner, plan_batch

KINDS = {
    "segmenter": SEGMENTER_KINDS,
    "classifier": ("classification",),
    "frame_filter": ("classification",),
    "forecaster": ("forecasting",),
    "refine": (),
}
"""The settings that name a model, and the kinds that each takes."""


def list_fitting(document: Document, planner: Planner = plan_batch) -> dict[str, dict[str, str]]:
    """For each of the assay's settings that names a model, the values to offer, with their labels."""
    settings, shipped = find_assay(document.assay).settings, find_viewer(document.assay).models
    return {
        setting: {
            name: name + " (simulated cells)" * name.endswith("_sim") for name in shipped.get(setting, ())
        }
        | {
            str(model.checkpoint): model.name
            for model in document.models
            if fits_setting(document, setting, str(model.checkpoint), planner)
        }
        for setting in KINDS
        if hasattr(settings, setting)
    }


def fits_setting(document: Document, setting: str, checkpoint: str, planner: Planner = plan_batch) -> bool:
    """A classifier may read any of the assay's tables. Other models must read what its own do."""
    with suppress(UserError):
        if (folder := folder_of(checkpoint)) and read_spec(folder)["kind"] in KINDS[setting]:
            check_settings(replace(document, settings=document.settings | {setting: checkpoint}), planner)
            own = find_viewer(document.assay).models.get(setting, ())
            return setting == "classifier" or _encoder_of(checkpoint) in map(_encoder_of, own)
    return False


def check_settings(document: Document, planner: Planner = plan_batch) -> None:
    """Refuse now what the batch would, such as a classifier of other measurements."""
    assay, classifier = find_assay(document.assay), document.settings.get("classifier")
    quick = {key: text for key, text in document.settings.items() if key != "refine"}  # it is large
    assay.checkpoints(configure(assay.settings, quick))
    if document.plate_map and "plate_map" in quick:
        raise UserError(
            "The map that is painted under Plate is used, and not this file. Choose between them there."
        )
    offered = find_viewer(document.assay).models.get("classifier", ())
    if classifier in set(list_shipped()) - set(offered) and not reads_crops(classifier):
        raise UserError(f"{classifier} learnt from another kind of data. Choose a model from the list.")
    if classifier and assay.cells and document.inputs:
        planner(document.assay, document.inputs, quick)


def _encoder_of(checkpoint: str) -> str | None:
    return read_spec(folder)["preprocessing"]["_target_"] if (folder := folder_of(checkpoint)) else None
