"""A batch passes once through each stage, and a row is dropped with its parent."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import zoo
from zoo.assays.base import Assay, AssaySettings, Findings, Summary, TableSchema
from zoo.workflows import analyze as runner

KEPT = {"kept": True, "reason": pl.lit(None, pl.String)}


def find_cells(file, settings, folder):
    cells = pl.DataFrame({"id": [1, 2, 3], "width": [1.0, 2.0, 3.0]}).with_columns(**KEPT)
    spots = pl.DataFrame({"id": [1, 2, 3, 3], "reason": [None, None, "dim", None]})
    flagged = spots.with_columns(kept=pl.col("reason").is_null())
    return Findings({"cells": cells, "spots": spots, "flagged_spots": flagged})


def derive(batch):
    name = pl.format("cell {}", "id")
    return Findings({"cells": batch.tables["cells"].with_columns(area=pl.col("width") ** 2, name=name)})


def summarize(batch):
    return Summary(batch.tables["cells"].filter("kept").select(pl.sum("area")))


SCHEMAS = dict.fromkeys(["spots", "flagged_spots"], TableSchema(parent="cells"))
SCHEMAS["cells"] = TableSchema(keys=("file", "id"))
ASSAY = Assay("Cells", AssaySettings, {".txt"}, find_cells, summarize, derive=derive, schemas=SCHEMAS)


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """Excludes the first cell and gates the third, both by a derived column."""
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("cells")
    Path("skip.csv").write_text("name,reason\ncell 1,torn\n")

    def run(assay, sections=lambda batch, summary: []):
        monkeypatch.setattr("zoo.workflows.batches.planning.find_assay", lambda name: assay)
        monkeypatch.setattr(runner, "find_sections", lambda name: sections)
        return zoo.analyze("cells", "a.txt", "out", exclude="skip.csv", gates={"small": "area in ..5"})

    return run


def test_each_stage_runs_once_and_in_order(analyze, monkeypatch):
    calls = []

    def spy(stage, function):
        return lambda *arguments: calls.append(stage) or function(*arguments)

    monkeypatch.setattr(runner, "apply_exclusions", spy("exclude", runner.apply_exclusions))
    monkeypatch.setattr(runner, "apply_gates", spy("gate", runner.apply_gates))
    assay = replace(ASSAY, derive=spy("derive", derive), summarize=spy("summarise", summarize))
    result = analyze(assay, spy("report", lambda batch, summary: []))
    assert calls == ["derive", "exclude", "gate", "summarise", "report"]
    assert result.summary["area"].to_list() == [4]
    assert result.tables["cells"].columns == ["file", "id", "width", "kept", "reason", "area", "name"]


def test_rows_are_dropped_with_their_parent(analyze):
    tables = analyze(ASSAY).tables
    assert tables["spots"]["reason"].to_list() == ["excluded: torn", None, "gate: small", "gate: small"]
    assert tables["flagged_spots"]["reason"].to_list() == ["excluded: torn", None, "dim", "gate: small"]
    for name in ("spots", "flagged_spots"):
        assert tables[name]["kept"].to_list() == [False, True, False, False]


def test_a_wrong_declaration_is_explained(analyze):
    with pytest.raises(zoo.UserError, match="derive changed the rows of cells"):
        analyze(replace(ASSAY, derive=lambda batch: Findings({"cells": batch.tables["cells"].head(1)})))
    with pytest.raises(zoo.UserError, match="Give its keys"):
        replace(ASSAY, schemas={"spots": TableSchema(parent="cells")})
