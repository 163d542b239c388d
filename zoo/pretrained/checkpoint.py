"""The checkpoint format: a folder that stands alone, described by model.json."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from zoo import __version__
from zoo.errors import UserError
from zoo.io.files import sha256, write_json

FORMAT_VERSION = 1
SEGMENTER_KINDS = ("segmentation", "detection")
KINDS = ("classification", "regression", "forecasting", *SEGMENTER_KINDS)
SPEC = "model.json"
CARD = "README.md"
WEIGHTS = "weights.safetensors"
ESTIMATOR = "estimator.skops"
GRAPH = "model.onnx"
INT8_GRAPH = "model.int8.onnx"
FINGERPRINTS = "fingerprints.npy"


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that is known of one set of weights."""

    format_version: int = FORMAT_VERSION
    cytozoo_version: str = __version__
    name: str
    """MODEL.TAG"""
    description: str = ""
    kind: str
    """One of ``KINDS``."""
    architecture: dict[str, Any]
    task: dict[str, Any] | None
    """The LightningModule's settings; None for a scikit-learn model."""
    input_shape: list[int]
    n_outputs: int
    preprocessing: dict[str, Any]
    datamodule: dict[str, Any]
    """How ``evaluate`` reads labelled data."""
    classes: list[str] = field(default_factory=list)
    units: dict[str, str | None] = field(default_factory=dict)
    """For each input channel."""
    thresholds: dict[str, Any] = field(default_factory=dict)
    """Tuned on validation data."""
    input_range: list[list[float]] | None = None
    """The lowest and highest of ``summarise_inputs`` in training."""
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file beside this one."""

    @property
    def is_segmenter(self) -> bool:
        return self.kind in SEGMENTER_KINDS

    def write(self, folder: Path) -> None:
        write_json(folder / SPEC, asdict(self))


@dataclass(frozen=True)
class Checkpoint:
    """A folder whose files have been checked against their hashes."""

    folder: Path
    spec: Spec

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        from pydantic import TypeAdapter, ValidationError

        try:
            spec = TypeAdapter(Spec).validate_python(read_spec(folder))
        except ValidationError as error:
            raise damage_error(folder, f"{SPEC} has no valid '{error.errors()[0]['loc'][0]}'") from None
        for name, digest in spec.files.items():
            if Path(name).name != name or not (folder / name).is_file():
                raise damage_error(folder, f"{name} is missing")
            if sha256(folder / name) != digest:
                raise damage_error(folder, f"{name} does not match its SHA-256")
        return cls(folder, spec)

    def require_unchanged(self) -> Path:
        """The folder. Once another model has been saved there, its weights would pass for this one's."""
        if not (self.folder / SPEC).is_file() or read_spec(self.folder).get("files", {}) != self.spec.files:
            raise UserError(
                f"{self.folder} was replaced or moved after {self.spec.name} was loaded from it.",
                remedy="Load it again.",
            )
        return self.folder

    def file(self, name: str) -> Path:
        if name not in self.spec.files:
            raise damage_error(self.folder, f"{SPEC} lists no {name}")
        return self.require_unchanged() / name

    @property
    def graph(self) -> Path | None:
        """The quickest one."""
        return next((self.file(name) for name in (INT8_GRAPH, GRAPH) if name in self.spec.files), None)

    @property
    def sha256(self) -> str:
        """Of model.json, which holds the hashes of the rest."""
        return hashlib.sha256(json.dumps(asdict(self.spec), sort_keys=True).encode()).hexdigest()


def read_spec(folder: Path) -> dict[str, Any]:
    try:
        content = json.loads((folder / SPEC).read_bytes())
        is_newer = content["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise damage_error(folder, f"{SPEC} cannot be read") from None
    if is_newer:
        raise UserError(
            f"{folder} has checkpoint format {content['format_version']}, which is newer than this cytozoo "
            f"reads ({FORMAT_VERSION}). Upgrade cytozoo."
        )
    return content


def damage_error(folder: Path, fault: str) -> UserError:
    return UserError(f"The checkpoint {folder} is damaged: {fault}. Copy it again, or train it again.")
