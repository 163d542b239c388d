"""An image model as a bioimage.io package."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from bioimageio.spec import InvalidDescr, load_description, save_bioimageio_package
from bioimageio.spec.model import v0_5 as bio
from loguru import logger
from pydantic import ValidationError

from zoo.errors import UserError
from zoo.pretrained.card import model_card
from zoo.pretrained.predictor import Predictor
from zoo.workflows.exporting.graphs import OPSET, Export, metadata, onnx_graph, probe

SIZE_STEP_PX = 32  # which every network here can halve as often as it needs to


def write_package(path: Path, predictor: Predictor, authors: list[str], licence: str | None) -> Export:
    if len(predictor.spec.input_shape) != 3:
        raise UserError(
            f"bioimage.io takes models of images, and {predictor.spec.name} is none. Use format=onnx."
        )
    graph = onnx_graph(predictor.module, predictor)
    logger.disable("bioimageio")
    with tempfile.TemporaryDirectory() as folder:
        try:
            description = _describe(Path(folder), predictor, graph, authors, licence)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(
                f"bioimage.io refuses the model's {problem['loc']}: {problem['msg'][:200]}."
            ) from None
        save_bioimageio_package(description, output_path=path)
    if isinstance(reloaded := load_description(path), InvalidDescr):
        raise UserError(f"The bioimage.io package is not valid: {reloaded.get_reason()}")
    return graph


def _describe(
    folder: Path, predictor: Predictor, graph: Export, authors: list[str], licence: Any
) -> bio.ModelDescr:
    spec, example = predictor.spec, probe(predictor, 1)
    result = predictor.module.run(example)
    np.save(folder / "input.npy", example)
    np.save(folder / "output.npy", result)
    (folder / "model.onnx").write_bytes(graph.content)
    (folder / "README.md").write_text(model_card(spec), "utf-8")
    batch = bio.BatchAxis(size=None if 0 in graph.free_axes else 1)
    sides = dict(zip(map(bio.AxisId, "yx"), spec.input_shape[1:], strict=True))
    source, product = bio.TensorId("input"), bio.TensorId("output")
    space_in = [
        bio.SpaceInputAxis(
            id=axis, size=bio.ParameterizedSize(min=size, step=SIZE_STEP_PX) if 2 in graph.free_axes else size
        )
        for axis, size in sides.items()
    ]
    space_out = [
        bio.SpaceOutputAxis(id=axis, size=bio.SizeReference(tensor_id=source, axis_id=axis)) for axis in sides
    ]
    outputs = (
        spec.classes if spec.kind == "classification" else [f"map_{at + 1}" for at in range(result.shape[1])]
    )
    return bio.ModelDescr(
        name=re.sub(r"[^A-Za-z0-9_]", " ", f"cytozoo {spec.name}")[:64],
        description=spec.description or f"A cytozoo model for {spec.kind}.",
        authors=[bio.Author(name=name) for name in authors],
        license=licence,
        documentation=bio.FileDescr(source=folder / "README.md"),
        inputs=[
            bio.InputTensorDescr(
                id=source,
                axes=[batch, _channels(predictor.encoder.channels), *space_in],
                test_tensor=bio.FileDescr(source=folder / "input.npy"),
            )
        ],
        outputs=[
            bio.OutputTensorDescr(
                id=product,
                axes=[batch, _channels(outputs), *(space_out if result.ndim == 4 else [])],
                test_tensor=bio.FileDescr(source=folder / "output.npy"),
            )
        ],
        weights=bio.WeightsDescr(
            onnx=bio.OnnxWeightsDescr(source=folder / "model.onnx", opset_version=OPSET)
        ),
        config=bio.Config.model_validate({"cytozoo": metadata(predictor)}),
    )


def _channels(names: list[str]) -> bio.ChannelAxis:
    return bio.ChannelAxis(channel_names=names)
