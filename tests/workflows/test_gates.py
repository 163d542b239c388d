"""Gates and exclusions, on the nuclei assay."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from matplotlib.path import Path as Outline

import zoo
from zoo.errors import UserError
from zoo.processing.scales import LINEAR, LOG
from zoo.workflows.batches.gates import Gate
from zoo.workflows.batches.shapes import Polygon


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """One file of two time points, each with squares of 36, 64 and 100 pixels."""
    monkeypatch.chdir(tmp_path)
    movie = np.zeros((2, 20, 60), np.uint8)
    for left, side in ((4, 6), (20, 8), (40, 10)):
        movie[:, 4 : 4 + side, left : left + side] = 200
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", movie, imagej=True, metadata={"axes": "TYX"})
    return lambda **settings: zoo.analyze("nuclei", "in", "out", segmenter="threshold", **settings)


def test_a_gate_on_a_column_without_values_is_refused(analyze):
    with pytest.raises(UserError, match=r"area_um2 is empty.*pixel_size_um"):
        analyze(gates={"big": "area_um2 in 50.."})


def test_a_gate_is_the_reason_and_redoes_no_input(analyze, cli):
    assert analyze().tables["counts"]["count"].to_list() == [3, 3]
    saved = {path: path.stat().st_mtime_ns for path in Path("out/.cytozoo/inputs").rglob("*")}
    tables = analyze(gates={"big": "area_px in 50..", "left": "nuclei: x_px in ..30"}).tables
    assert tables["nuclei"].sort("time", "x_px")["reason"].to_list() == ["gate: big", None, "gate: left"] * 2
    assert tables["counts"].select("count", "dropped").rows() == [(1, 2), (1, 2)]
    assert tables["nuclei"]["counts_as"].sum() == 2
    assert saved
    assert {path: path.stat().st_mtime_ns for path in saved} == saved

    cli("analyze", "nuclei", "in", "-o", "out", "segmenter=threshold", "gates.big=area_px in 50..")
    assert pl.read_csv("out/counts.csv")["count"].to_list() == [2, 2]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("area_px > 5", "write a gate as"),
        ("area_px in 1,5..2,5", "write a gate as"),
        ("area_px in 9..1", "lower limit first"),
        ("log x_px, y_px in (0,1) (2,2) (3,1)", "above zero"),
        ("area in 1..9", "Did you mean area_px"),
        ("counts: count in 1..9", "takes no gates"),
    ],
)
def test_a_wrong_gate_is_explained(analyze, rule, words):
    with pytest.raises(UserError, match=words):
        analyze(gates={"mine": rule})


@pytest.mark.parametrize("seed", range(10))
def test_polygons_agree_with_matplotlib_and_survive_spelling(seed):
    random, log = np.random.default_rng(seed), (bool(seed % 2), seed % 3 == 0)
    angles = np.sort(random.uniform(0, 2 * np.pi, 7))
    corners = np.transpose([np.cos(angles), np.sin(angles)]) * random.uniform(0.3, 1, (7, 1))
    points = random.uniform(-1, 1, (500, 2))
    values, spelt = (np.where(log, 10**shown, shown) for shown in (points, corners))
    gate = Gate(
        "g",
        "t",
        (Polygon(("a", "b"), tuple(map(tuple, spelt)), tuple(LOG if own else LINEAR for own in log)),),
    )
    table = pl.DataFrame(values, ["a", "b"]).with_columns(kept=True, reason=pl.lit(None, pl.String))
    assert Gate.parse("g", gate.rule) == gate
    assert (gate.apply(table)["kept"].to_numpy() == Outline(corners).contains_points(points)).all()


@pytest.mark.parametrize("rule", ["a in 0..", "a, b in (0,0) (9,0) (0,9)"])
def test_a_missing_value_is_outside_and_an_earlier_reason_stays(rule):
    table = pl.DataFrame({"a": [1, None, np.nan, -1], "b": 1.0, "reason": [None] * 3 + ["dim"]}, strict=False)
    table = table.with_columns(kept=pl.col("reason").is_null())
    assert Gate.parse("g", rule).apply(table)["reason"].to_list() == [None, "gate: g", "gate: g", "dim"]


def test_exclusions_leave_no_zero_counts(analyze):
    Path("in/b.tif").write_text("never opened")
    Path("skip.csv").write_text("File;Time;Reason\nB.TIF;;empty\na;2,0;bubble\nc.tif;;gone\n")
    result = analyze(exclude="skip.csv")
    assert not result.failed
    assert result.tables["counts"].select("time", "count").rows() == [(1, 3)]
    assert result.tables["nuclei"].filter(time=2)["reason"].to_list() == ["excluded: bubble"] * 3
    assert result.tables["excluded"].rows() == [("in/b.tif", None, "empty"), ("in/a.tif", "2", "bubble")]
    assert "Nothing fits these exclusions: skip.csv, line 4." in result.notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,reason\na.tif,blurred", "excludes every input"),
        ("time,reason\n1,blurred\n2,blurred", "excludes every input"),
        ("file,why\na.tif,blurred", "no column 'reason'"),
        ("file,time,reason\na.tif,1,", "line 2: give a reason"),
        ("well,reason\nB2,dry", "no table has well"),
    ],
)
def test_a_wrong_exclusion_is_explained(analyze, text, words):
    Path("skip.csv").write_text(text)
    with pytest.raises(UserError, match=words):
        analyze(exclude="skip.csv")


def test_gates_and_exclusions_reach_what_a_summary_works_out(tmp_path):
    rows = [
        (well, hours, 1000.0 * size + hours)
        for size, well in enumerate(["B2", "B3", "B4"], 1)
        for hours in (0, 6, 12)
    ]
    pl.DataFrame(rows, ["well", "hours", "area_um2"], orient="row").write_csv(tmp_path / "plate.csv")
    (skip := tmp_path / "skip.csv").write_text("well,reason\nb4,dried out\n")
    gates = {"small": "area_um2 in ..2010"}
    tables = zoo.analyze(
        "spheroids", tmp_path / "plate.csv", tmp_path / "out", gates=gates, exclude=skip
    ).tables
    assert tables["sizes"]["reason"].to_list() == [*[None] * 5, "gate: small", *["excluded: dried out"] * 3]
    assert tables["wells"]["last_value"].to_list() == [1012, 2006, None]
    assert not [name for table in tables.values() for name in table.columns if "row" in name]
