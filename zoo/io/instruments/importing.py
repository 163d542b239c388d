"""From the files that were found to one input for each field of view."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from zoo.errors import UserError, listed
from zoo.garbage_collection import pause_collector
from zoo.io.files import InputFile
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.instruments.acquisitions import Acquisition, group_by, list_channels
from zoo.io.instruments.positions import FieldSet, describe_fields, find_wells, find_zarr_plates, name_plates
from zoo.io.instruments.schemes import (
    DERIVED,
    NO_PLANE,
    PICTURE_SUFFIXES,
    RANKS,
    Member,
    Scheme,
    parse_by_pattern,
    parse_instrument_name,
)
from zoo.io.name_patterns import NO_PATTERN

_COUNTERS = re.compile(r"(?:_[tsz]\d+|_RAW)+$")


@dataclass
class Import:
    files: list[InputFile]
    passed_over: dict[Path, str] = field(default_factory=dict)
    """What each file is that no input reads."""
    notes: list[str] = field(default_factory=list)


@pause_collector()
def import_fields(
    files: Sequence[InputFile], pattern: str | None = None, whole_series: bool = True
) -> Import:
    """Make one input of the files of each field, with its ``position`` and ``field``.

    Args:
        files: Inputs of any kind. Those whose names mean nothing stay as they are.
        pattern: How the files are named: None for the instruments' own names, and "none" to leave them.
        whole_series: Whether an input has all its planes and time points, or is one plane with its channels.
            Such inputs share their positions, so plates are not told apart, nor wells guessed.
    """
    if pattern == NO_PATTERN:
        return Import(gather_filesets(files, whole_series))
    result = Import([])
    acquisitions = list(_find_acquisitions(files, pattern, result))
    _pass_over_companions(acquisitions, result)
    sets = list(_assemble_fields(acquisitions, whole_series, result.notes))
    zarr_plates, others = find_zarr_plates(gather_filesets(result.files, whole_series))
    sets += [*zarr_plates, FieldSet("", Path(), "", "", others)]
    if whole_series:
        sets = name_plates(sets if pattern else find_wells(sets))

    result.files = [file for one in sets for file in one.fields]
    if len(result.files) > len(others) or len(sets) > 1:
        # An input keeps the very path of its first file, and a path is slow to hash.
        order = {id(file.path): at for at, file in enumerate(files)}
        result.files.sort(key=lambda file: order.get(id(file.path), len(order)))
    found = group_by((one for one in sets if one.instrument), attrgetter("instrument"))
    result.notes[:0] = [f"{instrument}: {describe_fields(own)}" for instrument, own in found.items()]
    if result.passed_over:
        result.notes.append(_describe_passed_over(result, pattern))
    return result


def _find_acquisitions(
    files: Sequence[InputFile], pattern: str | None, result: Import
) -> Iterator[Acquisition]:
    """Leaves in ``result`` the files that belong to none."""
    here = Path.cwd().as_posix().rstrip("/")
    groups: dict[tuple[Scheme, str, str], list[Member]] = defaultdict(list)
    for file in files:
        path = file.path.as_posix() if file.path.is_absolute() else f"{here}/{file.path.as_posix()}"
        if member := parse_by_pattern(pattern, file, path) if pattern else parse_instrument_name(file, path):
            groups[member.origin].append(member)
        elif pattern:
            result.passed_over[file.path] = "a name that does not fit the pattern"
        else:
            result.files.append(file)
    for (scheme, folder, plate), members in groups.items():
        if not any(re.search(scheme.proof, member.path) for member in members):
            result.files += [member.file for member in members]
            continue
        # A series whose names have no channel does not lack those of its neighbours.
        passes = group_by(_choose_originals(members, result), lambda one: (one.step, bool(one.channel)))
        for (step, _), own in passes.items():
            yield Acquisition(scheme, Path(folder), plate, step, own)


def _choose_originals(members: list[Member], result: Import) -> Iterator[Member]:
    """Those of each series that are nearest to the camera's data. The rest go to ``result``.

    Of a field that has none of them, one derived file stays, so that the field fails and does not vanish.
    """
    for series in group_by(members, lambda member: member.place.series).values():
        stacked = {member.channel for member in series if member.plane != NO_PLANE}
        has_channels = any(member.channel for member in series)
        kinds = [
            one.derived
            or "overlay" * (has_channels and not one.channel)
            or "projection" * (one.channel in stacked and one.plane == NO_PLANE)
            for one in series
        ]
        best = min({*kinds, "overlay"}, key=RANKS.__getitem__)
        originals = [member for member, kind in zip(series, kinds, strict=True) if kind == best]
        if best == "overlay" and not series[0].place.well:  # they are all that was kept
            result.files += [member.file for member in originals]
        else:
            yield from originals
        held = {member.place for member in originals}
        for member, kind in zip(series, kinds, strict=True):
            if kind == best:
                continue
            if originals and member.place.well and member.place not in held:
                held.add(member.place)
                yield originals[0]._replace(
                    file=member.file, path=member.path, place=member.place, is_stray=True
                )
            else:
                result.passed_over[member.file.path] = DERIVED[kind]


def _pass_over_companions(acquisitions: Sequence[Acquisition], result: Import) -> None:
    """Pictures that an instrument leaves beside a series, under names outside its scheme."""
    by_folder = group_by(acquisitions, attrgetter("folder"))
    coloured = {
        (one.folder, own[0].place.series) for one in acquisitions for own in one.fields if own[0].channel
    }
    for file in result.files if acquisitions else ():
        folder, stem = file.path.absolute().parent, file.path.stem
        if any(re.fullmatch(one.scheme.calibration_images, stem) for one in by_folder.get(folder, ())):
            result.passed_over[file.path] = "a calibration image"
        elif (folder, _COUNTERS.sub("", stem)) in coloured and file.path.suffix.lower() in PICTURE_SUFFIXES:
            result.passed_over[file.path] = DERIVED["overlay"]
    if result.passed_over:
        result.files = [file for file in result.files if file.path not in result.passed_over]


def _assemble_fields(
    acquisitions: Sequence[Acquisition], whole_series: bool, notes: list[str]
) -> Iterator[FieldSet]:
    for scheme, alike in group_by(acquisitions, attrgetter("scheme")).items():
        channels = list_channels(alike)
        for one in alike:
            fields = one.assemble(channels, whole_series, notes)
            plate = one.plate or _name_harmony_plate(one.folder)
            yield FieldSet(scheme.instrument, one.folder, plate, one.step and f"step {one.step}", fields)


def _name_harmony_plate(folder: Path) -> str:
    """Harmony exports a plate as PLATE__DATE-Measurement 1/Images."""
    named = re.match(
        r"(.+)__\d{4}-\d\d-\d\d", (folder.parent if folder.name.lower() == "images" else folder).name
    )
    return named[1] if named else ""


def _describe_passed_over(result: Import, pattern: str | None) -> str:
    kinds = ", ".join(f"{count:,} as {kind}" for kind, count in Counter(result.passed_over.values()).items())
    if not result.files:
        raise UserError(
            f"Every file was passed over ({kinds}): {listed(result.passed_over, 2)}.",
            setting="pattern",
            remedy="Correct pattern=." if pattern else "Give the images themselves.",
        )
    return f"Files passed over: {kinds}. passed_over.csv lists them."
