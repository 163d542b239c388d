"""Feature tables: a row for each cell."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from zoo.datamodules.groups import VALUES
from zoo.datamodules.phase import describe_unused_optics, find_maps, labelled_maps, simulated_views
from zoo.datamodules.sheets import attach_identifiers
from zoo.datamodules.survey import TableSurvey
from zoo.datamodules.tables import TableDataModule
from zoo.errors import UserError, listed, nearest
from zoo.io.image_formats.optics import Optics, stated_optics
from zoo.io.tables.reading import Table, name_key
from zoo.processing.encoders.base import as_table
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.encoders.phase import PhaseEncoder
from zoo.processing.encoders.track_summaries import STATISTICS, TrackSummaryEncoder
from zoo.processing.phase.names import FEATURES, IN_PIXELS
from zoo.processing.samples import Samples
from zoo.stats.design.columns import ColumnRoles, richest_values
from zoo.stats.design.copies import hash_rows
from zoo.stats.design.headings import fill_headings
from zoo.stats.design.tracks import find_track_column, has_tracks


@dataclass(eq=False, kw_only=True)
class FeatureData(TableDataModule):
    modality = FeatureEncoder.modality

    features: list[str] | None = None
    """By default, every column of numbers that is not bookkeeping."""
    asinh_cofactor: PositiveFloat | None = None
    pixel_size_um: float | None = None
    wavelength_nm: float | None = None

    def read(self) -> Samples:
        if self.path is None or self.analysis or not (maps := find_maps(self.path)):
            return super().read()
        optics = Optics(self.pixel_size_um, self.wavelength_nm).checked("data.")
        self.notes += describe_unused_optics(maps, optics)
        self.encoder = self.encoder or self._map_encoder(stated_optics(maps[0].path).over(optics))
        if not isinstance(self.encoder, PhaseEncoder):
            raise UserError(f"{self.path} holds pictures, but the model reads a table of other features.")
        optics = optics.over(Optics(self.encoder.pixel_size_um, self.encoder.wavelength_nm))
        self.encoder = replace(
            self.encoder, pixel_size_um=optics.pixel_size_um, wavelength_nm=optics.wavelength_nm
        )
        return attach_identifiers(labelled_maps(maps, self.encoder), self.path, self.group, self.notes)

    def tables(self) -> list[tuple[Table, Path]]:
        if self.analysis is not None:
            return super().tables()
        if self.path is not None:
            measured = self.features or getattr(self.encoder, "features", [])
            return [
                (fill_headings(own, self.label, measured, self.notes), at) for own, at in super().tables()
            ]
        views = simulated_views(self.seed).select("label", "run", "cell_id", "view", *FEATURES)
        return [(as_table(views, "simulated"), Path("simulated"))]

    def _map_encoder(self, optics: Optics) -> PhaseEncoder:
        names = FEATURES
        if not (self.pixel_size_um or self.wavelength_nm or (optics.pixel_size_um and optics.wavelength_nm)):
            names = IN_PIXELS
            self.notes.append("Features are in pixels. data.pixel_size_um and data.wavelength_nm give units.")
        for name in set(self.features or ()) - set(names):
            raise UserError(f"data.features: phase maps give no '{name}'. {nearest(name, names)}")
        return PhaseEncoder(
            self.features or list(names), self.asinh_cofactor, alphabetical=self.features is None
        )

    def make_encoder(self, tables: list[Table]) -> FeatureEncoder:
        table, survey = tables[0], self.survey
        assert survey is not None
        named = (
            self._usual_features(table) if self.features is None else list(map(table.require, self.features))
        )
        if self.label is not None and table.find(self.label) in named:
            raise UserError(f"data.features holds the label, {self.label}. Take it out.")
        if tracks := self._track_encoder(survey, named):
            return tracks
        features = named or self._measurements(survey.roles)
        kind = PhaseEncoder if set(features) <= set(FEATURES) else FeatureEncoder
        order = None if named else _by_content(survey.columns, features)
        return kind(features, self.asinh_cofactor, alphabetical=self.features is None, order=order)

    def surveyed_columns(self, rows: np.ndarray) -> list[pl.Series]:
        """The measurements too, whichever are the features: the folds must not depend on that choice."""
        survey = self.survey
        assert survey is not None
        values = richest_values(survey.columns.select(pl.selectors.by_name(survey.roles.measurements)))
        is_by_row = values.size and not isinstance(self.encoder, TrackSummaryEncoder)
        return [*super().surveyed_columns(rows), *([pl.Series(VALUES, values[rows])] if is_by_row else [])]

    @cached_property
    def order(self) -> np.ndarray | None:
        if self.survey is None or self.values is None:
            return None
        return np.argsort(np.lexsort((self.labels, hash_rows(self.values))))

    def _usual_features(self, table: Table) -> list[str]:
        if self.path is None:
            assert self.survey is not None
            keys = self.survey.spelt([*self.key_columns, "cell_id", "view"])
            return [name for name in table.columns if name not in keys]
        return [] if self.analysis is None else self.analysis.features(table)

    def _measurements(self, roles: ColumnRoles) -> list[str]:
        unused = listed((f"{name} ({role})" for name, role in roles.bookkeeping.items()), most=20)
        if not roles.measurements:
            only = f", only {unused}" if unused else ""
            raise UserError(
                f"{self.path} has no columns of measurements{only}. Name them with data.features=[a,b]."
            )
        if unused:
            self.notes.append(f"Not used as features: {unused}. data.features chooses others.")
        return roles.measurements

    def _track_encoder(self, survey: TableSurvey, named: list[str]) -> TrackSummaryEncoder | None:
        """If the rows are frames of tracked cells."""
        if (track := find_track_column(survey.columns)) is None:
            return None
        roles = survey.roles_without([track])
        columns = survey.with_places
        keys = [*survey.spelt([self.label or ""]), *roles.identifiers]
        keys = [name for name in keys if columns[name].n_unique() <= len(columns) / 2]
        if not has_tracks(columns, keys, track, named or roles.measurements):
            return None
        statistics = {}
        for name in named or _by_content(columns, self._measurements(roles)):
            varies = columns.select(pl.col(name).n_unique().over(*keys, track).max()).item() > 1
            for statistic in STATISTICS if varies else STATISTICS[:1]:
                statistics[f"{name}_{statistic}" if varies else name] = [name, statistic]
        self.notes.append(
            f"The {len(columns):,} rows are frames of {columns.select(*keys, track).n_unique():,} cells "
            f"({track}). Each cell is one sample, with its measurements' mean, minimum and maximum."
        )
        keys = [name for name in keys if name in survey.columns]
        return TrackSummaryEncoder(list(statistics), self.asinh_cofactor, False, track, keys, statistics)


def _by_content(columns: pl.DataFrame, names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (columns[name].median(), columns[name].max(), name_key(name)))
