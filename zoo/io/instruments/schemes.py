"""How each instrument names its files. A name's parts are the groups of a regular expression.

plate, well (or row and column), field, tile, channel, plane, time   where the file belongs
stain     the channel's name
series    an acquisition with its own depth and length, beside others that have the same channels
step      a pass over the plate with its own channels
and the keys of ``DERIVED``, which mark a file that was made from others.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

from zoo.io.files import InputFile
from zoo.io.instruments import headers
from zoo.io.name_patterns import read_well, spell_well, translate_pattern

DERIVED = {
    "copy": "a copy for display",
    "projection": "a projection",
    "processed": "a stitched or processed picture",
    "overlay": "an overlay",
    "thumbnail": "a thumbnail",
}
"""The less like the camera's own data, the later."""
RANKS = {kind: rank for rank, kind in enumerate(["", *DERIVED])}
NO_PLANE = -1
_TIFF = (".tif", ".tiff")
PICTURE_SUFFIXES = (*_TIFF, ".png", ".jpg", ".jpeg", ".bmp")
_LEAST_WAVELENGTH_NM = 100

_ROW = "(?:A[A-F]|[A-Z])"
_WELL = rf"(?P<well>{_ROW}\d\d)"
_PLATE = "(?:(?P<plate>.+)_)?"
_GUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_MM_FOLDER = rf"(?:(?<=/)(?:Default|(?:\d+-)?Pos[\d_]+|(?P<well>{_ROW}\d\d?)-Site_\d+)/)?"
_FIELDS = {
    "plate": "[^/]+?",
    "well": rf"{_ROW}[ _-]?\d{{1,3}}",
    "row": rf"{_ROW}|\d\d?",
    "column": r"\d\d?",
    "field": "[^/]+?",
    "channel": "[^/]+?",
    "plane": r"\d+",
    "time": r"\d+",
}
_ALIASES = {"site": "field", "position": "field", "col": "column", "z": "plane", "t": "time"}
_NO_CHANNEL = re.compile(r"(?P<overlay>.*(?:overlay|merge|composite).*)|(?P<thumbnail>.*thumb.*)", re.I)


@dataclass(frozen=True, eq=False)
class Scheme:
    instrument: str
    name: str
    """Matches a file's name without its suffix."""
    mark: str = ""
    """Text that every such name holds. It spares most others the slower test."""
    folders: str = ""
    """Matches the instrument's own subfolders, at the end of a folder's path."""
    proof: str = ""
    """Ordinary names can look like these, so one of a folder's must also hold this."""
    calibration_images: str = "(?!)"
    read_header: Callable[[headers.Source], headers.Header] = lambda source: headers.Header()


SCHEMES = (
    Scheme(
        "Harmony",
        r"r(?P<row>\d\d)c(?P<column>\d\d)f(?P<field>\d+)p(?P<plane>\d+)(?:rc\d+)?"
        r"-(?P<channel>ch\d+)(?:(?:sk|t)(?P<time>\d+))?(?:fk\d+fl\d+)?",
        mark="-ch",
        folders=r"(?:(?<=/)r\d\dc\d\d/)?",
        read_header=headers.read_harmony,
    ),
    Scheme(
        "Yokogawa",
        rf"{_PLATE}{_WELL}_T(?P<time>\d{{4}})F(?P<field>\d{{3}})L\d\dA\d\dZ(?P<plane>\d+)(?P<channel>C\d\d)",
        mark="_T",
        calibration_images=r"(?:DC_.*CAM\d+|SC_.*CH\d+|BP_.*CAM\d+)",
        read_header=headers.read_yokogawa,
    ),
    Scheme(
        "EVOS",
        r"(?P<plate>.+)_(?:Plate|Slide)_(?:R|(?P<copy>D)|(?P<processed>T[RD])|(?P<overlay>T?M))"
        rf"_p(?P<time>\d+)(?:_z(?P<plane>\d+))?_(?P<tile>\d+)_{_WELL}f(?P<field>\d+)(?P<channel>d\d)?",
        mark="_p",
    ),
    Scheme(
        "Cellomics", rf"{_PLATE}{_WELL}f(?P<field>\d{{2,3}})(?:(?P<channel>d\d)|(?P<overlay>o\d))", mark="f"
    ),
    Scheme(
        "InCell",
        rf"{_PLATE}(?P<row>{_ROW})(?: - )?(?P<column>\d\d?)\((?=fld |wv )(?:fld (?P<field>\d+) ?)?"
        r"(?:wv (?P<stain>.+?))?(?: wix (?P<channel>\d+))?(?: ?z (?P<plane>\d+))?"
        r"(?: ?time (?P<time>\d+)(?: - \d+ ?ms)?)?\)(?P<thumbnail>_thumb)?",
        mark="(",
        folders="(?:(?<=/)(?P<thumbnail>thumbs)/)?",
        read_header=headers.read_incell,
    ),
    Scheme(
        "Cytation",
        rf"{_PLATE}(?P<well>{_ROW}\d\d?)_(?P<step>-?\d\d?)_(?P<channel>\d\d?)_(?P<field>\d+)"
        r"(?:Z(?P<plane>\d+))?_(?P<stain>(?P<processed>\w+\[)?[^\W\d].*)_(?P<time>\d{3,})",
        mark="_0",
    ),
    Scheme(
        "ImageXpress",
        rf"{_PLATE}t(?P<time>\d+)_{_WELL}_s(?P<field>\d+)_(?P<channel>w\d+)_z(?P<plane>\d+)",
        mark="_z",
        folders=r"(?:(?<=/)timepoint\d+/)?",
        read_header=headers.read_imagexpress,
    ),
    Scheme(
        "ImageXpress",
        rf"{_PLATE}(?P<well>{_ROW}(?:\d\d|\d(?=_s\d+_w)))(?:_s(?P<field>\d+))?(?:_(?P<channel>w\d))?"
        rf"(?P<thumbnail>_[Tt]humb)?(?:_?{_GUID})?",
        folders=r"(?:(?<=/)TimePoint_(?P<time>\d+)/)?(?:(?<=/)ZStep_(?:0|(?P<plane>\d+))/)?",
        proof=rf"[A-Z]\d+(?:_[sw]\d|_[Tt]humb|_?{_GUID})[^/]*$|/(?:TimePoint|ZStep)_\d+/[^/]*$",
        read_header=headers.read_imagexpress,
    ),
    Scheme(
        "Micro-Manager",
        r"img_(?P<channel>channel\d+)_position(?P<field>\d+)_time(?P<time>\d+)_z(?P<plane>\d+)",
        folders=_MM_FOLDER,
        read_header=headers.read_micro_manager,
    ),
    Scheme(
        "Micro-Manager",
        r"img_(?P<time>\d{9})_(?P<stain>.*)_(?P<plane>\d{3})",
        folders=rf"(?:(?<=/)(?P<tile>(?:\d+-)?Pos[\d_]+|(?P<well>{_ROW}\d\d?)-Site_\d+)/)?",
        read_header=headers.read_micro_manager,
    ),
    Scheme(
        "Keyence",
        r"(?P<series>.+?(?:_XY(?P<field>\d+))?)(?:_T(?P<time>\d{4}))?(?:_(?P<tile>\d{5}))?"
        r"(?:_Z(?P<plane>\d{3,}))?_(?:(?P<channel>CH\d)|(?P<overlay>Overlay))",
        folders=r"(?:(?<=/)XY\d+/)?",
        read_header=headers.read_keyence,
    ),
    Scheme(
        "Leica",
        r"(?P<series>.+?)(?:_t(?P<time>\d+))?(?:_s(?P<field>\d+))?(?:_z(?P<plane>\d+))?(?:_RAW)?"
        r"_(?:(?P<channel>ch\d\d)|(?P<overlay>overlay))",
        proof=r"_ch00\.\w+$|_[tz]\d+(?:_RAW)?_ch\d\d\.\w+$",
        read_header=headers.read_leica,
    ),
    Scheme(
        "Zeiss",
        r"(?P<series>.+)_(?=[bhstzm\d]*c\d|[^_]+_ORG$)(?:[bh]0*[01])?(?:s(?P<field>\d+))?(?:t(?P<time>\d+))?"
        r"(?:z(?P<plane>\d+))?(?:(?P<channel>c\d+)|(?P<overlay>c\d+(?:[-+]\d+)+))?(?:x\d+-\d+y\d+-\d+)?"
        r"(?:m(?P<tile>\d+))?(?:_ORG|(?P<copy>))",
        proof=r"(?:_ORG|\dc\d[^_/]*|_c\d+(?:[-+]\d+)+)\.\w+$",
        read_header=headers.read_zeiss,
    ),
)
_NAMES = [(scheme, re.compile(scheme.name).fullmatch) for scheme in SCHEMES]
_USER_SCHEME = Scheme("By the pattern", "")


class Place(NamedTuple):
    """What the files of one field share."""

    series: str | None
    well: str | None
    field: str | None
    tile: str | None


class Member(NamedTuple):
    """A file, and where its name puts it."""

    file: InputFile
    path: str
    """Absolute, with forward slashes."""
    origin: tuple[Scheme, str, str]
    """With the folder above those that belong to the naming, and the plate."""
    step: str
    place: Place
    channel: str
    stain: str
    plane: int
    time: int
    derived: str
    """A key of ``DERIVED``. Empty for the camera's own data."""
    is_stray: bool = False
    """It only stands for a field of which nothing else is left."""


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    return translate_pattern(pattern, _FIELDS, "{well}_s{field}_{channel}", _ALIASES)


def parse_instrument_name(file: InputFile, path: str) -> Member | None:
    folder, _, name = path.rpartition("/")
    stem, _, suffix = name.rpartition(".")
    if (suffix := f".{suffix.lower()}") in PICTURE_SUFFIXES:
        for scheme, fullmatch in _NAMES:
            if scheme.mark in stem and (match := fullmatch(stem)):
                above, parts = _parse_folders(scheme, folder)
                parts = parts | _list_groups(match) | ({} if suffix in _TIFF else {"copy": ""})
                return _place_file(file, path, scheme, above, parts)
    return None


def parse_by_pattern(pattern: str, file: InputFile, path: str) -> Member | None:
    expression, bare = compile_pattern(pattern), path.removesuffix(file.path.suffix).removesuffix(".ome")
    if not (match := expression.fullmatch(bare) or expression.fullmatch(path)):
        return None
    parts = {name: text for name, text in _list_groups(match).items() if name in _FIELDS and text}
    folder = path[: path.rfind("/", 0, min(map(match.start, parts), default=len(path))) + 1]
    varying = sorted(match.span(name) for name in ("channel", "plane", "time") if name in parts)
    if not varying:  # there is nothing to join
        parts["series"] = path
    elif not parts.keys() & {"well", "row"} and not parts.get("field", "").isdecimal():
        # Such pictures need not be of one depth. Without a {field}, all else in the name sets them apart.
        cuts = [len(folder), *chain(*varying), len(bare)]
        rest = "/".join(bare[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        parts["series"] = parts.get("field") or rest
    if derived := _NO_CHANNEL.fullmatch(channel := parts.pop("channel", "")):
        parts |= _list_groups(derived)
    else:
        is_count = channel.isdecimal() and int(channel) < _LEAST_WAVELENGTH_NM
        parts |= {"channel": channel.casefold(), "stain": "" if is_count else channel}
    return _place_file(file, path, _USER_SCHEME, folder, parts)


def _place_file(file: InputFile, path: str, scheme: Scheme, folder: str, parts: dict[str, str]) -> Member:
    get = parts.get
    well = _read_place(get("well"), get("row"), get("column"))
    site, stain = get("field"), get("stain", "")
    place = Place(get("series"), well, str(int(site)) if site and site.isdecimal() else site, get("tile"))
    derived = max(kinds, key=RANKS.__getitem__) if (kinds := parts.keys() & DERIVED.keys()) else ""
    numbers = int(get("plane", NO_PLANE)), int(get("time", 0))
    origin = scheme, folder, get("plate", "")
    return Member(file, path, origin, get("step", ""), place, get("channel", stain), stain, *numbers, derived)


@cache
def _read_place(well: str | None, row: str | None, column: str | None) -> str | None:
    return spell_well(row, column) if row and column else well and read_well(well)


@lru_cache(maxsize=64)
def _parse_folders(scheme: Scheme, folder: str) -> tuple[str, dict[str, str]]:
    match = re.search(f"{scheme.folders}$", f"{folder}/")
    assert match is not None
    return match.string[: match.start()], _list_groups(match)


def _list_groups(match: re.Match[str]) -> dict[str, str]:
    return {name: text for name, text in match.groupdict().items() if text is not None}
