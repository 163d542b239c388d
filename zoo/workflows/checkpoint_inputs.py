"""What the commands that take a checkpoint share."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from zoo.datamodules.analysis import Analysis, lack_of_crops, name_analysis
from zoo.errors import Failure, UserError
from zoo.io.crop_store import INDEX, CropStore
from zoo.io.files import InputFile, PathLike, find_files
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.tables.reading import TABLE_SUFFIXES, read_table
from zoo.pretrained.loading import load_checkpoint
from zoo.pretrained.predictor import Predictor
from zoo.processing.crop_samples import crop_samples
from zoo.processing.encoders.base import TableEncoder
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.samples import Samples, concatenate
from zoo.progress import progress
from zoo.settings import setting
from zoo.workflows.key_columns import attach_keys
from zoo.workflows.running.run import Run

if TYPE_CHECKING:
    from zoo.datamodules.base import ZooDataModule


@dataclass(frozen=True)
class CheckpointSettings:
    device: str = setting("cpu", "cpu, cuda, mps, or auto for an NVIDIA GPU if there is one")
    trust: str | list[str] | None = setting(
        None, "modules outside cytozoo whose classes the checkpoint may build"
    )
    overwrite: bool = setting(False, "replace earlier results in the output folder")


def load_for(run: Run, checkpoint: PathLike, settings: CheckpointSettings) -> Predictor:
    predictor = load_checkpoint(checkpoint, device=settings.device, trust=settings.trust)
    assert predictor.checkpoint is not None
    run.checkpoints[predictor.spec.name] = predictor.checkpoint.sha256
    if predictor.spec.training.get("simulated"):
        run.notes.append(f"{predictor.spec.name} has learnt from simulated data alone.")
    return predictor


def input_files(predictor: Predictor, inputs: Sequence[PathLike]) -> list[InputFile]:
    """An analysis folder stands for the one of its tables that the model reads, or for its crops."""
    if isinstance(predictor.encoder, ImageEncoder):
        inputs = [Path(path, INDEX) if name_analysis(path) else path for path in inputs]
        for path in map(Path, inputs):
            if path.name == INDEX and not path.expanduser().exists():
                raise lack_of_crops(path.parent)
    modality = predictor.encoder.modality
    analyses = [Analysis.at(os.fspath(path), modality) if modality else None for path in inputs]
    paths = [analysis.path if analysis else path for analysis, path in zip(analyses, inputs, strict=True)]
    return gather_filesets(find_files(paths, predictor.encoder.suffixes))


def read_inputs(
    run: Run, predictor: Predictor, files: list[InputFile], with_keys: bool = False
) -> Iterator[tuple[InputFile, Samples]]:
    """Each file's samples. A bad file is recorded and the rest go on, unless all are bad.

    ``with_keys`` carries a table's key columns along, for ``restore_keys``. Where the samples depend on each
    other, as on their plate's controls, that has been seen to, so a caller may cut them as it likes.
    """
    each = _read_each(run, predictor, files, with_keys)
    if not predictor.encoder.needs_context:
        yield from each
        return
    read = list(each)
    together, start = predictor.encoder.apply_context(concatenate([own for _, own in read])), 0
    for file, own in read:
        yield file, together.take(np.arange(start, start := start + len(own)))


def _read_each(
    run: Run, predictor: Predictor, files: list[InputFile], with_keys: bool
) -> Iterator[tuple[InputFile, Samples]]:
    for file in progress(files, "Reading", unit="files"):
        try:
            samples = _read_input(run, predictor, file.path, with_keys)
        except UserError as error:
            run.fail(str(file.path), Failure.from_error(error))
        except OSError as error:
            run.fail(str(file.path), Failure(str(error)))
        else:
            run.outcomes[str(file.path)] = "ok"
            yield file, samples
    if "ok" not in run.outcomes.values():
        raise run.failures[str(files[0].path)].to_error()


def _read_input(run: Run, predictor: Predictor, path: Path, with_keys: bool) -> Samples:
    """With each sample's ``file``, which for a crop is the one that it was cut from."""
    encoder = predictor.encoder
    if path.name == INDEX and isinstance(encoder, ImageEncoder) and (store := CropStore.at(path)) is not None:
        samples = crop_samples(store, encoder)
        if not samples.usable.any():
            why = "".join(samples.info["reason"].head(1)) or "no cell was found"
            raise UserError(f"{path.parent} has no crop that the model can use: {why.rstrip('.')}.")
        run.notes += samples.notes
        return samples
    is_table = path.suffix.lower() in (*TABLE_SUFFIXES, ".parquet")  # as a given frame is saved
    if with_keys and isinstance(encoder, TableEncoder) and is_table:
        samples = attach_keys(encoder.from_table(table := read_table(path)), table, encoder)
    else:
        samples = encoder.read(path)
    return samples.with_info(samples.info.with_columns(file=pl.lit(str(path))))


def record_data(run: Run, data: "ZooDataModule", notes: list[str]) -> None:
    run.notes += notes
    if data.path is not None:
        run.outcomes[data.path] = "ok"
    if data.skipped.height:
        run.table("skipped", data.skipped)
