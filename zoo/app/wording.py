"""Settings under the names that the page gives them."""

import re
from dataclasses import fields

from zoo.assays.base import AssaySettings
from zoo.workflows.comparing.settings import CompareSettings

UNITS = {
    "um": "µm",
    "um2": "µm²",
    "um3": "µm³",
    "nm": "nm",
    "mm": "mm",
    "px": "px",
    "hz": "Hz",
    "s": "s",
    "ms": "ms",
    "us": "µs",
    "m_s": "m/s",
    "hours": "h",
    "percent": "%",
    "pg": "pg",
    "rad": "rad",
    "ul_min": "µL/min",
    "um3_pg": "µm³/pg",
}
# A command in backquotes and a user's text in quotes stay as they are, and so do the parts of a path.
_WORD = re.compile(
    r"`[^`]*`|(?<!\w)'[^']*'|(?<![^\s(])([a-z][a-z0-9_]*)(?:=([^\s,]*[^\s,.:])?|(?=[,.:]?(?:\s|$)))"
)
_OPTIONS = {", or add overwrite=true": "", "another -o": "another output folder", "Give -o": "Choose"}


def label_and_unit(name: str) -> tuple[str, str]:
    ending = max((ending for ending in UNITS if name.endswith(f"_{ending}")), key=len, default="")
    return name.removesuffix(f"_{ending}").replace("_", " ").capitalize(), UNITS.get(ending, "")


def in_the_pages_words(message: str) -> str:
    """A message of the command line, with “Pixel size” for pixel_size_um=."""

    def reworded(word: re.Match[str]) -> str:
        name, value = word.groups()
        if name not in names or (name.isalpha() and name == word[0]):
            return word[0]
        return f"“{label_and_unit(name)[0]}”" + (f" = {value}" if value else "")

    # An assay that has something to say has been imported.
    kinds: list[type] = [CompareSettings, *AssaySettings.__subclasses__()]
    names = {field.name for kind in kinds for field in fields(kind)}
    for option, words in _OPTIONS.items():
        message = message.replace(option, words)
    return _WORD.sub(reworded, message)
