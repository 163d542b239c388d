"""The command that a document stands for. The app runs that very command."""

from pathlib import Path

import polars as pl

from zoo.app.document import Document, digest_of
from zoo.app.jobs import command_words
from zoo.io.annotations.edits import write_edits
from zoo.io.tables.reading import read_table, write_table
from zoo.workflows.batches.preview import Previews


def analyze_words(document: Document, previews: Previews, folder: Path) -> list[str]:
    """Also saves the exclusions, plate map and corrections that the command names."""
    settings = dict(document.settings)
    if rows := list(document.exclusions):
        if "exclude" in settings:
            rows += read_table(settings["exclude"]).cells.rename(str.lower).to_dicts()
        settings["exclude"] = save_rows(folder, "exclusions", rows)
    if document.plate_map:
        settings["plate_map"] = save_rows(folder, "plate_map", document.plate_map)
    if edits := previews.counted_edits(document.edits):
        write_edits(path := folder / "app" / f"edits_{digest_of(edits)[:8]}.json", edits)
        settings["edits"] = str(path)
    return command_words("analyze", [document.assay, *document.inputs], settings, folder)


def save_rows(folder: Path, kind: str, rows: list[dict[str, str]]) -> str:
    """Named after its content, so that a command that was copied earlier keeps its meaning."""
    path = folder / "app" / f"{kind}_{digest_of(rows)[:8]}.csv"
    write_table(path, pl.DataFrame(rows, infer_schema_length=None))
    return str(path)
