"""``cytozoo export``."""

import contextlib
import io
import json
import logging
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
import torch

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.predictor import Predictor
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.checkpoint_inputs import CheckpointSettings, load_for
from zoo.workflows.exporting.graphs import (
    Export,
    Inference,
    onnx_graph,
    probe,
    verify,
    with_free_axes,
)
from zoo.workflows.exporting.instructions import describe_export, write_instructions
from zoo.workflows.running.run import Result, Run

FILES = {"onnx": "model.onnx", "torch": "model.pt2", "bioimageio": "model.zip"}


@dataclass(frozen=True)
class ExportSettings(CheckpointSettings):
    format: Literal["onnx", "torch", "bioimageio"] = setting("onnx", "onnx, torch or bioimageio")
    authors: list[str] = setting([], "for bioimage.io: who made the model, as [a,b]")
    licence: str | None = setting(None, "for bioimage.io: the model's licence, as an SPDX name")


def export(
    checkpoint: PathLike, overrides: Overrides | None = None, output: PathLike | None = None
) -> Result:
    """Write a checkpoint for use without cytozoo. An export that does not reproduce it leaves no file.

    Args:
        checkpoint: A shipped checkpoint's name, or a checkpoint's folder.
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
        free_axes, agreement, facts = _write_export(path, predictor, settings)
        run.path("README.md").write_text(write_instructions(facts), "utf-8")
        summary = pl.DataFrame([{"file": path.name, "free_axes": ", ".join(free_axes.values())} | agreement])
        table = pl.DataFrame({"key": list(facts), "value": list(map(str, facts.values()))})
        sections = [
            Section("Export", ["It was reloaded, run on new inputs, and compared with the model.", summary]),
            Section("Its metadata", [table]),
        ]
        metrics = {"free_axes": list(free_axes.values())} | agreement
        return run.finish(f"Export of {predictor.spec.name}", summary, sections, metrics)


def _write_export(
    path: Path, predictor: Predictor, settings: ExportSettings
) -> tuple[dict[int, str], dict[str, Any], dict[str, Any]]:
    """Its free axes, its agreement with the model, and its metadata."""
    if settings.format == "bioimageio":
        from zoo.workflows.exporting.bioimageio import write_package

        graph, facts = write_package(path, predictor, settings.authors, settings.licence)
        return graph.free_axes, graph.agreement, facts
    made = onnx_graph(predictor) if settings.format == "onnx" else _program(predictor)
    path.write_bytes(made.content)
    return made.free_axes, {"largest_difference": made.difference}, describe_export(predictor)


def _program(predictor: Predictor) -> Export:
    if predictor.spec.task is None:
        raise UserError(
            f"{predictor.spec.name} is a scikit-learn model, which torch cannot run. Use format=onnx."
        )
    if predictor.spec.kind == "detection":
        raise UserError(
            "torch.export cannot follow a detector, whose shapes depend on what it finds. Use format=onnx."
        )

    def attempt(free_axes: dict[int, str]) -> Export:
        example = torch.from_numpy(probe(predictor, 2 if 0 in free_axes else 1))
        shapes = (dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),)
        program = torch.export.export(Inference(predictor.module).eval(), (example,), dynamic_shapes=shapes)
        torch.export.save(
            program,
            content := io.BytesIO(),
            extra_files={"cytozoo.json": json.dumps(describe_export(predictor))},
        )
        reloaded = torch.export.load(io.BytesIO(content.getvalue())).module()
        difference = verify(lambda x: reloaded(torch.from_numpy(x)).detach().numpy(), predictor, free_axes)
        return Export(content.getvalue(), free_axes, difference)

    logging.getLogger("torch").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        return with_free_axes(attempt, predictor, "torch")
