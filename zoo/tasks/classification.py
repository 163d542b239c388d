"""Name a sample's class."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from zoo.tasks.base import Standardise, Task


class Classification(Task):
    """Calling it gives logits. A batch is (inputs, class numbers, weights)."""

    kind = "classification"

    def __init__(
        self, network: nn.Module, input_shape: list[int], n_outputs: int, label_smoothing: float = 0.0
    ) -> None:
        super().__init__(network, input_shape, n_outputs)
        self.standardise = Standardise(input_shape)
        self.label_smoothing = label_smoothing

    def adapt(self, datamodule: Any) -> None:
        self.standardise.fit(datamodule.encoded[datamodule.train])

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(self.standardise(inputs))

    def infer(self, inputs: Tensor) -> Tensor:
        return self(inputs).softmax(dim=1)

    def loss(self, batch: Any) -> Tensor:
        inputs, classes, weights = batch
        losses = cross_entropy(self(inputs), classes, reduction="none", label_smoothing=self.label_smoothing)
        return (losses * weights).mean()
