"""Measures the answers that `cytozoo analyze nuclei` gives for a plate.

    python scripts/benchmarks/plates.py [bbbc013 simulated]

The real plate comes from $CYTOZOO_DATA. scripts/benchmark.py times a plate of 384 wells.
"""

import os
import sys
from pathlib import Path

import polars as pl

import zoo
from scripts.benchmarks.harness import chosen

SEED = 7321


def bbbc013(scratch: Path) -> None:
    """The translocation of FKHR-GFP: Z' in rows A to D and on the whole plate, and LY294002's EC50."""
    folder = Path(os.environ["CYTOZOO_DATA"], "plates", "bbbc013")
    settings = {"channel": 2, "plate_map": folder / "plate_map.csv", "readout": "percent_nuclear"}
    populations = {"nuclear": "nuclear_ratio_c1 in 1.2.."}
    for title, files in {
        "all": folder / "images",
        "A to D": sorted(folder.glob("images/*_[A-D]??_*")),
    }.items():
        result = zoo.analyze("nuclei", files, scratch, populations=populations, **settings)
        print(
            f"{title}: Z' {result.metrics['z_prime']:.3f}", *result.summary.select("^statement$").iter_rows()
        )


def simulated(scratch: Path) -> None:
    """Each well's shares and foci against the ground truth, and the EC50 by each."""
    made = zoo.simulate(
        "nuclei", scratch / "plate", plate=True, seed=SEED, nuclei=125, frame_shape=(512, 512)
    )
    settings = {"channel": 1, "plate_map": made.folder / "plate_map.csv"}
    populations = {"nuclear": "nuclear_ratio_c2 in 1.2..", "marker": "net_intensity_c4 in 250.."}
    rows, truth = [], made.tables["truth"].rename({"mean_foci": "mean_foci_c3"})
    for readout in ("percent_nuclear", "percent_marker", "mean_foci_c3"):
        images, output = made.folder / "images", scratch / "out"
        tables = zoo.analyze(
            "nuclei", images, output, populations=populations, readout=readout, **settings
        ).tables
        errors = (tables["wells"][readout] - truth[readout]).abs()
        rows.append(
            {
                "readout": readout,
                "mean error": errors.mean(),
                "worst well": errors.max(),
                "sum / truth": tables["wells"][readout].sum() / truth[readout].sum(),
                "EC50 / truth": tables["dose_response"]["ec50"][0] / made.tables["plate"]["ec50_uM"][0],
            }
        )
    print(pl.DataFrame(rows))


if __name__ == "__main__":
    for benchmark, scratch in chosen(bbbc013, simulated, names=sys.argv[1:]):
        benchmark(scratch)
