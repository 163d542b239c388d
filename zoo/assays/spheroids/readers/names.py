"""An image's well and time, from its name."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from zoo.errors import UserError, nearest

_NUMBER = r"\d+(?:[.,]\d+)?"
_ELAPSED = r"\d+d\d+h\d+m"
_DATE = r"\d{4}y\d+m\d+d_\d+h\d+m"
_INCUCYTE = re.compile(
    rf"(?:.*[_\s/])?(?P<well>[A-Z]{{1,2}}\d{{1,2}})(?:_(?P<field>\d+))?_(?P<time>{_DATE}|{_ELAPSED})(?:[\W_][^/]*)?",
    re.I,
)
# Any other name is understood if it has one well and one time with its unit, as in B2_24h or Day 3/B02.
_APART = r"(?<![^\W_])(?<!\d[.,])(?:{})(?![^\W_]|[.,]\d)"
_WELL = re.compile(_APART.format(r"(?i:well[ _-]?)?(?P<well>[A-P](?:0?[1-9]|1\d|2[0-4]))"))
_TIME = re.compile(
    _APART.format(
        rf"day[ _-]?(?P<days>{_NUMBER})|(?P<days_>{_NUMBER}) ?days?"
        rf"|t?(?P<hours>{_NUMBER}) ?(?:h|hrs?|hours?)|t?(?P<minutes>{_NUMBER}) ?min"
    ),
    re.I,
)
_SITE = re.compile(_APART.format(r"(?:s|site|f|fld|field|fov|pos)[ _-]?(?P<field>\d+)"), re.I)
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
_EXAMPLE = "Write it as in {well}_day{days}."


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
    """Fields in braces with * for anything, or a regular expression with such named groups."""
    try:
        if "(?P<" in pattern:
            compiled = re.compile(f".*?(?:{pattern}).*", re.I)
        else:
            parts = re.split(r"(\{\w*\}|\*)", pattern)
            compiled = re.compile("(?:.*/)?" + "".join(map(_translate_field, parts)), re.I)
    except re.error as error:
        raise UserError(f"pattern={pattern}: {error}.", setting="pattern", remedy=_EXAMPLE) from None
    if not set(compiled.groupindex) & set(_FIELDS):
        raise UserError(f"pattern={pattern} has no {{well}}.", setting="pattern", remedy=_EXAMPLE)
    return compiled


def identify_scan(path: Path, pattern: str | None, well: str | None, hours: float | None) -> ScanKey:
    """What is given wins over the name. A pattern without a time is for a single scan."""
    expression = _INCUCYTE if pattern is None else compile_pattern(pattern)
    match = expression.fullmatch(path.with_suffix("").as_posix()) or expression.fullmatch(path.as_posix())
    fields = _extract_fields(match) if match else {} if pattern else _guess_fields(path)
    named = _parse_fields(fields, path) if fields else ScanKey()
    place = named._replace(well=well or named.well)
    if hours is not None:
        place = place._replace(hours=hours, is_date=False)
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
        for expression in (_WELL, _TIME)
    )
    if not len(wells) == len(times) == 1:
        return {}
    site = _SITE.search(path.stem.replace(wells[0][0], "", 1))  # F1 is a well
    return _extract_fields(wells[0]) | _extract_fields(times[0]) | (site.groupdict() if site else {})


def _translate_field(part: str) -> str:
    if part == "*":
        return "[^/]*"
    if not re.fullmatch(r"\{\w*\}", part):
        return re.escape(part)
    name = {"day": "days", "hour": "hours", "site": "field"}.get(part[1:-1], part[1:-1])
    if name in ("", "image", "prefix", "channel"):
        return "[^/]*"
    if name not in _FIELDS:
        raise UserError(
            f"pattern= has no field {part}. {nearest(name, _FIELDS)} Write * for what does not matter.",
            setting="pattern",
        )
    return f"(?P<{name}>{_FIELDS[name]})"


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
