"""Joins the sections of neighbouring planes into nuclei.

Sections that overlap are offered to each other, the brightest and best aligned first, so that each
nucleus grows from its middle and meets its neighbours last. An offer is taken when the evidence says
that the two bodies are one. Everything is measured against the stack's own typical nucleus, so the
distance between planes need not be known.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from zoo.assays.nuclei.sections import measure_overlaps, measure_sections
from zoo.assays.nuclei.settings import NucleiSettings

_LEAST_CONTAINED = 0.25
_ALIGNED_RADII = 0.25
_LEAST_LOG_ODDS = 0.4
"""A chance of 60%. At even odds, false joins outnumber false splits and counts run low."""
_DEEPEST_WAIST = 0.5
"""No nucleus is an hourglass. Two exactly in line are too rare for the weights to have learnt that."""
_LEAST_OF_A_TYPE, _LEAST_SHARE_OF_A_TYPE = 5, 0.15
_BRIDGING_DEPTH_PLANES = 3
"""In nuclei this deep, one plane in which the segmenter missed a section is bridged."""


class Overlap(NamedTuple):
    """Two sections that overlap, with the lesser brightness and light of the two."""

    section: int
    section_next: int
    skipped_plane: int | None
    contained: float
    brightness: float
    light: float


class MergeFeatures(NamedTuple):
    """What is known of two bodies that touch along z, at the two sections where they do."""

    contained: float
    """The share of the smaller section that the other covers."""
    sideways: float
    """How far apart the bodies' centres are within a plane, against the stack's usual drift (log)."""
    apart: float
    """How far apart they are along z, in depths."""
    apart_if_coarse: float
    """That again over the depth: it says more where a nucleus spans few planes."""
    dimming: float
    """How much dimmer it is where they touch than in the dimmer one's middle (log), times `apart`."""
    waist: float
    """The same for the sections' light, which also falls where they narrow."""
    light: float
    """The lesser one's brightest section against a typical one (log). A tip is no nucleus of its own."""
    aligned_share: float
    """How many of the stack's overlaps are concentric (log). Few means that most are chance."""


# A logistic regression's, as scripts/fit_nuclei_joining.py prints them.
WEIGHTS = MergeFeatures(
    contained=1.5,
    sideways=-2.5,
    apart=-0.7,
    apart_if_coarse=-3.2,
    dimming=-4.9,
    waist=-0.4,
    light=-0.9,
    aligned_share=1.0,
)
INTERCEPT = 5.8


@dataclass(slots=True)
class Cluster:
    """Sections that have been joined so far. Light is area times brightness."""

    sections: list[int]
    planes: set[int]
    centre: tuple[float, ...]
    """z, y and x, weighted by light."""
    light: float
    most_light: float
    most_area: float
    most_brightness: float

    def absorb(self, other: "Cluster") -> None:
        share = other.light / (self.light + other.light)
        self.centre = tuple(a + share * (b - a) for a, b in zip(self.centre, other.centre, strict=True))
        self.sections += other.sections
        self.planes |= other.planes
        self.light += other.light
        self.most_light = max(self.most_light, other.most_light)
        self.most_area = max(self.most_area, other.most_area)
        self.most_brightness = max(self.most_brightness, other.most_brightness)


@dataclass(frozen=True)
class StackStatistics:
    """What is usual in one stack."""

    light: float
    """Of a section."""
    drift_radii: float
    """Of a nucleus's centre, from one plane to the next."""
    aligned_share: float
    depth_planes: float = 1


@dataclass(frozen=True)
class Stitching:
    nucleus: pl.Series
    """For each section, a number that those of one nucleus share."""
    reason: pl.Series
    """Why its nucleus is dropped, or null."""
    depth_planes: float | None


MergeRule = Callable[[MergeFeatures, Cluster, Cluster], bool]


def is_one_nucleus(evidence: MergeFeatures, first: Cluster, second: Cluster) -> bool:
    if evidence.waist > _DEEPEST_WAIST:
        return False
    log_odds = INTERCEPT + sum(weight * value for weight, value in zip(WEIGHTS, evidence, strict=True))
    return log_odds > _LEAST_LOG_ODDS


def stitch_sections(
    labels: np.ndarray, stain: np.ndarray, settings: NucleiSettings, judge: MergeRule = is_one_nucleus
) -> Stitching:
    """The nucleus of each section of the (Z, Y, X) `labels`, in the order of `measure_sections`."""
    sections = measure_sections(labels, {"brightness": stain})
    if len(labels) == 1 or sections.is_empty():
        return Stitching(sections["section"], pl.Series([None] * len(sections), dtype=pl.String), None)
    sections = sections.with_columns(_subtract_background(labels, stain))
    links = _list_overlaps(labels, sections, step=1)
    typical = _measure_stack(sections, links)
    depth = settings.depth_planes or _estimate_depth(sections, links, typical)
    if depth >= _BRIDGING_DEPTH_PLANES:
        links = pl.concat([links, _list_overlaps(labels, sections, step=2)])

    nucleus = np.empty(len(sections), np.int64)
    for number, body in enumerate(
        _merge_greedily(sections, links, replace(typical, depth_planes=depth), judge)
    ):
        nucleus[body.sections] = number
    sections = sections.with_columns(nucleus=nucleus)
    return Stitching(sections["nucleus"], _reasons_to_drop(sections, depth, settings), depth)


def _reasons_to_drop(sections: pl.DataFrame, depth_planes: float, settings: NucleiSettings) -> pl.Series:
    planes, brightness = pl.n_unique("plane").over("nucleus"), pl.col("brightness")
    # Light fades with depth, so a deep plane sets its own standard.
    usual = (
        brightness.quantile(0.75)
        .over("plane")
        .clip(upper_bound=_interquartile_mean(*sections["brightness", "area"]))
    )
    volume = pl.sum("area").over("nucleus")
    usual_volume = volume.filter(pl.col("nucleus").is_first_distinct()).median()
    is_small = 100 * volume < settings.min_volume_percent * usual_volume
    # Many small objects that are as bright as the large ones are another type of cell.
    is_lit = is_small & (brightness.max().over("nucleus") > usual / 2)
    lit, nuclei = pl.col("nucleus").filter(is_lit).n_unique(), pl.n_unique("nucleus")
    is_cell_type = (lit >= _LEAST_OF_A_TYPE) & (lit > _LEAST_SHARE_OF_A_TYPE * nuclei)
    return sections.select(
        pl.when(is_lit & is_cell_type)
        .then(None)
        .when(100 * planes < settings.min_depth_percent * depth_planes)
        .then(pl.lit("too thin"))
        .when((planes == 1) & (100 * brightness < settings.min_brightness_percent * usual))
        .then(pl.lit("out of focus"))
        .when(is_small)
        .then(pl.lit("a speck"))
    ).to_series()


def _subtract_background(labels: np.ndarray, stain: np.ndarray) -> pl.Expr:
    """The contrast, also of dark nuclei. Always positive, since its logarithm is taken."""
    outside = stain[labels == 0]
    background = float(np.nanmedian(outside)) if outside.size else 0.0
    brightness = (pl.col("brightness") - background).fill_nan(0).fill_null(0)
    brightness = pl.when(brightness.median() < 0).then(-brightness).otherwise(brightness)
    return brightness.clip((brightness.max() / 1000).clip(1e-30))


def _list_overlaps(labels: np.ndarray, sections: pl.DataFrame, step: int) -> pl.DataFrame:
    """The overlaps worth a look, in the order in which they are offered."""
    area, area_next = pl.col("area"), pl.col("area_next")
    squared = (pl.col("y") - pl.col("y_next")) ** 2 + (pl.col("x") - pl.col("x_next")) ** 2
    offset_radii = (squared * math.pi / pl.max_horizontal(area, area_next)).sqrt()
    light = pl.min_horizontal(area * pl.col("brightness"), area_next * pl.col("brightness_next"))
    return (
        measure_overlaps(labels, sections, step)
        .sort(light * (-4 * offset_radii**2).exp(), descending=True, maintain_order=True)
        .select(
            "section",
            "section_next",
            skipped_plane=pl.when(step > 1).then(pl.col("plane") + 1),
            contained=pl.col("shared") / pl.min_horizontal(area, area_next),
            brightness=pl.min_horizontal("brightness", "brightness_next"),
            light=light,
            offset_radii=offset_radii,
        )
        .filter(pl.col("contained") > _LEAST_CONTAINED)
    )


def _merge_greedily(
    sections: pl.DataFrame, links: pl.DataFrame, typical: StackStatistics, judge: MergeRule
) -> list[Cluster]:
    columns = sections.select("section", "plane", "y", "x", "area", "brightness")
    body_of = [
        Cluster([section], {plane}, (plane, y, x), area * brightness, area * brightness, area, brightness)
        for section, plane, y, x, area, brightness in columns.iter_rows()
    ]
    for link in map(Overlap._make, links.select(Overlap._fields).iter_rows()):
        first, second = body_of[link.section], body_of[link.section_next]
        if first is second or link.skipped_plane in first.planes or link.skipped_plane in second.planes:
            continue
        if judge(_compute_features(first, second, link, typical), first, second):
            first.absorb(second)
            for member in second.sections:
                body_of[member] = first
    return [body for section, body in enumerate(body_of) if body.sections[0] == section]


def _compute_features(
    first: Cluster, second: Cluster, link: Overlap, typical: StackStatistics
) -> MergeFeatures:
    apart = abs(first.centre[0] - second.centre[0]) / typical.depth_planes
    lesser_light = min(first.most_light, second.most_light)
    return MergeFeatures(
        contained=link.contained,
        sideways=math.log1p(_lateral_offset_radii(first, second) / typical.drift_radii),
        apart=apart,
        apart_if_coarse=apart / typical.depth_planes,
        dimming=apart * math.log(min(first.most_brightness, second.most_brightness) / link.brightness),
        waist=apart * math.log(lesser_light / link.light),
        light=math.log(lesser_light / typical.light),
        aligned_share=math.log(typical.aligned_share),
    )


def _lateral_offset_radii(first: Cluster, second: Cluster) -> float:
    radius = math.sqrt(max(first.most_area, second.most_area) / math.pi)
    return math.dist(first.centre[1:], second.centre[1:]) / radius


def _measure_stack(sections: pl.DataFrame, links: pl.DataFrame) -> StackStatistics:
    offsets = links["offset_radii"].to_numpy()
    # A few imagined links steady what a stack with hardly any would give.
    offsets = np.concatenate([offsets, [0.1, 0.2, 0.3, 0.4]])
    return StackStatistics(
        light=_interquartile_mean(sections["area"] * sections["brightness"], weights=sections["area"]),
        drift_radii=0.02 + float(np.median(offsets[offsets < 2 * _ALIGNED_RADII])),
        aligned_share=float(np.mean(offsets < _ALIGNED_RADII)),
    )


def _estimate_depth(sections: pl.DataFrame, links: pl.DataFrame, typical: StackStatistics) -> float:
    """How many of its brightest section would give a nucleus's light. Faint tips hardly move this."""

    def is_plainly_one(evidence: MergeFeatures, first: Cluster, second: Cluster) -> bool:
        no_waist = evidence.waist <= 0.25 * evidence.apart
        return (
            no_waist and _lateral_offset_radii(first, second) < 0.5 and first.planes.isdisjoint(second.planes)
        )

    bodies = _merge_greedily(sections, links, typical, is_plainly_one)
    return _interquartile_mean(
        [body.light / body.most_light for body in bodies], [body.most_area for body in bodies]
    )


def _interquartile_mean(values: ArrayLike, weights: ArrayLike) -> float:
    """The weighted mean between the quartiles."""
    shares = np.linspace(0.25, 0.75, 21)
    return float(
        np.quantile(np.asarray(values), shares, weights=np.asarray(weights), method="inverted_cdf").mean()
    )
