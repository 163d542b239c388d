"""Following files and folders that have moved."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

Moves = Mapping[str, str]
"""The new place of each file or folder that has one."""
_SEPARATOR = re.compile(r"[\\/]")


def relate_paths(paths: Iterable[str], folder: str) -> dict[str, str]:
    """Each absolute path as seen from ``folder``, where it can be."""
    return {path: relative for path in [folder, *paths] if (relative := _relate(path, folder))}


def find_moves(places: Mapping[str, str], folder: Path) -> dict[str, str]:
    """What lay in the folder came along. What lay beside it did if it is gone there, and is here."""
    moves = {}
    for old, relative in places.items():
        new = os.path.normpath(folder / relative)
        is_inside = relative.split("/")[0] != ".."
        if new != old and (is_inside or (not Path(old).exists() and Path(new).exists())):
            moves[old] = new
    return moves


def follow_moves(content: Any, moves: Moves) -> Any:
    """JSON's types, with each path at or below an old place in its new one."""
    if not moves:
        return content
    if isinstance(content, dict):
        return {follow_moves(key, moves): follow_moves(item, moves) for key, item in content.items()}
    if isinstance(content, list):
        return [follow_moves(item, moves) for item in content]
    return _follow_path(content, moves) if isinstance(content, str) else content


def _follow_path(text: str, moves: Moves) -> str:
    for end in [len(text), *(found.start() for found in reversed(list(_SEPARATOR.finditer(text))))]:
        if text[:end] in moves:  # it may have been saved on Windows
            return str(Path(moves[text[:end]], *text[end + 1 :].split(text[end : end + 1] or "/")))
    key, equals, value = text.partition("=")  # a word of a command
    return f"{key}={_follow_path(value, moves)}" if equals and re.fullmatch(r"[\w.]+", key) else text


@lru_cache(maxsize=100_000)
def _relate(path: str, folder: str) -> str | None:
    with suppress(ValueError):  # on another drive
        return Path(os.path.relpath(path, folder)).as_posix() if Path(path).is_absolute() else None
    return None
