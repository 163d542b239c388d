"""An open experiment: its document, its results, and which state of the one made the other."""

import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

import polars as pl
from pydantic import TypeAdapter

from zoo.app.commands import analyze_words
from zoo.app.document import Document, TrainedModel, digest_of
from zoo.app.history import History
from zoo.app.jobs import Job, command_words
from zoo.app.places import Moves, find_moves, follow_moves
from zoo.app.plans import CachedPlanner
from zoo.app.saving import decode_document, find_document, move_document
from zoo.assays.base import Tables, find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError
from zoo.io.annotations.edits import read_edits, write_edits
from zoo.io.files import RUN_RECORD, STATE, atomic_write, find_files, read_json, write_json
from zoo.workflows.batches.preview import Previews
from zoo.workflows.running.results import Results
from zoo.workflows.simulate import simulate

T = TypeVar("T")
Stamp = dict[str, str]
"""The digest of each part of the state that a result was made from."""
ANALYSIS, TRAINING = "analysis", "training"
FILES, RESULTS = "files", "results"
"""Two parts beside the document's: the inputs as they are on disk, and the batch's tables."""
LABELS = "labels"
"""The part that no run of the batch catches up with: the classifier has to learn again."""
ANALYSED = ("inputs", "method", "gates", "populations", "exclusions", "edits", "plate_map", FILES)
_ORIGINS, _POSITION = Path("app", "origins.json"), Path(STATE, "position.json")
LARGE_TABLE_BYTES = 10_000_000


@dataclass
class Position:
    """Where the user is. It outlasts a restart, but no result depends on it, and undo leaves it alone."""

    tab: str = "Files"
    file: str | None = None
    view: int | None = None
    plane: int | None = None
    marked: int | None = None
    tool: str = "inspect"
    screens: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass
class Origins:
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of each result, by its name."""
    moves: dict[str, str] = field(default_factory=dict)
    """Since the batch wrote paths into its tables."""


class Experiment(History):
    """Its methods that read inputs or tables are slow, and belong on the worker thread."""

    def __init__(self, folder: Path, document: Document) -> None:
        super().__init__(folder, document)
        self.position = _read_or_begin(Position, folder / _POSITION)
        self.jobs: dict[str, Job] = {}
        self.planner = CachedPlanner(lambda: self._digest(self.document, FILES))
        self._origins = _read_or_begin(Origins, folder / _ORIGINS)
        self._saved_position: dict[str, Any] = {}
        self._survey: tuple[object, str] | None = None
        self._previews: tuple[object, Previews] | None = None
        self._as_run: tuple[object, Previews] | None = None
        self._results: Results | None = None
        self._tables: Tables = {}
        self._tables_digest = ""

    @classmethod
    def create(cls, folder: Path, document: Document) -> Self:
        (experiment := cls(folder, document))._save(document)
        experiment.save_position()  # its hidden folder keeps the experiment from being taken for inputs
        return experiment

    @classmethod
    def open(cls, folder: Path) -> Self:
        if (path := find_document(folder)) is None:
            raise UserError(f"{folder} holds no experiment. Choose a folder that the app has made.")
        saved = decode_document(str(path), path.read_bytes())
        experiment = cls(folder, saved.document)
        if moves := find_moves(saved.places, folder):
            experiment.relocate(moves)
        return experiment

    def relocate(self, moves: Moves) -> None:
        """The same files are in new places, so what was current stays so."""
        with self._lock:
            before, after, origins = self.document, move_document(self.document, moves), self._origins
            for stamp in origins.stamps.values():
                for part in stamp.keys() - {FILES, RESULTS}:
                    if stamp[part] == before.digest(part):
                        stamp[part] = after.digest(part)
            origins.moves = dict(moves) | {
                old: follow_moves(new, moves) for old, new in origins.moves.items()
            }
            self.position = Position(**follow_moves(asdict(self.position), moves))
            self.document, self._results = after, None
            self.past.clear()
            self.future.clear()
            with suppress(UserError, OSError):  # an archive that is only read still opens
                self._save(after)
                write_json(self.folder / _ORIGINS, asdict(origins))
                self.save_position()

    def memory(self, screen: str) -> dict[str, Any]:
        """For a screen to keep what is on view in, in JSON's types."""
        return self.position.screens.setdefault(screen, {})

    def save_position(self) -> None:
        if (position := asdict(self.position)) != self._saved_position and self.folder.is_dir():
            with suppress(OSError):
                write_json(self.folder / _POSITION, position)
            self._saved_position = position

    # Which state made a result

    def stamp(self, *parts: str) -> Stamp:
        """Take it before the work. Parts are the document's fields and properties, FILES and RESULTS."""
        return {part: self._digest(self.document, part) for part in parts}

    def remember(self, result: str, stamp: Stamp) -> None:
        with self._lock:
            self._origins.stamps[result] = stamp
            if not self.is_changed_elsewhere:
                write_json(self.folder / _ORIGINS, asdict(self._origins))

    def was_made(self, result: str) -> bool:
        return result in self._origins.stamps

    def list_changes(self, result: str = ANALYSIS) -> list[str]:
        """The parts that differ from those that made it. What came of stale tables is stale too."""
        if (stamp := self._origins.stamps.get(result)) is None:
            return [RESULTS]
        document = self.document
        changed = [part for part in stamp if part != FILES and stamp[part] != self._digest(document, part)]
        if not changed and FILES in stamp and stamp[FILES] != self._digest(document, FILES):
            changed = [FILES]
        if result == ANALYSIS:
            model = self.find_taught_model(document.settings.get("classifier"))
            inherited = self.list_changes(model.result) if model else []
        else:
            inherited = self.list_changes() if RESULTS in stamp else []
        return list(dict.fromkeys([*changed, *inherited]))

    def is_current(self, result: str = ANALYSIS) -> bool:
        return not self.list_changes(result)

    def find_taught_model(self, checkpoint: str | None) -> TrainedModel | None:
        """The model of that checkpoint, if it learnt from this experiment's labels."""
        models = (model for model in self.document.models if str(model.checkpoint) == checkpoint)
        return next((model for model in models if self.was_made(model.result)), None)

    def forget_survey(self) -> None:
        """Files may have been added, changed or removed outside the app."""
        self._survey = None

    def _digest(self, document: Document, part: str) -> str:
        if part == RESULTS:
            with suppress(UserError, OSError):
                self.results()
                return self._tables_digest
            return ""
        if part != FILES:
            return document.digest(part)
        key = document.inputs, document.named_paths
        if (survey := self._survey) is None or survey[0] != key:
            survey = self._survey = key, _survey_files(document)
        return survey[1]

    # The batch

    @property
    def job(self) -> Job | None:
        return self.jobs.get(ANALYSIS)

    @property
    def is_running(self) -> bool:
        return self.job is not None and self.job.state == "running"

    @property
    def has_results(self) -> bool:
        return (self.folder / RUN_RECORD).is_file()

    def previews(self, document: Document | None = None) -> Previews:
        document = document or self.document
        key = document.inputs, document.settings, self._digest(document, FILES)
        if (cached := self._previews) is None or cached[0] != key:
            previews = Previews(document.assay, document.inputs, dict(document.settings), self.planner)
            cached = self._previews = key, previews
        return cached[1]

    def analyze_words(self) -> list[str]:
        document = self.document
        return analyze_words(document, self.previews(document), self.folder)

    def start(self) -> None:
        def finish() -> None:
            with self._lock:
                self._origins.moves, self._results = {}, None
                self.remember(ANALYSIS, stamp | self.stamp(RESULTS))
            for name in self.results().table_names:  # now, so that no screen waits for them
                self.table(name)

        if not self.is_running:
            self.forget_survey()
            self.check_folder()
            document = self.document
            stamp = {part: self._digest(document, part) for part in ANALYSED}
            self.jobs[ANALYSIS] = Job(analyze_words(document, self.previews(document), self.folder), finish)

    def restart(self) -> None:
        if self.job:
            self.job.cancel()
        self.start()

    def results(self) -> Results:
        with self._lock:
            if self._results is None or not self._results.is_current(self.folder):
                results = Results(self.folder, f"analyze {self.document.assay}")
                digests = results.record.get("sha256", {}).items()
                self._tables_digest = digest_of([pair for pair in digests if pair[0].endswith(".csv")])
                self._results, self._tables = results, {}
            return self._results

    def table(self, name: str) -> pl.DataFrame:
        """Its column ``file`` says where the files are now."""
        with self._lock:
            results, tables, moves = self.results(), self._tables, self._origins.moves
        if name not in tables:
            table = _read_table(results, name)
            if moves and "file" in table:
                files = table["file"].drop_nulls().unique().to_list()
                table = table.with_columns(pl.col("file").replace(files, follow_moves(files, moves)))
            tables[name] = table
        return tables[name]

    def tables(self) -> Tables:
        find_viewer(self.document.assay)  # imported here, so that a screen need not wait for it
        return {name: self.table(name) for name in self.results().table_names}

    def name_as_run(self, files: list[str]) -> list[str]:
        """As the tables on disk have them."""
        return follow_moves(files, {new: old for old, new in reversed(self._origins.moves.items())})

    def name_as_now(self, files: list[str]) -> list[str]:
        return follow_moves(files, self._origins.moves)

    def previews_as_run(self) -> Previews:
        settings = follow_moves(self.results().record["settings"], self._origins.moves)
        document = self.document
        if self._as_run is None or self._as_run[0] != (document.inputs, settings):
            moved = settings | self._follow_edits(settings)
            previews = Previews(document.assay, document.inputs, moved, self.planner)
            self._as_run = (document.inputs, settings), previews
        return self._as_run[1]

    def _follow_edits(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """The run's corrections name their files where those were."""
        if not ((moves := self._origins.moves) and settings.get("edits")):
            return {}
        edits = [replace(edit, file=follow_moves(edit.file, moves)) for edit in read_edits(settings["edits"])]
        write_edits(path := self.folder / STATE / "moved_edits.json", edits)
        return {"edits": str(path)}

    # Other work

    def add_sample(self) -> None:
        assay, folder = self.document.assay, self.folder / "sample"
        sample = find_viewer(assay).sample
        simulation = {**sample.simulation, "overwrite": "true"}
        simulate(assay, folder, **simulation)
        self.edit(
            "Add the simulated sample",
            inputs=[str(folder / sample.inputs)],
            settings={name: _fill_in(text, folder) for name, text in sample.settings.items()},
            simulated=command_words("simulate", [assay], simulation, folder),
        )

    def train(
        self,
        name: str,
        verb: str,
        settings: Mapping[str, str],
        then: Callable[[TrainedModel], None] = lambda model: None,
    ) -> tuple[TrainedModel, Job]:
        """Start ``train`` or ``crossval`` in a folder of its own. Unfinished, the same call goes on."""
        if (job := self.jobs.get(TRAINING)) and job.state == "running":
            raise UserError("A model is being trained.", remedy="Wait for it, or cancel it under Models.")
        models, stem = self.document.models, re.sub(r"\W+", "_", name.lower()).strip("_")
        number = next(n for n in count(1) if not self._is_taken(self.folder / "models" / f"{stem}_{n}"))
        words = command_words(verb, [], settings, self.folder / "models" / f"{stem}_{number}")
        unfinished = (each for each in models if each.words[:-1] == words[:-1] and not each.is_finished)
        if (model := next(unfinished, None)) is None:
            model = TrainedModel(f"{name} {number}", words[-1], words)
            self.edit("Add a model", models=[*models, model])
        job = self.jobs[TRAINING] = Job(model.words, partial(then, model))
        return model, job

    def find_job(self, model: TrainedModel) -> Job | None:
        """The one that trains it, or last did."""
        return job if (job := self.jobs.get(TRAINING)) and job.words == model.words else None

    def _is_taken(self, folder: Path) -> bool:
        return folder.exists() or any(model.folder == str(folder) for model in self.document.models)


def _read_table(results: Results, name: str) -> pl.DataFrame:
    """A large one is parsed once, and then kept in Arrow's format."""
    if (status := (results.folder / f"{name}.csv").stat()).st_size < LARGE_TABLE_BYTES:
        return results.read_table(name)
    copy = results.folder / STATE / "tables" / name / f"{status.st_size}_{status.st_mtime_ns}.arrows"
    with suppress(OSError, pl.exceptions.PolarsError):
        return pl.read_ipc_stream(copy)
    table = results.read_table(name)
    shutil.rmtree(copy.parent, ignore_errors=True)
    with suppress(OSError), atomic_write(copy) as temporary:
        table.write_ipc_stream(temporary)
    return table


def _fill_in(text: str, folder: Path) -> str:
    return str(Path(text.format(folder=folder))) if "{folder}" in text else text


def _read_or_begin(kind: type[T], path: Path) -> T:
    """Without its file a screen starts afresh, and a result counts as out of date."""
    with suppress(ValueError):
        return TypeAdapter(kind).validate_python(read_json(path))
    return kind()


def _survey_files(document: Document) -> str:
    """A digest of the names, sizes and dates of all that the batch reads, wherever it lies."""
    try:
        inputs = find_files(document.inputs, find_assay(document.assay).suffixes)
        paths = [file.path for file in inputs]
        for path in map(Path, document.named_paths):
            paths += sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
        dates = [(path.name, (status := path.stat()).st_size, str(status.st_mtime_ns)) for path in paths]
        return digest_of([[file.stem for file in inputs], dates])
    except (UserError, OSError):
        return "missing"
