"""Finding a user's files, and writing ours so that none is ever seen half written."""

import dataclasses
import hashlib
import json
import math
import os
import re
import unicodedata
import uuid
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zoo.errors import UserError
from zoo.garbage_collection import pause_collector
from zoo.io.image_formats import zarr_groups

if TYPE_CHECKING:
    from zoo.io.annotations.edits import Edit
    from zoo.io.instruments.fields import FieldFiles

PathLike = str | os.PathLike[str]
RUN_RECORD = "run.json"
FINDINGS = "inputs"
"""In STATE: what an analysis has found in each input."""
STATE = ".cytozoo"
KEPT = "kept"
SIDE_FILES = "side_files.json"
MOST_NESTED_FOLDERS = 50
SAMPLED_INPUTS = 20
_NUMBERS = re.compile(r"(\d+)")
NOT_DATA = re.compile(
    r"\.|~\$|__macosx|@eadir|\$recycle\.bin|system volume information|lost\+found"
    r"|readme|licen[cs]es?(?![a-z])",
    re.I,
)
"""How the names begin of what systems, file servers, Office and publishers leave among the data."""


class Position(NamedTuple):
    """Where an image was taken, as far as its name says."""

    plate: str | None = None
    well: str | None = None
    field: int | None = None


@dataclass(frozen=True)
class InputFile:
    path: Path
    """As the user gave it, subfolders included."""
    relative: Path
    """Below the folder that was searched."""
    stem: str
    """Names this input's outputs. It mirrors subfolders, and no other input shares it."""
    parts: tuple[Path, ...] = ()
    """The files of an input that has several, such as a recording's frames. ``path`` may be their folder."""
    linked: tuple[Path, ...] = ()
    """Other files that reading ``path`` opens, such as those of an OME-TIFF set."""
    field: "FieldFiles | None" = None
    """How ``path`` and ``linked`` make up one field of an instrument. ``open_stacks`` reads it whole."""
    position: Position = Position()  # noqa: RUF009, as it is immutable
    own_folders: int = 0
    """How many of the folders just above ``path`` belong to its name, and so label no sample."""
    edits: "tuple[Edit, ...]" = dataclasses.field(default=(), repr=False, hash=False)
    """The user's corrections to its outlines."""


@pause_collector()
def list_paths(given: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """One path, or several."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def find_files(inputs: Iterable[PathLike], suffixes: Collection[str]) -> list[InputFile]:
    """The files given, and those with one of ``suffixes`` in the folders given, in natural order."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in map(require_path, inputs):
        root, names = given, sorted(_search(given, suffixes), key=natural_order) if given.is_dir() else [""]
        if names == [""]:  # a file, or an image that is a folder
            given = given if given.name not in ("", "..") else given.resolve()
            root, names = given.parent, [given.name]
        if not names:
            raise UserError(f"{given} holds no {', '.join(sorted(suffixes))} files.")
        above = os.path.join(root.absolute(), "")  # noqa: PTH118, as Path takes long over a plate's files
        for name in names:
            found.setdefault(os.path.normcase(above + name), (_with_legible_name(root / name), Path(name)))
    return name_inputs(list(found.values()))


def name_inputs(pairs: list[tuple[Path, Path]]) -> list[InputFile]:
    """Inputs with distinct stems, from the ``path`` and ``relative`` of each."""
    return [InputFile(*pair, stem) for pair, stem in zip(pairs, _distinct_stems(pairs), strict=True)]


def require_path(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path; the current folder is {Path.cwd()}.")
    return path


def natural_order(name: object) -> list[Any]:
    """A sort key that puts frame_2 before frame_10."""
    parts: list[Any] = _NUMBERS.split(str(name).lower())
    parts[1::2] = map(int, parts[1::2])
    return [parts, str(name)]


def fold_name(name: str) -> str:
    """Windows ignores a name's case, and macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A temporary name that becomes ``path`` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(to_json_types(content), indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    """None if the file is missing or damaged."""
    with suppress(OSError, ValueError, RecursionError):
        return json.loads(path.read_bytes())


def to_json_types(value: Any) -> Any:
    """``value`` in the types of strict JSON, where a missing number is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def source_digest() -> str:
    """The SHA-256 of cytozoo's own code, which in a clone changes far more often than its version."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("[!.]*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def run_record(folder: Path) -> dict[str, Any]:
    """What run.json says of one of our output folders. Empty for any other folder."""
    with suppress(KeyError, TypeError):  # none, or another program's
        record = read_json(folder / RUN_RECORD)
        if record["format_version"] and isinstance(record["command"], str):
            return record
    return {}


def are_simulated(paths: Iterable[PathLike]) -> bool:
    """Whether a simulator wrote all of these, or they are results of what it wrote."""
    record_of = cache(run_record)

    def is_simulated(path: Path) -> bool:
        return any(
            record_of(folder).get("simulated")
            and _is_result(path.relative_to(folder), folder, record_of(folder))
            for folder in [path, *path.parents]
        )

    return all(is_simulated(Path(path).expanduser().resolve()) for path in paths)


def _is_result(below: Path, folder: Path, record: dict[str, Any]) -> bool:
    """A user may have put real files beside simulated ones. Version 0.1.0 listed only the top level."""
    if not below.parts or below.as_posix() in (digests := record.get("sha256", {})):
        return True
    return below.parts[0] in record["files"] and (not digests or (folder / below).is_dir())


def _search(root: Path, suffixes: Collection[str]) -> Iterator[str]:
    """Paths below ``root``. Links are followed last, and never to a folder seen or one above it."""
    seen, waiting, endings = set(root.resolve().parents), deque([Path()]), tuple(suffixes)
    while waiting:
        folder = root / (below := waiting.popleft())
        results = _results_among_data(folder)
        if folder.resolve() in seen or (below.parts and not results and _holds_results(folder)):
            continue
        if len(below.parts) > MOST_NESTED_FOLDERS:
            raise UserError(
                f"{root} has folders over {MOST_NESTED_FOLDERS} deep. Give a folder further down."
            )
        seen.add(folder.resolve())
        prefix = f"{below}{os.sep}" if below.parts else ""
        if zarr_groups.SUFFIX in endings and (images := zarr_groups.list_images(folder)) is not None:
            yield from (str(below / image) if image or below.parts else "" for image in images)
            continue
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if NOT_DATA.match(entry.name) or entry.name in results:
                continue
            if entry.is_symlink() and Path(entry).is_dir():
                waiting.append(below / entry.name)
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(below / entry.name)
            elif entry.name.lower().endswith(endings) and (entry.is_symlink() or entry.is_file()):
                yield prefix + entry.name


def _with_legible_name(path: Path) -> Path:
    """An old archive may leave names that are not Unicode, which no table could hold."""
    if (legible := str(path).encode(errors="replace").decode()) != str(path):
        raise UserError(f"{legible} has letters in its name that cannot be read. Rename it.")
    return path


def _holds_results(folder: Path) -> bool:
    """Our output folder among the inputs would feed results back in as data. A simulator's output is data."""
    if folder.name == KEPT and run_record(folder.parent):
        return True
    command = run_record(folder).get("command", "simulate")
    return (folder / STATE).exists() or not command.startswith("simulate")


def _results_among_data(folder: Path) -> set[str]:
    """The names of our results in a folder that also holds their inputs. Empty for any other folder."""
    if not (record := run_record(folder)):
        return set()
    side_files = read_json(folder / STATE / SIDE_FILES) or ()
    results = {KEPT, *record.get("files", ()), *(name.partition("/")[0] for name in side_files)}
    # The paths are as they were given, in a working folder that is not known.
    paths = [Path(entry["file"]) for entry in record.get("inputs", ())[:SAMPLED_INPUTS]]
    tails = (path.parts[start:] for path in paths for start in range(bool(path.anchor), len(path.parts)))
    has_inputs = any(path.resolve() == folder.resolve() for path in paths) or any(
        tail[0] not in {*results, ".."} and os.path.lexists(folder.joinpath(*tail)) for tail in tails
    )
    return results if has_inputs else set()


def _distinct_stems(pairs: list[tuple[Path, Path]]) -> list[str]:
    stems = [relative.as_posix().removesuffix(relative.suffix) for _, relative in pairs]
    uses = Counter(map(fold_name, stems))
    return [
        stem if uses[fold_name(stem)] == 1 else f"{stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
        for stem, (path, _) in zip(stems, pairs, strict=True)
    ]
