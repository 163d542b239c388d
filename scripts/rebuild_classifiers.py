"""Train the shipped classifiers again, from the public data in $CYTOZOO_DATA, into checkpoints/.

python scripts/rebuild_classifiers.py [qpm_net.mcf7] [morphology_cnn.jurkat]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import zoo

DATA = Path(os.environ["CYTOZOO_DATA"])
RECIPES = {
    "qpm_net.mcf7": {
        "data.path": DATA / "holography/mcf7_features.csv",
        "card.description": "Cell-cycle phase of MCF7 cells, from 38 quantitative phase features.",
        "card.source": "Stassen et al. 2021 (github.com/ShobiStassen/VIA)",
        "card.licence": "MIT",
    },
    "morphology_cnn.jurkat": {
        "data.path": DATA / "holography/jurkat",
        "card.description": "Cell-cycle phase of Jurkat cells, from bright-field and dark-field images.",
        "card.source": "Eulenberg et al. 2017 (github.com/minh-doan/MLCP)",
        "card.licence": "BSD-3-Clause",
    },
}

for name in sys.argv[1:] or RECIPES:
    experiment, tag = name.split(".")
    with tempfile.TemporaryDirectory() as folder:
        result = zoo.train(experiment, RECIPES[name] | {"tag": tag, "refit": False}, folder)
        print(name, result.summary)
        shipped = Path(__file__).parents[1] / "checkpoints" / name
        shutil.rmtree(shipped, ignore_errors=True)
        shutil.copytree(result.checkpoint, shipped)
