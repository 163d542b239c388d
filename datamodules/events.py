"""A cytometer's events: a feature table that has a simulator."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import PositiveInt

from zoo.datamodules.features import FeatureData
from zoo.io.tables.reading import Table
from zoo.processing.encoders.base import as_table


@dataclass(eq=False, kw_only=True)
class EventData(FeatureData):
    simulated_runs: PositiveInt = 4

    def tables(self) -> list[tuple[Table, Path]]:
        if self.path is not None:
            return super().tables()
        return [
            (as_table(_decoded_simulation(self.simulated_runs, self.seed), "simulated"), Path("simulated"))
        ]


def _decoded_simulation(runs: int, seed: int) -> pl.DataFrame:
    """Through the decoder, so that a model meets the errors that an analysis has."""
    from zoo.assays.scatter.device import Device
    from zoo.assays.scatter.events import FEATURES
    from zoo.assays.scatter.recording import decode
    from zoo.assays.scatter.settings import ScatterSettings
    from zoo.assays.scatter.simulator import ScatterSimulation, recordings

    # Other cells than `cytozoo simulate` writes with the same seed, on which a model may then be tried.
    simulation = ScatterSimulation(seed=2**32 + seed, runs=runs, pump_drift_percent=1)
    device, parts = Device(ScatterSettings()), []
    for place, _, chunks in recordings(simulation):
        events = decode(([chunk[:, 0]] for chunk in chunks), simulation.sample_rate_hz, device).tables[
            "events"
        ]
        parts.append(
            events.filter("kept").select(*FEATURES, label=pl.lit(place.parent.name), run=pl.lit(place.stem))
        )
    return pl.concat(parts)
