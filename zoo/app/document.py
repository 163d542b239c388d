"""All that the user has decided in one experiment, as one value."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from pydantic_core import to_json

from zoo.io.annotations.edits import Edit
from zoo.io.files import RUN_RECORD

GATES, POPULATIONS = "gates.", "populations."
MACHINE_SETTINGS = ("workers", "scheduler")
"""No result depends on them."""


@dataclass(frozen=True)
class Label:
    """A cell that the user has sorted into a class."""

    file: str
    key: dict[str, str]
    """What picks the cell out among its file's."""
    name: str


@dataclass(frozen=True)
class TrainedModel:
    name: str
    folder: str
    words: list[str]
    """Of the command that fills the folder."""

    @property
    def checkpoint(self) -> Path:
        return Path(self.folder, "checkpoint")

    @property
    def result(self) -> str:
        """The name of its record. Each model has its own, since undo may bring an earlier one back."""
        return f"models/{Path(self.folder).name}"

    @property
    def is_finished(self) -> bool:
        return Path(self.folder, RUN_RECORD).is_file()


@dataclass(frozen=True)
class Document:
    """Neither it nor its lists and dicts ever change: ``Experiment.edit`` makes the next one."""

    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}

    assay: str
    inputs: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    """As text, as on the command line. Gates and populations are among them."""
    exclusions: list[dict[str, str]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    plate_map: list[dict[str, str]] = field(default_factory=list)
    """The rows of a painted map, which takes the place of the setting's file."""
    groups: dict[str, dict[str, str]] = field(default_factory=dict)
    """The ``label`` and ``replicate`` that the user gave a file or well. Empty text clears one."""
    compared: str = ""
    """The table that ``comparison`` is about."""
    comparison: dict[str, str] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    training: dict[str, str] = field(default_factory=dict)
    """The form of the Models screen."""
    training_folder: str = ""
    models: list[TrainedModel] = field(default_factory=list)
    simulated: list[str] = field(default_factory=list)
    """The words of the command that made the inputs, if they are a sample."""

    @property
    def gates(self) -> dict[str, str]:
        return self._rules(GATES)

    @property
    def populations(self) -> dict[str, str]:
        return self._rules(POPULATIONS)

    @property
    def method(self) -> list[tuple[str, str]]:
        """The other settings that results depend on."""
        return sorted(
            (key, text)
            for key, text in self.settings.items()
            if key not in MACHINE_SETTINGS and not key.startswith((GATES, POPULATIONS))
        )

    @property
    def named_paths(self) -> list[str]:
        """The files and folders that the settings name, such as a plate map."""
        return sorted(text for text in self.settings.values() if Path(text).is_absolute())

    def digest(self, part: str) -> str:
        """Of a field or property."""
        if part not in self._digests:
            self._digests[part] = digest_of(getattr(self, part))
        return self._digests[part]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {}

    def _rules(self, prefix: str) -> dict[str, str]:
        return {key[len(prefix) :]: rule for key, rule in self.settings.items() if key.startswith(prefix)}


def digest_of(content: object) -> str:
    """The same after saving and opening, which may turn a whole number into a float."""
    plain = json.loads(to_json(content), parse_int=float)
    return hashlib.sha256(to_json(plain)).hexdigest()[:16]
