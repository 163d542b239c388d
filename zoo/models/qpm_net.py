"""A shallow network on a cell's quantitative phase features."""

from pydantic import PositiveInt
from torch import Tensor, nn

LINEAR_RANGE_SD = 5


class QpmNet(nn.Module):
    def __init__(
        self, input_shape: list[int], n_outputs: int, hidden_size: PositiveInt = 64, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(input_shape[0], hidden_size),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden_size, n_outputs),
        )

    def forward(self, features: Tensor) -> Tensor:
        # Skewness and kurtosis have long tails, which would otherwise rule the hidden layer.
        return self.layers((features / LINEAR_RANGE_SD).asinh())
