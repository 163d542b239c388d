"""Features from a table, from phase maps in LABEL/RUN/, or from simulated holograms."""

import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from zoo.assays.calibration import find_conflicts
from zoo.datamodules.arrays import folder_columns
from zoo.datamodules.cell_labels import CELL_IDS
from zoo.datamodules.feature_tables import FeatureTableData
from zoo.datamodules.groups import IDENTIFIER
from zoo.datamodules.sheets import attach_identifiers, find_sample_sheet
from zoo.errors import UserError, listed, nearest
from zoo.io.files import InputFile, find_files
from zoo.io.image_formats.optics import Optics, stated_optics
from zoo.io.tables.reading import TABLE_SUFFIXES, Table
from zoo.processing.encoders.phase import MAP_SUFFIXES, PhaseEncoder
from zoo.processing.phase.names import FEATURES, IN_PIXELS
from zoo.processing.samples import Samples, concatenate
from zoo.progress import progress
from zoo.stats.design.columns import read_typed_columns


@dataclass(eq=False, kw_only=True)
class FeatureData(FeatureTableData):
    label_table: str | None = None
    """For an analysis: a table of cells' ids and labels."""
    pixel_size_um: float | None = None
    wavelength_nm: float | None = None

    def tables(self) -> list[tuple[Table, Path]]:
        if not (self.label_table and self.analysis):
            return super().tables()
        table = self.analysis.label_rows(self.label_table, self.label or "label", self.notes)
        return [(table, Path(self.analysis.dataset.table))]

    def surveyed_columns(self, rows: np.ndarray) -> list[pl.Series]:
        """People label the first cells of each image, whose numbers then recur as a donor's would."""
        numbers = [IDENTIFIER + name for name in CELL_IDS] if self.label_table else []
        return [column for column in super().surveyed_columns(rows) if column.name not in numbers]

    def read(self) -> Samples:
        if self.label_table and not (self.analysis and self.analysis.dataset.keys):
            raise UserError(f"data.label_table is for an analysis of images, and {self.path} is none.")
        if self.label_table and self.normalise_by:
            raise UserError(
                "data.normalise_by needs all the controls, but data.label_table keeps only labelled cells.",
                remedy="Leave out one of the two.",
            )
        if self.path is None or self.analysis or not (maps := find_maps(self.path)):
            return super().read()
        if self.normalise_by:
            raise UserError(
                f"data.normalise_by is for tables, but {self.path} holds phase maps. Analyse them first."
            )
        optics = Optics(self.pixel_size_um, self.wavelength_nm).check("data.")
        self.notes += describe_unused_optics(maps, optics)
        self.encoder = self.encoder or self._map_encoder(stated_optics(maps[0].path).over(optics))
        if not isinstance(self.encoder, PhaseEncoder):
            raise UserError(f"{self.path} holds pictures, but the model reads a table of other features.")
        optics = optics.over(Optics(self.encoder.pixel_size_um, self.encoder.wavelength_nm))
        self.encoder = replace(
            self.encoder, pixel_size_um=optics.pixel_size_um, wavelength_nm=optics.wavelength_nm
        )
        return attach_identifiers(measure_maps(maps, self.encoder), self.path, self.group, self.notes)

    def simulate(self) -> pl.DataFrame:
        return simulate_views(self.seed).select("label", "run", "cell_id", "view", *FEATURES)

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


def find_maps(path: str) -> list[InputFile]:
    """None where there are tables, which come first. The maps' sample sheet is no such table."""
    files = find_files([path], (*TABLE_SUFFIXES, *MAP_SUFFIXES))
    maps = [file for file in files if file.path.suffix.lower() in MAP_SUFFIXES]
    if maps and len(files) == len(maps) + 1 and all(len(file.relative.parts) > 1 for file in maps):
        sheet = find_sample_sheet(path, [str(file.path) for file in maps])
        return maps if sheet is not None and not _has_measurements(sheet) else []
    return maps if len(maps) == len(files) else []


def _has_measurements(table: Table) -> bool:
    """A table of the maps' features names them too, but has labels, and other numbers for each map."""
    numbers = [column for column in read_typed_columns(table) if column.dtype.is_numeric()]
    return bool(table.find("label")) and any(column.n_unique() > len(table) / 2 for column in numbers)


def measure_maps(files: list[InputFile], encoder: PhaseEncoder) -> Samples:
    if not any("label" in folder_columns(file.relative) for file in files):
        raise UserError(
            f"No folder gives {files[0].path} a label. Put each phase map in LABEL/ or LABEL/RUN/."
        )
    parts, errors = [], []
    for file in progress(files, "Measuring", unit="cells"):
        try:
            samples = encoder.read(file.path)
        except UserError as error:
            errors.append(error)
            info = pl.DataFrame({"sample": [file.path.name], "reason": [str(error)]})
            samples = Samples(np.full((1, len(encoder.features)), np.nan, np.float32), info)
        folder = file.relative.as_posix().removesuffix(file.path.name)
        place = {"file": str(file.path), **folder_columns(file.relative)}
        info = samples.info.with_columns(
            sample=folder + pl.col("sample"), **{name: pl.lit(value) for name, value in place.items()}
        )
        parts.append(samples.with_info(info))
    if len(errors) == len(files):
        raise errors[0]
    return concatenate(parts)


def describe_unused_optics(files: list[InputFile], given: Optics) -> list[str]:
    """A note with both values wherever ``files`` state other optics than the ``given`` ones.

    A checkpoint measures a map by the map's own optics, so training must do so too.
    """
    if given == Optics():
        return []
    paths = defaultdict(list)
    for file in files:
        with suppress(UserError):  # an unreadable map has a row with its reason
            for conflict in find_conflicts(given, **vars(stated_optics(file.path))):
                paths[conflict].append(str(file.path))
    return [
        f"{listed(names, most=3)}: the file's own {own:.7g} is used in place of data.{name}={value:.7g}. "
        "To replace it, run `cytozoo analyze holography` with that setting, and train on its output."
        for (name, value, own), names in paths.items()
    ]


def simulate_views(seed: int) -> pl.DataFrame:
    """What ``analyze holography`` finds in a few simulated runs of each class."""
    from zoo.assays.holography.measuring import analyze
    from zoo.assays.holography.settings import THRESHOLD, HolographySettings
    from zoo.assays.holography.simulator import HologramSettings, simulate

    settings = HolographySettings(segmenter=THRESHOLD, save_phase=False)
    with tempfile.TemporaryDirectory() as folder:
        simulate(HologramSettings(seed=seed, runs=4, cells=6, views=6), Path(folder))
        return pl.concat(
            analyze(file, settings, Path(folder))
            .tables["views"]
            .filter("kept")
            .with_columns(**{name: pl.lit(value) for name, value in folder_columns(file.relative).items()})
            for file in progress(find_files([folder], MAP_SUFFIXES), "Analysing", unit="runs")
        )
