import numpy as np
import polars as pl
import pytest

import zoo
from zoo.errors import UserError

pytestmark = pytest.mark.slow

hours, area, well = pl.col("hours"), pl.col("area_um2"), pl.col("well")
TIMES = np.arange(0, 97, 12)


def arms(ends, replicates=4, seed=0):
    """A row of wells for each treatment, which end at its share of the untreated size."""
    rng = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame({"well": f"{row}{number + 1}", "hours": TIMES, "treatment": name}).with_columns(
            area_um2=rng.normal(6e4, 3e3) * (3 * end) ** (TIMES / 96) * rng.normal(1, 0.01, len(TIMES))
        )
        for row, (name, end) in zip("ABCDEFGH", ends.items(), strict=False)
        for number in range(replicates)
    )


def effects_of(tables):
    return dict(tables["treatments"].select("treatment", "effect_percent").rows())


def series(*ends):
    return arms(
        {"DMSO": 1} | {f"Tax {dose} uM": end for dose, end in zip((0.1, 1, 3, 10, 30), ends, strict=False)}
    )


def test_a_control_word_within_a_name_makes_no_control(analyze):
    ends = {"Cis medium": 0.85, "Tax 1 uM in DMSO": 0.7, "Kill control": 0.2, "Low": 0.9, "Medium": 0.5}
    tables = analyze(arms({"DMSO 0.1%": 1, "blank": 0.1, **ends}))
    assert effects_of(tables) == pytest.approx(
        {"Cis medium": -15, "Tax": -30, "Kill control": -80, "Low": -10, "Medium": -50}, abs=2.5
    )
    assert set(tables["wells"].filter(pl.col("treated").is_null())["treatment"]) == {"blank"}


@pytest.mark.parametrize("replicates", [1, 4])
def test_two_vehicles_are_pooled_only_if_they_grow_alike(analyze, replicates):
    assert effects_of(analyze(arms({"DMSO": 1, "PBS": 1, "Tax": 0.5}, replicates))) == {
        "Tax": pytest.approx(-50, abs=3)
    }
    unlike = arms({"DMSO 0.1%": 1, "DMSO 1%": 0.5, "Tax": 0.5}, replicates)
    with pytest.raises(UserError, match=r"Both 'DMSO 0.1 %' and 'DMSO 1 %'.*controls="):
        analyze(unlike)
    assert effects_of(analyze(unlike, controls="DMSO 0.1 %")) == pytest.approx(
        {"DMSO": -50, "Tax": -50}, abs=3
    )


@pytest.mark.parametrize(
    ("name", "choice"), [("Control siRNA",) * 2, ("NT",) * 2, ("Ethanol",) * 2, (None, "A1")]
)
def test_a_doubtful_control_is_asked_for(analyze, name, choice):
    table = arms({"other": 1, "Tax": 0.5}, 1).with_columns(pl.col("treatment").replace("other", name))
    with pytest.raises(UserError, match=f"controls='{choice}'"):
        analyze(table)
    assert effects_of(analyze(table, controls=choice)) == {"Tax": pytest.approx(-50, abs=3)}
    assert "effects" not in analyze(table, controls=[])


@pytest.mark.parametrize("name", ["medium only", "PBS"])
def test_medium_is_a_control_only_if_it_holds_cells(analyze, name):
    table = arms({name: 1, "DMSO": 1, "empty liposomes": 0.5})
    assert analyze(table)["wells"]["treated"].to_list() == [False] * 8 + [True] * 4
    table = table.with_columns(area * pl.when(treatment=name).then(0.02).otherwise(1))
    assert analyze(table)["wells"]["treated"].to_list() == [None] * 4 + [False] * 4 + [True] * 4
    with pytest.raises(UserError, match="controls="):
        analyze(table.filter(pl.col("treatment") != "DMSO"))


def test_treated_wells_without_controls_of_their_line_are_named(tmp_path):
    table = arms({"DMSO": 1, "Tax": 0.5, "Cis": 0.5}, 2)
    table.with_columns(
        cell_line=pl.when(treatment="Cis").then(pl.lit("HT29")).otherwise(pl.lit("A549"))
    ).write_csv(tmp_path / "sizes.csv")
    result = zoo.analyze("spheroids", tmp_path / "sizes.csv", tmp_path / "out")
    assert effects_of(result.tables) == {"Tax": pytest.approx(-50, abs=3)}
    assert any(note.startswith("No effect is given for C1") for note in result.notes)


def test_a_well_that_holds_its_drug_for_part_of_the_time_is_treated(analyze):
    name = pl.when(hours.is_between(24, 60)).then("treatment").otherwise(pl.lit("DMSO 0.1%"))
    table = arms({"DMSO 0.1%": 1, "Tax 0.01 uM": 0.5}).with_columns(treatment=name)
    assert effects_of(analyze(table)) == {"Tax": pytest.approx(-50, abs=3)}


def test_a_forecaster_learns_from_a_tables_untreated_wells_only(tmp_path):
    from zoo.datamodules.curves import CurveData

    arms({"DMSO": 1, "Kill control": 0.2, "Tax 1 uM": 0.5}).write_csv(tmp_path / "sizes.csv")
    assert CurveData(path=tmp_path / "sizes.csv").samples.info["well"].to_list() == ["A1", "A2", "A3", "A4"]


@pytest.mark.parametrize(("gone", "since"), [("[DE][234]", 72), ("[CDE].", 24)])
def test_spheroids_that_the_drug_dissolves_count(analyze, gone, since):
    is_gone = well.str.contains(gone) & (hours >= since)
    tables = analyze(series(1, 0.95, 0.87, 0.87).with_columns(area * ~is_gone))
    curve = tables["dose_response"].row(0, named=True)
    assert (curve["hours"], curve["wells"]) == (96, 16)
    assert (1 < curve["ic50"] < 3) if since == 72 else (0.1 < curve["ic50"] < 1)
    assert "count as dissolved" in curve["statement"]
    assert tables["treatments"]["effect_percent"][-1] < -75
    assert not tables["sizes"].filter(is_gone)["area_um2"].count()


def test_spheroids_lost_by_chance_are_named_and_are_not_zero(analyze):
    tables = analyze(series(1, 1, 1, 1).with_columns(area * ~(well.is_in(["A1", "B2", "E1"]) & (hours > 48))))
    assert tables["treatments"]["effect_percent"].abs().max() < 3
    assert "1 of 4 wells at 10 uM. That may be chance" in tables["dose_response"]["statement"][0]


def test_a_drug_is_not_called_weak_when_its_top_dose_has_no_values(analyze):
    table = series(1, 1, 0.9, 0.9).filter(~well.str.contains("E[123]") | (hours < 48))
    assert analyze(table)["dose_response"]["statement"][0].startswith("IC50 is undetermined")


def test_a_response_that_turns_gets_no_hill_curve(analyze):
    turning, rising, flat = (
        analyze(series(*ends))["dose_response"].row(0, named=True)
        for ends in ((1, 0.3, 0.3, 0.9, 1), (1.4, 1.5, 0.9, 0.3, 0.1), (1, 1, 1, 1, 1))
    )
    assert (turning["ic50"], turning["ec50"], rising["ec50"], flat["ec50"]) == (None,) * 4
    assert "turns back" in turning["statement"]
    assert rising["ic50"] == pytest.approx(6.7, rel=0.05)


def logistic(column, top, start=0.06):
    """Under the drug, cells grow at 0.7 of the rate, and have caught up by the end."""
    rng, times = np.random.default_rng(0), np.arange(0, 289, 6)
    return pl.concat(
        pl.DataFrame({"well": f"{row}{number}", "hours": times, "treatment": name}).with_columns(
            pl.Series(column, top / (1 + (1 / (start * rng.normal(1, 0.05)) - 1) * np.exp(-rate * times)))
        )
        for row, name, rate in (("A", "DMSO", 0.05), ("B", "Tax", 0.035))
        for number in range(1, 5)
    )


@pytest.mark.parametrize(
    ("column", "top"),
    [("Confluence (%)", 100), ("Confluence (%)", 70), ("confluence", 1), ("nuclei", 9e3), ("area_um2", 5e5)],
)
def test_an_effect_is_read_before_the_plateau(analyze, column, top):
    arm = analyze(logistic(column, top))["treatments"].row(0, named=True)
    assert arm["hours"] == 78
    assert arm["effect_percent"] == pytest.approx(-35, abs=4)


def test_confluence_is_never_expected_to_pass_100(analyze):
    table = logistic("Confluence (%)", 100)
    for settings in ({}, {"effect_at_hours": 288}, {"treated_at_hours": 200}):
        tables = analyze(table, target_value=90, **settings)
        assert tables["effects"]["expected_upper"].max() <= 100
        assert tables["forecast"]["upper"].max() <= 100
    assert tables["effects"].filter(against="controls")["effect_percent"].abs().max() < 1


def test_a_drug_that_kills_a_confluent_layer_is_read_at_the_end(analyze):
    dying = pl.col("Confluence (%)") * pl.when(treatment="Tax").then(1 - hours / 576).otherwise(1)
    arm = analyze(logistic("Confluence (%)", 100, 0.85).with_columns(dying))["treatments"].row(0, named=True)
    assert (arm["hours"], arm["effect_percent"]) == (288, pytest.approx(-50, abs=1))


def test_real_confluence_is_read_while_the_controls_grow(real_data, tmp_path):
    folder = real_data / "spheroids/incucyte"
    result = zoo.analyze(
        "spheroids", folder / "example_data.txt", tmp_path, plate_map=folder / "example.PlateMap"
    )
    assert result.tables["effects"]["expected_upper"].max() <= 100
    assert result.tables["treatments"]["effect_percent"].max() < 0
