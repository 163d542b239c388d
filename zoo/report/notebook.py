"""Results and models as they draw themselves in a notebook."""

from collections.abc import Sequence

import polars as pl

from zoo.pretrained.card import NO_SCORES, SIMULATED, list_facts
from zoo.pretrained.checkpoint import Spec
from zoo.report.page import Block, Section, render_template

MOST_ROWS = 12


def draw_sections(title: str, sections: Sequence[Section], notes: Sequence[str], footer: str = "") -> str:
    """HTML that loads nothing, styles nothing but itself, and in which all text stays text."""
    return render_template(
        "notebook.html", title=title, sections=sections, notes=notes, footer=footer, most_rows=MOST_ROWS
    )


def draw_model(spec: Spec) -> str:
    """The model card, without its files."""
    facts, scores = list_facts(spec), spec.scores
    rows = [
        {"score": name, "value": scores[name], "lower": low, "upper": high}
        | {"trivial baseline": scores["baseline"].get(name)}
        for name, (low, high) in scores.get("intervals", {}).items()
    ]
    blocks: list[Block] = (
        [f"On {scores['samples']} held-out samples.", pl.DataFrame(rows)] if rows else [NO_SCORES]
    )
    sections = [
        Section(
            "Model", [spec.description, pl.DataFrame({"fact": list(facts), "value": list(facts.values())})]
        ),
        Section("Scores", [*blocks, *spec.training.get("notes", [])]),
    ]
    return draw_sections(spec.name, sections, [SIMULATED] if spec.training.get("simulated") else [])
