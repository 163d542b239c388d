"""Rebuilds unet.nuclei from the public data in $CYTOZOO_DATA/nuclei: 140 minutes on one core with bfloat16.

    python scripts/rebuild_unet_nuclei.py OUTPUT [--without bsst265] [key=value ...]

A narrow network learns first, which is quicker, and is then widened.
The same command resumes an interrupted run. OUTPUT/checkpoint is what checkpoints/unet.nuclei holds.
"""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

import tifffile
import torch
from safetensors.torch import load_file, save_file

import zoo
from zoo.io.files import sha256
from zoo.models.unet import UNet
from zoo.pretrained.checkpoint import WEIGHTS, Checkpoint
from zoo.workflows.training.overrides import as_arguments

SOURCES = ("dsb2018/train", "bsst265")
# Emb07 to Emb11 are kept for testing counts in 3D.
EMBRYOS = {"train": ("Emb01", "Emb02", "Emb03", "Emb04", "Emb05"), "val": ("Emb06",)}
PLANE_STEP = {"train": 2, "val": 6}
VALIDATE_EVERY = 8
SETTINGS = {
    "tag": "nuclei",
    "data.batch_size": 12,
    "data.steps_per_epoch": 200,
    "trainer.precision": "bf16-mixed",
    "optimizer.bfloat16": True,
    "card.description": "Outlines fluorescent nuclei of any size in 2D images and confocal planes. "
    "The scores are those on StarDist's test split of the 2018 Data Science Bowl.",
    "card.source": "the 2018 Data Science Bowl (Caicedo et al. 2019), S-BSST265 (Kromp et al. 2020) "
    "and planes of five embryos of BBBC050 (Funahashi lab)",
    "card.licence": "CC0; BBBC050 is CC BY 3.0",
}


NARROW = {"trainer.max_epochs": 112}
WIDE = {"trainer.max_epochs": 90, "optimizer.lr": 0.005, "seed": 1, "int8": True}
WIDTHS = [32, 64, 96, 160]
# Tuning starts from these. No mask of the Bowl has under 21 px, so smaller slivers can only be wrong.
THRESHOLDS = {"area_px": 11, "border_area_px": 20, "border_area": 0.01}


def widen(narrow: Path, wide: Path) -> None:
    """A checkpoint that gives the same outputs, since nothing old listens to the new channels yet."""
    spec, weights = Checkpoint.open(narrow).spec, load_file(narrow / WEIGHTS)
    torch.manual_seed(0)
    for name, fresh in UNet(spec.input_shape, spec.n_outputs, WIDTHS).state_dict().items():
        old = weights[f"network.{name}"]
        if fresh.ndim == 4:
            fresh *= old.std() / fresh.std()
            fresh[: len(old)] = 0
        elif name.endswith("weight"):
            fresh *= old.abs().median()
        fresh[tuple(map(slice, old.shape))] = old
        weights[f"network.{name}"] = fresh
    shutil.copytree(narrow, wide, dirs_exist_ok=True)
    save_file(weights, wide / WEIGHTS)
    replace(
        spec,
        architecture=spec.architecture | {"widths": WIDTHS},
        thresholds=spec.thresholds | THRESHOLDS,
        files=spec.files | {WEIGHTS: sha256(wide / WEIGHTS)},
    ).write(wide)


def gather(data: Path, folder: Path, without: str | None) -> None:
    """Lays the pictures and the embryos' planes out as train/, val/ and test/."""
    for kind in ("images", "masks"):
        shutil.copytree(data / "dsb2018/test" / kind, folder / "test" / kind, copy_function=shutil.copyfile)
        for subset, embryos in EMBRYOS.items():
            (folder / subset / kind).mkdir(parents=True)
            for embryo in embryos:
                (stack,) = (data / "embryo_stacks" / kind).glob(f"*{embryo}*")
                for z, plane in list(enumerate(tifffile.imread(stack)))[:: PLANE_STEP[subset]]:
                    tifffile.imwrite(folder / subset / kind / f"{embryo}_z{z}.tif", plane)
        for source in set(SOURCES) - {without}:
            for number, file in enumerate(sorted((data / source / kind).iterdir())):
                subset = "train" if number % VALIDATE_EVERY else "val"
                shutil.copyfile(file, folder / subset / kind / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--without", choices=SOURCES, help="leave a source out, to test on it afterwards")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    # Always the same places, since a run resumes only with the same paths.
    folder, narrow, wide = (Path(f"{arguments.output}_{name}") for name in ("data", "narrow", "widened"))
    if not folder.exists():
        gather(Path(os.environ["CYTOZOO_DATA"]) / "nuclei", folder, arguments.without)

    def train(stage: dict[str, object], output: Path) -> None:
        settings = [*as_arguments(SETTINGS | stage | {"data.path": folder}), *arguments.overrides]
        print(zoo.train("unet", settings, output).summary)

    if not (narrow / "checkpoint").exists():
        train(NARROW, narrow)
    widen(narrow / "checkpoint", wide)
    train(WIDE | {"init": wide}, arguments.output)


if __name__ == "__main__":
    main()
