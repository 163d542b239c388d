"""What attributions account for: the difference between an outcome and that of a baseline input."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from zoo.errors import UserError, nearest
from zoo.pretrained.predictor import Predictor
from zoo.processing.encoders.images import border_level
from zoo.processing.samples import Samples

if TYPE_CHECKING:
    from zoo.pretrained.segmenter import Segmenter

BACKGROUND_SAMPLES = 24
OUTCOMES = {
    "classification": "the probability of the class",
    "regression": "the predicted number",
    "forecasting": "the mean logarithm of the forecast sizes",
    "segmentation": "the share of the picture that is taken for objects",
    "detection": "the share of the picture that is taken for objects, weighted by their scores",
}


@dataclass(frozen=True)
class AttributionTarget:
    predictor: Predictor
    inputs: np.ndarray
    """Encoded."""
    baselines: np.ndarray
    """For each input, what stands for knowing nothing of it."""
    background: np.ndarray
    """Several such, for the methods that average over them."""
    classes: np.ndarray
    """For each input, the class whose probability is explained."""
    network: Any = None
    """The task that takes ``inputs``, if that is not the predictor's own."""

    @property
    def task(self) -> Any:
        return self.network or self.predictor.module

    @property
    def is_image(self) -> bool:
        return self.inputs.ndim == 4

    @property
    def description(self) -> str:
        baseline = "an empty picture" if self.is_image else "the average sample"
        return f"Explained is {OUTCOMES[self.predictor.spec.kind]}, against that for {baseline}."

    def outcome_of_tensors(self, inputs: Any, classes: Any) -> Any:
        return self.task.outcome(self.task.infer(inputs), classes)

    def outcome(self, inputs: np.ndarray) -> np.ndarray:
        """One number for each of ``inputs``, which stand in the place of ``self.inputs``."""
        if self.predictor.spec.task is None:
            return self.predictor.runtime(inputs)[np.arange(len(inputs)), self.classes]
        import torch

        with torch.no_grad():
            return self.outcome_of_tensors(torch.from_numpy(inputs), torch.from_numpy(self.classes)).numpy()


def choose_target(
    predictor: Predictor, explained: Samples, others: Samples, class_name: str | None
) -> AttributionTarget:
    """``others``, in random order, show what is ordinary."""
    network = None
    if explained.targets is not None:
        inputs = np.stack(
            [_crop_median_object(cast("Segmenter", predictor), *pair) for pair in explained.pairs]
        )
        baselines = background = np.zeros_like(inputs)
    elif (inputs := predictor.encoder(explained.inputs)).ndim == 4:
        if (predictor.spec.task or {}).get("intensities"):
            inputs, network = _normalise_once(predictor.module, inputs)
        baselines = background = np.zeros_like(inputs) + border_level(inputs)
    else:
        ordinary = predictor.encoder(others.inputs)
        baselines, background = np.zeros_like(inputs) + ordinary.mean(axis=0), ordinary[:BACKGROUND_SAMPLES]
    classes = _choose_classes(predictor, inputs, class_name)
    return AttributionTarget(predictor, inputs, baselines, background, classes, network)


def _normalise_once(task: Any, images: np.ndarray) -> tuple[np.ndarray, Any]:
    """The normalised images, and a task for them. Normalising each step would undo a picture's fading."""
    import torch

    rest = copy.deepcopy(task)
    rest.normalise = torch.nn.Identity()
    return task.normalise(torch.from_numpy(images)).numpy(), rest


def _choose_classes(predictor: Predictor, inputs: np.ndarray, class_name: str | None) -> np.ndarray:
    if predictor.spec.kind != "classification":
        if class_name is not None:
            raise UserError("target= names a class, and this model has none. Leave it out.")
        return np.zeros(len(inputs), np.int64)
    if class_name is None:
        return predictor.runtime(inputs).argmax(axis=1)
    if class_name not in (known := predictor.classes):
        raise UserError(f"target: the model has no class '{class_name}'. {nearest(class_name, known)}")
    return np.full(len(inputs), known.index(class_name))


def _crop_median_object(predictor: "Segmenter", image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The surroundings of the object of median area, at the scale and size that the network learnt from."""
    import cv2

    ids, areas = np.unique_counts(labels[labels > 0])
    centre, zoom = np.array(labels.shape) / 2, 1.0
    if len(ids):
        middling = np.argsort(areas)[len(ids) // 2]
        centre = np.argwhere(labels == ids[middling]).mean(axis=0)
        diameter_px = 2 * np.sqrt(areas[middling] / np.pi)
        zoom = (predictor.encoder.diameter_px or diameter_px) / diameter_px
    _, height, width = predictor.spec.input_shape
    move = np.array([[zoom, 0, width / 2 - zoom * centre[1]], [0, zoom, height / 2 - zoom * centre[0]]])
    return cv2.warpAffine(predictor.encoder([image])[0, 0], move, (width, height))[None]
