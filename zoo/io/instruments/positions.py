"""Wells in ordinary names, the names of plates, and the sentence that says what was found."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from zoo.io.files import InputFile, Position
from zoo.io.image_formats import zarr_groups
from zoo.io.instruments.acquisitions import group_by
from zoo.io.name_patterns import WELL_IN_NAME, read_well, spell_well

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


def find_wells(sets: Sequence[FieldSet]) -> list[FieldSet]:
    """The sets, split by what precedes a well in the names of those that had none."""
    unplaced = [file for one in sets for file in one.fields if not file.position.well]
    found = {id(file): match for file in unplaced if (match := _search_well(file.path))}
    if 2 * len(found) < len(unplaced) or not _look_like_wells(list(found.values())):
        return list(sets)
    result = []
    for one in sets:
        placed = defaultdict(list)
        for file in one.fields:
            if match := found.get(id(file)):
                depth = max(file.own_folders, match.string == file.path.parent.name)
                position = file.position._replace(well=read_well(match["well"]))
                key = file.path.absolute().parents[depth], match.string[: match.start()].rstrip(" _-")
                placed[key].append(replace(file, position=position, own_folders=depth))
        result.append(one._replace(fields=[file for file in one.fields if id(file) not in found]))
        instrument = one.instrument or "Wells in the names"
        result += [FieldSet(instrument, folder, "", before, own) for (folder, before), own in placed.items()]
    return [one for one in result if one.fields]


def _search_well(path: Path) -> re.Match[str] | None:
    """The name's only well, or else a folder that is named as one."""
    matches = list(WELL_IN_NAME.finditer(path.stem))
    return matches[0] if len(matches) == 1 else None if matches else WELL_IN_NAME.fullmatch(path.parent.name)


def _look_like_wells(matches: Sequence[re.Match[str]]) -> bool:
    """P3 may be a passage, E12 an embryo's age, and C1 a channel that Fiji split off."""
    wells = {read_well(match["well"]) for match in matches}
    is_grid = len({well[0] for well in wells}) > 1 and len({well[1:] for well in wells}) > 1
    are_bare = len(wells) > 1 and all(match[0] == match.string for match in matches)
    return is_grid or are_bare or any(_SURE_WELL.match(match[0]) for match in matches)


def find_zarr_plates(files: Sequence[InputFile]) -> tuple[list[FieldSet], list[InputFile]]:
    """The OME-Zarr plates, which hold their images as PLATE/ROW/COLUMN/FIELD, and the other files."""
    sets = []
    images = (file for file in files if not file.path.suffix)
    for folder, own in group_by(images, lambda file: file.path.absolute().parent.parent.parent).items():
        if isinstance(plate := zarr_groups.read_attributes(folder).get("plate"), dict):
            name = plate.get("name") or folder.name.removesuffix(zarr_groups.SUFFIX).removesuffix(".ome")
            sets.append(FieldSet("OME-Zarr", folder, str(name), "", list(map(_place_zarr_image, own))))
    placed = {id(file.path) for one in sets for file in one.fields}
    return sets, [file for file in files if id(file.path) not in placed]


def _place_zarr_image(file: InputFile) -> InputFile:
    row, column, number = file.path.absolute().parts[-3:]
    well = spell_well(row, column) if column.isdecimal() else row + column
    position = Position(None, well, int(number) if number.isdecimal() else None)
    return replace(file, position=position, own_folders=2)


def name_plates(sets: Sequence[FieldSet]) -> list[FieldSet]:
    """Gives each well its plate. Sets of one name, or of none, are one plate unless they repeat a field."""
    named = []
    for plate, alike in group_by(sets, attrgetter("plate")).items():
        places = [{file.position for file in one.fields if file.position.well} for one in alike]
        is_repeated = sum(map(len, places)) > len(set[Position]().union(*places))
        names = _tell_apart(list(compress(alike, places))) if is_repeated else repeat(plate)
        for one, has_wells in zip(alike, places, strict=True):
            name = next(names) if has_wells else plate
            fields = (replace(file, position=file.position._replace(plate=name)) for file in one.fields)
            named.append(one._replace(fields=list(fields)) if name else one)
    return named


def describe_fields(found: Sequence[FieldSet]) -> str:
    """How many wells, fields and channels there are, and which channel has which number."""
    fields = [file for one in found for file in one.fields]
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


def _tell_apart(sets: Sequence[FieldSet]) -> Iterator[str]:
    shared = len(os.path.commonprefix([one.folder.parts for one in sets]))  # noqa: RUF071
    has_details = len({one.detail for one in sets}) > 1
    names = ([*one.folder.parts[shared:], one.plate, one.detail * has_details] for one in sets)
    return ("/".join(filter(None, parts)) for parts in names)
