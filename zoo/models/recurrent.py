"""A GRU or LSTM that reads a cell's track."""

from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn


class Recurrent(nn.Module):
    def __init__(
        self,
        input_shape: list[int],
        n_outputs: int,
        cell: Literal["gru", "lstm"] = "gru",
        hidden_size: PositiveInt = 50,
        layers: PositiveInt = 2,
        dense_size: PositiveInt = 24,
        dropout: float = 0.0,
        readout: Literal["mean", "last"] = "mean",
    ) -> None:
        super().__init__()
        layer = nn.GRU if cell == "gru" else nn.LSTM
        between_layers = dropout if layers > 1 else 0.0
        self.recurrent = layer(input_shape[0], hidden_size, layers, dropout=between_layers)
        self.readout = readout
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(hidden_size, dense_size),
            nn.ReLU(),
            nn.Linear(dense_size, n_outputs),
        )

    def forward(self, tracks: Tensor) -> Tensor:
        states, _ = self.recurrent(tracks.permute(2, 0, 1))
        return self.head(states.mean(0) if self.readout == "mean" else states[-1])
