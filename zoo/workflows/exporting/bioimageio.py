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
from zoo.pretrained.runtime import OPSET, OnnxRuntime
from zoo.pretrained.segmenter import Segmenter
from zoo.workflows.exporting.graphs import Export, refuse_format
from zoo.workflows.exporting.instructions import describe_export, write_instructions
from zoo.workflows.exporting.pipelines import choose_pipeline
from zoo.workflows.exporting.tracing import trace_module

SMALLEST_SIDE_PX = 16
INPUT, OUTPUT = bio.TensorId("input"), bio.TensorId("output")
SIDES = (bio.AxisId("y"), bio.AxisId("x"))


def package_model(predictor: Predictor, authors: list[str], licence: str | None) -> Export:
    """A zip file, whose graph goes from raw pixels to the result of ``predict`` and is checked against that.

    Args:
        predictor: a model of images.
        authors: who made it.
        licence: its SPDX name.
    """
    spec = predictor.spec
    if len(spec.input_shape) != 3:
        raise refuse_format(f"bioimage.io takes models of images, and {spec.name} is none.")
    pipeline, axes = choose_pipeline(predictor), predictor.encoder.free_axes if spec.is_segmenter else {}
    graph = trace_module(pipeline, pipeline.draw_test_input(0), axes, axes).SerializeToString()
    images = pipeline.draw_test_input(1)
    output = OnnxRuntime(graph)(images)
    agreement, agrees = pipeline.compare(images, output)
    if not agrees:
        raise refuse_format(f"The package of {spec.name} disagrees with predict ({agreement}).")
    facts = _describe_use(predictor) | {"input_shape": list(images.shape[1:])}
    logger.disable("bioimageio")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        Path(scratch, "README.md").write_text(f"{model_card(spec)}\n{write_instructions(facts)}", "utf-8")
        Path(scratch, "model.onnx").write_bytes(graph)
        try:
            description = _describe(Path(scratch), predictor, images, output, facts, authors, licence)
        except ValidationError as error:
            where, problem = error.errors()[0]["loc"], error.errors()[0]["msg"][:200]
            raise UserError(f"bioimage.io refuses the model's {where}: {problem}.") from None
        save_bioimageio_package(description, output_path=(package := Path(scratch, "model.zip")))
        if isinstance(reloaded := load_description(package), InvalidDescr):
            raise UserError(f"The bioimage.io package is not valid: {reloaded.get_reason()}")
        return Export(package.read_bytes(), axes, agreement, facts)


def _describe_use(predictor: Predictor) -> dict[str, Any]:
    facts = describe_export(predictor)
    del facts["preprocessing"], facts["thresholds"]
    if not predictor.spec.is_segmenter:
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
    images: np.ndarray,
    output: np.ndarray,
    facts: dict[str, Any],
    authors: list[str],
    licence: Any,
) -> bio.ModelDescr:
    spec = predictor.spec
    tensors = {}
    if output.any():  # bioimage.io refuses a blank one
        for name, values in ((INPUT, images), (OUTPUT, output)):
            np.save(folder / f"{name}.npy", values)
            tensors[name] = bio.FileDescr(source=folder / f"{name}.npy")
    any_size = bio.ParameterizedSize(min=SMALLEST_SIDE_PX, step=1)
    space_in = [
        bio.SpaceInputAxis(id=axis, size=any_size if spec.is_segmenter else size)
        for axis, size in zip(SIDES, images.shape[2:], strict=True)
    ]
    space_out = [
        bio.SpaceOutputAxis(id=axis, size=bio.SizeReference(tensor_id=INPUT, axis_id=axis))
        for axis in (SIDES if spec.is_segmenter else ())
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
                test_tensor=tensors.get(INPUT),
            )
        ],
        outputs=[
            bio.OutputTensorDescr(
                id=OUTPUT,
                description=facts["output"],
                axes=[
                    bio.BatchAxis(size=1),
                    _channels(spec.classes or ["labels" if spec.is_segmenter else "value"]),
                    *space_out,
                ],
                data=bio.IntervalOrRatioDataDescr.model_validate({"type": output.dtype.name}),
                test_tensor=tensors.get(OUTPUT),
            )
        ],
        weights=bio.WeightsDescr(
            onnx=bio.OnnxWeightsDescr(source=folder / "model.onnx", opset_version=OPSET)
        ),
        config=bio.Config.model_validate({"cytozoo": facts}),
    )


def _channels(names: list[str]) -> bio.ChannelAxis:
    return bio.ChannelAxis(channel_names=names)
