"""Measures the spheroid assay.

    python scripts/benchmarks/spheroids.py PART...

The parts `speed` and `simulated` need no data. `forecasts`, `recipes`, `real` and `outlines` read
$CYTOZOO_DATA.
"""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import zoo
from scripts.benchmarks.harness import CYTOZOO, chosen, measure, median_seconds
from scripts.benchmarks.peers import otsu_areas
from zoo.assays.spheroids.response.effects import select_size_effects
from zoo.assays.spheroids.simulator import SpheroidSimulation, simulate_plate
from zoo.assays.spheroids.simulator.growth import simulate_curves

sys.path.append(str(Path(__file__).parents[1]))
from rebuild_growth_cnn_melanoma import write_curves

SPEED_WELLS, SPEED_SCANS = 96, 21
SEEDS = range(100, 110)


def data(name: str) -> Path:
    return Path(os.environ["CYTOZOO_DATA"], "spheroids", name)


def speed(folder: Path) -> None:
    """A plate of colour JPEGs with a red overlay, from the command's start to its report."""
    drawn = zoo.simulate(
        "spheroids", folder / "drawn", controls=1, replicates=0, hours=12 * (SPEED_SCANS - 1),
        frame_shape=(1152, 1536), pixel_size_um=2.824,
    )  # fmt: skip
    scans = sorted((drawn.folder / "images").iterdir())
    (plate := folder / "plate").mkdir()
    for well in range(SPEED_WELLS):
        for scan in scans:
            shutil.copyfile(scan, plate / scan.name.replace("A1", f"{'ABCDEFGH'[well // 12]}{well % 12 + 1}"))
    cost = measure(
        CYTOZOO, "analyze", "spheroids", plate, "-o", folder / "out", "pixel_size_um=2.824", "workers=2"
    )
    images = SPEED_WELLS * len(scans)
    print(f"{images} images in {cost.wall_s:.1f} s: {3600 * images / cost.wall_s:,.0f} an hour")
    (theirs,) = median_seconds(partial(otsu_areas, drawn.folder / "images", folder / "areas.csv"), repeats=1)
    print(f"a scikit-image script, times two cores: {2 * 3600 * len(scans) / theirs:,.0f} an hour")


def outlines(folder: Path) -> None:
    for model, name in (
        ("unet.spheroid", "masks/glioblastoma_nikon"),
        ("unet.spheroid", "masks/glioblastoma_leica"),
        ("unet.organoid", "organoids/intestinal"),
        ("unet.organoid", "organoids/pancreatic"),
    ):
        scores = zoo.evaluate(model, {"data.path": data(name)}, folder / name).metrics
        for score in ("dice", "ap50_pooled"):
            print(f"{name}: {score} {scores[score]:.3f} {np.round(scores['intervals'][score], 3)}")


def forecasts(folder: Path) -> None:
    settings = {"data.path": write_curves(folder / "melanoma.csv"), "data.from_hours": 48}
    cases = {f"seed {seed}": settings | {"seed": seed} for seed in range(3)}
    cases["the whole file"] = {"data.path": data("melanoma_growth.csv")}
    for name, given in cases.items():
        lines = zoo.crossval("growth_cnn", given, folder / name).metrics["lines"]
        for line, own in lines.items():
            print(
                f"{name}, {line}: error {own['mape_percent']:.3f}%, "
                f"ridge {own['ridge']['mape_percent']:.3f}%, "
                f"mean curve {own['mean_curve']['mape_percent']:.0f}%, "
                f"coverage {own['coverage_percent']:.1f}%"
            )


def recipes(folder: Path) -> None:
    """On the paper's split, of seven wells to three."""
    settings = {"data.path": write_curves(folder / "melanoma.csv"), "data.from_hours": 48, "split.test": 0.3}
    for preset in ("default", "paper"):
        lines = zoo.train("growth_cnn", settings | {"preset": preset}, folder / preset).metrics["lines"]
        print(preset, {line: round(own["mape_percent"], 2) for line, own in lines.items()})


def real(folder: Path) -> None:
    """Untreated wells, each tested as if it had been treated."""
    curves = pl.read_csv(write_curves(folder / "melanoma.csv")).filter(pl.col("hours") >= 48)
    wells = curves["well"].unique(maintain_order=True).shuffle(0)
    held_out = []
    for fold in range(5):
        is_new = pl.col("well").is_in(wells[fold::5].implode())
        curves.filter(~is_new).write_csv(known := folder / f"known{fold}.csv")
        curves.filter(is_new).write_csv(new := folder / f"new{fold}.csv")
        model = zoo.train("growth_cnn", {"data.path": known, "split.test": 0}, folder / f"model{fold}")
        held_out.append(zoo.analyze("spheroids", new, folder / f"out{fold}", forecaster=model.checkpoint))
    _false_calls("melanoma, growth_cnn on unseen wells", held_out)
    curves.write_csv(whole := folder / "whole.csv")
    for name, path, settings in (
        ("melanoma", whole, {}),
        ("melanoma, treated at 240 h", whole, {"treated_at_hours": 240}),
        ("brain organoids", data("organoid_growth.csv"), {}),
    ):
        result = zoo.analyze("spheroids", path, folder / name, forecaster="controls", **settings)
        _false_calls(f"{name}, forecaster=controls", [result])
    effects = zoo.analyze("spheroids", data("sarcoma_doses.csv"), folder / "sarcoma").tables["effects"]
    controls = select_size_effects(effects, None).filter(~pl.col("treated"))
    print(f"sarcoma controls: affected {controls['affected'].mean():.1%}")


def _false_calls(name: str, results: list) -> None:
    effects, bands, wells = (
        pl.concat([result.tables[table] for result in results]) for table in ("effects", "forecast", "wells")
    )
    shares = ", ".join(
        f"{share:.1%} against {against}"
        for against, share in effects.group_by("against", maintain_order=True).agg(pl.mean("affected")).rows()
    )
    print(
        f"{name}: {wells['forecast'].sum()} of {len(wells)} forecast, affected {shares}; "
        f"coverage {1 - bands['outside_band'].mean():.1%}, {wells['leaves_band'].sum()} leave their band"
    )


def simulated(folder: Path) -> None:
    for dye in ("overlay", "paired", "channel"):
        plate = zoo.simulate(
            "spheroids",
            folder / dye,
            fluorescence=dye,
            varied=True,
            controls=4,
            replicates=2,
            step_hours=24,
            seed=SEEDS[0],
        )
        result = zoo.analyze(
            "spheroids",
            plate.folder / "images",
            folder / f"{dye}_out",
            pixel_size_um=5,
            treated_at_hours=48,
            plate_map=plate.folder / "plate_map.csv",
        )
        scans = result.tables["sizes"].join(plate.tables["truth"], ["well", "hours"], suffix="_true")
        size, hypoxic = (
            scans.filter(pl.col(f"{name}_true") > 0.02 * pl.col("area_um2_true"))
            .select((pl.col(name).fill_null(0) / pl.col(f"{name}_true") - 1).abs())
            .to_series()
            for name in ("area_um2", "hypoxic_area_um2")
        )
        print(
            f"{dye}: size error {size.median():.1%}; hypoxic {hypoxic.median():.1%}, "
            f"within 10% in {(hypoxic < 0.1).mean():.0%}; "
            f"IC50 {result.tables['dose_response']['ic50'][0]:.2f} for 3"
        )
    folds, found = [], []
    for seed in SEEDS:
        ic50 = np.geomspace(0.5, 10, len(SEEDS))[seed - SEEDS[0]]
        plate = simulate_plate(SpheroidSimulation(seed=seed, ic50_um=ic50))
        table = plate["truth"].join(plate["plate_map"], "well")
        folds.append(_tables(table, folder)["dose_response"]["ic50"][0] / ic50)
        # Every treated well ends 20% below its own untreated course.
        progress = ((pl.col("hours") - 48) / 120).clip(0) * (pl.col("dose_uM") > 0)
        slowed = table.select(
            "well", "hours", "treatment", area_um2=pl.col("untreated_area_um2") * 0.8**progress
        )
        wells = _tables(slowed, folder)["effects"].filter("treated")
        found.append(
            [wells.filter(against=against)["affected"].sum() / 18 for against in ("forecast", "controls")]
        )
    print(f"IC50 from tables: {min(folds):.2f} to {max(folds):.2f} times the truth")
    print(
        "a 20% effect is found in {:.0%} of wells by their forecast, {:.0%} by the controls".format(
            *np.mean(found, axis=0)
        )
    )
    simulate_curves(48, 0, (110, 180)).write_csv(ends := folder / "ends.csv")
    simulate_curves(48, 1, (145,)).write_csv(middle := folder / "middle.csv")
    model = zoo.train("growth_cnn", {"data.path": ends, "split.test": 0}, folder / "ends").checkpoint
    between = zoo.evaluate(model, {"data.path": middle}, folder / "middle").metrics
    print(
        f"a density between the two learnt: error {between['mape_percent']:.1f}%, "
        f"coverage {between['coverage_percent']:.0f}%"
    )


def _tables(sizes: pl.DataFrame, folder: Path) -> dict[str, pl.DataFrame]:
    sizes.write_csv(folder / "sizes.csv")
    return zoo.analyze("spheroids", folder / "sizes.csv", folder / "tables", treated_at_hours=48).tables


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+")
    arguments = parser.parse_args()
    for part, scratch in chosen(speed, outlines, forecasts, recipes, real, simulated, names=arguments.parts):
        part(scratch)
