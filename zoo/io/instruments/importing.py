"""From the files that were found to one input for each field of view."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoo.errors import UserError, listed
from zoo.io.files import InputFile
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.images import is_image
from zoo.io.instruments.acquisitions import Acquisition, Member, group_by, list_channels, read_well
from zoo.io.instruments.positions import FieldSet, describe_fields, find_wells, find_zarr_plates, name_plates
from zoo.io.instruments.schemes import (
    DERIVED,
    USER_SCHEME,
    ParsedName,
    Scheme,
    parse_by_pattern,
    parse_instrument_name,
)
from zoo.io.name_patterns import NO_PATTERN, spell_well

_RANKS = {kind: rank for rank, kind in enumerate(["", *DERIVED])}
_TIFF = (".tif", ".tiff")
_PICTURES = (*_TIFF, ".png", ".jpg", ".jpeg", ".bmp")
_NO_PLANE = -1


@dataclass
class Import:
    files: list[InputFile]
    passed_over: dict[Path, str] = field(default_factory=dict)
    """What each file is that no input reads."""
    notes: list[str] = field(default_factory=list)


def import_fields(
    files: Sequence[InputFile], pattern: str | None = None, whole_series: bool = True
) -> Import:
    """Make one input of the files of each field, with its ``position`` and ``field``.

    Args:
        files: Inputs of any kind. Those whose names mean nothing stay as they are.
        pattern: How the files are named: None for the instruments' own names, and "none" to leave them.
        whole_series: Whether an input has all its planes and time points, or is one plane with its channels.
    """
    if pattern == NO_PATTERN:
        return Import(gather_filesets(files, whole_series))
    result = Import([])
    sets = []
    acquisitions = _find_acquisitions(files, pattern, whole_series, result)
    channels = {
        scheme: list_channels(own) for scheme, own in group_by(acquisitions, lambda one: one.scheme).items()
    }
    for acquisition in acquisitions:
        plate = acquisition.plate or _name_export(acquisition.folder)
        detail = acquisition.step and f"step {acquisition.step}"
        sets.append(
            FieldSet(
                acquisition.scheme.instrument,
                acquisition.folder,
                plate,
                detail,
                acquisition.assemble(channels[acquisition.scheme]),
            )
        )
        result.notes += acquisition.notes
    others = gather_filesets(result.files, whole_series)
    sets += find_zarr_plates([file for file in others if not file.path.suffix])
    sets += find_wells([file for file in others if file.path.suffix and is_image(file.path)])

    placed = {id(file.path): file for file in name_plates(sets)}
    for instrument, own in group_by(sets, lambda one: one.instrument).items():
        found = describe_fields([placed[id(file.path)] for one in own for file in one.fields])
        result.notes.insert(0, f"{instrument}: {found}")
    order = {id(file.path): at for at, file in enumerate(files)}
    inputs = {id(file.path): file for file in others} | placed
    result.files = (
        sorted(inputs.values(), key=lambda file: order.get(id(file.path), len(order))) if sets else others
    )
    if result.passed_over:
        kinds = ", ".join(
            f"{count:,} as {kind}" for kind, count in Counter(result.passed_over.values()).items()
        )
        if not result.files:
            raise UserError(
                f"No file is left to analyse: {listed(result.passed_over, 2)} passed over, {kinds}.",
                setting="pattern",
                remedy="Correct pattern=." if pattern else "Give the images themselves.",
            )
        result.notes.append(f"Files passed over: {kinds}. passed_over.csv lists them.")
    return result


def _find_acquisitions(
    files: Sequence[InputFile], pattern: str | None, whole_series: bool, result: Import
) -> list[Acquisition]:
    """Leaves in ``result`` the files that belong to none."""
    here = Path.cwd().as_posix().rstrip("/")
    groups: dict[tuple[Scheme, str, str], list[tuple[str, Member]]] = defaultdict(list)
    for file in files:
        path = file.path.as_posix() if file.path.is_absolute() else f"{here}/{file.path.as_posix()}"
        if pattern:
            name = parse_by_pattern(pattern, path)
        else:
            name = parse_instrument_name(path) if path.lower().endswith(_PICTURES) else None
        if name:
            member = _place_file(file, path, name, whole_series)
            groups[name.scheme, name.folder, name.parts.get("plate", "")].append(
                (name.parts.get("step", ""), member)
            )
        elif pattern:
            result.passed_over[file.path] = "a name that does not fit pattern="
        else:
            result.files.append(file)
    acquisitions = []
    for (scheme, folder, plate), pairs in groups.items():
        if not any(re.search(scheme.proof, member.path) for _, member in pairs):
            result.files += [member.file for _, member in pairs]
            continue
        used = _choose_originals([member for _, member in pairs], result)
        kept = (pair for pair in pairs if id(pair[1]) in used)
        # Pictures whose names have no channel are no channel of the others.
        steps = group_by(kept, lambda pair: (pair[0], bool(pair[1].channel)))
        own = [
            Acquisition(scheme, Path(folder), plate, step, [pair[1] for pair in own], [])
            for (step, _), own in steps.items()
        ]
        if own:
            known = {member.field[:4] for one in own for member in one.members}
            strays = {m.field[:4]: m for _, m in reversed(pairs) if m.field[1] and m.field[:4] not in known}
            own[0].strays = list(strays.values())
            for stray in strays.values():
                result.passed_over.pop(stray.file.path)
        acquisitions += own
    _pass_over_calibration_images(acquisitions, result)
    return acquisitions


def _place_file(file: InputFile, path: str, name: ParsedName, whole_series: bool) -> Member:
    get = name.parts.get
    well = get("well")
    if well:
        well = read_well(well)
    elif "row" in name.parts and "column" in name.parts:
        well = spell_well(name.parts["row"], name.parts["column"])
    site = get("field")
    place = (get("series"), well, str(int(site)) if site and site.isdecimal() else site, get("tile"))
    plane, time, stain = int(get("plane", _NO_PLANE)), int(get("time", 0)), get("stain", "")
    derived = max(name.parts.keys() & DERIVED.keys(), key=_RANKS.__getitem__, default="")
    if not derived and name.scheme is not USER_SCHEME and not path.lower().endswith(_TIFF):
        derived = "copy"
    if whole_series:
        return Member(file, path, place, get("channel", stain), stain, plane, time, derived)
    return Member(
        file, path, (*place, str(plane), str(time)), get("channel", stain), stain, min(plane, 0), 0, derived
    )


def _choose_originals(members: list[Member], result: Import) -> set[int]:
    """The ids of those in each series that are nearest to the camera's data. The rest go to ``result``."""
    used = set()
    for series in group_by(members, lambda member: member.field[0]).values():
        has_planes = any(member.plane != _NO_PLANE for member in series)
        kinds = [
            one.derived or ("projection" if has_planes and one.plane == _NO_PLANE else "") for one in series
        ]
        best = min(kinds, key=_RANKS.__getitem__)
        for member, kind in zip(series, kinds, strict=True):
            if kind != best or kind == "thumbnail":
                result.passed_over[member.file.path] = DERIVED[kind]
            elif kind == "overlay" and not member.field[1]:
                result.files.append(member.file)
            else:
                used.add(id(member))
    return used


def _pass_over_calibration_images(acquisitions: Sequence[Acquisition], result: Import) -> None:
    patterns = {one.folder: one.scheme.calibration_images for one in acquisitions}
    for file in result.files if patterns else ():
        if re.fullmatch(patterns.get(file.path.absolute().parent, "(?!)"), file.path.stem):
            result.passed_over[file.path] = "a camera's calibration"
    result.files = [file for file in result.files if file.path not in result.passed_over]


def _name_export(folder: Path) -> str:
    """Harmony exports a plate as PLATE__DATE-Measurement 1/Images."""
    plate, separator, _ = (folder.parent if folder.name.lower() == "images" else folder).name.partition("__")
    return plate if separator else ""
