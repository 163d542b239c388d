"""Rebuilds unet.spheroid from the simulator and $CYTOZOO_DATA/spheroids: 30 minutes on one core.

    python scripts/rebuild_unet_spheroid.py OUTPUT

Up to OUTPUT/simulated it sees no real picture. OUTPUT/final goes on with the outlined organoids,
and its checkpoint is what checkpoints/unet.spheroid holds. The same command resumes an interrupted run.
"""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import zoo
from zoo.pretrained.card import model_card
from zoo.pretrained.checkpoint import CARD as CARD_FILE
from zoo.pretrained.checkpoint import Checkpoint

QUICKLY = {"trainer.precision": "bf16-mixed", "optimizer.bfloat16": True, "data.batch_size": 16}
FROM_SCRATCH = {"data.steps_per_epoch": 100, "trainer.max_epochs": 60}
SECOND_ROUND = {"trainer.max_epochs": 36, "optimizer.lr": 0.004, "seed": 1}
THIRD_ROUND = {"trainer.max_epochs": 5, "optimizer.lr": 0.001, "seed": 2}
FINE_TUNING = QUICKLY | {"trainer.max_epochs": 4, "optimizer.lr": 0.001, "data.simulated_share": 0.65}
CARD = {
    "card.description": "Outlines spheroids and organoids in bright-field and phase-contrast pictures of a "
    "well, at any size and with no seed point.",
    "card.source": "brain organoids (Schröter et al. 2024), among 160,000 simulated wells",
    "card.licence": "MIT",
}


def by_organoid(organoids: Path, folder: Path) -> Path:
    """Ten of the pictures show one organoid, and must stay on one side of a split."""
    for file in organoids.glob("*/*.png"):
        place = folder / file.parent.name / ("org03" if file.stem.startswith("org03") else file.stem)
        place.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place / file.name)
    return folder


def main(output: Path) -> None:
    organoids = Path(os.environ["CYTOZOO_DATA"], "spheroids/masks/brain_organoids")
    tuning = FINE_TUNING | {
        "init": output / "simulated",
        "data.path": by_organoid(organoids, output / "data"),
    }
    stages: dict[str, dict[str, Any]] = {
        "first": QUICKLY | FROM_SCRATCH | {"optimizer.lr": 0.006},
        "second": QUICKLY | FROM_SCRATCH | SECOND_ROUND | {"init": output / "first"},
        "simulated": QUICKLY | FROM_SCRATCH | THIRD_ROUND | {"init": output / "second"},
        "final": tuning | CARD | {"split.test": 0},
        "crossval": tuning | {"split.folds": 3, "audit": False, "workers": 1},
    }
    for name, settings in stages.items():
        if not (output / name / "run.json").exists():
            run = zoo.crossval if name == "crossval" else zoo.train
            print(run("unet_spheroid", settings | {"tag": "spheroid", "threads": 1}, output / name).summary)
    add_scores(output / "final/checkpoint", json.loads((output / "crossval/metrics.json").read_bytes()))


def add_scores(folder: Path, metrics: dict[str, Any]) -> None:
    """The shipped network learns from every mask, so its scores are those of the cross-validation."""
    spec = Checkpoint.open(folder).spec
    notes = ["The scores are cross-validated, with each organoid on one side."]
    scores = {name: metrics[name] for name in ("samples", *metrics["intervals"], "intervals", "baseline")}
    spec = replace(spec, scores=scores, training=spec.training | {"notes": notes, "init": None})
    spec.write(folder)
    (folder / CARD_FILE).write_text(model_card(spec), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
