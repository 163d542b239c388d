"""An output folder. Results appear together when a command ends, with report.html and run.json."""

import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import polars as pl
from filelock import FileLock, Timeout

from zoo import __version__
from zoo.errors import UserError
from zoo.io.files import RUN_RECORD, STATE, PathLike, write_json
from zoo.io.tables import write_table
from zoo.report.page import Section, write_report

FORMAT_VERSION = 1
REPORT = "report.html"


@dataclass(frozen=True)
class Result:
    """What a command made."""

    folder: Path
    summary: pl.DataFrame
    """The few rows that the command line prints."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict, repr=False)
    metrics: dict[str, Any] = field(default_factory=dict, repr=False)
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Each input that could not be used, with the reason."""

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint"


class Run:
    """Holds the folder's lock, and gathers results out of sight until ``finish``."""

    def __init__(
        self,
        command: str,
        output: PathLike | None,
        settings: dict[str, Any],
        *,
        overwrite: bool = False,
        resumes: bool = False,
    ) -> None:
        """``resumes`` lets a command replace its own earlier results without ``overwrite``."""
        self.command, self.settings, self.overwrite, self.resumes = command, settings, overwrite, resumes
        self.folder = output_folder(command, output)
        self.state = self.folder / STATE
        """Whatever lets an interrupted run go on."""
        self.notes: list[str] = []
        self.outcomes: dict[str, str] = {}
        """For each input, "ok" or what went wrong."""
        self.checkpoints: dict[str, str] = {}
        """The SHA-256 of each checkpoint used."""
        self.tables: dict[str, pl.DataFrame] = {}
        self.is_simulated = False
        """Marks the results, so that what learns from them is labelled too."""
        self._staging = self.state / "staging"
        self._lock = FileLock(self.state / "lock", timeout=0)
        self._files: set[str] = set()
        self._earlier_files: set[str] = set()
        self._started = time.time()

    def __enter__(self) -> Self:
        if self.folder.is_file():
            raise UserError(f"{self.folder} is a file. Give -o a folder.")
        self.state.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another run is writing to {self.folder}. Wait, or choose another -o.") from None
        try:
            self._adopt_earlier_results()
            self.reserve(REPORT)
        except BaseException:
            self.__exit__()
            raise
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir()
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):  # only what is empty goes
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self.state.rmdir()
            self.folder.rmdir()

    def reserve(self, *names: str) -> None:
        """Refuse now, before long work, if one of these results would replace a stranger's file."""
        for name in names:
            if (self.folder / name).exists() and not self.overwrite and name not in self._earlier_files:
                raise UserError(f"{self.folder / name} exists. Choose another -o, or add overwrite=true.")

    def path(self, name: str) -> Path:
        """Where to write the file or folder that ``finish`` will move to ``name``."""
        self.reserve(name)
        self._files.add(name)
        return self._staging / name

    def table(self, name: str, table: pl.DataFrame) -> None:
        self.tables[name] = table
        write_table(self.path(f"{name}.csv"), table)

    def finish(
        self,
        title: str,
        summary: pl.DataFrame,
        sections: Sequence[Section],
        metrics: dict[str, Any] | None = None,
    ) -> Result:
        notes = list(dict.fromkeys(self.notes))
        failed = {name: outcome for name, outcome in self.outcomes.items() if outcome != "ok"}
        if failed:
            reasons = pl.DataFrame({"file": list(failed), "reason": list(failed.values())})
            sections = [Section("Inputs that failed", [reasons]), *sections]
        if metrics is not None:
            write_json(self.path("metrics.json"), metrics | {"notes": notes})
        write_report(self.path(REPORT), title, sections, notes, self.settings)
        write_json(self._staging / RUN_RECORD, self._record(notes))
        self._publish()
        return Result(self.folder, summary, self.tables, metrics or {}, notes, failed)

    def _record(self, notes: list[str]) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "command": self.command,
            "started": datetime.fromtimestamp(self._started).astimezone().isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 2),
            "settings": self.settings,
            "checkpoints": self.checkpoints,
            "inputs": [{"file": name, "outcome": outcome} for name, outcome in self.outcomes.items()],
            "notes": notes,
            "simulated": self.is_simulated,
            "files": sorted(self._files),
        }

    def _adopt_earlier_results(self) -> None:
        """The same command's results are ours to replace. Another's, such as a checkpoint, stay."""
        if not (record := self.folder / RUN_RECORD).exists():
            return
        same_command = False
        with suppress(ValueError, KeyError, TypeError):
            earlier = json.loads(record.read_bytes())
            if same_command := earlier["command"] == self.command:
                self._earlier_files = set(earlier["files"]) & {path.name for path in self.folder.iterdir()}
        if not self.overwrite and not (self.resumes and same_command):
            raise UserError(f"{self.folder} already holds results. Choose another -o, or add overwrite=true.")

    def _publish(self) -> None:
        # The record moves last: a folder is a finished result once it has one.
        with tempfile.TemporaryDirectory(dir=self.state) as replaced:
            for name in [RUN_RECORD, *(self._earlier_files | self._files)]:
                if (self.folder / name).exists():
                    (self.folder / name).rename(Path(replaced, name))
            for name in [*self._files, RUN_RECORD]:
                if (self._staging / name).exists():
                    (self._staging / name).rename(self.folder / name)


def output_folder(command: str, output: PathLike | None) -> Path:
    """The folder asked for, or a new one under outputs/."""
    if output is not None:
        return Path(output).expanduser()
    return Path("outputs", f"{command.replace(' ', '_')}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
