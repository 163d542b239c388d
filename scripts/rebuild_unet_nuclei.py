"""Rebuilds unet.nuclei, or trains a model for stained sections, from the public data in $CYTOZOO_DATA/nuclei.

    python scripts/rebuild_unet_nuclei.py OUTPUT [--model histology] [--without bsst265] [--init FOLDER]

The shipped weights are those of version 0.1.0, given as --init, after the default --minutes on one core. From
scratch it takes hours, or a GPU. OUTPUT/model/checkpoint is what checkpoints/ holds.
OUTPUT/weights.safetensors is used if it is there.
"""

import argparse
import os
import shutil
from dataclasses import asdict
from pathlib import Path

from nuclei_training import RECIPES, WIDTHS, gather, make_draw
from pretraining import pretrain
from shipping import describe_unseen, make_checkpoint, score_on, update_spec

from zoo.models.unet import UNet
from zoo.processing.instances.flow_targets import N_FIELDS
from zoo.tasks.segmentation import Segmentation

SETTINGS = {
    "nuclei": {
        "card.description": "Outlines fluorescent nuclei of any size in 2D images and confocal planes. "
        "The scores are those on StarDist's test split of the 2018 Data Science Bowl.",
        "card.source": "the 2018 Data Science Bowl (Caicedo et al. 2019), S-BSST265 (Kromp et al. 2020), "
        "U2OS cells (Arvidsson et al. 2022) and planes of five embryos of BBBC050 (Funahashi lab)",
        "card.licence": "CC0; the U2OS cells are CC BY 4.0, and BBBC050 is CC BY 3.0",
    },
    "histology": {
        "data.channel": 1,
        "card.description": "Outlines nuclei in H&E and other stained sections, from the red channel. "
        "The scores are those on the validation images, which come from the sources that it learnt from.",
        "card.source": "the stained sections of the 2018 Data Science Bowl (Caicedo et al. 2019), and "
        "its fluorescence images and S-BSST265 (Kromp et al. 2020) in simulated stroma",
        "card.licence": "CC0",
    },
}
# No mask of the Bowl has under 21 px, so smaller slivers can only be wrong.
THRESHOLDS = {"area_px": 11, "border_area_px": 20}
INIT_SHARE = 0.1  # it wins back half of what a short fine-tuning costs on the validation images
UNSEEN = {"coelho_u2os": "U2OS cells (Coelho et al. 2009)", "ctc_gold": "the Cell Tracking Challenge"}


def ship(model: str, data: Path, output: Path) -> None:
    is_histology = model == "histology"
    tuning = output / "tuning"
    for source in RECIPES[model].shares:
        if is_histology == (source == "dsb2018_histology"):
            for subset in ("train", "val"):
                shutil.copytree(
                    output / "data" / subset / source, tuning / subset / source, dirs_exist_ok=True
                )
    crops = {f"data.crops.{name}": value for name, value in asdict(RECIPES[model].sampler).items()}
    common = {"tag": model, "int8": True, "model.widths": WIDTHS, "data.path": tuning, "split.test": 0}
    common |= {"split.by_group": False}  # each source has images in train/ and in val/
    weights = output / "weights.safetensors"
    checkpoint = make_checkpoint("unet", common | crops | SETTINGS[model], weights, output / "model")
    update_spec(checkpoint, thresholds=THRESHOLDS | {"either_polarity": not is_histology})
    unseen = (
        {} if is_histology else {name: score_on(checkpoint, data / place) for place, name in UNSEEN.items()}
    )
    notes = [describe_unseen(name, scores, "ap50_pooled") for name, scores in unseen.items()]
    scores = score_on(checkpoint, tuning / "val" if is_histology else data / "dsb2018/test")
    update_spec(checkpoint, scores=scores, training={"notes": notes})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", choices=RECIPES, default="nuclei")
    parser.add_argument("--without", choices=RECIPES["nuclei"].shares, help="a source to leave out")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--init", type=Path, help="a checkpoint's folder to start from")
    options = parser.parse_args()
    data, output = Path(os.environ["CYTOZOO_DATA"], "nuclei"), options.output
    if not (output / "data").exists():
        gather(data, output / "data")
    if not (weights := output / "weights.safetensors").exists():
        shape = [1, 128, 128]
        task = Segmentation(UNet(shape, N_FIELDS, WIDTHS), shape, N_FIELDS)
        draw = make_draw(RECIPES[options.model], output / "data", options.without)
        pretrain(task, draw, weights, 60 * options.minutes, options.init, INIT_SHARE)
    ship(options.model, data, output)


if __name__ == "__main__":
    main()
