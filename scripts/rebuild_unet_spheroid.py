"""Rebuilds unet.spheroid from the simulator and $CYTOZOO_DATA/spheroids: 30 minutes on one core.

    python scripts/rebuild_unet_spheroid.py OUTPUT [STAGE ...]

The stages `first` and `simulated` never see a real picture. `final` goes on with the outlined organoids, and
OUTPUT/final/checkpoint is what checkpoints/unet.spheroid holds. The same command resumes an interrupted run.
"""

import os
import sys
from pathlib import Path
from typing import Any

import zoo

QUICKLY = {"trainer.precision": "bf16-mixed", "optimizer.bfloat16": True, "data.batch_size": 16}
FROM_SCRATCH = {"data.steps_per_epoch": 100, "trainer.max_epochs": 60}
FINE_TUNING = QUICKLY | {"trainer.max_epochs": 6, "optimizer.lr": 0.001, "data.simulated_share": 0.65}
CARD = {
    "card.description": "Outlines spheroids and organoids in bright-field and phase-contrast pictures of a "
    "well, at any size and with no seed point. docs/spheroids.md has its cross-validated scores.",
    "card.source": "brain organoids (Schröter et al. 2024), among 150,000 simulated wells",
    "card.licence": "MIT",
}


def stages(output: Path) -> dict[str, dict[str, Any]]:
    organoids = Path(os.environ["CYTOZOO_DATA"], "spheroids/masks/brain_organoids")
    return {
        "first": QUICKLY | FROM_SCRATCH | {"optimizer.lr": 0.006},
        "simulated": QUICKLY
        | FROM_SCRATCH
        | {"trainer.max_epochs": 36, "optimizer.lr": 0.004, "seed": 1, "init": output / "first"},
        "final": FINE_TUNING | CARD | {"init": output / "simulated", "data.path": organoids, "split.test": 0},
    }


def main(output: Path, chosen: list[str]) -> None:
    for name, settings in stages(output).items():
        if name in (chosen or [name]) and not (output / name / "checkpoint").exists():
            print(zoo.train("unet_spheroid", settings | {"tag": "spheroid"}, output / name).summary)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
