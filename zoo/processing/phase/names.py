"""The features' names. docs/holography.md defines them."""

CONVENTIONAL = (
    *("phase_mean_rad", "phase_sd_rad", "phase_max_rad", "phase_median_rad", "phase_mode_rad"),
    *("phase_q1_rad", "phase_q3_rad", "phase_skewness", "phase_kurtosis", "phase_entropy", "dry_mass_pg"),
    *("area_um2", "extent", "solidity", "circularity", "eccentricity", "feret_diameter_um"),
    *("major_axis_um", "minor_axis_um", "mass_offset_um"),
    *("glcm_contrast", "glcm_correlation", "glcm_energy", "glcm_homogeneity"),
)
FRACTAL = (
    *("fractal_dimension", "lacunarity_index", "fill_ratio", "regularity_index", "vertex_density"),
    *("vertex_lacunarity_index", "vertex_regularity_index"),
    *("fractal_dimension_contrast", "lacunarity_contrast", "vertex_lacunarity_contrast"),
    *("fractal_dimension_residual", "lacunarity_residual", "vertex_lacunarity_residual"),
)
FEATURES: tuple[str, ...] = CONVENTIONAL + FRACTAL
IN_PIXELS = tuple(
    name.replace("dry_mass_pg", "phase_sum_rad").replace("_um2", "_px").replace("_um", "_px")
    for name in FEATURES
)
"""The same features where the optics are unknown."""
