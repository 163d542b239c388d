"""Columns and p-values as a reader expects them."""

import re

UNITS = {
    "um": "µm",
    "um2": "µm²",
    "um3": "µm³",
    "um4": "µm⁴",
    "nm": "nm",
    "mm": "mm",
    "px": "px",
    "hz": "Hz",
    "s": "s",
    "ms": "ms",
    "us": "µs",
    "m_s": "m/s",
    "mm_s": "mm/s",
    "per_s": "per s",
    "hours": "h",
    "percent": "%",
    "pg": "pg",
    "rad": "rad",
    "kb": "kB",
    "kpa": "kPa",
    "ul_min": "µL/min",
    "um3_pg": "µm³/pg",
    "um_per_frame": "µm/frame",
}
WORDS = {"min": "minimum", "max": "maximum", "sd": "SD", "id": "ID", "ec50": "EC50", "ic50": "IC50"}
WORDS |= {"ar": "aspect ratio", "glcm": "GLCM", "gr": "GR", "youngs": "Young's"}
IRREGULAR = {
    "temperature_c": ("Temperature", "°C"),
    "area_um": ("Area as recorded", "µm²"),
    "area_um_raw": ("Raw area as recorded", "µm²"),
}
"""Names whose endings would mislead. An .rtdc file's area_um is in square micrometres."""
COLUMNS = {
    "label": "Group",
    "p_value": "p",
    "p_adjusted": "Adjusted p",
    "n": "n",
    "n_a": "n of A",
    "n_b": "n of B",
    "group_a": "Group A",
    "group_b": "Group B",
    "hours": "Time (h)",
    "z_plane": "z (first plane is 0)",
    "z_prime": "Z'",
}
P_VALUES = ("p_value", "p_adjusted")
SMALLEST_P = 1e-16


def column_label(name: str) -> str:
    """Area (µm²) for area_um2. A name that the user or an instrument chose stays as it is."""
    if name.startswith("percent_"):
        return f"{name.removeprefix('percent_')} (%)"
    if name in COLUMNS or not re.fullmatch(r"[a-z][a-z\d_]*", name):
        return COLUMNS.get(name, name)
    words, unit = spell_out(name)
    return f"{words} ({unit})" if unit else words


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_p(p: float | None, alpha: float = 0.05) -> str:
    """With three digits, or as many more as keep it on its own side of ``alpha`` and the usual levels."""
    if p is None or p < SMALLEST_P:
        return "" if p is None else f"< {SMALLEST_P:g}"
    levels = {alpha, 0.05, 0.01, 0.001}
    texts = (f"{p:.{digits}g}" for digits in range(3, 12))
    return next((text for text in texts if all((float(text) - at) * (p - at) > 0 for at in levels)), f"{p:g}")


def spell_out(name: str) -> tuple[str, str]:
    if name in IRREGULAR:
        return IRREGULAR[name]
    ending = max((ending for ending in UNITS if name.endswith(f"_{ending}")), key=len, default="")
    text = " ".join(WORDS.get(word, word) for word in name.removesuffix(f"_{ending}").split("_"))
    text = re.sub(r"\br(\d)\b", r"R\1", re.sub(r" c(\d+)$", r", channel \1", text))
    return text if len(text) == 1 else text[:1].upper() + text[1:], UNITS.get(ending, "")
