"""What lies in and beside the files that the user chooses."""

import os
from contextlib import suppress
from pathlib import Path

from zoo.app.document import Document
from zoo.errors import UserError
from zoo.io.files import natural_order
from zoo.io.tables.reading import read_table
from zoo.plates.plate_maps import XML_SUFFIXES, is_plate_map

ABOUT_THE_FILES = ("plate_map", "samples", "truth", "exclude")
"""The settings that describe particular inputs, and would mislead about others."""
TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
MOST_MAP_BYTES = 2_000_000


def leave_out_masks(path: str) -> str:
    """Of a folder with images/ and masks/, the former."""
    inside = {entry.name.lower(): entry for entry in Path(path).glob("*/")} if Path(path).is_dir() else {}
    return str(inside["images"]) if {"images", "masks"} <= inside.keys() else path


def find_plate_maps(paths: list[str]) -> list[str]:
    """Those that lie with the inputs, the one named most like the first input first."""
    found = []
    for folder in {path if path.is_dir() else path.parent for path in map(Path, paths)}:
        for entry in folder.iterdir():
            suffix, name = entry.suffix.lower(), entry.name.lower()
            with suppress(UserError, OSError):
                is_named = suffix in TABLES and ("map" in name or "layout" in name)
                is_table = is_named and entry.stat().st_size < MOST_MAP_BYTES
                if suffix == XML_SUFFIXES[0] or (is_table and is_plate_map(read_table(entry))):
                    found.append(str(entry))
    return sorted(found, key=lambda path: (-len(os.path.commonprefix([path, paths[0]])), natural_order(path)))  # noqa: RUF071


def list_missing(document: Document) -> list[str]:
    return [path for path in [*document.inputs, *document.named_paths] if not Path(path).exists()]


def find_again(document: Document, lost: str, chosen: str) -> dict[str, str]:
    """The new place of ``lost``, and of the others that moved with it. ``chosen`` is it, or its folder."""
    inside = Path(chosen, Path(lost).name)
    found = inside if inside.exists() else Path(chosen)
    if Path(lost).suffix and found.is_dir() and found.suffix != Path(lost).suffix and found != inside:
        raise UserError(f"{chosen} holds no {Path(lost).name}.")
    beside = {
        path: os.path.normpath(found.parent / os.path.relpath(path, Path(lost).parent))
        for path in list_missing(document)
        if Path(path).anchor == Path(lost).anchor
    }
    return {path: place for path, place in beside.items() if Path(place).exists()} | {lost: str(found)}
