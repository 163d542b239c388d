"""The form for training, and which models fit the data that it names."""

import re
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from zoo.assays.base import path_setting
from zoo.errors import UserError
from zoo.io.files import require_path, run_record
from zoo.io.tables.reading import name_key, read_table
from zoo.pretrained.catalogue import CONF, folder_of, list_experiments, open_checkpoint
from zoo.pretrained.checkpoint import SEGMENTER_KINDS, read_spec
from zoo.settings import setting

OUTLINE_DATA = ("segmentation", "channel", "wells")
TABLE_DATA = ("features", "events", "tracks", "outlines", "curves")
"""Of conf/data. The others are files in a folder for each class."""


@dataclass(frozen=True)
class Training:
    data: str | None = path_setting(
        None, "a folder with images/ and masks/, a folder for each class, or a table"
    )
    start_from: str | None = setting(None, "the model to fine-tune; without one, training starts afresh")
    experiment: str | None = setting(None, "needed only when starting afresh")
    epochs: int | None = setting(None, "passes over the data; by default as many as the model needs", ge=1)
    held_out_percent: float = setting(
        20.0, "of the data, to score the model on; 0 trains on all of it", ge=0, lt=100
    )
    folds: int = setting(5, "for cross-validation", ge=2)
    label: str | None = setting(None, "of a table, if it is not named label")
    group: str | None = setting(None, "a split keeps each of them together")
    other: dict[str, str] = setting({}, "any other setting of training, as key=value")

    def settings(self) -> dict[str, str]:
        if not self.data:
            raise UserError("Choose your “Labelled data” first.")
        if not (experiment := (self.start_from and _experiment_of(self.start_from)) or self.experiment):
            raise UserError("Choose a model to “Start from”, or a “Kind of model”.")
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


@dataclass(frozen=True)
class LabelledData:
    """As much as can be told of it at a glance."""

    has_outlines: bool = False
    columns: frozenset[str] | None = None
    """Of a table, or of an analysis's tables."""
    has_pictures: bool = False

    @classmethod
    def survey(cls, data: str) -> "LabelledData":
        path = require_path(data)
        if path.is_file():
            if path.suffix.lower() == ".json":
                return cls(has_outlines=True)
            return cls(columns=frozenset(map(name_key, read_table(path).columns)))
        if run_record(path).get("command", "").startswith("analyze"):
            names = (
                name
                for table in path.glob("*.csv")
                for name in pl.read_csv(table, n_rows=0, glob=False).columns
            )
            return cls(columns=frozenset(map(name_key, names)), has_pictures=(path / "crops").is_dir())
        # Classes have a folder each, and masks or annotations lie beside their images.
        entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
        has_masks = any(
            re.search(r"mask|\.(geo)?json$", entry.name, re.I) and entry.name != "run.json"
            for entry in entries
        )
        return cls(has_outlines=has_masks, has_pictures=not has_masks)

    def fits_experiment(self, name: str) -> bool:
        found = re.search(r"/data: (\w+)", (CONF / "experiment" / f"{name}.yaml").read_text("utf-8"))
        if self.has_outlines or (found and found[1] in OUTLINE_DATA):
            return self.has_outlines and found is not None and found[1] in OUTLINE_DATA
        return self.has_pictures or found is None or found[1] in TABLE_DATA

    def fits_checkpoint(self, name: str) -> bool:
        with suppress(UserError):
            spec = read_spec(folder) if (folder := folder_of(name)) else None
            if spec is None or self.has_outlines or spec["kind"] in SEGMENTER_KINDS:
                return spec is not None and self.has_outlines and spec["kind"] in SEGMENTER_KINDS
            reads = spec["preprocessing"]
            needed = reads.get("features") or ([reads["value"]] if reads.get("value") else None)
            if needed is None or self.columns is None:
                return self.has_pictures and (needed is None or "wavelength_nm" in reads)
            return set(map(name_key, needed)) <= self.columns
        return False


def _experiment_of(checkpoint: str) -> str:
    """A checkpoint MODEL.TAG comes from the experiment MODEL_TAG if there is one, and else from MODEL."""
    model, _, tag = open_checkpoint(checkpoint).spec.name.partition(".")
    return f"{model}_{tag}" if f"{model}_{tag}" in list_experiments() else model
