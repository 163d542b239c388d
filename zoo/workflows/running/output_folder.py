"""An output folder's lock, and putting results in it so that no interruption leaves half of them."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from zoo.errors import UserError
from zoo.io.files import KEPT, RUN_RECORD, STATE, run_record
from zoo.workflows.running.recorded import (
    RecordedFiles,
    file_names,
    is_real_folder,
    move_aside,
    remove_empty_folders,
)


class OutputFolder:
    """Results are written to ``staging``. One rename commits them, and then they move into place.

    The record leaves first and arrives last, so a folder with a run.json holds one whole result.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, path / STATE
        self.staging = self.state / "staging"
        self._committed, self._replaced = self.state / "committed", self.state / "replaced"
        self.recovered: dict[str, Any] = {}
        """The record of results that an interrupted run had committed, and left for this one to move."""

    @contextmanager
    def open(self) -> Iterator[None]:
        with self._hold_lock():
            self.recovered = run_record(self._committed)
            self._move_into_place()
            shutil.rmtree(self.staging, ignore_errors=True)
            try:
                self.staging.mkdir()
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)
                with suppress(OSError):  # it has failed once, and said why
                    self._move_into_place()

    @property
    def earlier(self) -> RecordedFiles:
        """The results that are here, or that an interrupted run had begun to replace."""
        return RecordedFiles(self.path, self.path if run_record(self.path) else self._replaced)

    @property
    def kept(self) -> Path:
        """Where what has to make way goes: kept/, under the date of the earlier results if there are any."""
        started = self.earlier.record.get("started")
        return self.path / KEPT / (f"{datetime.fromisoformat(started):%Y-%m-%d_%H-%M-%S}" if started else "")

    def list_displaced(self, command: str, new: Collection[str]) -> list[str]:
        """What will move to ``kept`` when ``command`` puts the ``new`` files in place."""
        earlier = self.earlier
        leaving = filterfalse(earlier.is_disposable, self._list_leaving(earlier, command, new))
        return [name for name in leaving if name != RUN_RECORD or not earlier.record]

    def copy_to_kept(self) -> None:
        """The earlier record, and the files beside it that it lists."""
        earlier, kept = self.earlier, self.kept
        for name in [*earlier.present(), RUN_RECORD]:
            if "/" not in name and (self.path / name).is_file():
                move_aside(shutil.copyfile(self.path / name, self.staging / ".copy"), kept / name)

    def withdraw_record(self) -> None:
        self._replaced.mkdir(exist_ok=True)
        if run_record(self.path):
            (self.path / RUN_RECORD).replace(self._replaced / RUN_RECORD)

    def remove_results(self) -> None:
        """Take away the results that are here, and leave the user's files."""
        with self.open():
            self.withdraw_record()
            self._clear(self.earlier.present())
            shutil.rmtree(self._replaced)
        with suppress(OSError):
            self.path.rmdir()

    def commit(self) -> None:
        """``staging`` must hold a record, and the earlier one must have been withdrawn."""
        self.staging.rename(self._committed)
        self._move_into_place()

    def _move_into_place(self) -> None:
        """It can be stopped anywhere, and called again."""
        if record := run_record(self._committed):
            waiting = sorted(file_names(self._committed, self._committed.iterdir()), key=RUN_RECORD.__eq__)
            arrived = set(RecordedFiles(self.path, self._committed).present()) - set(waiting)
            leaving = self._list_leaving(self.earlier, record["command"], waiting)
            self._clear(name for name in leaving if name not in arrived)
            for name in waiting:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._committed / name).replace(self.path / name)
        shutil.rmtree(self._committed, ignore_errors=True)
        if (self.path / RUN_RECORD).exists() or not run_record(self._replaced):
            shutil.rmtree(self._replaced, ignore_errors=True)

    def _list_leaving(self, earlier: RecordedFiles, command: str, new: Iterable[str]) -> list[str]:
        """The command's earlier results, and what is in the way. Another's, such as a checkpoint, stay."""
        own = earlier.present() if earlier.record.get("command") == command else []
        return list(dict.fromkeys([*own, *filter(None, map(self._find_obstacle, new))]))

    def _find_obstacle(self, name: str) -> str | None:
        """What has that name now, or is a file or a link where one of its folders belongs."""
        for parent in map(str, PurePosixPath(name).parents[-2::-1]):
            if os.path.lexists(self.path / parent) and not is_real_folder(self.path / parent):
                return parent
        return name if os.path.lexists(self.path / name) else None

    def _clear(self, names: Iterable[str]) -> None:
        earlier, kept = self.earlier, self.kept
        for name in names:
            if earlier.is_disposable(name):
                (self.path / name).unlink()
            elif os.path.lexists(self.path / name):  # macOS and Windows list one file under two spellings
                move_aside(self.path / name, kept / name)
            remove_empty_folders(self.path / name)

    @contextmanager
    def _hold_lock(self) -> Iterator[None]:
        if self.path.is_file():
            raise UserError(f"{self.path} is a file.", setting="output", remedy="Give -o a folder.")
        is_new, lock_file = not self.path.exists(), self.state / "lock"
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            (lock := FileLock(lock_file, timeout=0)).acquire()
        except (Timeout, FileNotFoundError, FileExistsError):  # the latter two while that run tidies up
            raise UserError(
                f"Another run is writing to {self.path}.",
                setting="output",
                remedy="Wait, or choose another -o.",
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # after the release, it might be another run's
                lock_file.unlink()
            lock.release()
            with suppress(OSError):  # only what is empty goes
                if os.name == "nt":  # where a file can be deleted only when no run has it open
                    lock_file.unlink(missing_ok=True)
                self.state.rmdir()
                if is_new:
                    self.path.rmdir()
