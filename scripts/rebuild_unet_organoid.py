"""Rebuilds unet.organoid from the simulator and the public data in $CYTOZOO_DATA/spheroids/organoids.

    python scripts/label_organoids.py LABELLED
    python scripts/rebuild_unet_organoid.py LABELLED OUTPUT --init checkpoints/unet.nuclei

OUTPUT/model/checkpoint is what checkpoints/ holds. OUTPUT/weights.safetensors is used if it is there.
"""

import argparse
import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from nuclei_training import WIDTHS, read_pair
from pretraining import pretrain
from shipping import describe_unseen, make_checkpoint, score_on, update_spec

from zoo.assays.spheroids.simulator.droplets import draw_droplet
from zoo.io.images import write_labels
from zoo.models.unet import UNet
from zoo.processing.augmentation.crops import CropSampler, LabelledImage
from zoo.processing.instances.flow_targets import N_FIELDS
from zoo.tasks.segmentation import Segmentation

SAMPLER = CropSampler(diameter_px=25, any_size=0.18, crowd=0, haze=0.05, degrade=0.1, artefacts=0.05)
REAL_SAMPLER = replace(SAMPLER, degrade=0.4)
REAL_SHARE = 0.2
CROPS_PER_DROPLET = 12
TUNING_DROPLETS = {"train": 16, "val": 16}
SETTINGS = {
    "tag": "organoid",
    "int8": True,
    "model.widths": WIDTHS,
    "split.test": 0,
    "split.by_group": False,
    "card.description": "Outlines each of many organoids in a bright-field or phase-contrast picture. The "
    "scores are those on tiles of intestinal organoids (Kassis et al. 2019), outlined by others.",
    "card.source": "simulated droplets, and six of OrgaQuant's (Kassis et al. 2019), model-labelled by "
    "SAM 2.1, starting from unet.nuclei",
    "card.licence": "MIT; for the starting weights, see unet.nuclei",
}


def train(labelled: Path, weights: Path, minutes: float, init: Path | None) -> None:
    pairs = map(read_pair, sorted(labelled.glob("images/*")))
    real = [LabelledImage.of(~picture, labels, shrink=True) for picture, labels in pairs]
    waiting: list[LabelledImage] = []

    def draw(rng: np.random.Generator) -> dict[str, np.ndarray]:
        if real and rng.random() < REAL_SHARE:
            return REAL_SAMPLER.draw_sample(real[rng.integers(len(real))], rng)
        if not waiting:
            picture, labels = draw_droplet(rng)
            waiting.extend([LabelledImage.of(-picture, labels, shrink=True)] * CROPS_PER_DROPLET)
        return SAMPLER.draw_sample(waiting.pop(), rng)

    shape = [1, 128, 128]
    task = Segmentation(UNet(shape, N_FIELDS, WIDTHS), shape, N_FIELDS)
    pretrain(task, draw, weights, 60 * minutes, init)


def write_droplets(folder: Path, count: int, rng: np.random.Generator) -> None:
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        picture, labels = draw_droplet(rng)
        write_labels(folder / f"images/{number}.tif", (255 * picture.clip(0, 1)).round().astype(np.uint8))
        write_labels(folder / f"masks/{number}.tif", labels)


def ship(labelled: Path, data: Path, output: Path) -> None:
    rng, tuning = np.random.default_rng(0), output / "tuning"
    for subset, count in TUNING_DROPLETS.items():
        write_droplets(tuning / subset / "simulated", count, rng)
    shutil.copytree(labelled, tuning / "train/orgaquant", dirs_exist_ok=True)
    crops = {f"data.crops.{name}": value for name, value in asdict(SAMPLER).items()}
    settings = SETTINGS | crops | {"data.path": tuning}
    checkpoint = make_checkpoint("unet", settings, output / "weights.safetensors", output / "model")
    update_spec(checkpoint, preprocessing={"dark_objects": True})
    pancreatic = score_on(checkpoint, data / "pancreatic")
    notes = [
        describe_unseen("pancreatic organoids (Matthews et al. 2022)", pancreatic, "dice"),
        "Those pictures, and a third of the intestinal tiles, were in view while the simulator was written. "
        "The tiles come from the same lab as the droplets that it learnt from, and may be cut from them.",
    ]
    update_spec(checkpoint, scores=score_on(checkpoint, data / "intestinal"), training={"notes": notes})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labelled", type=Path, help="what label_organoids.py wrote")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=38)
    parser.add_argument("--init", type=Path, help="a checkpoint's folder to start from")
    options = parser.parse_args()
    if not (weights := options.output / "weights.safetensors").exists():
        train(options.labelled, weights, options.minutes, options.init)
    ship(options.labelled, Path(os.environ["CYTOZOO_DATA"], "spheroids/organoids"), options.output)


if __name__ == "__main__":
    main()
