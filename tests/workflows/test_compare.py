import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import zoo
from zoo.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture
def compare(tmp_path):
    def run(table, **settings):
        if isinstance(table, str):
            (tmp_path / "table.csv").write_text(table, "utf-8")
            table = tmp_path / "table.csv"
        return zoo.compare(table, tmp_path / "out", overwrite=True, **{"value": "area"} | settings)

    return run


def cells(labels=("control", "drug"), replicates=4):
    """Ten cells in each of two files of each replicate."""
    random = np.random.default_rng(0)
    rows = [
        (f"data\\{label}\\{label}_r{replicate}_{part}.tif", label, str(replicate), place + replicate + noise)
        for place, label in enumerate(labels)
        for replicate in range(replicates)
        for part in range(2)
        for noise in random.normal(size=10)
    ]
    return pl.DataFrame(rows, ["file", "label", "replicate", "area"], orient="row")


def means(table, label):
    return table.filter(label=label).group_by("replicate").agg(pl.mean("area")).sort("replicate")["area"]


def test_the_oxygenator_figures_are_reproduced(compare):
    path = Path(os.environ.get("CYTOZOO_DATA", ""), "nuclei", "oxygenator_counts.txt")
    if not path.exists():
        pytest.skip("CYTOZOO_DATA does not hold the oxygenator's counts")
    stacks = {"value": "Elimination Processes", "unit": "Parent_Image", "aggregate": "sum"}
    tables = compare(path, by="Folder", **stacks).tables
    assert tables["tests"].select("statistic", "p_value").row(0) == pytest.approx((621, 8.475e-9), 1e-4, 0)
    described = tables["groups"].select("n", pl.col("mean", "sd").round(2)).rows()
    assert described == [(55, 331.24, 155.61), (60, 577.93, 242.99)]
    parts = compare(path, pattern="_([AIM])_", within="Folder", **stacks).summary
    assert parts.filter(test="kruskal_wallis")["statistic"].round(2).to_list() == [14.81, 12.27]


def test_the_unit_is_the_replicate_or_else_the_file_and_never_the_cell(compare):
    table = cells()
    result = compare(table)
    expected = stats.mannwhitneyu(means(table, "control"), means(table, "drug"))
    written = pl.read_csv(result.folder / "tests.csv").select("test", "n_a", "statistic", "p_value")
    assert written.row(0) == ("mann_whitney", 4, expected.statistic, pytest.approx(expected.pvalue))
    assert "test=paired_t" in result.notes[0]
    assert compare(table.drop("replicate")).summary["n_a"][0] == 4  # the files' names still tell
    numbered = table.with_columns(file=pl.format("image{}.tif", pl.col("file").rle_id()))
    assert compare(numbered.drop("replicate")).summary["n_a"][0] == 8


def test_groups_come_from_a_folder_a_pattern_or_a_sheet(compare, tmp_path):
    table = cells()
    expected, bare = compare(table).summary, table.select("file", "area")
    (sheet := tmp_path / "sheet.csv").write_text(
        table.select("file", "label", "replicate").unique().write_csv(separator=";")
    )
    assert compare(bare, by="folder", pattern=r"_r(?P<replicate>\d)").summary.equals(expected)
    assert compare(bare, pattern=r"(?P<kind>\w+)_r(?P<replicate>\d)").summary.equals(expected)
    assert compare(bare, samples=sheet).summary.equals(expected)


def test_pairs_are_matched_by_unit_and_not_by_order(compare):
    table = cells(replicates=5)
    shuffled = table.filter((pl.col("label") == "drug") | (pl.col("replicate") != "4"))
    result = compare(shuffled.sample(fraction=1, shuffle=True, seed=1), test="paired_t")
    expected = stats.ttest_rel(means(table, "control")[:4], means(table, "drug")[:4])
    assert result.summary.select("statistic", "p_value").row(0) == pytest.approx(tuple(expected))
    assert result.tables["excluded"]["reason"].to_list() == ["its unit is in no other group"] * 20


def test_more_groups_get_kruskal_wallis_and_corrected_pairs(compare):
    table = cells(["10", "2.5", "0", "2.25"])
    tests = compare(table, control=10, correction="bonferroni").summary
    assert tests["test"].to_list() == ["kruskal_wallis", "dunn", "dunn", "dunn"]
    assert tests[1:].select("group_a", "group_b").rows() == [("0", "10"), ("2.25", "10"), ("2.5", "10")]
    assert tests[1:]["p_adjusted"].to_list() == pytest.approx((tests[1:]["p_value"] * 3).clip(0, 1).to_list())


def test_it_says_when_n_is_too_small(compare):
    assert "no data could give a p-value below 0.1." in compare(cells(replicates=3)).notes[-1]
    assert "too small" not in " ".join(compare(cells(replicates=4)).notes)
    lone = compare(cells(replicates=1), test="welch")
    assert lone.summary["p_value"][0] is None
    assert "too small" in lone.notes[-1]


def test_the_mixed_model_is_offered_and_sees_through_days(compare):
    table = cells().rename({"replicate": "day"}).with_columns(day=pl.format("0{}/02/2024", "day"))
    plain = compare(table)
    assert "test=mixed" in plain.notes[-1]
    assert compare(table, test="mixed").summary["p_value"][0] < 0.05 < plain.summary["p_value"][0]
    confounded = compare(table.with_columns(day="label"), test="mixed")
    assert confounded.summary["p_value"][0] is None
    assert "No day has two groups" in confounded.notes[0]


def test_every_row_left_out_has_its_reason_and_a_gap_is_not_zero(compare):
    table = (
        "well;label;hours;area;kept\n"
        "A1;01;24;1,5;true\nA1;01;24,0;2;true\nA1;01;24;90;false\nA1;01;48;7;true\n"
        "A2;01;24;5;true\nA2;01;24;n/a;true\nB1;<b>$x$;24;4;true\nB2;;24;4;true\n"
    )
    result = compare(table, aggregate="sum", **{"where.hours": "24"})
    assert result.tables["units"].select("group", "value").rows() == [("01", 3.5), ("<b>$x$", 4)]
    assert dict(result.tables["excluded"].select("line", "reason").rows()) == {
        4: "not kept",
        5: "another hours",
        6: "its unit's sum lacks a value",
        7: "no area",
        9: "no label",
    }
    assert "<b>" not in (result.folder / "report.html").read_text("utf-8")


def test_two_spellings_of_a_group_are_not_taken_for_two_groups(compare):
    table = cells(["Control", "control", "drug"])
    assert len(compare(table).tables["groups"]) == 2
    with pytest.raises(UserError, match="both 'WT' and 'wt'"):
        compare(cells(["WT", "wt"]))
    assert compare(table, groups=["control", "Control"]).summary["group_a"][0] == "control"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"value": None}, "value=COLUMN.* area"),
        ({"value": "aera"}, "Did you mean area"),
        ({"value": "label"}, "line 1, column 'label': 'control' is not a number"),
        ({"control": "contrl"}, "Did you mean control"),
        ({"groups": "[drug]"}, "2 to 100 groups"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "plate"}, "fits none"),
        ({"test": "mixed"}, "no column 'day'"),
        ({"within": "label"}, "No two groups"),
    ],
)
def test_a_wrong_call_is_explained(compare, settings, message):
    with pytest.raises(UserError, match=message):
        compare(cells(), **settings)


def test_the_figure_and_the_methods_are_fit_for_a_paper(compare):
    table = cells().with_columns(
        replicate=pl.when(~pl.col("file").str.contains("drug_r3")).then("replicate"), area_um2="area"
    )
    result = compare(table, value="area_um2", unit="replicate", test="welch")
    assert "Not in the test (no replicate): drug_r3_0.tif, drug_r3_1.tif." in result.notes
    methods = (result.folder / "methods.txt").read_text("utf-8")
    assert "mean of each replicate (140 measurements in all)" in methods
    assert "(n = 4 for control, 3 for drug). Groups were compared by a two-sided Welch's t-test." in methods
    assert "adjusted" not in methods
    svg, test = (result.folder / "plot.svg").read_text("utf-8"), result.tables["tests"].row(0, named=True)
    assert f"p = {test['p_value']:.3g}" in svg
    assert "Area (µm²)" in svg
    assert f" to {test['effect_upper']:.3g})" in (result.folder / "report.html").read_text("utf-8")


def test_24_long_names_are_level_and_whole(compare):
    names = [f"a compound with a long name, number {number}" for number in range(24)]
    result = compare(cells(names, replicates=3), control=names[0], test="welch")
    svg = (result.folder / "plot.svg").read_text("utf-8")
    assert all(name in svg for name in names)
    assert "rotate(-45" not in svg
    assert svg.count(">p = ") == 23
    assert "23 pairwise comparisons were adjusted by the Holm" in (result.folder / "methods.txt").read_text(
        "utf-8"
    )


def test_populations_are_neither_pooled_nor_replicates(compare):
    rows = [
        (f"{label}{tube}.fcs", label, name, parent, 900 + tube, level + shift + tube / 7)
        for label, shift in (("control", 0), ("drug", 9))
        for tube in range(4)
        for name, parent, level in (("helper", "t", 60), ("active", "helper", 5))
    ]
    table = pl.DataFrame(
        rows, ["file", "label", "population", "parent", "classified", "percent"], orient="row"
    )
    with pytest.raises(UserError, match="within=population"):
        compare(table, value="percent")
    tests = compare(table, value="percent", within="population").tables["tests"]
    assert tests.select("n_a", "n_b", pl.col("difference").round(6)).rows() == [(4, 4, -9)] * 2


def test_a_plate_table_gives_its_unit_and_names_pooled_doses(tmp_path):
    wells = {
        "treatment": ["DMSO"] * 3 + ["drug"] * 3,
        "dose": [0, 0, 0, 1, 3, 9],
        "last_value": [9, 8, 7, 6, 4, 1],
    }
    pl.DataFrame(wells).with_columns(unit=pl.lit("µm²")).write_csv(tmp_path / "wells.csv")
    result = zoo.compare(tmp_path / "wells.csv", tmp_path / "out", value="last_value", by="treatment")
    assert any(note.startswith("Several doses are pooled in drug.") for note in result.notes)
    assert "Last value (µm²)" in (tmp_path / "out" / "plot.svg").read_text("utf-8")
