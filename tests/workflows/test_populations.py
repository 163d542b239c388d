"""Populations, which every assay takes."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.docs.inputs import SIMULATIONS
from zoo.assays.base import AssaySettings, Batch, Summary
from zoo.errors import UserError
from zoo.report.figures import coloured_groups
from zoo.workflows.batches.batch import attempt
from zoo.workflows.batches.populations import add_populations, parse_populations

CELLS = pl.DataFrame(
    {
        "file": list("aaaabbbb"),
        "label": ["control"] * 4 + ["drug"] * 4,
        "size": [1, 2, 3, 99, 3, 4, None, float("nan")],
        "foci": [0, 0, 0, 9, 0, 1, 2, 3],
        "kept": [True, True, True, False, True, True, True, True],
    },
    schema_overrides={"size": pl.Float64},
)


def classify(cells=CELLS, **rules):
    files = pl.DataFrame({"file": list("abc")})
    batch = Batch(AssaySettings(), files, {"cells": cells}, lambda file: {})
    batch, summary = add_populations(batch, Summary(files), parse_populations(rules), {})
    return batch.tables, summary.overview


def test_what_is_missing_or_dropped_is_no_part_of_a_percentage():
    tables, overview = classify(big="size in 3.. and foci in ..0")
    assert tables["cells"]["big"].to_list() == [False, False, True, False, True, False, None, None]
    assert tables["cells"]["kept"].equals(CELLS["kept"])
    assert overview["percent_big"].to_list() == [pytest.approx(100 / 3), 50, None]
    assert tables["populations"].select("count", "classified").rows() == [(1, 3), (1, 2), (None, 0)]


def test_a_nested_population_is_a_percentage_of_its_parent():
    tables, overview = classify(spotted="big and foci in 1..", big="size in 3..")
    assert overview["percent_spotted"].to_list() == [0, 50, None]
    assert tables["populations"].filter(population="spotted")["classified"].to_list() == [1, 2, 0]


def test_a_threshold_from_the_controls_leaves_out_its_own_value():
    tables, overview = classify(spotted="foci in controls..", small="size in ..controls(50)")
    assert tables["thresholds"]["threshold"].to_list() == [0, 2]
    assert overview["percent_spotted"].to_list() == [0, 75, None]
    assert overview["percent_small"].to_list() == [pytest.approx(100 / 3), 0, None]


def test_each_plate_has_its_own_threshold():
    cells = pl.DataFrame(
        {"plate": list("ppqqr"), "treated": [False, True, False, True, True], "size": [1, 5, 10, 5, 5]}
    ).with_columns(file=pl.lit("a"), kept=True)
    assert classify(cells, big="size in controls..")[0]["cells"]["big"].to_list() == [
        False,
        True,
        False,
        False,
        None,
    ]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"big": "sise in 3.."}, "populations.big.*Did you mean size"),
        ({"big": "size > 3"}, "populations.big=size > 3"),
        ({"size": "size in 3.."}, "another name"),
        ({"a b": "size in 3.."}, "letters"),
        ({"a": "b and size in 3..", "b": "a and size in 3.."}, "itself"),
        ({"big": "size in controls..", "cells": CELLS.drop("label")}, "there are none"),
    ],
)
def test_a_wrong_rule_is_explained(rules, words):
    with pytest.raises(UserError, match=words):
        classify(**rules)


def test_doses_are_shades_of_one_colour():
    names = ["control", *(f"taxol {dose}" for dose in ("1 µM", "3 nM", *(f"{n}0 nM" for n in range(1, 9))))]
    colours = {name.strip(): colour for colour, name, _ in coloured_groups(pl.DataFrame({"x": names}), "x")}
    red = [int(colours[name][1:3], 16) for name in [*names[2:], names[1]]]
    assert red == sorted(red, reverse=True)
    assert len(set(colours.values())) == len(names)


@pytest.mark.slow
def test_a_new_rule_segments_nothing_again(cli):
    image = np.zeros((20, 60), np.uint8)
    for left, side in ((4, 6), (20, 8), (40, 10)):
        image[4 : 4 + side, left : left + side] = 200
    tifffile.imwrite("a.tif", image)
    command = ["analyze", "nuclei", "a.tif", "-o", "out", "segmenter=threshold"]
    cli(*command)
    saved = {path: path.stat().st_mtime_ns for path in Path("out/.cytozoo/inputs").rglob("*")}
    cli(
        *command,
        "populations.big=area_px in 50..",
        "populations.left=x_px, y_px in (0,0) (15,0) (0,90)",
        "parquet=true",
    )
    assert saved
    assert {path: path.stat().st_mtime_ns for path in saved} == saved
    counts = pl.read_parquet("out/counts.parquet")
    assert counts.select("count", "percent_big", "percent_left").row(0) == pytest.approx(
        (3, 200 / 3, 100 / 3)
    )
    assert pl.read_csv("out/nuclei.csv").sort("x_px")["big"].to_list() == [False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assay", "pattern", "table", "column"),
    [
        ("deformability", "*.raw", "cells", "radius_um"),
        ("scatter", "*.wav", "events", "forward_scatter"),
        ("holography", "*.tif", "cells", "dry_mass_pg"),
    ],
)
def test_other_assays_have_populations(assay, pattern, table, column, tmp_path):
    raw = zoo.simulate(assay, tmp_path / "raw", **SIMULATIONS[assay] | {"runs": 1}).folder
    rule = f"{table}: {column} in 0.."
    result = zoo.analyze(assay, min(raw.rglob(pattern)), tmp_path / "out", populations={"real": rule})
    assert result.summary["percent_real"].to_list() == [100]
    assert result.tables[table].filter("kept")["real"].all()
    assert "Populations" in (result.folder / "report.html").read_text("utf-8")


def test_a_misspelt_column_is_named_after_the_first_of_many_inputs(tmp_path, monkeypatch, caplog):
    def run_in_turn(work, jobs, workers):
        for name, job in jobs.items():
            warnings.append(len(caplog.records))
            yield name, attempt(work, job)

    warnings = []
    monkeypatch.setattr("zoo.workflows.batches.resume.on_cores", run_in_turn)
    images = [np.pad(np.full((8, 8), 900, np.uint16), 12, constant_values=9)] * 10
    rules = {"large": "area_px in 5..", "bright": "mean_intesity_c1 in 5.."}
    with pytest.raises(UserError, match="mean_intesity_c1"):
        zoo.analyze("nuclei", images, tmp_path, segmenter="threshold", populations=rules)
    assert warnings == [0] + [1] * 9
    assert "If you meant mean_intensity_c1" in caplog.text
