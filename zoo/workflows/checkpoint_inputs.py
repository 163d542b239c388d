"""What the commands that take a checkpoint share."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from zoo.datamodules.analysis import Analysis
from zoo.errors import Failure, UserError
from zoo.io.files import InputFile, PathLike, find_files
from zoo.io.image_formats.filesets import gather_filesets
from zoo.pretrained.loading import load_checkpoint
from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples
from zoo.progress import progress
from zoo.settings import setting
from zoo.workflows.running.run import Run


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
    """An analysis folder stands for the one of its tables that the model reads."""
    modality = predictor.encoder.modality
    analyses = [Analysis.at(os.fspath(path), modality) if modality else None for path in inputs]
    paths = [analysis.path if analysis else path for analysis, path in zip(analyses, inputs, strict=True)]
    return gather_filesets(find_files(paths, predictor.encoder.suffixes))


def read_inputs(
    run: Run, predictor: Predictor, files: list[InputFile]
) -> Iterator[tuple[InputFile, Samples]]:
    """Each file's samples. A bad file is recorded and the rest go on, unless all are bad."""
    for file in progress(files, "Reading", unit="files"):
        try:
            samples = predictor.encoder.read(file.path)
        except UserError as error:
            run.fail(str(file.path), Failure.from_error(error))
        except OSError as error:
            run.fail(str(file.path), Failure(str(error)))
        else:
            run.outcomes[str(file.path)] = "ok"
            yield file, samples.with_info(samples.info.with_columns(file=pl.lit(str(file.path))))
    if "ok" not in run.outcomes.values():
        raise run.failures[str(files[0].path)].to_error()
