"""``cytozoo embed``."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from zoo.datamodules.crops import survey_crops
from zoo.errors import UserError
from zoo.io.crop_store import INDEX, CropStore
from zoo.io.files import InputFile, PathLike, list_paths
from zoo.io.lazy import HELD_BYTES, spread_evenly
from zoo.pretrained.backbone import Backbone, names_backbone
from zoo.pretrained.embeddings import EmbeddingPredictor
from zoo.pretrained.loading import resolve_device
from zoo.processing.encoders.images import ImageEncoder, read_cell
from zoo.processing.samples import Samples, concatenate
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.checkpoint_inputs import CheckpointSettings, input_files, load_for, read_inputs
from zoo.workflows.embedding.design import Factors, name_doses
from zoo.workflows.embedding.exploring import FEWEST_CELLS, explore
from zoo.workflows.embedding.keys import add_index_columns, add_sample_columns
from zoo.workflows.embedding.spool import Spool
from zoo.workflows.key_columns import restore_keys
from zoo.workflows.running.given_data import Data, Model
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb

EMBEDDINGS = "embeddings.parquet"
CELLS_PER_PART, BYTES_PER_PART = 2048, 50_000_000
FILES_TO_SURVEY = 25


@dataclass(frozen=True)
class EmbedSettings(CheckpointSettings):
    samples: str | None = setting(None, "a sample sheet, with a row for each file or folder")
    biology: str | None = setting(None, "the column of what should differ; by default label or treatment")
    batch: str | None = setting(
        None, "the column of what should not; by default day, plate, run and the like"
    )
    clusters: int | None = setting(None, "how many; by default as many as are distinct", ge=1, le=50)
    seed: int = setting(0, "draws the cells that are mapped, and the permutations", ge=0, lt=2**32)


@verb
def embed(
    checkpoint: Model,
    inputs: Data,
    overrides: Overrides | None = None,
    output: PathLike | None = None,
) -> Result:
    """Give each cell a vector; map and cluster them, and weigh batches against biology.

    Args:
        checkpoint: A classifier or a timm backbone, such as "timm/resnet18.a1_in1k": named, or loaded.
        inputs: Files, folders, which are searched recursively, an analysis with crops, arrays or frames.
        overrides: The command's settings, such as "batch".
        output: The output folder; by default a new one in ``outputs/``.

    Returns:
        The tables "embeddings" (up to 300 MB), "clusters" and "batch_effects". ``metrics`` has the verdict.

    Examples:
        >>> vectors = zoo.embed("morphology_cnn.jurkat", "cells").tables["embeddings"]
    """
    settings = configure(EmbedSettings, overrides)
    paths = list_paths(inputs)
    with Run("embed", output, asdict(settings), overwrite=settings.overwrite) as run:
        path = run.path(EMBEDDINGS)
        model, name = _load(run, checkpoint, settings)
        files = input_files(model, paths)
        if isinstance(model, Backbone):
            run.settings["backbone"] = name
            model.encoder = replace(model.encoder, n_channels=_count_channels(files))
        with TemporaryDirectory(dir=path.parent) as folder:
            spool = Spool(Path(folder))
            cells, usable = _embed_files(run, model, files, spool)
            origins = cells.select("_input", "_row").filter(usable)
            cells = add_sample_columns(cells.drop(origins.columns), files, paths, settings.samples, run.notes)
            design = Factors.of(cells := name_doses(restore_keys(cells)), settings.biology, settings.batch)
            spool.write_parquet(path, cells, usable)

            def read_pictures(positions: np.ndarray) -> list[np.ndarray]:
                return _read_again(run, model, files, origins[positions])

            summary, metrics = (
                pl.DataFrame({"cells": len(spool)}),
                {"cells": len(spool), "dimensions": spool.width},
            )
            sections = [Section("Cells", [f"A map takes at least {FEWEST_CELLS} cells.", cells])]
            if len(spool) >= FEWEST_CELLS:
                reader = read_pictures if isinstance(model.encoder, ImageEncoder) else None
                summary, sections, found = explore(
                    run, spool, cells.filter(usable), design, reader, settings.clusters, settings.seed
                )
                metrics |= found
        if 4 * spool.width * len(cells) <= HELD_BYTES:
            run.tables["embeddings"] = pl.read_parquet(path, glob=False)
        return run.finish(f"Embeddings of {name}", summary, sections, metrics)


def _load(run: Run, checkpoint: Model, settings: EmbedSettings) -> tuple[Any, str]:
    if isinstance(checkpoint, Backbone):
        return copy(checkpoint), checkpoint.name
    if names_backbone(checkpoint):
        return Backbone(checkpoint, resolve_device(settings.device)), str(checkpoint)
    predictor = load_for(run, checkpoint, settings)
    if not isinstance(predictor, EmbeddingPredictor):
        raise UserError(
            f"{predictor.spec.name} is for {predictor.spec.kind}, and has no vector for a cell.",
            remedy="Give a classifier, or a backbone such as timm/resnet18.a1_in1k.",
        )
    return predictor, predictor.spec.name


def _count_channels(files: list[InputFile]) -> int:
    """The usual number. Vectors of different lengths would not fit in one table."""
    counts = Counter[int]()
    for path in (files[place].path for place in spread_evenly(np.arange(len(files)), FILES_TO_SURVEY)):
        with suppress(UserError, OSError):  # reading it again reports that
            store = CropStore.at(path) if path.name == INDEX else None
            counts[len(read_cell(path) if store is None else survey_crops(store)[1]["channel_names"])] += 1
    return max(counts, key=counts.__getitem__, default=1)


def _embed_files(
    run: Run, model: Any, files: list[InputFile], spool: Spool
) -> tuple[pl.DataFrame, np.ndarray]:
    """Fills the spool. Gives each sample's keys, and whether it has a vector."""
    infos = []
    for part in _cut_into_parts(run, model, files):
        infos.append(part.info)
        if part.usable.any():
            spool.append(model.embed_samples(part.take(part.usable)))
    cells = pl.concat(infos, how="diagonal_relaxed").select("file", pl.exclude("file", "row"))
    usable = Samples([], cells).usable
    if not usable.any():
        raise UserError(f"No sample can be embedded: {''.join(cells['reason'].head(1))}.")
    if not usable.all():
        run.notes.append(f"Samples that have no vector: {(~usable).sum():,}. The column reason says why.")
    return cells, usable


def _cut_into_parts(run: Run, model: Any, files: list[InputFile]) -> Iterator[Samples]:
    """Small files are gathered, and large ones divided. ``_input`` and ``_row`` lead back to each sample."""
    places = {file.path: place for place, file in enumerate(files)}
    gathered, origins, size = list[Samples](), list[tuple[int, int]](), 0

    def gather() -> Samples:
        part = gathered[0] if len(gathered) == 1 else concatenate(gathered)
        return part.with_info(part.info.hstack(pl.DataFrame(origins, ["_input", "_row"], orient="row")))

    for file, samples in read_inputs(run, model, files, with_keys=True):
        samples = add_index_columns(file, samples)
        for start in range(0, len(samples), CELLS_PER_PART):
            rows = np.arange(start, min(start + CELLS_PER_PART, len(samples)))
            gathered.append(samples if len(rows) == len(samples) else samples.take(rows))
            origins += [(places[file.path], row) for row in rows.tolist()]
            # What is read only when asked for must not be gathered, which would read it.
            size += samples.inputs[0].nbytes * len(rows) if file.path.name != INDEX else BYTES_PER_PART
            if len(origins) >= CELLS_PER_PART or size >= BYTES_PER_PART:
                yield gather()
                gathered, origins, size = [], [], 0
    if gathered:
        yield gather()


def _read_again(run: Run, model: Any, files: list[InputFile], origins: pl.DataFrame) -> list[np.ndarray]:
    """The few pictures that the galleries show."""
    needed = [files[place] for place in origins["_input"].unique()]
    read = {file.path: samples.inputs for file, samples in read_inputs(run, model, needed)}
    return [read[files[place].path][row] for place, row in origins.iter_rows()]
