"""Wells in ordinary names, the names of plates, and the sentence that says what was found."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zoo.io.files import InputFile, Position
from zoo.io.image_formats import zarr_groups
from zoo.io.instruments.acquisitions import group_by, read_well
from zoo.io.name_patterns import WELL_IN_NAME, spell_well

_SURE_WELL = re.compile(r"well|[A-P]0\d", re.I)


class FieldSet(NamedTuple):
    """Fields that are known to be of one plate."""

    instrument: str
    folder: Path
    plate: str
    """Its name, if the files state one."""
    detail: str
    """What else sets these apart from others in the folder."""
    fields: list[InputFile]


def find_wells(files: Sequence[InputFile]) -> list[FieldSet]:
    """Names with one well in them. P3 may be a passage and C1 a channel, so they must look like a plate."""
    found = {}
    for file in files:
        stem, folder = file.path.stem.removesuffix(".ome"), file.path.absolute().parent
        if len(matches := list(WELL_IN_NAME.finditer(stem))) == 1:
            found[file] = (matches[0], folder, 0)
        elif not matches and (match := WELL_IN_NAME.fullmatch(folder.name)):
            found[file] = (match, folder.parent, 1)
    matches = [match for match, _, _ in found.values()]
    wells = {read_well(match["well"]) for match in matches}
    is_grid = len({well[0] for well in wells}) > 1 and len({well[1:] for well in wells}) > 1
    is_sure = any(
        _SURE_WELL.match(match[0]) or (match[0] == match.string and len(wells) > 1) for match in matches
    )
    if 2 * len(found) < len(files) or not (is_grid or is_sure):
        return []
    sets: dict[tuple[Path, str], list[InputFile]] = {}
    for file, (match, folder, depth) in found.items():
        placed = replace(file, position=Position(well=read_well(match["well"])), own_folders=depth)
        sets.setdefault((folder, match.string[: match.start()].rstrip(" _-")), []).append(placed)
    return [FieldSet("Wells in the names", folder, "", before, own) for (folder, before), own in sets.items()]


def find_zarr_plates(images: Sequence[InputFile]) -> list[FieldSet]:
    """An OME-Zarr plate holds its images as PLATE/ROW/COLUMN/FIELD."""
    sets = []
    for folder, own in group_by(images, lambda file: file.path.absolute().parent.parent.parent).items():
        if isinstance(plate := zarr_groups.read_attributes(folder).get("plate"), dict):
            name = plate.get("name") or folder.name.removesuffix(zarr_groups.SUFFIX).removesuffix(".ome")
            sets.append(FieldSet("OME-Zarr", folder, str(name), "", list(map(_place_zarr_image, own))))
    return sets


def _place_zarr_image(file: InputFile) -> InputFile:
    row, column, number = file.path.absolute().parts[-3:]
    well = spell_well(row, column) if column.isdecimal() else row + column
    position = Position(None, well, int(number) if number.isdecimal() else None)
    return replace(file, position=position, own_folders=2)


def name_plates(sets: Sequence[FieldSet]) -> list[InputFile]:
    """The fields with their plates. Sets of one name, or none, are one plate unless they repeat a field."""
    fields = []
    for plate, alike in group_by(sets, lambda one: one.plate).items():
        uses = Counter(
            place for one in alike for place in {file.position for file in one.fields} if place.well
        )
        names = _tell_apart(alike) if max(uses.values(), default=0) > 1 else [plate] * len(alike)
        for name, one in zip(names, alike, strict=True):
            fields += [
                replace(file, position=file.position._replace(plate=name)) if name else file
                for file in one.fields
            ]
    return fields


def describe_fields(fields: Sequence[InputFile]) -> str:
    """Such as "96 wells, 4 fields, 3 channels (w1, w2, w3)"."""
    positions = [file.position for file in fields]
    wells = Counter((place.plate, place.well) for place in positions)
    sets = [file.field for file in fields if file.field]
    whole = [next((time for time in one.times if not isinstance(time, str)), None) for one in sets]
    fullest = max(sets, key=lambda one: len(one.labels), default=None)
    parts = [
        _count([len({place.plate for place in positions})], "plate", least=2),
        _count([sum(well is not None for _, well in wells)], "well"),
        _count(wells.values(), "field"),
        _count([len(one.labels) for one in sets], "channel"),
        _count([len(channels[0]) for channels in whole if channels], "plane", least=2),
        _count([len(one.times) for one in sets], "time point", least=2),
    ]
    text = ", ".join(filter(None, parts)) + "."
    if fullest and fullest.labels:
        pairs = zip(fullest.labels, fullest.names, strict=True)
        channels = (
            f"{label} ({name})" if name.casefold() not in ("", label.casefold()) else name or label
            for label, name in pairs
        )
        text += " " + ", ".join(f"c{number} is {name}" for number, name in enumerate(channels, 1)) + "."
    return text


def _count(counts: Iterable[int], noun: str, least: int = 1) -> str:
    seen = sorted(set(counts) - {0})
    if not seen or seen[-1] < least:
        return ""
    span = f"{seen[0]:,} to " * (len(seen) > 1)
    return f"{span}{seen[-1]:,} {noun}{'s' * (seen[-1] > 1)}"


def _tell_apart(sets: Sequence[FieldSet]) -> list[str]:
    shared = len(os.path.commonprefix([one.folder.parts for one in sets]))  # noqa: RUF071
    has_details = len({one.detail for one in sets}) > 1
    names = ([*one.folder.parts[shared:], one.plate, one.detail * has_details] for one in sets)
    return ["/".join(filter(None, parts)) for parts in names]
