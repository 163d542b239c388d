"""Settings, columns and errors in the words of the page."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from zoo.errors import Failure
from zoo.report.wording import column_label as column_label
from zoo.report.wording import spell_out

LABELS = {
    "preset": "Method",
    "segmenter": "Outlining model",
    "refine": "Refine outlines with",
    "classifier": "Classifying model",
    "forecaster": "Forecasting model",
    "pattern": "File name pattern",
    "samples": "Sample sheet",
    "exclude": "Table of exclusions",
    "truth": "Measurements to check against",
    "corrected": "Labels corrected elsewhere",
    "reference": "Empty-field reference",
    "z_step_um": "Distance between planes",
    "depth_planes": "Depth in planes",
    "exclude_border": "Drop those at the edge",
    "profile": "Measure a full profile",
    "crops": "Save each cell's picture",
    "geojson": "Save outlines for QuPath",
    "parquet": "Save tables as Parquet too",
    "workers": "Processes",
    "scheduler": "Dask scheduler",
    "bits": "Bits per pixel",
    "events": "Frames are separate events",
    "flow": "Direction of flow",
    "zones_um": "Zone lengths",
    "series": "Pictures form one recording",
    "follow": "Track cells",
    "flatten": "Flatten the background",
    "invert": "Invert the phase",
    "objects": "Objects to measure",
    "by": "Groups",
    "aggregate": "Combine rows by",
    "alpha": "Significance level",
    "groups": "Only these groups",
    "control": "Control group",
    "within": "Separately for each",
    "where": "Only rows where",
    "only_kept": "Only kept rows",
    **dict.fromkeys(("data", "data.path"), "Labelled data"),
    **dict.fromkeys(("label", "data.label"), "Column of classes"),
    **dict.fromkeys(("group", "data.group"), "Column of runs or wells"),
    **dict.fromkeys(("start_from", "init"), "Start from"),
    "experiment": "Kind of model",
    "other": "Other settings",
}
"""Of the settings whose names would not do."""
IN_THE_APP = {
    "train": "Train one under Models.",
    "crossval": "Cross-validate under Models for scores.",
    "analyze": "Analyse the files in an experiment first, and use its folder.",
}
"""What stands in for a sentence that gives a command."""
_COMMAND_SENTENCE = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?![.!?] )[^`\n])*`cytozoo (\w+)[^`]*`.*?(?:\.(?= |$)|$)", re.M
)
_SYSTEM_ERROR = re.compile(r"\w+Error: \[(?:Errno|WinError) \d+\] ([^:]+): ['\"](.*?)['\"](?: -> .*)?$", re.M)
_ASSIGNMENT = re.compile(r"(?<!\S)([a-z][a-z_.\d]+)=")


def label_and_unit(name: str) -> tuple[str, str]:
    words, unit = spell_out(name)
    return LABELS.get(name, words), unit


def to_ui_message(problem: Failure | str) -> str:
    """With the form's labels for settings, and the app's screens for commands."""
    if isinstance(problem, str):
        return problem
    if "overwrite" in problem.settings:  # which the page does not offer
        return f"{problem.to_error().message} Move it out of the experiment's folder."
    if "output" in problem.settings:
        return problem.to_error().message
    text = _SYSTEM_ERROR.sub(lambda found: f"{found[2]} cannot be used: {found[1].lower()}.", problem.reason)
    named = [name for name in _ASSIGNMENT.findall(text) if name in LABELS or "_" in name]
    return label_settings(text, [*problem.settings, *named])


def make_rewording(record: Mapping[str, Any]) -> Callable[[str], str]:
    """For a run's notes: the form's labels for its settings, and without the folder that its inputs share."""
    start = os.path.commonprefix([entry["file"] for entry in record["inputs"]])  # noqa: RUF071
    folder = start[: start.rfind(os.sep) + 1] if start.count(os.sep) > 1 else ""
    return lambda text: label_settings(text.replace(folder, ""), record["settings"])


def label_settings(text: str, names: Collection[str], labels: Mapping[str, str] | None = None) -> str:
    """With “Pixel size” = 2 for the word pixel_size_um=2, if that setting is among ``names``."""

    def label(word: str) -> str:
        bare = word.rstrip(",.:;")
        name, equals, value = bare.partition("=")
        # "channel" is an ordinary word too, and few dotted keys have a field in a form.
        if name not in names or ("." in name and name not in LABELS) or (name.isalpha() and not equals):
            return word
        value = "" if value in ("COLUMN", "FILE", "CHECKPOINT", "SHEET") else value
        words = (labels or {}).get(name) or label_and_unit(name)[0]
        return f"“{words}”{f' = {value}' if value else ''}{word.removeprefix(bare)}"

    text = _COMMAND_SENTENCE.sub(lambda found: IN_THE_APP.get(found[1], "See the cards under Models."), text)
    return "\n".join(" ".join(map(label, line.split(" "))) for line in text.split("\n"))
