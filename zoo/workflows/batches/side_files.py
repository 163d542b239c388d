"""The files that inputs add to an output folder, such as labels/STEM.tif. Only ours are ever deleted."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zoo.errors import UserError, listed
from zoo.io.files import KEPT, SIDE_FILES, read_json, sha256, write_json
from zoo.workflows.running.recorded import move_aside, remove_empty_folders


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
        with suppress(FileNotFoundError):
            status = path.stat()
            return status.st_size == self.size and (
                status.st_mtime_ns == self.modified_ns or sha256(path) == self.sha256
            )
        return False


class SideFiles:
    """Names are paths below the output folder, with forward slashes."""

    def __init__(self, folder: Path, state: Path) -> None:
        self.folder = folder
        self._record = state / SIDE_FILES
        self._ours = {name: Stamp(**stamp) for name, stamp in (read_json(self._record) or {}).items()}

    def paths(self) -> set[Path]:
        folder = self.folder.resolve()
        return {folder / name for name in self._ours}

    def holds(self, name: str, stamp: Stamp) -> bool:
        """Whether this very file was put in place and is still there, edited or not."""
        path = self.folder / name
        return path.exists() if self._ours.get(name) == stamp else stamp.fits(path)

    def set_aside(self, name: str, stamp: Stamp) -> Path | None:
        """This very file in kept/, if it had to make way."""
        if self._ours.get(name) != stamp and stamp.fits(path := self.folder / KEPT / name):
            return path
        return None

    def check_no_foreign_files(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._ours and (self.folder / name).exists():
                raise UserError(
                    f"{self.folder / name} exists.",
                    setting="overwrite",
                    remedy="Choose another -o, or add overwrite=true.",
                )

    def prepare(
        self,
        wanted: Mapping[str, Stamp],
        new: Mapping[str, Path],
        staying: Collection[tuple[str, Stamp]],
        outdated: Collection[tuple[str, Stamp]],
    ) -> list[str]:
        """Plan for the folder to hold the ``wanted`` files, of which the ``new`` move in. Returns notes.

        Other files are ``staying`` unless their name is wanted. What must go is deleted if it is
        ``outdated`` and as we wrote it, and otherwise moves to kept/.
        """

        def is_disposable(name: str) -> bool:
            if (stamp := self._ours.get(name)) is None or not stamp.fits(self.folder / name):
                return False
            return (name, stamp) in outdated or (name in wanted and wanted[name].sha256 == stamp.sha256)

        self._new, self._next = new, dict(self._ours.items() & staying) | dict(wanted)
        leaving = {*new, *(self._ours.keys() - self._next.keys())}
        self._leaving = {name: is_disposable(name) for name in leaving if (self.folder / name).exists()}
        notes = []
        if edited := sorted(
            name for name, stamp in wanted.items() if name not in new and not stamp.fits(self.folder / name)
        ):
            notes.append(f"Edited since the analysis, which the tables do not reflect: {listed(edited)}.")
        if kept := sorted(name for name, is_deleted in self._leaving.items() if not is_deleted):
            notes.append(f"Files that had to make way are kept in {self.folder / KEPT}: {listed(kept)}.")
        return notes

    def publish(self) -> None:
        for name, is_deleted in self._leaving.items():
            if is_deleted:
                (self.folder / name).unlink()
            else:
                move_aside(self.folder / name, self.folder / KEPT / name)
            remove_empty_folders(self.folder / name)
        # Recorded before the move, so that an interruption leaves no file of ours unclaimed.
        write_json(self._record, {name: vars(stamp) for name, stamp in self._next.items()})
        for name, source in self._new.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            source.replace(self.folder / name)
            remove_empty_folders(source)
