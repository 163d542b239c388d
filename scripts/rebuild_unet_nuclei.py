"""Rebuilds unet.nuclei from the public data in $CYTOZOO_DATA/nuclei: 70 minutes on one core with bfloat16.

    python scripts/rebuild_unet_nuclei.py OUTPUT [--without bsst265] [key=value ...]

The same command resumes an interrupted run. OUTPUT/checkpoint is what checkpoints/unet.nuclei holds.
"""

import argparse
import os
import shutil
from pathlib import Path

import tifffile

import zoo
from zoo.workflows.overrides import as_arguments

SOURCES = ("dsb2018/train", "bsst265")
# Emb07 to Emb11 are kept for testing counts in 3D.
EMBRYOS = {"train": ("Emb01", "Emb02", "Emb03", "Emb04", "Emb05"), "val": ("Emb06",)}
PLANE_STEP = {"train": 2, "val": 6}
VALIDATE_EVERY = 8
SETTINGS = {
    "tag": "nuclei",
    "data.batch_size": 12,
    "data.steps_per_epoch": 200,
    "trainer.max_epochs": 112,
    "trainer.precision": "bf16-mixed",
    "optimizer.bfloat16": True,
    "card.description": "Outlines fluorescent nuclei of any size in 2D images and confocal planes. "
    "The scores are those on StarDist's test split of the 2018 Data Science Bowl.",
    "card.source": "the 2018 Data Science Bowl (Caicedo et al. 2019), S-BSST265 (Kromp et al. 2020) "
    "and planes of five embryos of BBBC050 (Funahashi lab)",
    "card.licence": "CC0; BBBC050 is CC BY 3.0",
}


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
    # Always the same place, since a run resumes only with the same data.path.
    folder = arguments.output.with_name(f"{arguments.output.name}_data")
    if not folder.exists():
        gather(Path(os.environ["CYTOZOO_DATA"]) / "nuclei", folder, arguments.without)
    settings = [*as_arguments(SETTINGS | {"data.path": folder}), *arguments.overrides]
    print(zoo.train("unet", settings, arguments.output).summary)


if __name__ == "__main__":
    main()
