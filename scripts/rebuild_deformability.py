"""Rebuilds the deformability checkpoints, which learn from simulated frames and cells alone.

    python scripts/rebuild_deformability.py NAME OUTPUT [key=value ...]

The same command resumes an interrupted run. OUTPUT/checkpoint is what checkpoints/NAME holds.
"""

import argparse
from pathlib import Path

import zoo
from zoo.workflows.training.overrides import as_arguments

BFLOAT16 = {"trainer.precision": "bf16-mixed", "optimizer.bfloat16": True}
SCORES = " The scores are simulated."
RECIPES = {
    "unet.channel": (
        "unet_channel",
        "Outlines cells in bright-field frames of a flow channel.",
        BFLOAT16 | {"data.steps_per_epoch": 400, "trainer.max_epochs": 36, "split.test": 0.5, "int8": True},
    ),
    "mask_rcnn.channel": (
        "mask_rcnn",
        "Outlines cells in bright-field frames of a flow channel, as the deformability paper does.",
        {
            "data": "channel",
            "data.batch_size": 8,
            "data.steps_per_epoch": 200,
            "split.test": 0.5,
            "optimizer.lr": 0.003,
            "model.most_objects": 20,
            "trainer.max_epochs": 19,
            "model.backbone": "test_resnet",
            "model.width": 32,
            "model.anchors_px": [12, 24, 48, 96],
        },
    ),
    "frame_filter.channel": (
        "frame_filter",
        "Tells the frames of a flow channel that hold a cell from the empty ones.",
        {"data.simulated_frames": 16_000, "trainer.max_epochs": 25},
    ),
    "gru.hl60_sim": (
        "gru",
        "Tells simulated HL60 cells from simulated ones under cytochalasin D, by their aspect ratio.",
        {"data.simulated_cells": 6000, "data.features": ["aspect_ratio"], "trainer.max_epochs": 15},
    ),
    "cnn_gru.hl60_sim": (
        "cnn_gru",
        "Tells simulated HL60 cells from simulated ones under cytochalasin D, by their outlines.",
        {"data.simulated_cells": 4000, "trainer.max_epochs": 10},
    ),
    "morphology_cnn.hl60_sim": (
        "morphology_cnn",
        "Tells simulated HL60 cells from simulated ones under cytochalasin D, by their mask in the cavity.",
        {
            "data.simulated_cells": 10_000,
            "trainer.max_epochs": 10,
            "optimizer.lr": 0.006,
            "model.pool_first": False,
            "model.pooled_layers": [0, 1, 3],
        },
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
