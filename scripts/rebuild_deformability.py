"""Rebuilds the deformability checkpoints, which learn from simulated frames and cells alone.

    python scripts/rebuild_deformability.py NAME OUTPUT [key=value ...]

The same command resumes an interrupted run. OUTPUT/checkpoint is what checkpoints/NAME holds.
"""

import argparse
from pathlib import Path

import zoo
from zoo.workflows.overrides import as_arguments

BFLOAT16 = {"trainer.precision": "bf16-mixed", "optimizer.bfloat16": True}
SCORES = " The scores are simulated."
RECIPES = {
    "unet.channel": (
        "unet_channel",
        "Outlines cells in bright-field frames of a flow channel.",
        BFLOAT16 | {"data.steps_per_epoch": 400, "trainer.max_epochs": 36, "split.test": 0.5},
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("output", type=Path)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    experiment, description, settings = RECIPES[arguments.name]
    card = {"card.description": description + SCORES, "card.licence": "MIT"}
    given = as_arguments(settings | card | {"tag": arguments.name.partition(".")[2]})
    print(zoo.train(experiment, [*given, *arguments.overrides], arguments.output).summary)


if __name__ == "__main__":
    main()
