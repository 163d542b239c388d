"""A cytometer's events: a feature table that has a simulator."""

from dataclasses import dataclass

import polars as pl
from pydantic import PositiveInt

from zoo.datamodules.features import FeatureData


@dataclass(eq=False, kw_only=True)
class EventData(FeatureData):
    simulated_runs: PositiveInt = 4

    def simulate(self) -> pl.DataFrame:
        """Through the decoder, so that a model meets the errors that an analysis has."""
        from zoo.assays.scatter.columns import FEATURES
        from zoo.assays.scatter.decoding import decode
        from zoo.assays.scatter.device import Device
        from zoo.assays.scatter.settings import ScatterSettings
        from zoo.assays.scatter.simulator import ScatterSimulation, recordings

        # Other cells than `cytozoo simulate` writes with the same seed, on which a model may then be tried.
        simulation = ScatterSimulation(seed=2**32 + self.seed, runs=self.simulated_runs, pump_drift_percent=1)
        device, parts = Device(ScatterSettings()), []
        for place, _, chunks in recordings(simulation):
            decoded = decode(([chunk[:, 0]] for chunk in chunks), simulation.sample_rate_hz, device)
            events = decoded.tables["events"].filter("kept")
            parts.append(events.select(*FEATURES, label=pl.lit(place.parent.name), run=pl.lit(place.stem)))
        return pl.concat(parts)
