"""An output folder's lock, and putting results in it so that no interruption leaves half of them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zoo.errors import UserError
from zoo.io.files import RUN_RECORD, STATE, PathLike, run_record

KEPT = "kept"


class OutputFolder:
    """Results are written to ``staging``. One rename commits them, and then they move into place.

    The record leaves first and arrives last, so a folder with a run.json holds one whole result.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, path / STATE
        self.staging, self._committed, self._replaced = (
            self.state / name for name in ("staging", "committed", "replaced")
        )
        self.recovered: dict[str, Any] = {}
        """The record of results that an interrupted run had committed, and left for this one to move."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._locked():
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
    def earlier(self) -> dict[str, Any]:
        """The record of the results that are here, or that an interrupted run had begun to replace."""
        return run_record(self.path) or run_record(self._replaced)

    def files_of(self, command: str) -> set[str]:
        """The earlier results, if that command made them. Another's, such as a checkpoint, stay."""
        earlier = self.earlier
        names = earlier.get("files", []) if earlier.get("command") == command else []
        return {path.name for path in self.path.iterdir() if path.name in names}

    def copy_to_kept(self, command: str) -> None:
        kept = self.path / KEPT / f"{datetime.fromisoformat(self.earlier['started']):%Y-%m-%d_%H-%M-%S}"
        kept.mkdir(parents=True, exist_ok=True)
        for name in [*self.files_of(command), RUN_RECORD]:
            if (self.path / name).is_file():
                shutil.copyfile(self.path / name, self.staging / ".copy").replace(kept / name)

    def withdraw_record(self) -> None:
        self._replaced.mkdir(exist_ok=True)
        if (record := self.path / RUN_RECORD).exists():
            record.replace(self._replaced / RUN_RECORD)

    def commit(self) -> None:
        """``staging`` must hold a record, and the earlier one must have been withdrawn."""
        self.staging.rename(self._committed)
        self._move_into_place()

    def _move_into_place(self) -> None:
        """It can be stopped anywhere, and called again."""
        if record := run_record(self._committed):
            waiting = {path.name for path in self._committed.iterdir()} - {RUN_RECORD}
            for name in waiting | (self.files_of(record["command"]) - set(record["files"])):
                if (self.path / name).exists():
                    (self.path / name).rename(self._replaced / uuid.uuid4().hex)
            for name in [*waiting, RUN_RECORD]:
                (self._committed / name).replace(self.path / name)
        shutil.rmtree(self._committed, ignore_errors=True)
        if (self.path / RUN_RECORD).exists() or not run_record(self._replaced):
            shutil.rmtree(self._replaced, ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Give -o a folder.")
        is_new, lock_file = not self.path.exists(), self.state / "lock"
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            (lock := FileLock(lock_file, timeout=0)).acquire()
        except (Timeout, FileNotFoundError, FileExistsError):  # the latter two while that run tidies up
            raise UserError(f"Another run is writing to {self.path}. Wait, or choose another -o.") from None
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


def output_folder(command: str, output: PathLike | None) -> Path:
    """The folder asked for, or a new one under outputs/."""
    if output is not None:
        return Path(output).expanduser()
    return Path("outputs", f"{command.replace(' ', '_')}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
