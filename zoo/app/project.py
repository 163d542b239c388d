"""What the user has chosen for one assay, and the commands that follow from it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import ClassVar

import polars as pl
from pydantic import TypeAdapter, ValidationError

from zoo.app.jobs import Job, command_words, new_folder
from zoo.assays.base import Tables, assay_names, find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError, listed
from zoo.io.annotations.edits import Edit, write_edits
from zoo.io.files import KEPT, RUN_RECORD, read_json, to_json_types, write_json
from zoo.io.tables.reading import read_table, write_table
from zoo.io.text import decode_text
from zoo.plates.treatments import POSITION_KEYS
from zoo.workflows.batches.preview import Previews
from zoo.workflows.batches.training_folder import save_training
from zoo.workflows.running.recorded import move_aside
from zoo.workflows.running.results import Results
from zoo.workflows.simulate import simulate

GATES = "gates."


@dataclass
class Choices:
    """What a settings file holds. Settings are text, as on the command line."""

    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}

    assay: str
    inputs: list[str] = field(default_factory=list)
    output: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    exclusions: list[dict[str, str]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    groups: dict[str, dict[str, str]] = field(default_factory=dict)
    """The ``label`` and ``replicate`` of each file or well."""
    comparison: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, name: str, content: bytes) -> "Choices":
        try:
            choices = TypeAdapter(cls).validate_json(decode_text(content, "replace"))
        except ValidationError:
            raise UserError(f"{name} is not a settings file. Choose one made by Save settings.") from None
        if choices.assay not in assay_names():
            raise UserError(f"{name} is for '{choices.assay}', which is not an installed assay.")
        known = {entry.name for entry in fields(find_assay(choices.assay).settings)}
        if unknown := {key.partition(".")[0] for key in choices.settings} - known:
            raise UserError(
                f"{name} has settings that {choices.assay} lacks: {listed(unknown)}. Remove them."
            )
        if not all("reason" in entry for entry in choices.exclusions):
            raise UserError(f"{name} has an exclusion without a reason. Add one.")
        return choices

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False)


@dataclass
class Position:
    """Where the user is on each screen."""

    file: str | None = None
    view: int | None = None
    plane: int | None = None
    tool: str = "inspect"
    sheet: str = "report"
    orders: dict[str, dict[str, object]] = field(default_factory=dict)
    plot: dict[str, str] = field(default_factory=dict)
    compared: str | None = None


def member_column(table: pl.DataFrame) -> str | None:
    """What a table's rows are put into groups by."""
    return next((name for name in (*POSITION_KEYS, "file") if name in table and table[name].count()), None)


class Project:
    """Its methods that read inputs are slow, and belong on the worker thread."""

    def __init__(self, choices: Choices) -> None:
        self.choices, self.position = choices, Position()
        choices.output = choices.output or str(new_folder(choices.assay))
        self.job: Job | None = None
        self.simulated: list[str] = []
        self.compared: list[str] = []
        """The words of those commands, if they were used."""
        self.training_folder: Path | None = None
        self._training_files: dict[str, str] = {}
        """The SHA-256 of each, as it was saved."""
        self._saved_choices = to_json_types(asdict(choices))
        self._ran: str | None = None
        self._as_run: Previews | None = None
        self._previews: tuple[str, Previews] | None = None
        self._results: Results | None = None

    @classmethod
    def of_sample(cls, assay: str) -> "Project":
        sample = find_viewer(assay).sample
        folder = Path("outputs", f"{assay}_sample").absolute()
        simulation = {**sample.simulation, "overwrite": "true"}
        simulate(assay, folder, **simulation)
        settings = {name: text.format(folder=folder) for name, text in sample.settings.items()}
        project = cls(Choices(assay, [str(folder / sample.inputs)], settings=settings))
        project.simulated = command_words("simulate", [assay], simulation, folder)
        return project

    @property
    def output(self) -> Path:
        return Path(self.choices.output).expanduser().absolute()

    @property
    def gates(self) -> dict[str, str]:
        settings = self.choices.settings
        return {key.removeprefix(GATES): rule for key, rule in settings.items() if key.startswith(GATES)}

    @property
    def has_results(self) -> bool:
        return (self.output / RUN_RECORD).is_file()

    @property
    def is_running(self) -> bool:
        return self.job is not None and self.job.state == "running"

    @property
    def is_behind(self) -> bool:
        """Whether the choices changed since the last run began, or that run did not end."""
        return self.job is not None and (self._ran != self._analysis() or self.job.state != "done")

    def previews(self) -> Previews:
        choices = self.choices
        key = repr((choices.inputs, choices.settings))
        if self._previews is None or self._previews[0] != key:
            self._previews = key, Previews(choices.assay, choices.inputs, dict(choices.settings))
        return self._previews[1]

    def look_again(self) -> None:
        """The chosen folders may have gained or lost files."""
        self._previews = None

    def results(self) -> Results:
        if self._results is None or not self._results.is_current(self.output):
            self._results = Results(self.output, f"analyze {self.choices.assay}")
            self._as_run = None
        return self._results

    def previews_as_run(self) -> Previews:
        settings = self.results().record["settings"]
        self._as_run = self._as_run or Previews(self.choices.assay, self.choices.inputs, settings)
        return self._as_run

    def tables(self) -> Tables:
        find_viewer(self.choices.assay)  # imported here, so that a screen need not wait for it
        return self.results().tables

    def start(self) -> None:
        if not self.is_running:
            analysis, words = self._analysis(), self.analyze_words()
            self._save_choices()
            self.job, self._ran, self.compared = Job(words), analysis, []

    def restart(self) -> None:
        if self.job:
            self.job.cancel()
        self.start()

    def analyze_words(self) -> list[str]:
        """Also saves the exclusions and corrections that the command names."""
        choices, previews = self.choices, self.previews()
        settings = dict(choices.settings)
        if choices.exclusions:
            rows = list(choices.exclusions)
            if "exclude" in settings:
                rows += read_table(settings["exclude"]).cells.rename(str.lower).to_dicts()
            settings["exclude"] = self._save_table("exclusions", rows)
        if edits := previews.counted_edits(choices.edits):
            write_edits(path := self._content_path("edits", edits).with_suffix(".json"), edits)
            settings["edits"] = str(path)
        return command_words("analyze", [choices.assay, *choices.inputs], settings, self.output)

    def save_training(self, folder: Path) -> set[Path]:
        saved = save_training(self.previews(), self.choices.edits, folder, str(self.output))
        self.training_folder = folder
        return saved

    def compare(self, table: str) -> None:
        from zoo.workflows.compare import compare

        settings = {**self.choices.comparison, "overwrite": "true"}
        rows = self.tables()[table]
        members = set(rows[member].cast(pl.String)) if (member := member_column(rows)) else set()
        groups = [{"file": name, **cells} for name, cells in self.choices.groups.items() if name in members]
        if groups:
            settings |= {"samples": self._save_table("groups", groups), "file": str(member)}
        source, folder = self.output / f"{table}.csv", self.output / "comparison"
        self.compared = []
        compare(source, folder, **settings)
        self.compared = command_words("compare", [str(source)], settings, folder)

    def _save_choices(self) -> None:
        """A file that was neither loaded nor written here holds other work, and is kept."""
        path, choices = self.output / "app" / "settings.json", to_json_types(asdict(self.choices))
        if path.exists() and read_json(path) not in (self._saved_choices, choices):
            move_aside(path, self.output / KEPT / "app" / path.name)
        write_json(path, choices)
        self._saved_choices = choices

    def _analysis(self) -> str:
        return replace(self.choices, groups={}, comparison={}).as_json()

    def _save_table(self, kind: str, rows: list[dict[str, str]]) -> str:
        path = self._content_path(kind, rows).with_suffix(".csv")
        write_table(path, pl.DataFrame(rows, infer_schema_length=None))
        return str(path)

    def _content_path(self, kind: str, content: object) -> Path:
        """After its content, so that a command that was copied earlier keeps its meaning."""
        return self.output / "app" / f"{kind}_{hashlib.sha256(repr(content).encode()).hexdigest()[:8]}"
