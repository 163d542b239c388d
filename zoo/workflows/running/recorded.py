"""Which files of an output folder are cytozoo's own. Only those are deleted; any other moves to kept/."""

import csv
import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from zoo.io.files import RUN_RECORD, run_record, sha256

CLOCK_SLACK_S = 2
"""FAT keeps a file's time to two seconds."""


class RecordedFiles:
    """The results that a run.json lists. Names are paths below the output folder, with forward slashes."""

    def __init__(self, folder: Path, record_folder: Path) -> None:
        self.folder, self._record_file = folder, record_folder / RUN_RECORD
        self.record = run_record(record_folder)
        self._digests: dict[str, str] = self.record.get("sha256", {})
        # Version 0.1.0 listed only the top level, and hashed few files.
        self._unhashed = set(self.record.get("files", ())) - {top_level(name) for name in self._digests}

    def present(self) -> list[str]:
        """Those that are still there, edited or not. Files in subfolders come first."""
        entries = (path for path in self.folder.iterdir() if path.name in self.record.get("files", ()))
        names = [name for name in file_names(self.folder, entries) if self._was_written(name)]
        return sorted(names, key=lambda name: "/" not in name)

    def is_disposable(self, name: str) -> bool:
        """Whether the record shows that the file holds nothing of the user's."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            return False
        return name in self._unhashed or (name in self._digests and sha256(path) == self._digests[name])

    def _was_written(self, name: str) -> bool:
        if top_level(name) not in self._unhashed:
            return name in self._digests
        age_s = self._record_file.stat().st_mtime - (self.folder / name).lstat().st_mtime
        is_from_the_run = 0 <= age_s <= self.record.get("seconds", 0) + CLOCK_SLACK_S
        return name in self._unhashed or is_from_the_run or name in self._table_cells

    @cached_property
    def _table_cells(self) -> set[str]:
        """Tables name the labels and the simulated files, also in a copy that has lost the files' times."""
        cells: set[str] = set()
        for path in self.folder.glob("*.csv"):
            if path.name in self._unhashed:
                with suppress(csv.Error), path.open(encoding="utf-8", errors="replace", newline="") as file:
                    cells.update(cell for row in csv.reader(file) for cell in row if "/" in cell)
        return cells


def top_level(name: str) -> str:
    return name.partition("/")[0]


def file_names(folder: Path, entries: Iterable[Path]) -> Iterator[str]:
    """The files among ``entries`` and below them, as paths in ``folder``. A link counts as a file."""
    for entry in sorted(entries):
        if is_real_folder(entry):
            yield from file_names(folder, entry.iterdir())
        else:
            yield entry.relative_to(folder).as_posix()


def is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def move_aside(path: Path, place: Path) -> None:
    """Move ``path`` to ``place``, or to a numbered name beside it if that holds something else."""
    place.parent.mkdir(parents=True, exist_ok=True)
    for copy in count(1):
        free = place.with_stem(f"{place.stem}_{copy}") if copy > 1 else place
        is_copy = not path.is_symlink() and free.is_file() and filecmp.cmp(path, free, shallow=False)
        if is_copy or not os.path.lexists(free):
            path.replace(free)
            return


def remove_empty_folders(above: Path) -> None:
    with suppress(OSError):  # at the output folder at the latest, which holds the lock
        for parent in above.parents:
            parent.rmdir()
