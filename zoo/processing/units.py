"""A column's name carries its unit."""

UNITS = {
    "_um2": "um^2",
    "_um3": "um^3",
    "_um": "um",
    "_px": "px",
    "_pg": "pg",
    "_rad": "rad",
    "_m_s": "m/s",
    "_s": "s",
    "aspect_ratio_slope": "1/um",
    "_um_slope": "um/um",
    "_um2_slope": "um^2/um",
}


def unit_of(name: str) -> str | None:
    """None where the name does not say."""
    endings = [ending for ending in UNITS if name.endswith(ending)]
    return "h" if name == "hours" else UNITS[max(endings, key=len)] if endings else None
