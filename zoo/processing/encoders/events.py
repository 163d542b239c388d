"""A flow cytometer's events as features."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from zoo.errors import UserError
from zoo.io.tables.cytometry import GIVEN, INSTRUMENT, NONE, OWN, Events, read_events, shorten_marker
from zoo.io.tables.fcs import is_fcs
from zoo.io.tables.layout import letters_key
from zoo.io.tables.reading import tabulate_events
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.samples import Samples


@dataclass
class EventEncoder(FeatureEncoder):
    """Reads FCS files as the training data were read, and refuses those of another panel."""

    markers: dict[str, str] = field(default_factory=dict, kw_only=True)
    """What each feature's detector measured, where the training files said."""
    compensation: str = field(default=OWN, kw_only=True)
    """By each file's own matrix, by one that the user gave, or none."""

    def read(self, path: Path) -> Samples:
        return (
            self.from_table(tabulate_events(path, self.open(path).values))
            if is_fcs(path)
            else super().read(path)
        )

    def open(self, path: Path) -> Events:
        events = read_events(path, self.compensation == OWN)
        if problem := self.find_mismatch(events.parameters, events.recordings):
            raise UserError(f"{path} {problem}")
        return events

    def find_mismatch(self, parameters: pl.DataFrame, recordings: pl.DataFrame) -> str | None:
        """How a file differs from the training data, with the remedy. A detector without a marker passes."""
        for name, marker in parameters.drop_nulls("marker").select("parameter", "marker").rows():
            known = self.markers.get(name, marker)
            if letters_key(shorten_marker(known)) != letters_key(shorten_marker(marker)):
                return (
                    f"has {marker} in {name}, where the model learnt from {known}. Train one on this panel."
                )
        ways = set(recordings["compensation"])
        if self.compensation == GIVEN and ways & {NONE, INSTRUMENT}:
            return (
                "is not compensated, but the model's training data were, with your matrix. Run "
                "`cytozoo analyze scatter` with compensation=MATRIX and classifier=CHECKPOINT."
            )
        if self.compensation == NONE and ways & {OWN, GIVEN}:
            return "is compensated, but the model's training data were not. Add compensation=none."
        return None

    def steps(self) -> str:
        how = "uncompensated" if self.compensation == NONE else "compensated"
        return f"{super().steps()} The values are linear and {how}."
