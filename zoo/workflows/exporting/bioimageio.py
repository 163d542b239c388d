"""An image model as a bioimage.io package.

The format's own processing steps cannot rescale an image or follow flows, so all steps lie inside the graph.
"""

import re
import tempfile
from pathlib import Path
from typing import Any, cast

import numpy as np
from bioimageio.spec import InvalidDescr, load_description, save_bioimageio_package
from bioimageio.spec.model import v0_5 as bio
from loguru import logger
from pydantic import ValidationError

from zoo.errors import UserError
from zoo.pretrained.card import model_card
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.segmenter import Segmenter
from zoo.workflows.exporting.end_to_end import EndToEndGraph, export_end_to_end
from zoo.workflows.exporting.graphs import OPSET
from zoo.workflows.exporting.instructions import describe_export, write_instructions

SMALLEST_SIDE_PX = 16
INPUT, OUTPUT = bio.TensorId("input"), bio.TensorId("output")
SIDES = (bio.AxisId("y"), bio.AxisId("x"))


def write_package(
    path: Path, predictor: Predictor, authors: list[str], licence: str | None
) -> tuple[EndToEndGraph, dict[str, Any]]:
    """Write the package, and give its graph and its metadata.

    Args:
        path: of the zip file.
        predictor: a model of images.
        authors: who made it.
        licence: its SPDX name.
    """
    if len(predictor.spec.input_shape) != 3:
        raise UserError(
            f"bioimage.io takes models of images, and {predictor.spec.name} is none. Use format=onnx."
        )
    graph = export_end_to_end(predictor)
    facts = _describe_use(predictor, graph)
    logger.disable("bioimageio")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "README.md").write_text(
            f"{model_card(predictor.spec)}\n{write_instructions(facts)}", "utf-8"
        )
        try:
            description = _describe(Path(folder), predictor, graph, facts, authors, licence)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(
                f"bioimage.io refuses the model's {problem['loc']}: {problem['msg'][:200]}."
            ) from None
        save_bioimageio_package(description, output_path=path)
    if isinstance(reloaded := load_description(path), InvalidDescr):
        raise UserError(f"The bioimage.io package is not valid: {reloaded.get_reason()}")
    return graph, facts


def _describe_use(predictor: Predictor, graph: EndToEndGraph) -> dict[str, Any]:
    facts = describe_export(predictor) | {"input_shape": list(graph.test_input.shape[1:])}
    del facts["preprocessing"], facts["thresholds"]
    if predictor.spec.kind == "classification":
        return facts | {
            "steps": "Give one cell's raw intensities, centred. The graph scales and resizes them."
        }
    channel = cast(Segmenter, predictor).encoder.channel
    plane = f"channel {channel}" if channel else "the channels' mean"
    return facts | {
        "steps": f"Give the raw intensities of {plane}, as one whole image. "
        "The graph normalises and rescales it, and decodes the network's maps.",
        "output": "A label image: 0 for background, and the objects numbered from 1.",
    }


def _describe(
    folder: Path,
    predictor: Predictor,
    graph: EndToEndGraph,
    facts: dict[str, Any],
    authors: list[str],
    licence: Any,
) -> bio.ModelDescr:
    spec = predictor.spec
    test_input, test_output = _save_test_tensors(folder, graph)
    (folder / "model.onnx").write_bytes(graph.content)
    any_size = bio.ParameterizedSize(min=SMALLEST_SIDE_PX, step=1)
    space_in = [
        bio.SpaceInputAxis(id=axis, size=any_size if graph.free_axes else size)
        for axis, size in zip(SIDES, graph.test_input.shape[2:], strict=True)
    ]
    space_out = [
        bio.SpaceOutputAxis(id=axis, size=bio.SizeReference(tensor_id=INPUT, axis_id=axis))
        for axis in (SIDES if graph.free_axes else ())
    ]
    return bio.ModelDescr(
        name=re.sub(r"[^A-Za-z0-9_]", " ", f"cytozoo {spec.name}")[:64],
        description=spec.description or f"A cytozoo model for {spec.kind}.",
        authors=[bio.Author(name=name) for name in authors],
        license=licence,
        documentation=bio.FileDescr(source=folder / "README.md"),
        inputs=[
            bio.InputTensorDescr(
                id=INPUT,
                description="Raw intensities. All preprocessing lies inside the graph.",
                axes=[bio.BatchAxis(size=1), _channels(predictor.encoder.channels), *space_in],
                test_tensor=test_input,
            )
        ],
        outputs=[
            bio.OutputTensorDescr(
                id=OUTPUT,
                description=facts["output"],
                axes=[bio.BatchAxis(size=1), _channels(spec.classes or ["labels"]), *space_out],
                data=bio.IntervalOrRatioDataDescr.model_validate({"type": graph.test_output.dtype.name}),
                test_tensor=test_output,
            )
        ],
        weights=bio.WeightsDescr(
            onnx=bio.OnnxWeightsDescr(source=folder / "model.onnx", opset_version=OPSET)
        ),
        config=bio.Config.model_validate({"cytozoo": facts}),
    )


def _save_test_tensors(folder: Path, graph: EndToEndGraph) -> list[bio.FileDescr | None]:
    if not graph.test_output.any():  # bioimage.io refuses a blank one
        return [None, None]
    np.save(folder / "input.npy", graph.test_input)
    np.save(folder / "output.npy", graph.test_output)
    return [bio.FileDescr(source=folder / name) for name in ("input.npy", "output.npy")]


def _channels(names: list[str]) -> bio.ChannelAxis:
    return bio.ChannelAxis(channel_names=names)
