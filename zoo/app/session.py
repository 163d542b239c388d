"""Which experiments are open, and which were lately. It lives in the server, so a page can come and go."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import date
from itertools import count
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from zoo.app.document import Document
from zoo.app.experiment import Experiment
from zoo.app.jobs import Job
from zoo.app.saving import DOCUMENT, Saved, decode_document, find_document
from zoo.assays.base import find_assay
from zoo.errors import UserError, listed
from zoo.io.files import read_json, run_record, write_json

HOME = "Experiments"
MOST_RECENT = 30


class Recent(NamedTuple):
    folder: Path
    document: Document
    saved_at: float


@dataclass
class Session:
    tab: str = HOME
    current: Experiment | None = None
    folder: Path = field(default_factory=Path.cwd)
    """Where the file chooser last was."""
    location: Path = field(default_factory=lambda: Path("outputs").absolute())
    """Where a new experiment goes."""
    recent_file: Path = field(default_factory=lambda: user_state_path("cytozoo") / "recent.json")
    _opened: dict[Path, Experiment] = field(default_factory=dict)
    """They stay open, since their jobs go on."""

    @property
    def experiment(self) -> Experiment:
        assert self.current is not None
        return self.current

    @property
    def jobs(self) -> list[Job]:
        return [job for experiment in self._opened.values() for job in experiment.jobs.values()]

    def suggest_name(self, assay: str) -> str:
        names = (f"{assay}_{date.today()}" + f"_{number}" * (number > 1) for number in count(1))
        return next(name for name in names if not (self.location / name).exists())

    def create(self, folder: Path, document: Document) -> Experiment:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} exists already, and is not empty. Choose another name.")
        experiment = self._enter(Experiment.create(folder, document))
        self.location = folder.parent
        return experiment

    def open(self, path: Path) -> Experiment:
        """An experiment's folder, its document, or a settings file that lies anywhere."""
        if path.is_file() and not (path.parent.name == DOCUMENT.parent.name and path.suffix == ".json"):
            return self.adopt(read_settings(path.name, path.read_bytes()))
        above = path.parent if path.is_file() else path
        folder = above.parent if not find_document(above) and above.name == DOCUMENT.parent.name else above
        known = self._opened.get(folder)
        return self._enter(known if known and not known.is_changed_elsewhere else Experiment.open(folder))

    def adopt(self, saved: Saved) -> Experiment:
        """A settings file, beside its results if no other experiment has those, and else in a new folder."""
        folder, document = Path(saved.output).absolute(), saved.document
        if saved.output and (folder / DOCUMENT).is_file():
            if decode_document(str(folder / DOCUMENT), (folder / DOCUMENT).read_bytes()).document == document:
                return self.open(folder)
        elif saved.output and run_record(folder).get("command") == f"analyze {document.assay}":
            return self._enter(Experiment.create(folder, document))
        return self.create(self.location / self.suggest_name(document.assay), document)

    def list_recent(self) -> list[Recent]:
        """The last changed first. One that was renamed is found beside its old place."""
        listed = self._read_recent()
        places = {self.location, *(folder.parent for folder in listed if not folder.exists())}
        nearby = (app.parent for place in places for app in place.glob(f"*/{DOCUMENT.parent}"))
        paths = filter(None, map(find_document, {*listed, *nearby}))
        found = []
        for saved_at, path in sorted(((path.stat().st_mtime, path) for path in paths), reverse=True):
            with suppress(UserError, OSError):  # opening it says what is wrong
                document = decode_document(path.name, path.read_bytes()).document
                found.append(Recent(path.parents[1], document, saved_at))
            if len(found) == MOST_RECENT:
                break
        return found

    def close(self) -> None:
        for job in self.jobs:
            job.cancel()
        for experiment in self._opened.values():
            experiment.save_position()

    def _enter(self, experiment: Experiment) -> Experiment:
        if self.current:
            self.current.save_position()
        if (earlier := self._opened.get(experiment.folder)) and earlier is not experiment:
            experiment.jobs = earlier.jobs
        self.current = self._opened[experiment.folder] = experiment
        recent = dict.fromkeys([experiment.folder, *self._read_recent()])
        with suppress(OSError):  # a home folder that is only read
            write_json(self.recent_file, list(recent)[:MOST_RECENT])
        return experiment

    def _read_recent(self) -> list[Path]:
        content = read_json(self.recent_file)
        return [Path(str(folder)) for folder in content] if isinstance(content, list) else []


def read_settings(name: str, content: bytes) -> Saved:
    """A file from elsewhere, which someone may have edited."""
    saved = decode_document(name, content)
    assay = saved.document.assay
    known = {entry.name for entry in fields(find_assay(assay).settings)}
    if unknown := {key.partition(".")[0] for key in saved.document.settings} - known:
        raise UserError(f"{name} has settings that {assay} lacks: {listed(unknown)}. Remove them.")
    return saved
