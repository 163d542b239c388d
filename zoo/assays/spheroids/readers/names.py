"""An image's well and time, from its name."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from zoo.errors import UserError
from zoo.io.files import Position
from zoo.io.name_patterns import APART, NO_PATTERN, WELL_IN_NAME, read_well, translate_pattern

_NUMBER = r"\d+(?:[.,]\d+)?"
_ELAPSED = r"\d+d\d+h\d+m"
_DATE = r"\d{4}y\d+m\d+d_\d+h\d+m"
_INCUCYTE = re.compile(
    rf"(?:.*[_\s/])?(?P<well>[A-Z]{{1,2}}\d{{1,2}})(?:_(?P<field>\d+))?_(?P<time>{_DATE}|{_ELAPSED})(?:[\W_][^/]*)?",
    re.I,
)
# Any other name is understood if it has one well and one time with its unit, as in B2_24h or Day 3/B02.
_TIME = re.compile(
    APART.format(
        rf"day[ _-]?(?P<days>{_NUMBER})|(?P<days_>{_NUMBER}) ?days?"
        rf"|t?(?P<hours>{_NUMBER}) ?(?:h|hrs?|hours?)|t?(?P<minutes>{_NUMBER}) ?min"
    ),
    re.I,
)
_SITE = re.compile(APART.format(r"(?:s|site|f|fld|field|fov|pos)[ _-]?(?P<field>\d+)"), re.I)
_FIELDS = {
    "well": r"[^/]+?",
    "plate": r"[^/]+?",
    "field": r"[^/]*",
    "time": f"{_DATE}|{_ELAPSED}",
    "hours": _NUMBER,
    "days": _NUMBER,
    "minutes": _NUMBER,
}
_HOURS_PER = {"days": 24, "hours": 1, "minutes": 1 / 60}
_ALIASES = {"day": "days", "hour": "hours", "site": "field", "image": "*", "prefix": "*", "channel": "*"}


class ScanKey(NamedTuple):
    plate: str | None = None
    well: str | None = None
    hours: float | None = None
    is_date: bool = False
    """Then ``hours`` count from 1970, until the plate's first scan is known."""
    field: str | None = None
    """Which of a well's several images it is."""


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    return translate_pattern(pattern, _FIELDS, "{well}_day{days}", _ALIASES)


def identify_scan(
    path: Path, pattern: str | None, well: str | None, hours: float | None, position: Position | None = None
) -> ScanKey:
    """What is given wins over the name. A pattern without a time is for a single scan.

    ``position`` is where an instrument's name puts the image, which says nothing of hours.
    """
    pattern = None if pattern == NO_PATTERN else pattern
    expression = _INCUCYTE if pattern is None else compile_pattern(pattern)
    match = expression.fullmatch(path.with_suffix("").as_posix()) or expression.fullmatch(path.as_posix())
    fields = _extract_fields(match) if match else {} if pattern else _guess_fields(path)
    named = _parse_fields(fields, path) if fields else ScanKey()
    if position and position.well and read_well(named.well or "") != position.well:
        field = None if position.field is None else str(position.field)
        named = ScanKey(None, position.well, _find_nearest_hours(path), field=field)
    place = named._replace(well=well or named.well)
    if hours is not None:
        place = place._replace(hours=hours, is_date=False)
    if position and position.well and place.hours is None:
        raise UserError(
            f"{path} does not say when it was taken.",
            setting=("hours", "samples"),
            remedy="Give hours=0 for a single scan, put each scan in a folder such as 48h or Day 3, or add "
            "samples=SHEET with the columns file and hours.",
        )
    if lacks := [name for name, part in (("well", place.well), ("time", place.hours)) if part is None]:
        how = f"pattern={pattern} does not fit it" if pattern else "IncuCyte's are like plate_B2_1_00d06h00m"
        raise UserError(
            f"The name {path.name} has no {' or '.join(lacks)}: {how}.",
            setting=("pattern", "samples"),
            remedy="Describe the names, as in pattern='{well}_day{days}' (or pattern='{well}' for a single "
            "scan), or add samples=SHEET with the columns file, well and hours.",
        )
    return place


def _extract_fields(match: re.Match[str]) -> dict[str, str]:
    return {name.rstrip("_"): text for name, text in match.groupdict().items() if text}


def _guess_fields(path: Path) -> dict[str, str]:
    """Each from the file's name, or else its folder's. Empty unless there is just one of either."""
    wells, times = (
        list(expression.finditer(path.stem)) or list(expression.finditer(path.parent.name))
        for expression in (WELL_IN_NAME, _TIME)
    )
    if not len(wells) == len(times) == 1:
        return {}
    site = _SITE.search(path.stem.replace(wells[0][0], "", 1))  # F1 is a well
    return _extract_fields(wells[0]) | _extract_fields(times[0]) | (site.groupdict() if site else {})


def _find_nearest_hours(path: Path) -> float | None:
    """From the file's name, or the nearest folder that has a time in its own."""
    names = (path.stem, *reversed(path.parent.parts))
    times = next(filter(None, (list(_TIME.finditer(name)) for name in names)), [])
    return _parse_fields(_extract_fields(times[0]), path).hours if len(times) == 1 else None


def _parse_fields(fields: dict[str, str], path: Path) -> ScanKey:
    place = ScanKey(fields.get("plate"), fields.get("well"), field=fields.get("field"))
    time = fields.get("time", "")
    numbers = [int(number) for number in re.findall(r"\d+", time)]
    try:
        if re.fullmatch(_DATE, time, re.I):
            year, month, day, hour, minute = numbers
            since = datetime(year, month, day, hour, minute) - datetime(1970, 1, 1)
            return place._replace(hours=since.total_seconds() / 3600, is_date=True)
        if re.fullmatch(_ELAPSED, time, re.I):
            return place._replace(hours=24 * numbers[0] + numbers[1] + numbers[2] / 60)
        amounts = {**fields, **({"hours": time} if time else {})}
        parts = (float(amounts.get(name, "0").replace(",", ".")) * per for name, per in _HOURS_PER.items())
        return place._replace(hours=sum(parts))
    except ValueError:
        raise UserError(
            f"The name {path.name} has a time that cannot be.",
            setting="pattern",
            remedy="Rename it, or correct pattern=.",
        ) from None
