"""The model card, written from model.json alone."""

import re
from collections.abc import Sequence
from typing import Any

from zoo.errors import listed
from zoo.pretrained.checkpoint import Spec

SIMULATED = "Trained on simulated data: its scores say nothing of real cells."
NO_SCORES = "No data were held out, so this model has no scores."
INTENSITY_WORDS = {
    "relative": "normalised in each picture, so that gain and offset do not count",
    "above_background": "the absolute level above the background is kept, as a measurement",
    "absolute": "the absolute level is kept, as a measurement",
}


def model_card(spec: Spec) -> str:
    training = spec.training
    if "published" in training:
        return _write_foundation_card(spec)
    parts = [
        f"# {escape_markdown(spec.name)}",
        escape_markdown(spec.description),
        f"**{SIMULATED}**" if training.get("simulated") else "",
        "\n".join(
            f"- **{name}:** {f'`{fact}`' if name == 'Architecture' else escape_markdown(fact)}"
            for name, fact in list_facts(spec).items()
        ),
        "## Scores",
        _format_scores(spec.scores, training.get("refitted", False)),
        "\n".join(f"- {escape_markdown(note)}" for note in training.get("notes", [])),
        "## Files",
        "\n".join(f"- `{name}`: SHA-256 `{digest}`" for name, digest in spec.files.items()),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def list_facts(spec: Spec) -> dict[str, str]:
    """What the card says above the scores."""
    training = spec.training
    channels = (f"{name} ({unit})" if unit else name for name, unit in spec.units.items())
    tuned = (f"{name} = {value}" for name, value in spec.thresholds.items() if not isinstance(value, dict))
    counted = f"{training['samples']} samples of " if "samples" in training else ""
    seed = f", seed {training['seed']}" if "seed" in training else ""
    facts = {
        "Task": spec.kind,
        "Architecture": _format_call(spec.architecture),
        "Input": training.get("input"),
        "Intensities": describe_normalisation(spec),
        "Channels": listed(channels, most=200),
        "Classes": ", ".join(spec.classes),
        "Tuned thresholds": ", ".join(tuned),
        "Calibration": _describe_calibration(spec),
        "Training data": f"{counted}{training.get('source')}",
        "Licence of the data": training.get("licence") or "not stated",
        "Fine-tuned from": training.get("init"),
        "Made with": f"cytozoo {spec.cytozoo_version}{seed}",
    }
    return {name: fact for name, fact in facts.items() if fact}


def describe_normalisation(spec: Spec) -> str:
    """What an image classifier's network does to each channel's level; empty for other models."""
    intensities = (spec.task or {}).get("intensities")
    return describe_intensities(list(spec.units), intensities) if intensities else ""


def _describe_calibration(spec: Spec) -> str:
    temperature, error = (spec.task or {}).get("temperature"), spec.scores.get("expected_calibration_error")
    facts = [f"temperature {temperature:g}"] if temperature else []
    return ", ".join(facts + ([] if error is None else [f"expected calibration error {error:.3f}"]))


def _write_foundation_card(spec: Spec) -> str:
    """Others trained it, so it has neither our data's facts nor held-out scores."""
    facts = {"Input": "input", "Training data": "source", "Licence": "licence", "Weights": "published"}
    lines = "".join(f"- **{name}:** {spec.training[key]}\n" for name, key in facts.items())
    return f"# {spec.name}\n\n{spec.description}\n\n{lines}"


def describe_intensities(channels: Sequence[str], intensities: Sequence[str]) -> str:
    """A sentence for each way in which some of the ``channels`` are treated."""
    treated = {
        way: [name for name, own in zip(channels, intensities, strict=True) if own == way]
        for way in INTENSITY_WORDS
    }
    return " ".join(f"{', '.join(names)}: {INTENSITY_WORDS[way]}." for way, names in treated.items() if names)


def escape_markdown(words: str) -> str:
    """A user's names must not pass for Markdown, HTML or formulas."""
    return re.sub(r"([\\`*<$\[])", r"\\\1", words)


def _format_call(config: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in config.items() if key != "_target_")
    return f"{config['_target_']}({settings})"


def _format_scores(scores: dict[str, Any], refitted: bool) -> str:
    if not scores:
        return NO_SCORES
    rows = [
        f"| {name} | {_format_number(scores[name])} | {_format_number(low)} to {_format_number(high)} | "
        f"{_format_number(scores['baseline'].get(name))} |"
        for name, (low, high) in scores["intervals"].items()
    ]
    table = "\n".join(["| score | value | 95% interval | trivial baseline |", "|---|---|---|---|", *rows])
    recalls = ", ".join(f"{name} {_format_number(value)}" for name, value in scores.get("recall", {}).items())
    basis = f"On {scores['samples']} held-out samples"
    if refitted:
        basis += ", before the model was trained again on all the data, these included"
    return f"{basis}.\n\n{table}" + (f"\n\nRecall: {escape_markdown(recalls)}." if recalls else "")


def _format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
