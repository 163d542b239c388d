"""Training as a Lightning user would write it."""

import contextlib
import io
import warnings
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset


class PlainClassifier(lightning.LightningModule):
    """The least that a Lightning user would write. It does not even log."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def training_step(self, batch: Any, index: int) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def fit_plainly(
    network: torch.nn.Module,
    inputs: np.ndarray,
    labels: np.ndarray,
    epochs: int,
    batch_size: int,
    folder: Path,
) -> None:
    """With a default Trainer and DataLoader."""
    loader = DataLoader(TensorDataset(torch.tensor(inputs), torch.tensor(labels)), batch_size, shuffle=True)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        lightning.Trainer(max_epochs=epochs, default_root_dir=folder).fit(PlainClassifier(network), loader)
