"""Which checkpoints fit an experiment's assay."""

from contextlib import suppress

from zoo.app.document import Document
from zoo.assays.base import find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError
from zoo.pretrained.catalogue import folder_of, list_shipped
from zoo.pretrained.checkpoint import SEGMENTER_KINDS, read_spec
from zoo.settings import configure

KINDS = {
    "segmenter": SEGMENTER_KINDS,
    "classifier": ("classification",),
    "frame_filter": ("classification",),
    "forecaster": ("forecasting",),
    "refine": (),
}
"""The settings that name a model, and the kinds that each takes."""


def list_fitting(document: Document) -> dict[str, dict[str, str]]:
    """For each of the assay's settings that names a model, the values to offer, with their labels."""
    settings, shipped = find_assay(document.assay).settings, find_viewer(document.assay).models
    return {
        setting: {
            name: name + " (simulated cells)" * name.endswith("_sim") for name in shipped.get(setting, ())
        }
        | {
            str(model.checkpoint): model.name
            for model in document.models
            if fits_setting(document, setting, str(model.checkpoint))
        }
        for setting in KINDS
        if hasattr(settings, setting)
    }


def fits_setting(document: Document, setting: str, checkpoint: str) -> bool:
    """A classifier may read any of the assay's tables. Other models must read what its own do."""
    with suppress(UserError):
        if (folder := folder_of(checkpoint)) and read_spec(folder)["kind"] in KINDS[setting]:
            own = set(find_viewer(document.assay).models.get(setting, ())) & set(list_shipped())
            assay = find_assay(document.assay)
            assay.checkpoints(configure(assay.settings, {setting: checkpoint}))
            return setting == "classifier" or _encoder_of(checkpoint) in map(_encoder_of, own)
    return False


def check_settings(document: Document) -> None:
    """Refuse now what the batch would, such as a classifier of other features."""
    assay = find_assay(document.assay)
    quick = {key: text for key, text in document.settings.items() if key != "refine"}  # it is large
    assay.checkpoints(configure(assay.settings, quick))


def _encoder_of(checkpoint: str) -> str | None:
    return read_spec(folder)["preprocessing"]["_target_"] if (folder := folder_of(checkpoint)) else None
