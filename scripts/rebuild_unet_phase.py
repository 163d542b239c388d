"""Rebuilds unet.phase from unet.nuclei, $CYTOZOO_DATA/holography/a2780_fields and drawn cells in suspension.

    python scripts/rebuild_unet_phase.py OUTPUT [key=value ...]

It takes 10 minutes on one core with bfloat16. OUTPUT/checkpoint is what checkpoints/unet.phase holds.
"""

import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import tifffile
from shipping import score_on, update_spec
from skimage.restoration import unwrap_phase

import zoo
from zoo.assays.holography.simulator.phantoms import Phantom, PhantomType, propagate_wave
from zoo.workflows.training.overrides import as_arguments

HELD_OUT = ("A2780_002", "A2780_007", "A2780_011")
DRAWN_FIELDS = 12
COPIES = 4  # of each real training field, so that three crops in four are real
SIDE_PX, PIXEL_UM, WAVELENGTH_UM = 640, 0.25, 0.55
SETTINGS = {
    "tag": "phase",
    "init": "unet.nuclei",
    "data.batch_size": 12,
    "data.steps_per_epoch": 100,
    "data.budget_px": 1400**2,
    "data.crops.diameter_px": 26,
    "data.crops.haze": 0.03,
    "data.crops.degrade": 0.4,
    "data.crops.crowd": 0.1,
    "data.crops.artefacts": 0,
    "split.validation": 0,  # eight fields are too few to spare any
    "trainer.max_epochs": 30,
    "trainer.precision": "bf16-mixed",
    "optimizer.bfloat16": True,
    "card.description": "Outlines whole cells, adherent or in suspension, in quantitative phase maps. "
    "The scores are those on three held-out fields of A2780 cells.",
    "card.source": "A2780 fields (Vicar et al., github.com/tomasvicar/Improved_QPI_Iterative_Thresholding) "
    "and simulated cells",
    "card.licence": "BSD-3-Clause",
}
# No outline in the training fields, cut by the border or not, is under a third of the usual area.
# Their clumps are parted best with the cells at about 24 px: at their own size, large ones are cut up.
THRESHOLDS = {"area": 0.25, "border_area": 0.3, "largest": 0.92, "either_polarity": False}
GRID_UM = np.arange(-64, 64) * PIXEL_UM


def nucleated(rng: np.random.Generator) -> np.ndarray:
    """Far more varied than the simulator's classes, so that no nucleus or granule passes for a cell."""
    lowest, highest = (4.5, 0.012, 1.02, 0.3, -0.008, 0, 0.3), (7.5, 0.04, 1.4, 0.75, 0.025, 25, 0.9)
    return Phantom.draw(PhantomType(*rng.uniform(lowest, highest)), rng).path_um(GRID_UM, GRID_UM)


def red_cell(rng: np.random.Generator) -> np.ndarray:
    """A disc with a dimple of any depth."""
    squared = (GRID_UM**2 + (rng.uniform(1, 1.2) * GRID_UM[:, None]) ** 2) / rng.uniform(4.5, 6) ** 2
    dimple = rng.uniform(0.15, 1.5)
    return rng.uniform(0.1, 0.2) * np.sqrt((1 - squared).clip(0)) * (dimple + 2 * squared - 1.1 * squared**2)


def drawn_field(number: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    phase, labels = np.zeros((SIDE_PX + 128,) * 2), np.zeros((SIDE_PX + 128,) * 2, np.uint16)
    for label in range(1, rng.choice([12, 40, 120])):
        path = red_cell(rng) if number % 4 == 3 else nucleated(rng)
        top, left = rng.integers(SIDE_PX, size=2)
        window = np.s_[top : top + 128, left : left + 128]
        if (labels[window][path > 0] > 0).mean() < 0.04:
            defocus_um = rng.uniform(-12, 12) * (number % 2)
            light = propagate_wave(
                2 * np.pi * path / WAVELENGTH_UM, defocus_um, PIXEL_UM, WAVELENGTH_UM, rng.uniform(0.3, 0.7)
            )
            delay = unwrap_phase(np.angle(light))
            phase[window] += delay - np.median(delay[0])
            labels[window][path > 0] = label
    for grain_px, most_rad in ((1, 0.08), (4, 0.15), (25, 0.08)):
        speckle = cv2.GaussianBlur(rng.normal(size=phase.shape), (0, 0), grain_px)
        phase += speckle / speckle.std() * most_rad * rng.random() ** 2
    return phase[64:-64, 64:-64].astype(np.float32), labels[64:-64, 64:-64]


def gather(fields: Path, folder: Path) -> None:
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        for file in sorted((fields / kind).iterdir()):
            subset = "test" if file.stem in HELD_OUT else "train"
            (folder / subset / kind).mkdir(parents=True, exist_ok=True)
            for copy in range(COPIES if subset == "train" else 1):
                shutil.copyfile(file, folder / subset / kind / f"{file.stem}_{copy}{file.suffix}")
    for number in range(DRAWN_FIELDS):
        for kind, plane in zip(("images", "masks"), drawn_field(number, rng), strict=True):
            tifffile.imwrite(folder / "train" / kind / f"drawn_{number}.tif", plane)


def main() -> None:
    output, *overrides = sys.argv[1:] or sys.exit(__doc__)
    # Always the same place, since a run resumes only with the same data.path.
    folder = Path(f"{output}_data")
    if not folder.exists():
        gather(Path(os.environ["CYTOZOO_DATA"]) / "holography/a2780_fields", folder)
    if not (checkpoint := Path(output, "checkpoint")).exists():
        zoo.train("unet", [*as_arguments(SETTINGS | {"data.path": folder}), *overrides], output)
    update_spec(checkpoint, thresholds=THRESHOLDS)
    update_spec(checkpoint, scores=score_on(checkpoint, folder))


if __name__ == "__main__":
    main()
