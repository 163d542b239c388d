"""The report: one HTML file that loads nothing from elsewhere."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, FileSystemLoader

from zoo import __version__
from zoo.io.files import atomic_write

MOST_ROWS, MOST_COLUMNS, MOST_NOTES = 100, 60, 20


@dataclass(frozen=True)
class Picture:
    """An encoded image. Pictures that follow one another stand side by side."""

    content: bytes
    caption: str = ""
    kind: str = "png"
    width_px: int | None = None
    svg: bytes | None = None

    @property
    def size_px(self) -> tuple[int, int]:
        """The width and height that a PNG's header gives."""
        return int.from_bytes(self.content[16:20]), int.from_bytes(self.content[20:24])

    @property
    def uri(self) -> str:
        return f"data:image/{self.kind};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Link:
    """To another page in the same output folder."""

    text: str
    path: str


Block = str | pl.DataFrame | Picture | Link


@dataclass(frozen=True)
class Section:
    """A part of a report. All text is escaped.

    Args:
        title: Its heading.
        blocks: Its paragraphs (text), tables (Polars frames) and pictures, in order.

    Examples:
        >>> section = Section("Counts", ["A row for each well.", pl.DataFrame({"count": [12, 31]})])
    """

    title: str
    blocks: Sequence[Block]


def write_report(
    path: Path, title: str, sections: Sequence[Section], notes: Sequence[str], settings: dict[str, Any]
) -> None:
    shown = {"title": title, "sections": sections, "notes": notes, "settings": flatten_settings(settings)}
    page = render_template("page.html", **shown, most_rows=MOST_ROWS, has_links=True, version=__version__)
    with atomic_write(path) as temporary:
        temporary.write_text(page, "utf-8")


def render_template(name: str, **values: Any) -> str:
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["cell"] = cell_text
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    environment.tests["link"] = lambda block: isinstance(block, Link)
    return environment.get_template(name).render(most_columns=MOST_COLUMNS, most_notes=MOST_NOTES, **values)


def cell_text(value: Any) -> str:
    """A table's cell for reading: three digits that matter, and a blank for what is missing."""
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)


def flatten_settings(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line takes."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = f"{prefix}{key}"
        flat |= flatten_settings(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def drop_empty_columns(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column for column in table if column.count())


def describe_limit(most: int, count: int, things: str) -> str:
    return f" The first {most} of {count} {things} are drawn." if count > most else ""
