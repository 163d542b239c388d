"""``cytozoo export``."""

import contextlib
import io
import json
import logging
import warnings
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import polars as pl

from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import GRAPH
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import Runtime
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.checkpoint_inputs import CheckpointSettings, load_for
from zoo.workflows.exporting.graphs import Export, copy_graph, export_verified, onnx_graph, refuse_format
from zoo.workflows.exporting.instructions import describe_export, write_instructions
from zoo.workflows.running.given_data import Model
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb

FILES = {"onnx": "model.onnx", "torch": "model.pt2", "bioimageio": "model.zip"}


@dataclass(frozen=True)
class ExportSettings(CheckpointSettings):
    format: Literal["onnx", "torch", "bioimageio"] = setting("onnx", "onnx, torch or bioimageio")
    authors: list[str] = setting([], "for bioimage.io: who made the model, as [a,b]")
    licence: str | None = setting(None, "for bioimage.io: the model's licence, as an SPDX name")


@verb
def export(checkpoint: Model, overrides: Overrides | None = None, output: PathLike | None = None) -> Result:
    """Write a checkpoint for use without cytozoo. An export that does not reproduce it leaves no file.

    Args:
        checkpoint: A shipped checkpoint's name, a checkpoint's folder, or a loaded model.
        overrides: The command's settings, such as "format": "onnx", "torch" or "bioimageio".
        output: The output folder; by default a new one in ``outputs/``.

    Returns:
        The ``folder`` with the exported model, and its agreement with the checkpoint in ``metrics``.

    Examples:
        >>> graph = zoo.export("trained/checkpoint", {"format": "onnx"}).folder / "model.onnx"
    """
    settings = configure(ExportSettings, overrides)
    with Run("export", output, asdict(settings), overwrite=settings.overwrite) as run:
        predictor = load_for(run, checkpoint, settings)
        path = run.path(FILES[settings.format])
        made = _convert(predictor, settings)
        free_axes, facts = list(made.free_axes.values()), made.facts
        path.write_bytes(made.content)
        run.path("README.md").write_text(write_instructions(facts), "utf-8")
        summary = pl.DataFrame([{"file": path.name, "free_axes": ", ".join(free_axes)} | made.agreement])
        table = pl.DataFrame({"key": list(facts), "value": list(map(str, facts.values()))})
        sections = [
            Section(
                "Export", ["It was reloaded, run on new inputs, and compared with the checkpoint.", summary]
            ),
            Section("Its metadata", [table]),
        ]
        metrics = {"free_axes": free_axes} | made.agreement
        return run.finish(f"Export of {predictor.spec.name}", summary, sections, metrics)


def _convert(predictor: Predictor, settings: ExportSettings) -> Export:
    if settings.format == "bioimageio":
        from zoo.workflows.exporting.bioimageio import package_model

        return package_model(predictor, settings.authors, settings.licence)
    if settings.format == "torch":
        return _program(predictor)
    if predictor.checkpoint is not None and GRAPH in predictor.spec.files:
        return copy_graph(predictor, predictor.checkpoint.file(GRAPH))
    return onnx_graph(predictor)


def _program(predictor: Predictor) -> Export:
    import torch

    from zoo.workflows.exporting.tracing import Inference

    if predictor.spec.task is None:
        raise refuse_format(f"{predictor.spec.name} is a scikit-learn model, which torch cannot run.")
    if predictor.spec.kind == "detection":
        raise refuse_format("torch.export cannot follow a detector, whose shapes depend on what it finds.")

    def convert(example: np.ndarray, free_axes: dict[int, str]) -> tuple[bytes, Runtime]:
        module, shapes = Inference(predictor.module), dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
        program = torch.export.export(module.eval(), (torch.from_numpy(example),), dynamic_shapes=(shapes,))
        metadata = {"cytozoo.json": json.dumps(describe_export(predictor))}
        torch.export.save(program, content := io.BytesIO(), extra_files=metadata)
        reloaded = torch.export.load(io.BytesIO(content.getvalue())).module()
        return content.getvalue(), lambda inputs: reloaded(torch.from_numpy(inputs)).detach().numpy()

    logging.getLogger("torch").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        return export_verified(convert, predictor, "torch")
