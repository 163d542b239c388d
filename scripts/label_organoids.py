"""Makes model-labelled masks for the droplets in $CYTOZOO_DATA/spheroids/organoids/unlabelled.

    python scripts/label_organoids.py organoid_labels

A circular Hough transform proposes organoids, and SAM 2.1 outlines them. As in hand-drawn sets, specks and
the shadows of organoids far out of focus are background. It needs transformers, and downloads that model.
"""

import os
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

import zoo

RADII_PX = np.geomspace(6, 70, 30)
ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
RAYS = np.stack([np.sin(ANGLES), np.cos(ANGLES)])
# Slopes are of the logarithm of brightness, so that the dim rim of a droplet counts like its middle.
NOISE_SLOPE, CYST_SLOPE, SMALL_CYST_SLOPE, SOLID_SLOPE = 0.012, 0.025, 0.055, 0.09
SMALL_RADIUS_PX = 8.5
MIN_AGREEMENT = 0.85
# An organoid that the border cuts gets no proposal, and must not be learnt as background.
INNER = np.s_[48:-48, 48:-48]


def find_circles(slopes: np.ndarray) -> np.ndarray:
    """Rows of y, x, radius and vote, for circles across which it gets brighter outwards."""
    directions = slopes / np.hypot(np.hypot(*slopes), np.float32(NOISE_SLOPE))
    votes = np.zeros((len(RADII_PX), *slopes.shape[1:]), np.float32)
    for vote, radius in zip(votes, RADII_PX, strict=True):
        reach = int(1.2 * radius) + 3
        offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        distance = np.hypot(*offsets).clip(1)
        ring = np.exp(-0.5 * ((distance - radius) / (0.6 + 0.02 * radius)) ** 2)
        for direction, offset in zip(directions, offsets, strict=True):
            vote += cv2.filter2D(direction, -1, offset / distance * ring / ring.sum())
    size, y, x = np.nonzero((votes > 0.35) & (votes == ndimage.maximum_filter(votes, 5)))
    return np.column_stack([y, x, RADII_PX[size], votes[size, y, x]])


def sample_rays(plane: np.ndarray, centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(plane, centre[:, None, None] + RAYS[:, None] * reach[:, None], order=1)


def trace_edge(slopes: np.ndarray, circle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y on each ray where it gets brighter fastest near a circle, and the outward slope there."""
    reach = circle[2] * np.linspace(0.88, 1.12, 13)
    found = np.stack([sample_rays(slope, circle[:2], reach) for slope in slopes])
    outward = (found * RAYS[:, None]).sum(axis=0)
    # An edge that crosses the circle is another organoid's.
    outward *= outward > 0.9 * np.hypot(*found)
    radii = np.where(outward.any(axis=0), reach[outward.argmax(axis=0)], circle[2])
    radii = ndimage.gaussian_filter1d(ndimage.median_filter(radii, 7, mode="wrap"), 1.5, mode="wrap")
    return (circle[:2, None] + RAYS * radii)[::-1].T, outward.max(axis=0)


def find_least_slope(brightness: np.ndarray, circle: np.ndarray) -> float:
    """How sharp the edge of an organoid must be. A lumen vouches for it; a speck or a shadow has none."""
    profile = np.median(sample_rays(brightness, circle[:2], np.linspace(0, circle[2], 20)), axis=1)
    hollow = (np.maximum.accumulate(profile) - profile).max() > 0.04
    if circle[2] < SMALL_RADIUS_PX:
        return SMALL_CYST_SLOPE if hollow else np.inf
    return CYST_SLOPE if hollow else SOLID_SLOPE


def propose_edges(picture: np.ndarray) -> list[np.ndarray]:
    """The edges of organoids that are seen most of the way round. No two share a stretch of edge."""
    brightness = cv2.GaussianBlur(np.log(picture + np.float32(20)), (0, 0), 1.2)
    slopes = np.stack(np.gradient(brightness))
    candidates = []
    for circle in find_circles(slopes):
        edge, outward = trace_edge(slopes, circle)
        seen = np.clip(outward / NOISE_SLOPE, 0, 1)
        if seen.mean() > 0.75 and np.median(outward) > find_least_slope(brightness, circle):
            candidates.append((seen.mean() * circle[3] ** 0.5 * circle[2] ** 0.3, edge, seen))
    taken, edges = np.zeros_like(picture), []
    for _, edge, seen in sorted(candidates, key=lambda candidate: -candidate[0]):
        if np.mean(seen * (ndimage.map_coordinates(taken, edge.T[::-1], order=0) == 0)) > 0.6:
            cv2.polylines(taken, [edge.round().astype(np.int32)], True, 1, 5)
            edges.append(edge)
    return edges


def label_droplet(picture: np.ndarray, teacher: Any) -> np.ndarray:
    """Of two organoids that overlap, the smaller is on top."""
    labels = np.zeros(picture.shape, np.uint16)
    edges = sorted(propose_edges(picture), key=lambda edge: -np.ptp(edge, axis=0).prod())
    for label, edge in enumerate(edges, start=1):
        traced = cv2.fillPoly(np.zeros_like(picture), [np.int32(16 * edge)], 1, shift=4)
        left, top, width, height = cv2.boundingRect(traced)
        mask = teacher.predict(picture, boxes=[(left, top, left + width, top + height)]) > 0
        # Where organoids overlap, the teacher takes a part or both, and the traced edge is better.
        agrees = (mask & traced).sum() > MIN_AGREEMENT * (mask | traced).sum()
        labels[mask if agrees else traced > 0] = label
    return labels


def main(output: Path) -> None:
    teacher = zoo.load("sam2.tiny")
    for file in sorted(Path(os.environ["CYTOZOO_DATA"], "spheroids/organoids/unlabelled").iterdir()):
        picture = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        # The lowest bit is noise, and a sixth of the file.
        for folder, plane in ("images", picture & 0xFE), ("masks", label_droplet(picture, teacher)):
            (output / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(output / folder / f"{file.stem}.png"), plane[INNER])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
