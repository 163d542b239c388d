"""However much was analysed, the page is small."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import polars as pl
import pytest

import zoo
from zoo.assays.base import Batch
from zoo.assays.viewing import find_viewer
from zoo.report.figures import lump_names
from zoo.report.page import Section, write_report

pytestmark = pytest.mark.slow

LABELS = 300
# A small simulation, and the table that is repeated up to this many rows.
STUDIES = {
    "scatter": ({"runs": 1, "mixed": True}, "events", 1_000_000),
    "deformability": ({"runs": 1, "classes": ["hl60"], "frames": 100}, "cells", 30_000),
    "holography": ({"runs": 1, "classes": ["monocyte"], "views": 2}, "cells", 30_000),
    "nuclei": ({"stacks": 1, "nuclei": 20, "frame_shape": [160, 192]}, "counts", 10_000),
    "spheroids": ({"controls": 2, "replicates": 1, "step_hours": 84}, "wells", 384),
}


def repeated(batch, copies):
    """As if each file had come many times, in other wells and under hundreds of labels."""
    copy = pl.col("_copy")
    names = {
        "file": pl.format("{}#{}", "file", copy),
        "label": pl.format("condition {}", copy % LABELS),
        "well": pl.format("{} of {}", "well", copy),
    }

    def repeat(table):
        table = pl.DataFrame({"_copy": range(copies)}).join(table, how="cross", maintain_order="left_right")
        renamed = {name: text for name, text in names.items() if name in table or name == "label"}
        return table.with_columns(**renamed).drop("_copy")

    tables = {name: repeat(table) for name, table in batch.tables.items()}
    return Batch(
        batch.settings, repeat(batch.samples), tables, lambda file: batch.previews(file.split("#")[0])
    )


@pytest.mark.parametrize("assay", STUDIES)
def test_a_large_study_has_a_small_report(assay, tmp_path, monkeypatch):
    changes, table, rows = STUDIES[assay]
    report, sample = import_module(f"zoo.assays.{assay}.report"), find_viewer(assay).sample
    sections = report.sections

    def of_a_large_study(batch, summary):
        large = repeated(batch, -(-rows // len(batch.tables[table])))
        return sections(large, replace(summary, overview=pl.concat([summary.overview] * 1000)))

    monkeypatch.setattr(report, "sections", of_a_large_study)
    raw = zoo.simulate(assay, tmp_path / "raw", **{**sample.simulation, **changes}).folder
    settings = {name: value.format(folder=raw) for name, value in sample.settings.items()}
    page = (
        zoo.analyze(assay, raw / sample.inputs, tmp_path / "out", workers=1, **settings).folder
        / "report.html"
    )
    assert page.stat().st_size < 3e6
    assert "The first 100 of" in page.read_text("utf-8")


def test_a_comparison_of_many_rows_has_small_pictures(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"label": rng.choice(["a", "b"], 200_000), "size": rng.normal(size=200_000)})
    folder = zoo.compare(table, tmp_path, value="size").folder
    assert (folder / "report.html").stat().st_size < 0.5e6
    assert (folder / "plot.svg").stat().st_size < 1.5e6


def test_wide_tables_and_many_notes_are_cut_short(tmp_path):
    notes = [f"note {number}" for number in range(5000)]
    write_report(tmp_path / "page.html", "", [Section("", [pl.DataFrame(np.ones((500, 500)))])], notes, {})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert len(page) < 0.2e6
    assert all(text in page for text in ("100 of 500 rows", "60 of 500 columns", "all 5000 notes"))


def test_the_later_of_many_names_are_drawn_as_one():
    assert lump_names(pl.Series(list("abacde")), 3).to_list() == ["a", "b", "a", *["3 others"] * 3]
    assert lump_names(pl.Series(list("abac")), 3).to_list() == list("abac")
