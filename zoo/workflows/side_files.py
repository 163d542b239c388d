"""The files that inputs add to an output folder, such as labels/STEM.tif. Only ours are ever deleted."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from zoo.errors import UserError, listed
from zoo.io.files import sha256, write_json

KEPT = "kept"


@dataclass(frozen=True)
class Stamp:
    """A file as we wrote it."""

    sha256: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(sha256(path), status.st_size, status.st_mtime_ns)

    def fits(self, path: Path) -> bool:
        status = path.stat()
        untouched = (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)
        return untouched or sha256(path) == self.sha256


class SideFiles:
    """Names are paths below the output folder, with forward slashes."""

    def __init__(self, folder: Path, state: Path) -> None:
        self.folder = folder
        self._record = state / "side_files.json"
        stamps = json.loads(self._record.read_bytes()) if self._record.exists() else {}
        self._ours = {name: Stamp(**stamp) for name, stamp in stamps.items()}

    def paths(self) -> set[Path]:
        return {self.folder.resolve() / name for name in self._ours}

    def holds(self, name: str, stamp: Stamp) -> bool:
        """Whether this very file was put in place and is still there, edited or not."""
        return self._ours.get(name) == stamp and (self.folder / name).exists()

    def refuse_strangers(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._ours and (self.folder / name).exists():
                raise UserError(f"{self.folder / name} exists. Choose another -o, or add overwrite=true.")

    def publish(self, wanted: Mapping[str, Stamp], new: Mapping[str, Path]) -> list[str]:
        """Make the folder hold the ``wanted`` files, moving in the ``new`` ones. Returns notes."""
        self._clear({*new, *(self._ours.keys() - wanted.keys())})
        # Recorded before the move, so that an interruption leaves no file of ours unclaimed.
        self._ours = dict(wanted)
        write_json(self._record, {name: vars(stamp) for name, stamp in wanted.items()})
        for name, source in new.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            source.replace(self.folder / name)

        notes = []
        if edited := [name for name, stamp in wanted.items() if not stamp.fits(self.folder / name)]:
            notes.append(f"Edited since the analysis, which the tables do not reflect: {listed(edited)}.")
        if kept := sorted(path for path in (self.folder / KEPT).rglob("*") if path.is_file()):
            notes.append(f"Your versions of files that were replaced or withdrawn are kept: {listed(kept)}.")
        return notes

    def _clear(self, names: Collection[str]) -> None:
        for name in names:
            if not (path := self.folder / name).exists():
                continue
            if name in self._ours and self._ours[name].fits(path):
                path.unlink()
            else:
                _move_aside(path, self.folder / KEPT / name)
            with suppress(OSError):  # only what is empty goes
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()


def _move_aside(path: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    names = (place.with_stem(f"{place.stem}_{copy}") if copy > 1 else place for copy in count(1))
    path.rename(next(name for name in names if not name.exists()))
