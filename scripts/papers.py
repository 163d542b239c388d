"""Writes docs/papers.md, which sets each paper's claims beside cytozoo's figures.

    python scripts/papers.py OUTPUT [MEASUREMENT ...]

The claims are in papers.toml. Their braces name a function of papers_measurements.py, or the scores
`recorded` in a shipped checkpoint. Each finished measurement is kept as OUTPUT/NAME.json, and is taken again
only if you name it. Real data come from $CYTOZOO_DATA.
"""

import argparse
import json
import re
import tempfile
import tomllib
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo.io.files import write_json
from zoo.pretrained.catalogue import catalogue

SCRIPTS = Path(__file__).parent
CLAIMS = tomllib.loads((SCRIPTS / "papers.toml").read_text("utf-8"))
RECORDED = "recorded"
# A simulated figure has no column for the paper's beside it.
KINDS = {
    "real": ("Real data", {"claim": "claim", "paper": "paper", "ours": "cytozoo", "data": "on"}),
    "simulated": ("Simulated", {"claim": "claim", "ours": "on the simulator"}),
    "not_reproducible": ("Not reproducible", {"claim": "claim", "paper": "paper", "why": "why not"}),
}


def claims() -> list[dict[str, str]]:
    return [claim for paper in CLAIMS["papers"] for kind in KINDS for claim in paper[kind]]


def measurement_names() -> list[str]:
    names = [name for claim in claims() for name in re.findall(r"\{(\w+)", claim.get("ours", ""))]
    return [name for name in dict.fromkeys(names) if name != RECORDED]


def recorded_scores() -> dict[str, Any]:
    return {entry["name"]: entry["scores"] for entry in catalogue()}


def measured(name: str, output: Path, again: bool) -> dict[str, Any]:
    kept = output / f"{name}.json"
    if again or not kept.exists():
        print(f"Measuring {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            write_json(kept, getattr(import_module("papers_measurements"), name)(Path(folder)))
    return json.loads(kept.read_bytes())


def page(figures: dict[str, Any]) -> str:
    lines = [CLAIMS["introduction"].strip()]
    for paper in CLAIMS["papers"]:
        lines += ["", f"## {paper['assay']}", "", paper["about"].strip()]
        for kind, (heading, columns) in KINDS.items():
            rows = [[claim[key].format_map(figures) for key in columns] for claim in paper[kind]]
            if rows:
                lines += ["", f"### {heading}", "", _row(*columns.values()), "|---" * len(columns) + "|"]
                lines += [_row(*row) for row in rows]
    return "\n".join(lines) + "\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    names = measurement_names()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("again", nargs="*", metavar="MEASUREMENT", help=", ".join(names))
    parser.add_argument("--page", type=Path, default=SCRIPTS.parent / "docs" / "papers.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.again) - set(names):
        parser.error(f"there is no measurement {', '.join(sorted(unknown))}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    figures = {name: measured(name, arguments.output, name in arguments.again) for name in names}
    arguments.page.write_text(page(figures | {RECORDED: recorded_scores()}), "utf-8")
    print(f"Wrote {arguments.page}")


if __name__ == "__main__":
    main()
