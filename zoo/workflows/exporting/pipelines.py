"""Image models with their preprocessing and postprocessing inside, from raw pixels to the result.

Each takes and gives a batch of one. They restate the predictors in traceable operations, and the export
compares the two.
"""

import math
from typing import Generic

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.pretrained.channel_segmenter import DIAMETER_PX, SMALL_PX, WALL_DEPTH
from zoo.pretrained.predictor import E, Predictor
from zoo.pretrained.segmenter import LARGEST_SPECK, SMALLEST_DIAMETER_PX, Segmenter
from zoo.processing.encoders.channel import BINNING, FAINTEST, ChannelEncoder
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.encoders.planes import PlaneEncoder
from zoo.processing.instances.decoding import logit
from zoo.processing.instances.diameter import COARSE_HANDICAP, DOUBTFUL, MEASURABLE_PX, MOST_ZOOMS, SURE
from zoo.processing.instances.flow_targets import FLOW_X, FLOW_Y, FOREGROUND, SIZE, SIZE_UNIT_PX
from zoo.processing.instances.inference import BEST_RANGE, LEAST_LIT_PX, SIDE_MULTIPLE, SMALLEST_FAIR
from zoo.workflows.exporting.flow_following import decode_fields, enlarge_labels, measure_diameter
from zoo.workflows.exporting.graphs import TOLERANCE, probe, refuse_format
from zoo.workflows.exporting.preprocessing import (
    crop_blank_border,
    may_be_inverted,
    normalise_intensity,
    restore_border,
)
from zoo.workflows.exporting.traceable import (
    count_up,
    keep_labels,
    measure_shape,
    reduce_by_label,
    resample,
    take_border,
    take_median,
    take_quantile,
)

SIZING_THRESHOLDS = {"foreground": 0.5, "score": 0.4}
SIZING_AREA_PX = 4.0
LEAST_IOU = 0.8


class Pipeline(nn.Module, Generic[E]):
    """A predictor as one module, with the means to check it against that predictor."""

    def __init__(self, predictor: Predictor[E]) -> None:
        super().__init__()
        self.predictor, self.task, self.encoder = predictor, predictor.module, predictor.encoder

    def draw_test_input(self, seed: int) -> np.ndarray:
        raise NotImplementedError

    def compare(self, images: np.ndarray, output: np.ndarray) -> tuple[dict[str, float | None], bool]:
        """How well ``output`` agrees with the predictor's for ``images``, and whether that will do."""
        raise NotImplementedError


class CellPipeline(Pipeline[ImageEncoder]):
    """From a cell's picture, of the size of the encoder's field, to class probabilities."""

    def draw_test_input(self, seed: int) -> np.ndarray:
        size = self.encoder.field_px[::-1]
        return np.stack([cv2.resize(plane, size) for plane in probe(self.predictor, 1, seed=seed)[0]])[None]

    def compare(self, images: np.ndarray, output: np.ndarray) -> tuple[dict[str, float | None], bool]:
        difference = float(np.abs(output - self.task.run(self.encoder(images))).max())
        return {"largest_difference": difference}, difference <= TOLERANCE

    def forward(self, images: Tensor) -> Tensor:
        if self.encoder.low_bits:
            images = torch.where((images % 16).sum() == 0, images / 16, images)
        # Resizing is linear, so what it makes of the identity is its matrix.
        rows, columns = (
            torch.tensor(cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_AREA))
            for old, new in zip(self.encoder.field_px, self.encoder.size_px, strict=True)
        )
        return self.task.infer(rows @ images @ columns.T)


class SegmenterPipeline(Pipeline[PlaneEncoder]):
    def __init__(self, predictor: Segmenter) -> None:
        super().__init__(predictor)
        self.thresholds = predictor.thresholds

    def draw_test_input(self, seed: int) -> np.ndarray:
        """Noisy discs of the size that the model knows. Each seed gives another shape of image."""
        rng, radius = np.random.default_rng(seed), max(4, round(self.encoder.object_px / 2))
        rows, columns, pitch = 2 + seed, 2 + 2 * seed, max(4 * radius, 32)
        discs = np.zeros((rows * pitch, columns * pitch), np.float32)
        for place in np.ndindex(columns, rows):
            centre = (np.add(place, 0.5) * pitch + rng.uniform(-0.5, 0.5, 2) * radius).astype(int)
            cv2.circle(discs, centre.tolist(), radius, (rng.uniform(300, 500),), -1)
        image = rng.normal(1000 + self.encoder.polarity * cv2.GaussianBlur(discs, (0, 0), 1), 10)
        return image.astype(np.float32)[None, None]

    def compare(self, images: np.ndarray, output: np.ndarray) -> tuple[dict[str, float | None], bool]:
        own, theirs = self.predictor.predict(images[0, 0]) > 0, output[0, 0] > 0
        iou = float((own & theirs).sum() / union) if (union := (own | theirs).sum()) else None
        return {"foreground_iou": iou}, iou is None or iou >= LEAST_IOU


class FieldPipeline(SegmenterPipeline):
    """From a field of view to a label image, as ``Segmenter`` does."""

    def forward(self, images: Tensor) -> Tensor:
        content, corner = crop_blank_border(images[0, 0])
        bright = -content if self.encoder.dark_objects else content
        labels = self._segment(*self._find_polarity_and_size(bright))
        return restore_border(labels, corner, measure_shape(images[0, 0])).int()[None, None]

    def _find_polarity_and_size(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """The normalised plane with its objects bright, and their diameter."""
        plane, usual = normalise_intensity(raw)[0], torch.tensor(float(self.encoder.object_px))
        best = self._search_scales(plane)
        if self.thresholds.get("either_polarity"):
            negative, is_clear = normalise_intensity(-raw)
            dark = self._search_scales(negative)
            is_inverted = may_be_inverted(raw) & is_clear & (dark[0] >= DOUBTFUL) & (dark[0] > best[0])
            plane, best = torch.where(is_inverted, negative, plane), torch.where(is_inverted, dark, best)
        if not self.thresholds["find_size"]:
            return plane, usual
        return plane, torch.where(best[0] >= DOUBTFUL, best[1] / best[2], usual)

    def _segment(self, plane: Tensor, diameter: Tensor) -> Tensor:
        shape, diameter = measure_shape(plane), diameter.clamp(min=SMALLEST_DIAMETER_PX)
        scale = self._choose_scale(shape, diameter)
        zoomed = (shape * scale / SIDE_MULTIPLE).round().clamp(min=1) * SIDE_MULTIPLE
        fields = self._average_orientations(resample(plane, zoomed))
        area = math.pi / 4 * diameter**2
        shares = [
            (self.thresholds[f"{name}_px"] / area).clamp(max=LARGEST_SPECK).clamp(min=self.thresholds[name])
            for name in ("area", "border_area")
        ]
        labels = decode_fields(fields, self.thresholds, torch.stack(shares) * area * (zoomed / shape).prod())
        labels = enlarge_labels(labels, fields[FOREGROUND] - logit(self.thresholds["foreground"]), shape)
        is_lit = reduce_by_label(labels, plane) ** 2 > LEAST_LIT_PX * reduce_by_label(labels, plane**2)
        return keep_labels(labels, is_lit)

    def _predict_fields(self, plane: Tensor) -> Tensor:
        return self.task.infer((3 * plane[None, None]).asinh() / 2)[0]

    def _average_orientations(self, plane: Tensor) -> Tensor:
        """Test-time augmentation with the first two of the predictor's orientations."""
        turned = self._predict_fields(plane.flip(0, 1).T).transpose(1, 2).flip(1, 2)
        flows = torch.stack([-turned[FLOW_X], -turned[FLOW_Y]])
        restored = torch.cat([turned[:FLOW_Y], flows, turned[FLOW_X + 1 :]])
        return (self._predict_fields(plane) + restored) / 2

    def _choose_scale(self, shape: Tensor, diameter: Tensor) -> Tensor:
        if (learnt := self.encoder.diameter_px) is None:
            return torch.tensor(1.0)
        best = (diameter / learnt).clamp(BEST_RANGE[0], self.thresholds["largest"]) * learnt / diameter
        least = torch.minimum(SMALLEST_FAIR * learnt / diameter, best)
        return torch.maximum(torch.minimum(best, (self.encoder.budget_px / shape.prod()).sqrt()), least)

    def _search_scales(self, plane: Tensor) -> Tensor:
        """As ``find_diameter`` does, but on the whole image, and with every branch computed."""
        scales = map(torch.tensor, (1 / 2, 1.0, 1 / 8))
        half, whole, coarse = (self._estimate_size(plane, scale) for scale in scales)
        best = torch.where(whole[0] > half[0], whole, half)
        best = torch.where(coarse[0] > best[0] + COARSE_HANDICAP, coarse, best)
        best = torch.where(half[0] < SURE, best, half)
        is_found = best[0] >= DOUBTFUL
        for _ in range(MOST_ZOOMS):
            is_large = is_found & (best[1] > MEASURABLE_PX)
            # Where its result will not be used, this look is made too small to cost anything.
            farther = self._estimate_size(plane, is_large * best[2] * SIZE_UNIT_PX / best[1].clamp(min=1))
            best = torch.where(is_large & (farther[0] > DOUBTFUL), farther, best)
        return best

    def _estimate_size(self, plane: Tensor, scale: Tensor) -> Tensor:
        """The network's certainty at ``scale``, the diameter that it sees there, and the scale."""
        fields = self._predict_fields(resample(plane, (measure_shape(plane) * scale).round().clamp(min=2)))
        labels = decode_fields(fields, SIZING_THRESHOLDS, torch.full((2,), SIZING_AREA_PX))
        inside, measured = labels > 0, measure_diameter(labels)
        guessed = SIZE_UNIT_PX * 2 ** take_median(fields[SIZE], inside)
        lengths = (fields[FLOW_Y] ** 2 + fields[FLOW_X] ** 2).sqrt()
        certainty = (lengths * inside).sum() / inside.float().sum().clamp(min=1)
        seen = torch.where(guessed > MEASURABLE_PX, torch.maximum(guessed, measured), measured)
        return torch.stack([certainty, seen, scale])


class ChannelPipeline(SegmenterPipeline):
    """From a lone frame of a flow channel to a label image, as ``ChannelSegmenter`` does."""

    def forward(self, images: Tensor) -> Tensor:
        frame = images[0, 0].nan_to_num(0, 0, 0)
        height, width = measure_shape(frame).unbind()
        by_row = frame.sort(dim=1).values.index_select(1, (width / 2).long().reshape(1))
        level = take_quantile(take_border(frame).sort().values, 0.5)
        background = torch.where(width >= 1.5 * height, by_row, level)
        difference = frame - background
        coarse, fine = (self._segment(difference, binning) for binning in (BINNING, 1))
        labels = torch.where(measure_diameter(coarse) < SMALL_PX * BINNING, fine, coarse)
        return _drop_chip_flaws(labels, difference, background).int()[None, None]

    def _segment(self, difference: Tensor, binning: int) -> Tensor:
        whole = functional.pad(difference[None, None], (0, binning - 1, 0, binning - 1), "replicate")
        binned = functional.avg_pool2d(whole, binning)
        inputs = (binned * 8 / binned.abs().max().clamp(min=1e-30)).asinh() / 2
        turned = self.task.infer(inputs.flip(2, 3))[0].flip(1, 2)
        restored = torch.cat([turned[:FLOW_Y], -turned[FLOW_Y : FLOW_X + 1], turned[FLOW_X + 1 :]])
        fields = (self.task.infer(inputs)[0] + restored) / 2
        least_shares = torch.tensor([self.thresholds["area"], self.thresholds["border_area"]])
        labels = decode_fields(fields, self.thresholds, least_shares * math.pi / 4 * DIAMETER_PX**2)
        found = enlarge_labels(labels, (fields[FOREGROUND] / 2).tanh(), measure_shape(labels) * binning)
        height, width = measure_shape(difference).long().unbind()
        return found.index_select(0, count_up(height)).index_select(1, count_up(width))


def choose_pipeline(predictor: Predictor) -> Pipeline:
    """By the encoder's exact class: a pipeline restates what that does, and a subclass may do otherwise."""
    pipelines: dict[tuple[str, type], type[Pipeline]] = {
        ("classification", ImageEncoder): CellPipeline,
        ("regression", ImageEncoder): CellPipeline,
        ("segmentation", PlaneEncoder): FieldPipeline,
        ("segmentation", ChannelEncoder): ChannelPipeline,
    }
    if (pipeline := pipelines.get((predictor.spec.kind, type(predictor.encoder)))) is None:
        raise refuse_format(
            f"A bioimage.io package cannot hold all that {predictor.spec.name} does from a raw image to its "
            "result, so it would disagree with predict.",
            "Use format=onnx, which gives the network alone.",
        )
    return pipeline(predictor)


def _drop_chip_flaws(labels: Tensor, difference: Tensor, background: Tensor) -> Tensor:
    """Without what is faint, or lies beyond straight walls. ``background`` has one value for each row."""
    level, height = take_quantile(background[:, 0].sort().values, 0.5), measure_shape(labels)[0]
    depth = level - (background + difference).min()
    is_strong = reduce_by_label(labels, difference.abs(), "amax") > FAINTEST * depth
    rows, is_wall = count_up(height.long()).float()[:, None], background < level - WALL_DEPTH * depth
    first, last = torch.where(is_wall, rows, height).min(), (rows * is_wall).max()
    has_walls = (first < height / 2) & (height / 2 < last)
    ones = torch.ones_like(difference)
    middles = reduce_by_label(labels, rows * ones) / reduce_by_label(labels, ones).clamp(min=1)
    return keep_labels(labels, is_strong & (~has_walls | ((first < middles) & (middles < last))))
