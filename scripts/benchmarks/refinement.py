"""Scores sam2.tiny on a few real images in $CYTOZOO_DATA, as the mean Dice of the annotated objects.

python scripts/benchmarks/refinement.py boxes     # from the annotations' own boxes
python scripts/benchmarks/refinement.py refine    # an assay's labels, without and with refine=
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects

import zoo
from zoo.io.images import read_labels

IMAGES, OBJECTS = 3, 12
"""Of each set, and of each image for ``boxes``, evenly spread."""
NIKON, LEICA = "spheroids/masks/glioblastoma_nikon", "spheroids/masks/glioblastoma_leica"
BOXED = (NIKON, "spheroids/organoids/intestinal", "nuclei/dsb2018_histology")
ANALYSED = {
    NIKON: ("spheroids", {"hours": 0, "well": "A1"}),
    LEICA: ("spheroids", {"hours": 0, "well": "A1"}),
    "nuclei/dsb2018/test": ("nuclei", {}),
}


def spread(items: list, count: int) -> list:
    return items[:: max(1, len(items) // count)][:count]


def read_pairs(source: str) -> list[tuple[Path, np.ndarray]]:
    folder = Path(os.environ["CYTOZOO_DATA"], source)
    images = spread(sorted(folder.glob("images/*")), IMAGES)
    return [(image, read_labels(next(folder.glob(f"masks/{image.stem}.*")))) for image in images]


def score_objects(truth: np.ndarray, labels: np.ndarray, numbers: list[int]) -> list[float]:
    """The Dice of each true object with the label that covers most of it."""
    scores = []
    for number in numbers:
        shared = np.bincount(labels[own := truth == number], minlength=2)[1:]
        scores.append(2 * shared.max() / (own.sum() + (labels == shared.argmax() + 1).sum()))
    return scores


def score_boxes() -> None:
    model = zoo.load("sam2.tiny", device="cpu")
    for source in BOXED:
        scores, embedding_s, prompts_s = [], 0.0, 0.0
        for image, truth in read_pairs(source):
            chosen = dict(spread([pair for pair in enumerate(find_objects(truth), 1) if pair[1]], OBJECTS))
            boxes = [(across.start, down.start, across.stop, down.stop) for down, across in chosen.values()]
            start = time.process_time()
            model.embed(image)
            embedded = time.process_time()
            labels = model.predict(image, boxes=boxes)
            embedding_s, prompts_s = (
                embedding_s + embedded - start,
                prompts_s + time.process_time() - embedded,
            )
            scores += score_objects(truth, labels, list(chosen))
        times = f"{embedding_s / IMAGES:.1f} s an image, {prompts_s / len(scores):.2f} s a box"
        print(f"{source}: {np.mean(scores):.3f} on {len(scores)} objects; {times}")


def score_refinement() -> None:
    for source, (assay, settings) in ANALYSED.items():
        pairs = read_pairs(source)
        for refine in (None, "sam2.tiny"):
            scores, start = [], time.process_time()
            for image, truth in pairs:
                with tempfile.TemporaryDirectory() as output:
                    zoo.analyze(assay, image, output, refine=refine, **settings)
                    labels = read_labels(Path(output, "labels", f"{image.stem}.tif")).reshape(truth.shape)
                scores += score_objects(truth, labels, np.unique(truth)[1:].tolist())
            seconds = time.process_time() - start
            print(
                f"{source}, refine={refine}: {np.mean(scores):.3f} on {len(scores)} objects; {seconds:.0f} s"
            )


if __name__ == "__main__":
    {"boxes": score_boxes, "refine": score_refinement}[sys.argv[1]]()
