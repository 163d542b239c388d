import numpy as np
import polars as pl
import pytest

import zoo
from zoo.assays.spheroids.simulator import SpheroidSimulation, simulate_plate
from zoo.assays.spheroids.simulator.growth import simulate_curves
from zoo.errors import UserError

hours, area = pl.col("hours"), pl.col("area_um2")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecaster")
    simulate_curves(60, 0).with_columns(cell_line=pl.lit("HepG2")).write_csv(folder / "curves.csv")
    settings = {"data.path": folder / "curves.csv", "trainer.max_epochs": 1, "split.test": 0}
    return zoo.train("growth_cnn", settings, folder / "model").checkpoint


def plate(**settings):
    tables = simulate_plate(SpheroidSimulation(**settings))
    return tables["truth"].join(tables["plate_map"], "well", maintain_order="left")


def named_wells(names):
    wells = {f"W{number + 1}": name for number, name in enumerate(names)}
    curves = simulate_curves(len(names) + 1, 0).filter(pl.col("well").is_in(list(wells)))
    return curves.with_columns(treatment=pl.col("well").replace(wells))


@pytest.mark.parametrize(
    ("names", "asked"),
    [
        (["low", "medium", "high", "NC"], "though NC may be.*controls='NC'"),
        (["w/o", "+ control", "DrugA"], "though w/o, DrugA may be.*controls=NAME"),
    ],
)
def test_treatments_without_a_plain_control_ask_for_one(analyze, names, asked):
    with pytest.raises(UserError, match=asked):
        analyze(named_wells(names))


@pytest.mark.slow
def test_the_controls_that_were_taken_are_named(tmp_path):
    named_wells(["Veh.", "Veh.", "DrugA"]).write_csv(tmp_path / "plate.csv")
    notes = zoo.analyze("spheroids", tmp_path / "plate.csv", tmp_path / "out").notes
    assert any("Taken as controls: Veh. (n = 2)" in note for note in notes)


def test_a_spike_is_dropped_and_a_step_is_flagged(analyze):
    spike, step = (pl.col("well") == "W1") & (hours == 96), (pl.col("well") == "W2") & (hours >= 120)
    sizes = analyze(simulate_curves(6, 0).with_columns(area * pl.when(spike | step).then(0.6).otherwise(1)))[
        "sizes"
    ]
    assert sizes.drop_nulls("flags").select("well", "hours", "flags", "kept").rows() == [
        ("W1", 96, "sudden jump", False),
        ("W2", 120, "sudden jump", True),
    ]


@pytest.mark.slow
def test_a_drug_that_takes_hold_is_no_jump_and_a_missed_scan_before_it_is_bridged(analyze):
    table = plate(step_hours=24).filter((hours != 48) | (pl.col("dose_uM") != 3))
    tables = analyze(table, treated_at_hours=48)
    assert not tables["sizes"]["flags"].count()
    assert tables["dose_response"]["ic50"][0] == pytest.approx(3, rel=0.2)


@pytest.mark.slow
def test_a_fifth_less_growth_is_found_and_untreated_wells_are_left_alone(analyze):
    progress = ((hours - 48) / 120).clip(0) * (pl.col("dose_uM") > 0)
    slowed = plate(controls=60, replicates=5).select(
        "well", "hours", "treatment", area_um2=pl.col("untreated_area_um2") * 0.8**progress
    )
    tables = analyze(slowed, treated_at_hours=48)
    for effects in tables["effects"].partition_by("against"):
        treated, untreated = effects.filter("treated"), effects.filter(~pl.col("treated"))
        assert treated["affected"].mean() >= 0.8
        assert treated.select(pl.lit(-20).is_between("lower_percent", "upper_percent").mean()).item() >= 0.85
        assert untreated["affected"].mean() <= 0.1
    assert tables["treatments"]["effect_percent"].to_list() == pytest.approx([-20, -20], abs=2)


@pytest.mark.slow
def test_a_forecast_sees_nothing_of_its_own_well_after_the_treatment(analyze):
    table = plate()
    changed = table.with_columns(
        area * pl.when(hours > 48, pl.col("well").is_in(["A1", "C1"])).then(1 + hours / 900).otherwise(1)
    )
    before, after = (
        analyze(sizes, treated_at_hours=48)["forecast"].filter(well="A1").select("area_um2", "upper_um2")
        for sizes in (table, changed)
    )
    assert len(before) == 10
    assert before.equals(after)


@pytest.mark.parametrize("ic50", [0.5, 8])
@pytest.mark.slow
def test_ic50_is_found_in_any_order_and_mix_of_units(analyze, ic50):
    table = plate(ic50_um=ic50, seed=3)
    dose = pl.col("dose_uM")
    spelt = pl.when(dose < 1).then(pl.format("{} nM", 1000 * dose)).otherwise(pl.format("{} µM", dose))
    mixed = table.with_columns(dose=spelt).drop("dose_uM").sample(fraction=1, shuffle=True, seed=0)
    plain, other = (
        analyze(sizes, treated_at_hours=48)["dose_response"].row(0, named=True) for sizes in (table, mixed)
    )
    assert ic50 / 1.3 < plain["ic50"] < ic50 * 1.3
    assert (other["ic50"], other["gr50"], other["dose_unit"]) == (
        pytest.approx(plain["ic50"]),
        pytest.approx(plain["gr50"]),
        "uM",
    )


@pytest.mark.slow
def test_a_response_can_differ_from_size(analyze):
    table = plate(ic50_um=3000).with_columns(viability=100 / (1 + pl.col("dose_uM") / 2))
    size, _, viability = analyze(table, treated_at_hours=48, response="Viability")["dose_response"].iter_rows(
        named=True
    )
    assert size["ic50"] is None
    assert "IC50 is not reached at the highest dose, 30 uM" in size["statement"]
    assert viability["ic50"] == pytest.approx(2, rel=0.05)


@pytest.mark.slow
def test_nothing_of_an_excluded_well_counts(analyze, tmp_path):
    table = plate().with_columns(viability=100 / (1 + pl.col("dose_uM") / 2))
    spoilt = table.with_columns(pl.col("viability") * pl.when(well="A1").then(9).otherwise(1))
    (skip := tmp_path / "skip.csv").write_text("well,reason\na01,dried out\n")
    settings = {"treated_at_hours": 48, "response": "viability"}
    tables = analyze(spoilt, exclude=skip, **settings)
    assert tables["wells"].filter(well="A1").select("flags", "reason").row(0) == ("excluded: dried out",) * 2
    assert tables["dose_response"].equals(
        analyze(table.filter(pl.col("well") != "A1"), **settings)["dose_response"]
    )


def test_an_exclusion_may_name_what_only_the_plate_map_says(analyze, tmp_path):
    (layout := tmp_path / "map.csv").write_text("well,drug\nW1,DMSO\nW2,taxol\nW3,taxol\n")
    (skip := tmp_path / "skip.csv").write_text("treatment,hours,reason\ntaxol,12,bubbles\n")
    sizes = analyze(simulate_curves(3, 0), plate_map=layout, exclude=skip)["sizes"]
    assert sizes.filter(~pl.col("kept")).select("well", "hours").rows() == [("W2", 12), ("W3", 12)]


@pytest.mark.slow
def test_spheroids_that_fuse_have_not_grown_by_it(analyze):
    table = plate().select("well", "hours", "dose_uM", "area_um2", multiple=False)
    is_early = (pl.col("well") == "A1") & (hours == 0)
    half = table.filter(is_early).with_columns(area * 0.5 ** (2 / 3), multiple=True)
    whole, fused = (
        analyze(sizes)["effects"].filter(well="A1")["effect_percent"].item()
        for sizes in (table, pl.concat([half, half, table.filter(~is_early)]))
    )
    assert fused == pytest.approx(whole)


@pytest.mark.slow
def test_confluence_keeps_its_name_and_never_becomes_an_area(analyze):
    table = plate().select("well", "hours", "dose_uM", **{"Confluence (%)": area / 1e4})
    tables = analyze(table, treated_at_hours=48, pixel_size_um=2)
    assert tables["sizes"].select("metric", "unit", "area_um2").unique().rows() == [("Confluence", "%", None)]
    assert not tables["forecast"]["area_um2"].count()
    assert tables["dose_response"]["measure"].to_list() == ["Confluence"]
    with pytest.raises(UserError, match="forecasts area_um2, but the sizes are in %"):
        analyze(table, forecaster="growth_cnn.melanoma")


@pytest.mark.slow
def test_a_checkpoint_refuses_what_it_does_not_know_and_flags_strays(analyze, checkpoint):
    well = pl.col("well")
    table = simulate_curves(6, 1).with_columns(
        area
        * pl.when(well == "W1").then(5).when(well == "W2").then(0.997 ** (hours - 48).clip(0)).otherwise(1),
        cell_line=pl.when(well == "W3").then(pl.lit("A549")).when(well == "W4").then(pl.lit("hepg2")),
    )
    tables = analyze(table.filter((well != "W5") | (hours > 12)), forecaster=checkpoint)
    wells = tables["wells"]
    assert wells["forecast"].to_list() == [False, True, False, True, False, True]
    for reason, cause in zip(
        wells["reason"].drop_nulls(), ("early size", "line A549", "start at 18 h"), strict=True
    ):
        assert cause in reason
    assert wells["flags"].to_list() == [None, "leaves its forecast band", *[None] * 4]
    assert set(tables["forecast"]["well"]) == {"W2", "W4", "W6"}


@pytest.mark.parametrize("controls", [0, 4])
@pytest.mark.slow
def test_a_checkpoint_is_refused_on_a_plate_that_grows_otherwise(analyze, checkpoint, controls):
    names = pl.when(pl.col("well").str.slice(1).cast(int) <= controls).then(pl.lit("DMSO"))
    table = simulate_curves(8, 1).with_columns(treatment=names.otherwise(pl.lit("inert")))
    settings = {"forecaster": checkpoint, "treated_at_hours": 96}
    assert analyze(table, **settings)["wells"]["forecast"].all()
    tables = analyze(table.with_columns(area * 0.997 ** (hours - 24).clip(0)), **settings)
    assert tables["wells"]["reason"].str.contains("does not hold on this plate").to_list() == [True] * 8
    assert "effects" not in tables or "forecast" not in tables["effects"]["against"]


def test_a_line_is_not_guessed_from_early_points_alone(analyze):
    table = pl.DataFrame({"well": "A1", "hours": range(102, 127, 6)}).with_columns(
        area_um2=1.7e5 + 100 * hours
    )
    assert "cell_line=" in analyze(table, forecaster="growth_cnn.melanoma")["wells"]["reason"][0]
    assert analyze(table, forecaster="growth_cnn.melanoma", cell_line="WM793b")["wells"]["forecast"][0]


def test_scans_from_before_those_that_were_learnt_are_passed_over(analyze):
    grown = np.arange(0, 200, 6)
    table = pl.DataFrame({"well": "A1", "hours": grown, "area_um2": 1.85e5 * np.exp(0.001 * (grown - 102))})
    assert analyze(table, forecaster="growth_cnn.melanoma", cell_line="WM793b")["forecast"]["hours"][0] == 132


@pytest.mark.slow
def test_the_time_to_a_size_and_to_hypoxia_is_told_from_the_first_day(analyze, checkpoint):
    curves = simulate_curves(20, 2, (110, 130))
    wells = analyze(curves.filter(hours <= 24), forecaster=checkpoint, target_area_um2=3e5)["wells"]
    for name, excess in (("target", area - 3e5), ("hypoxia", pl.col("hypoxic_area_um2") - 0.02 * area)):
        truth = curves.group_by("well", maintain_order=True).agg(hours.filter(excess > 0).first() - 3)[
            "hours"
        ]
        assert np.abs(wells[f"{name}_hours"] - truth).mean() < 4
        assert (wells[f"{name}_earliest_hours"] < wells[f"{name}_latest_hours"]).all()


@pytest.mark.slow
def test_a_treated_well_is_not_forecast_from_sizes_under_the_drug(analyze, checkpoint):
    wells = analyze(plate(step_hours=6, treated_at_hours=12), forecaster=checkpoint, treated_at_hours=12)[
        "wells"
    ]
    assert wells["forecast"].equals(~wells["treated"], check_names=False)
    assert "after the treatment" in wells["reason"][-1]


@pytest.mark.slow
def test_real_dose_series(real_data, tmp_path):
    sarcoma = zoo.analyze(
        "spheroids", real_data / "spheroids/sarcoma_doses.csv", tmp_path / "a", response="viability_pct"
    )
    size, viability = sarcoma.tables["dose_response"].filter(plate="parent_PDX_1305")["ic50"]
    assert size is None
    assert 1.5 < viability < 3.5
    assert sarcoma.tables["effects"].filter(~pl.col("treated"), measure="size")["affected"].mean() <= 0.08
    gemcitabine = zoo.analyze("spheroids", real_data / "spheroids/gemcitabine_doses.csv", tmp_path / "b")
    assert 10 < gemcitabine.tables["dose_response"]["ic50"][0] < 30


@pytest.mark.slow
def test_real_melanoma_wells_are_forecast_by_line(real_data, analyze):
    curves = pl.read_csv(real_data / "spheroids/melanoma_growth.csv").filter(pl.col("cells_seeded") > 1250)
    named, unnamed = (
        analyze(table, forecaster="growth_cnn.melanoma") for table in (curves, curves.drop("cell_line"))
    )
    assert named["forecast"].equals(unnamed["forecast"])
    assert named["wells"]["forecast"].mean() > 0.95
    assert 0.05 < named["forecast"]["outside_band"].mean() < 0.15
