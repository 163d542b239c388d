"""Holograms of plain spheres, written apart from the simulator."""

import numpy as np

OPTICS = {"pixel_size_um": 0.2, "wavelength_nm": 532}


def sphere(shape=(160, 176), centre=None, radius_px=28, peak_rad=4.0):
    y, x = np.indices(shape) - np.reshape(centre or np.array(shape) / 2, (2, 1, 1))
    return (peak_rad * np.sqrt((1 - (y**2 + x**2) / radius_px**2).clip(0))).astype(np.float32)


def mass_pg(phase, pixel_size_um=0.2, wavelength_nm=532):
    return phase.sum() * pixel_size_um**2 * wavelength_nm / 1000 / (2 * np.pi * 0.2)


def hologram(phase, carrier=(0.26, 0.22), defocus_um=0, background=0, noise=2, seed=0, pixel_size_um=0.2):
    fy, fx = (np.fft.fftfreq(side, pixel_size_um) for side in phase.shape)
    axial = np.sqrt((1.333 / 0.532) ** 2 - fy[:, None] ** 2 - fx**2 + 0j)
    travel = np.exp(2j * np.pi * axial.real * defocus_um) * (axial.real > 0)
    light = np.fft.ifft2(np.fft.fft2(np.exp(1j * phase)) * travel) * np.exp(1j * background)
    y, x = np.indices(phase.shape)
    grey = 45 * np.abs(light + np.exp(2j * np.pi * (carrier[0] * y + carrier[1] * x))) ** 2
    return np.random.default_rng(seed).normal(grey + 10, noise).round().clip(0, 255).astype(np.uint8)
