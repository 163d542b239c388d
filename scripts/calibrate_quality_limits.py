"""Stores in a segmenter the limits of its quality flags, as `train` does, from images that it segments well.

python scripts/calibrate_quality_limits.py CHECKPOINT_FOLDER IMAGE...
"""

import sys
from pathlib import Path

from shipping import update_spec

import zoo
from zoo.pretrained.segmenter import Segmenter


def main(folder: str, *files: str) -> None:
    model = zoo.load(folder)
    assert isinstance(model, Segmenter)
    limits = model.calibrate_limits(model.encoder.read(Path(file)).inputs[0] for file in files)
    update_spec(Path(folder), thresholds={"limits": limits})
    print(limits)


if __name__ == "__main__":
    main(*sys.argv[1:])
