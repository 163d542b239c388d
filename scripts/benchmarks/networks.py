"""The zoo's networks beside plain Lightning and torch, without start-up.

python scripts/benchmarks/networks.py [training prediction]
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import zoo
from scripts.benchmarks.harness import chosen, median_seconds
from scripts.benchmarks.plain_lightning import fit_plainly
from zoo.models.qpm_net import QpmNet
from zoo.stats.splits import Split
from zoo.workflows.exporting.graphs import probe
from zoo.workflows.training.config import configure_experiment
from zoo.workflows.training.experiment import Experiment
from zoo.workflows.training.networks import fit_network
from zoo.workflows.training.parallel import torch_threads


def training(folder: Path) -> Iterator[str]:
    """qpm_net through Trainer.fit: ours, and with a default Trainer and DataLoader."""
    for rows, epochs, batch_size in ((1500, 20, 32), (1500, 40, 128), (15000, 4, 128)):
        rng, table = np.random.default_rng(0), folder / "cells.csv"
        pl.DataFrame(rng.normal(size=(rows, 37))).with_columns(label=rng.integers(0, 3, rows)).write_csv(
            table
        )
        settings = {"data.path": table, "data.batch_size": batch_size, "trainer.max_epochs": epochs}
        config = configure_experiment("qpm_net", settings, None)
        data = Experiment(config).data.for_split(Split(np.arange(rows)))
        network = QpmNet([37], 3, config["model"]["hidden_size"], config["model"]["dropout"])
        plain = partial(fit_plainly, network, data.encoded, data.labels, epochs, batch_size, folder)
        with torch_threads(1):
            ours, theirs = median_seconds(partial(fit_network, config, data, None), plain)
        rates = f"{rows * epochs / ours:,.0f} samples/s against {rows * epochs / theirs:,.0f}"
        yield f"{rows} rows in batches of {batch_size}: {rates}, {theirs / ours:.1f} times"


def prediction(folder: Path) -> Iterator[str]:
    """Batches through ONNX Runtime, as zoo.load runs them, and through eager torch."""
    for name, batch in (("morphology_cnn.jurkat", 32), ("morphology_cnn.jurkat", 256), ("unet.nuclei", 8)):
        model = zoo.load(name, device="cpu")
        inputs = probe(model, batch)
        calls = (partial(run, inputs) for run in (model.runtime, model.module.run))
        ours, eager = median_seconds(*calls, repeats=30, clock=time.perf_counter)
        rates = f"{batch / ours:,.0f} images/s against {batch / eager:,.0f}"
        yield f"{name}, batches of {batch}: {rates}, {eager / ours:.1f} times"


if __name__ == "__main__":
    for benchmark, scratch in chosen(training, prediction, names=sys.argv[1:]):
        print(*benchmark(scratch), sep="\n")
