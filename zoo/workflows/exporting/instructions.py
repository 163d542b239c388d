"""What someone without cytozoo needs in order to use an export: its metadata, and the same as a README."""

import json
from typing import Any

from zoo.pretrained.card import describe_normalisation, escape_markdown
from zoo.pretrained.embeddings import APPEARANCE, NOVELTY
from zoo.pretrained.predictor import Predictor

OUTPUTS = {
    "classification": "The probability of each class, in the order that `classes` lists.",
    "regression": "The predicted number, in the unit of the training labels.",
    "forecasting": "The forecast sizes.",
    "segmentation": "The network's maps, not objects. The first is the logit of the foreground.",
    "detection": "Maps of the objects' scores and numbers.",
}


def describe_export(predictor: Predictor) -> dict[str, Any]:
    """The metadata of an export of ``predictor``, as JSON values."""
    spec, channels = predictor.spec, predictor.encoder.channels
    facts = {
        "name": spec.name,
        "kind": spec.kind,
        "classes": spec.classes,
        "channels": channels,
        "units": spec.units,
        "input_shape": spec.input_shape,
        "steps": predictor.encoder.steps(),
        "output": OUTPUTS[spec.kind],
        "preprocessing": spec.preprocessing,
        "thresholds": {
            name: value for name, value in spec.thresholds.items() if name not in (NOVELTY, APPEARANCE)
        },
        "simulated": spec.training.get("simulated", False),
    }
    if normalisation := describe_normalisation(spec):
        facts["steps"] = f"{facts['steps']} The graph does the rest. {normalisation}"
    if len(spec.input_shape) == 1:
        facts["input_columns"] = channels
        if "features" in spec.preprocessing:  # in the training table's order, which is not the graph's
            facts["preprocessing"] = spec.preprocessing | {"features": channels}
    return facts


def summarise_input(facts: dict[str, Any]) -> str:
    """One line on the graph's input, from what ``describe_export`` gave."""
    axis = "Columns" if "input_columns" in facts else "Channels"
    return f"{axis}, in order: {json.dumps(facts['channels'], ensure_ascii=False)}. {facts['steps']}"


def write_instructions(facts: dict[str, Any]) -> str:
    """Markdown, from what ``describe_export`` gave."""
    axis = "columns" if "input_columns" in facts else "channels"
    parts = [
        f"# Using {escape_markdown(facts['name'])}",
        "## Input",
        f"`input` is float32, with the samples on the first axis. {facts['steps']}",
        f"Its {axis} (`channels` in the metadata) lie on the second axis, in this order:",
        _number_names(facts["channels"]),
        "## Output",
        facts["output"],
        _number_names(facts["classes"] if facts["kind"] == "classification" else []),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _number_names(names: list[str]) -> str:
    return "\n".join(f"{place}. {escape_markdown(name)}" for place, name in enumerate(names, 1))
