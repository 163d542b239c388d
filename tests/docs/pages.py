"""Reading the manual's Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^(?:`(\S+)`:\n\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    file: str
    language: str
    code: str


def blocks(page):
    return [Block(*parts) for parts in BLOCK.findall(PAGES[page].read_text("utf-8"))]


def prose(page):
    return BLOCK.sub("", PAGES[page].read_text("utf-8"))


def sections(text, level="##"):
    """The text under each heading of this level, and under "" that before the first."""
    parts = re.split(rf"^{level} (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def rows(text, heading):
    """The cells of each row, of the tables whose first column is headed so."""
    tables = re.findall(rf"^\| {heading}\b.*\n\|-.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()
    ]


def names(text):
    return re.findall(r"`([^`]+)`", text)


def fits(documented, column):
    """Capitals stand for a class or a number."""
    return re.fullmatch(re.sub("[A-Z]+", ".+", re.escape(documented)), column) and not documented.isupper()
