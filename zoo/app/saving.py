"""A document as a file. It says where each path lies from the experiment's folder, so that both can move."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from zoo.app.document import Document
from zoo.app.places import Moves, follow_moves, relate_paths
from zoo.assays.base import assay_names
from zoo.errors import UserError
from zoo.io.text import decode_text

FORMAT_VERSION = 1
DOCUMENT = Path("app", "experiment.json")
EARLIER_DOCUMENT = Path("app", "settings.json")
"""Version 0.1.0's. It is read where there is no other, and never written."""
_ADAPTER = TypeAdapter(Document)


@dataclass(frozen=True)
class Saved:
    document: Document
    output: str
    """The experiment's folder at the time."""
    places: dict[str, str]
    """Each absolute path of the document, relative to that."""


def find_document(folder: Path) -> Path | None:
    return next((folder / name for name in (DOCUMENT, EARLIER_DOCUMENT) if (folder / name).is_file()), None)


def encode_document(document: Document, folder: Path) -> bytes:
    header = {"format_version": FORMAT_VERSION, "output": str(folder)}
    return to_json(header | _to_plain(document) | {"places": _list_places(document, str(folder))}, indent=1)


def decode_document(name: str, content: bytes) -> Saved:
    try:
        plain = json.loads(decode_text(content, "replace"))
        if plain.get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{name} was saved by a newer cytozoo. Upgrade cytozoo to open it.")
        document, output = _ADAPTER.validate_python(plain), str(plain.get("output", ""))
        places = TypeAdapter(dict[str, str]).validate_python(plain.get("places", {}))
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise UserError(f"{name} is not a settings file. Choose one that the app has saved.") from None
    if document.assay not in assay_names():
        raise UserError(f"{name} is for '{document.assay}', which is not an installed assay.")
    if not all("reason" in entry for entry in document.exclusions):
        raise UserError(f"{name} has an exclusion without a reason. Add one.")
    return Saved(document, output, places or (_list_places(document, output) if output else {}))


def move_document(document: Document, moves: Moves) -> Document:
    return _ADAPTER.validate_python(follow_moves(_to_plain(document), moves)) if moves else document


def _to_plain(document: Document) -> dict[str, Any]:
    return _ADAPTER.dump_python(document, mode="json", warnings=False)


def _list_places(document: Document, folder: str) -> dict[str, str]:
    training = [document.training_folder, *document.training.values()]
    return relate_paths([*document.inputs, *document.named_paths, *training], folder)
