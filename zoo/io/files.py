"""Finding a user's files, and writing ours so that none is ever seen half written."""

import hashlib
import json
import math
import os
import re
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from zoo.errors import UserError

PathLike = str | os.PathLike[str]
RUN_RECORD = "run.json"
STATE = ".cytozoo"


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


def find_files(inputs: Iterable[PathLike], suffixes: Collection[str]) -> list[InputFile]:
    """The files given, and those with one of ``suffixes`` in the folders given, in natural order."""
    found: dict[Path, tuple[Path, Path]] = {}
    for given in map(existing, inputs):
        paths = sorted(_walk(given, suffixes), key=natural_order) if given.is_dir() else [given]
        if not paths:
            raise UserError(f"{given} holds no {', '.join(sorted(suffixes))} files.")
        root = given if given.is_dir() else given.parent
        for path in paths:
            found.setdefault(path.absolute(), (path, path.relative_to(root)))
    pairs = list(found.values())
    return [InputFile(*pair, stem) for pair, stem in zip(pairs, _distinct_stems(pairs), strict=True)]


def existing(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path; the current folder is {Path.cwd()}.")
    return path


def natural_order(name: object) -> list[Any]:
    """A sort key that puts frame_2 before frame_10."""
    parts = re.split(r"(\d+)", str(name))
    return [[int(part) if odd % 2 else part.lower() for odd, part in enumerate(parts)], str(name)]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary name that becomes ``path`` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n", "utf-8")


def plain(value: Any) -> Any:
    """``value`` in the types of strict JSON, where a missing number is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_record(folder: Path) -> dict[str, Any]:
    """What run.json says of one of our output folders. Empty for any other folder."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # none, or another program's
        record = json.loads((folder / RUN_RECORD).read_bytes())
        if record["format_version"] and isinstance(record["command"], str):
            return record
    return {}


def are_simulated(paths: Iterable[PathLike]) -> bool:
    """Whether a simulator wrote all of these, or they are results of what it wrote."""
    record_of = cache(run_record)

    def is_simulated(path: Path) -> bool:
        places = [(path, None), *((inner.parent, inner.name) for inner in [path, *path.parents])]
        return any(
            record_of(folder).get("simulated") and name in (None, *record_of(folder)["files"])
            for folder, name in places
        )

    return all(is_simulated(Path(path).expanduser().resolve()) for path in paths)


def _walk(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith((".", "~$", "__MACOSX")):
            continue
        if entry.is_dir():
            if not _holds_results(entry):
                yield from _walk(entry, suffixes)
        elif entry.suffix.lower() in suffixes:
            yield entry


def _holds_results(folder: Path) -> bool:
    """Our output folder among the inputs would feed results back in as data. A simulator's output is data."""
    command = run_record(folder).get("command", "simulate")
    return (folder / STATE).exists() or not command.startswith("simulate")


def _distinct_stems(pairs: list[tuple[Path, Path]]) -> list[str]:
    stems = [relative.with_suffix("").as_posix() for _, relative in pairs]
    uses = Counter(stem.lower() for stem in stems)
    return [
        stem if uses[stem.lower()] == 1 else f"{stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
        for stem, (path, _) in zip(stems, pairs, strict=True)
    ]
