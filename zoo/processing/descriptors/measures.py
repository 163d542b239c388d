"""The descriptors, by family. All but ``level`` are the same at any gain and offset.

Most are logarithms or roots, with a floor at about their noise, so that they scatter alike in every class.
"""

from collections.abc import Callable, Iterator

import numpy as np

from zoo.processing.descriptors.close_ups import PLACES, SIDE_PX, CloseUps, as_shares

Measures = Iterator[tuple[str, np.ndarray]]
"""Each name with its values. The name has a pair of braces for each axis after the cells'."""
LEVEL = "level"
HARMONIC_FLOORS = {1: 0.01, 2: 0.03, 3: 0.01, 4: 0.005, 5: 0.005, 7: 0.003, 10: 0.003, 15: 0.002, 22: 0.002}
"""By the lowest harmonic of each band."""
PERCENTILES = [2, 10, 25, 50, 75, 90, 98]
TEXTURE_SCALES_PX = {"fine": 0.9, "medium": 1.8, "coarse": 3.6}


def measure_size(cells: CloseUps) -> Measures:
    radii = np.sort(cells.outlines.radii, axis=1)
    yield "area", np.log((radii**2).mean(axis=1))
    for name, place in {"least": 3, "median": radii.shape[1] // 2, "greatest": -4}.items():
        yield f"{name}_radius", np.log(radii[:, place])


def measure_shape(cells: CloseUps) -> Measures:
    """Fourier descriptors of the outline, and its departures from a circle and from an ellipse."""
    radii, points, edges = cells.outlines.radii, cells.outlines.points, cells.outlines.edges
    logs, rays = np.log(radii), radii.shape[1]
    power = np.abs(np.fft.rfft(logs) / rays) ** 2
    bands = np.sqrt(np.add.reduceat(power, list(HARMONIC_FLOORS), axis=1))
    yield "fourier_band{}", np.log(bands + list(HARMONIC_FLOORS.values()))
    yield "elongation", bands[:, 1]
    yield "radius_range", np.ptp(logs, axis=1)
    yield "spike", logs.max(axis=1) - np.median(logs, axis=1)
    yield "dent", np.median(logs, axis=1) - logs.min(axis=1)
    asymmetry = np.abs(logs - np.roll(logs, rays // 2, axis=1))
    yield "mean_asymmetry", np.log(asymmetry.mean(axis=1) + 0.01)
    yield "greatest_asymmetry", np.log(asymmetry.max(axis=1) + 0.02)
    girth = np.abs(points - np.roll(points, 1, axis=1)).sum(axis=1) / np.pi
    widths = np.ptp((points.T[..., None] * np.exp(-1j * np.pi * np.arange(16) / 16)).real, axis=0)
    yield "feret_ratio", np.log(widths.max(axis=1) / widths.min(axis=1))
    yield "non_circularity", np.log(np.abs(girth / np.sqrt(4 * (radii**2).mean(axis=1)) - 1) + 0.01)
    yield "non_convexity", np.log(np.abs(girth / widths.mean(axis=1) - 1) + 0.005)
    spectrum = np.fft.rfft(radii**-2)
    spectrum[:, [0, 2]] = 0  # which are all that an ellipse has
    yield "non_ellipticity", np.log(np.abs(np.fft.irfft(spectrum) * radii**2).mean(axis=1) + 0.01)
    yield "edge_steepness", np.log(edges.mean(axis=1))
    yield "edge_variation", edges.std(axis=1) / edges.mean(axis=1)


def measure_radial_profile(cells: CloseUps) -> Measures:
    shells = _weigh_bands(cells.depth, 0.1, 1.1, 6)
    means = cells.near @ shells
    yield "mean_c{}_shell{}", means
    yield "slope_c{}_shell{}", np.diff(means)
    yield "sd_c{}_shell{}", np.log(np.sqrt((cells.near**2 @ shells - means**2).clip(0)) + 0.03)


def measure_angular_profile(cells: CloseUps) -> Measures:
    """The magnitudes of each shell's circular harmonics."""
    shells, varying = _weigh_bands(cells.depth, 0.2, 0.7, 3), cells.near - cells.average(cells.near)
    waves = np.exp(1j * np.outer(np.angle(PLACES), range(1, 5))).astype(np.complex64).view(np.float32)
    parts = varying[:, :, None] * shells.swapaxes(1, 2)[:, None]
    harmonics = (parts.reshape(-1, len(PLACES)) @ waves).view(np.complex64).reshape(*parts.shape[:3], -1)
    yield "c{}_shell{}_harmonic{}", np.log(np.abs(harmonics) + 0.02)


def measure_histogram(cells: CloseUps) -> Measures:
    quantiles, mean = cells.take_percentiles(cells.near, PERCENTILES), cells.average(cells.near)
    varying = cells.near - mean
    squares = varying**2
    sd = np.sqrt(cells.average(squares)) + 1e-3
    yield "c{}_quantile{}", quantiles
    yield "standardised_c{}_quantile{}", (quantiles - mean) / sd
    yield "sd_c{}", np.log(sd)
    yield "skewness_c{}", np.arcsinh(cells.average(squares * varying) / sd**3)
    yield "kurtosis_c{}", np.log(cells.average(squares**2) / sd**4 + 0.1)


def measure_texture(cells: CloseUps) -> Measures:
    """Differences of Gaussians: how strong they are, how sparse, and whether of bright specks or dark."""
    shells, finer, energies = _weigh_bands(cells.depth, 0.2, 1, 3), cells.near, []
    for scale, sigma_px in TEXTURE_SCALES_PX.items():
        coarser = _blur(cells.near, sigma_px)
        detail, finer = finer - coarser, coarser
        size = np.abs(detail)
        power = detail**2 @ shells + 1e-5
        energies.append(np.log(size @ shells + 0.003))
        yield f"{scale}_energy_c{{}}_shell{{}}", energies[-1]
        yield f"{scale}_sparseness_c{{}}_shell{{}}", np.log(power) / 2 - energies[-1]
        yield f"{scale}_polarity_c{{}}_shell{{}}", detail * size @ shells / power
    yield "medium_to_fine_c{}_shell{}", energies[1] - energies[0]
    yield "coarse_to_medium_c{}_shell{}", energies[2] - energies[1]


def measure_parts(cells: CloseUps) -> Measures:
    """The shape of what is dense in the cell, such as a stained nucleus, and of what is pale."""
    grades, interior = cells.grades, cells.interior
    powers = [np.ones_like(PLACES), PLACES, PLACES**2, np.abs(PLACES) ** 2]
    basis = np.stack(powers, axis=1).view(np.float32)
    parts = {"dense": grades - 0.5, "densest": grades - 0.75, "pale": 0.35 - grades - (cells.depth > 0.75)}
    for name, excess in parts.items():
        mask = (8 * excess + 0.5).clip(0, 1) * interior
        total, *moments = (mask @ basis).view(np.complex64).T
        area = total.real + 1
        centre, stretch, spread = moments / area
        spread = spread.real - np.abs(centre) ** 2 + 1e-3
        plane = mask.reshape(-1, SIDE_PX, SIDE_PX)
        slants = plane[:, 1:, 1:] - plane[:, :-1, :-1], plane[:, 1:, :-1] - plane[:, :-1, 1:]
        perimeter = np.sqrt(slants[0] ** 2 + slants[1] ** 2).sum(axis=(1, 2)) + 1
        yield f"{name}_share", area / interior.sum(axis=1)
        yield f"{name}_area", np.log((area + 5) * cells.reach**2)
        yield f"{name}_offset", np.abs(centre)
        yield f"{name}_eccentricity", np.abs(stretch - centre**2) / spread
        yield f"{name}_spread", np.log(spread / area)
        yield f"{name}_non_circularity", np.log(perimeter / np.sqrt(area))
        yield f"{name}_thinness", np.log(perimeter / area)
        yield f"{name}_depth", (mask * cells.depth).sum(axis=1) / area


def measure_colour(cells: CloseUps) -> Measures:
    """How the channels relate, from the cell's palest grade to its densest."""
    balance = np.log(cells.balance + 1e-4)
    yield "balance_c{}", balance - balance.mean(axis=1, keepdims=True)
    means = cells.near @ _weigh_bands(np.where(cells.interior, cells.grades, np.float32(2)), 0, 1, 4)
    colours = means * cells.balance[..., None]
    yield "hue_c{}_grade{}", colours / (np.linalg.norm(colours, axis=1, keepdims=True) + 0.05)
    yield "tint_c{}_grade{}", means - means.mean(axis=1, keepdims=True)
    varying = cells.near - cells.average(cells.near)
    covariance = varying * cells.inside[:, None] @ varying.swapaxes(1, 2)
    sd = np.sqrt(np.einsum("ncc->nc", covariance)) + 1e-4
    correlation = np.arctanh(0.995 * covariance / sd[:, None] / sd[..., None])
    for first, second in zip(*np.triu_indices(sd.shape[1], 1), strict=True):
        yield f"correlation_c{first + 1}_c{second + 1}", correlation[:, first, second]


def measure_surroundings(cells: CloseUps) -> Measures:
    """Rings of fixed radii, which hold what the outline leaves out, and do not depend on its being right."""
    rings = _weigh_bands(np.abs(PLACES)[None], 0.08, 0.86, 7)[0]
    size, mean = np.abs(cells.wide) @ rings, cells.wide @ rings
    yield "brighter_c{}_ring{}", np.sqrt((size + mean).clip(0) + 0.02)
    yield "darker_c{}_ring{}", np.sqrt((size - mean).clip(0) + 0.02)


def measure_zones(cells: CloseUps) -> Measures:
    """The crop's middle by its density, which parts nucleus from cytoplasm even where the outline cannot."""
    window = np.exp(-((np.abs(PLACES) / 0.55) ** 4))
    density = cells.wide_density
    grades = density / np.maximum((density * window).max(axis=1, keepdims=True), 0.2)
    zones = (1 - np.abs(5 * grades[:, None] - np.arange(1, 5, dtype=np.float32)[:, None])).clip(0) * window
    yield "area_grade{}", np.sqrt(zones.sum(axis=2) / window.sum() + 0.005)
    colours = cells.wide @ as_shares(zones).swapaxes(1, 2) * cells.balance[..., None]
    yield "hue_c{}_grade{}", colours / (np.linalg.norm(colours, axis=1, keepdims=True) + 0.05)


def measure_level(cells: CloseUps) -> Measures:
    """Above the background, in the file's units: a marker's level, or the phase and dry mass."""
    level = np.log(cells.strength)
    yield "mean_c{}", level
    yield "total_c{}", level + np.log((cells.outlines.radii**2).mean(axis=1, keepdims=True))


FAMILIES: dict[str, Callable[[CloseUps], Measures]] = {
    "size": measure_size,
    "shape": measure_shape,
    "radial": measure_radial_profile,
    "angular": measure_angular_profile,
    "histogram": measure_histogram,
    "texture": measure_texture,
    "part": measure_parts,
    "colour": measure_colour,
    "surround": measure_surroundings,
    "zone": measure_zones,
    LEVEL: measure_level,
}


def measure_descriptors(cells: CloseUps, families: list[str]) -> np.ndarray:
    """float32 (cells, descriptors)"""
    found = [values for family in families for _, values in FAMILIES[family](cells)]
    return np.hstack([values.reshape(len(values), -1) for values in found], dtype=np.float32)


def name_descriptors(cells: CloseUps, families: list[str]) -> list[str]:
    return [
        f"{family}_{name.format(*(place + 1 for place in places))}"
        for family in families
        for name, values in FAMILIES[family](cells)
        for places in np.ndindex(values.shape[1:])
    ]


def _weigh_bands(values: np.ndarray, first: float, last: float, count: int) -> np.ndarray:
    """(cells, pixels, bands): weights that average over evenly spaced, overlapping bands of ``values``."""
    places = (values - first) * ((count - 1) / (last - first))
    weights = 1 - np.abs(places[:, None] - np.arange(count, dtype=np.float32)[:, None])
    return as_shares(np.maximum(weights, 0, out=weights)).swapaxes(1, 2)


def _blur(pictures: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian filter as two matrix products, which beat a loop over planes this small."""
    places = np.arange(SIDE_PX, dtype=np.float32)
    distances = np.abs(places[:, None] - places) / np.float32(sigma_px)
    kernel = as_shares(np.exp(-0.5 * distances**2) * (distances < 4))
    return (kernel @ (pictures.reshape(-1, SIDE_PX, SIDE_PX) @ kernel.T)).reshape(pictures.shape)
