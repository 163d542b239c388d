"""Fields in the names of files: ``pattern=``, and wells."""

import re
from collections.abc import Mapping

from zoo.errors import UserError, nearest

ROWS = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF"]
APART = r"(?<![^\W_])(?<!\d[.,])(?:{})(?![^\W_]|[.,]\d)"
"""Makes a regular expression match only a whole word of a name."""
WELL_IN_NAME = re.compile(APART.format(r"(?i:well[ _-]?)?(?P<well>[A-P](?:0?[1-9]|1\d|2[0-4]))"))
NO_PATTERN = "none"
"""As ``pattern=``: each file is an image of its own."""


def translate_pattern(
    pattern: str, fields: Mapping[str, str], example: str, aliases: Mapping[str, str]
) -> re.Pattern[str]:
    """A regular expression for the end of a path.

    Args:
        pattern: Fields in braces with * for anything, or a regular expression with such named groups.
        fields: What each field matches.
        example: A right pattern, for messages.
        aliases: Other names of fields. One that stands for "*" matches anything.
    """

    def translate(part: str) -> str:
        if part != "*" and not re.fullmatch(r"\{\w*\}", part):
            return re.escape(part)
        name = part.strip("{}") or "*"
        if (name := aliases.get(name, name)) == "*":
            return "[^/]*"
        if name not in fields:
            raise UserError(
                f"pattern= has no field {part}. {nearest(name, fields)} Write * for what does not matter.",
                setting="pattern",
            )
        return f"(?P<{name}>{fields[name]})"

    remedy = f"Write it as in {example}."
    try:
        if "(?P<" in pattern:
            compiled = re.compile(f".*?(?:{pattern}).*", re.I)
        else:
            parts = re.split(r"(\{\w*\}|\*)", pattern.replace("\\", "/"))
            compiled = re.compile("(?:.*/)?" + "".join(map(translate, parts)), re.I)
    except re.error as error:
        raise UserError(f"pattern={pattern}: {error}.", setting="pattern", remedy=remedy) from None
    if not set(compiled.groupindex) & set(fields):
        raise UserError(f"pattern={pattern} has no {{well}}.", setting="pattern", remedy=remedy)
    return compiled


def spell_well(row: str, column: str) -> str:
    """As plate maps are compared: B7 for b07. A row may be given by its number, from 1."""
    if row.isdecimal():
        row = ROWS[int(row) - 1] if 1 <= int(row) <= len(ROWS) else f"R{row}C"
    return f"{row.upper()}{int(column)}"


def read_well(text: str) -> str:
    match = re.fullmatch(r"([A-Za-z]+)[ _-]?(\d+)", text)
    return spell_well(*match.groups()) if match else text
