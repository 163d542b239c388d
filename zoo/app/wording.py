"""Settings under the names that the page gives them."""

from collections.abc import Collection

from zoo.errors import Failure

UNITS = {
    "um": "µm",
    "um2": "µm²",
    "um3": "µm³",
    "nm": "nm",
    "mm": "mm",
    "px": "px",
    "hz": "Hz",
    "s": "s",
    "ms": "ms",
    "us": "µs",
    "m_s": "m/s",
    "hours": "h",
    "percent": "%",
    "pg": "pg",
    "rad": "rad",
    "ul_min": "µL/min",
    "um3_pg": "µm³/pg",
}


def label_and_unit(name: str) -> tuple[str, str]:
    ending = max((ending for ending in UNITS if name.endswith(f"_{ending}")), key=len, default="")
    return name.removesuffix(f"_{ending}").replace("_", " ").capitalize(), UNITS.get(ending, "")


def to_ui_message(problem: Failure | str) -> str:
    """With the form's labels for the settings that a failure declares."""
    if isinstance(problem, str):
        return problem
    if "overwrite" in problem.settings:  # which the page does not offer
        return f"{problem.to_error().message} Choose another output folder."
    if "output" in problem.settings:
        return f"{problem.to_error().message} {problem.remedy.replace('-o', '“Output folder”', 1)}"
    return label_settings(problem.reason, problem.settings)


def label_settings(text: str, names: Collection[str]) -> str:
    """With “Pixel size” = 2 for the word pixel_size_um=2, if that setting is among ``names``."""

    def label(word: str) -> str:
        bare = word.rstrip(",.:;")
        name, equals, value = bare.partition("=")
        # "channel" is an ordinary word too, and a dotted key has no field in a form.
        if name not in names or "." in name or (name.isalpha() and not equals):
            return word
        return f"“{label_and_unit(name)[0]}”{f' = {value}' if value else ''}{word.removeprefix(bare)}"

    return "\n".join(" ".join(map(label, line.split(" "))) for line in text.split("\n"))
