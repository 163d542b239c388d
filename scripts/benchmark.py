"""Time the zoo beside its peers, in one run.

    python scripts/benchmark.py [training] [start_up] [prediction]

Close other programs first. scripts/benchmarks/ has the benchmarks of segmentation and of each assay.
"""

import contextlib
import io
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import polars as pl
import tifffile
import torch
from torch.utils.data import DataLoader, TensorDataset

import zoo
from zoo.models.qpm_net import QpmNet
from zoo.workflows.config import configure_experiment
from zoo.workflows.experiment import Experiment
from zoo.workflows.graphs import probe
from zoo.workflows.networks import fit_network
from zoo.workflows.parallel import torch_threads

REPEATS = 5


def seconds(*calls: Callable[[], object]) -> list[float]:
    """Each call's median time. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(REPEATS + 1):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


class PlainClassifier(lightning.LightningModule):
    """The least that a Lightning user would write. It does not even log."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def training_step(self, batch: Any, index: int) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def training() -> Iterator[str]:
    """qpm_net through Trainer.fit: ours, and with a default Trainer and DataLoader."""
    for rows, epochs, batch_size in ((1500, 20, 32), (1500, 40, 128), (15000, 4, 128)):
        rng = np.random.default_rng(0)
        pl.DataFrame(rng.normal(size=(rows, 37))).with_columns(label=rng.integers(0, 3, rows)).write_csv(
            "cells.csv"
        )
        settings = {"data.path": "cells.csv", "data.batch_size": batch_size, "trainer.max_epochs": epochs}
        config = configure_experiment("qpm_net", settings, None)
        data = Experiment(config).data
        data.prepare(np.arange(rows), np.arange(0))

        def default(config: Any = config, data: Any = data) -> None:
            network = QpmNet([37], 3, config["model"]["hidden_size"], config["model"]["dropout"])
            pairs = TensorDataset(torch.from_numpy(data.encoded), torch.from_numpy(data.labels))
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                trainer = lightning.Trainer(max_epochs=config["trainer"]["max_epochs"])
                trainer.fit(PlainClassifier(network), DataLoader(pairs, data.batch_size, shuffle=True))

        with torch_threads(1):
            ours, theirs = seconds(lambda config=config, data=data: fit_network(config, data, None), default)
        rates = f"{rows * epochs / ours:,.0f} samples/s against {rows * epochs / theirs:,.0f}"
        yield f"{rows} rows in batches of {batch_size}: {rates}, {theirs / ours:.1f} times"


def start_up() -> Iterator[str]:
    """Whole commands in a new process."""
    features = zoo.load("qpm_net.mcf7").encoder.features
    rng = np.random.default_rng(0)
    for rows in (1000, 100_000):
        pl.DataFrame(rng.random((rows, len(features))), features).write_csv(
            f"{rows}_cells.csv", float_precision=5
        )
    tifffile.imwrite(
        "cell.tif", rng.integers(0, 999, (2, 40, 40), np.uint16), imagej=True, metadata={"axes": "CYX"}
    )
    discs = np.hypot(*(np.indices((512, 512)) % 40 - 20)) < 11
    tifffile.imwrite("field.tif", rng.poisson(20 + 200 * discs).astype(np.uint16))
    command = shutil.which("cytozoo", path=Path(sys.executable).parent) or "cytozoo"
    calls = {
        "import zoo": [sys.executable, "-c", "import zoo"],
        "--help": [command, "--help"],
        "list": [command, "list"],
    }
    for words in (
        "qpm_net.mcf7 1000_cells.csv",
        "qpm_net.mcf7 100000_cells.csv",
        "morphology_cnn.jurkat cell.tif",
        "unet.nuclei field.tif",
    ):
        calls[f"predict {words}"] = [command, "predict", *words.split()]
    for name, call in calls.items():
        (took,) = seconds(lambda call=call: subprocess.run(call, check=True, capture_output=True))
        yield f"{name}: {took:.2f} s"


def prediction() -> Iterator[str]:
    """Batches through ONNX Runtime, as zoo.load runs them, and through eager torch."""
    for name, batch in (("morphology_cnn.jurkat", 32), ("morphology_cnn.jurkat", 256), ("unet.nuclei", 8)):
        model = zoo.load(name, device="cpu")
        inputs = probe(model, batch)
        ours, eager = seconds(
            *(
                lambda run=run, inputs=inputs: [run(inputs) for _ in range(10)]
                for run in (model.runtime, model.module.run)
            )
        )
        rates = f"{10 * batch / ours:,.0f} images/s against {10 * batch / eager:,.0f}"
        yield f"{name}, batches of {batch}: {rates}, {eager / ours:.1f} times"


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (training, start_up, prediction)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for chosen in sys.argv[1:] or BENCHMARKS:
            print(f"{chosen}: {BENCHMARKS[chosen].__doc__}")
            for line in BENCHMARKS[chosen]():
                print(f"  {line}", flush=True)
