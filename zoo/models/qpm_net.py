"""Shallow networks on a cell's quantitative phase features: one for all classes, or a tree of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.models.tree import Branch, feature_masks, tree_of

LINEAR_RANGE_SD = 5
_NO_SUCH_CHILD = -1e4


class QpmNet(nn.Module):
    """Training settles ``tree``, and each of its nodes' ``feature_set``, before it builds the network."""

    def __init__(
        self,
        input_shape: list[int],
        n_outputs: int,
        hidden_size: PositiveInt = 64,
        dropout: float = 0.5,
        tree: Any = None,
        feature_set: Any = None,
        fractal_inputs: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.layers: nn.Module
        if root := tree_of({"tree": tree}):
            masks = feature_masks(input_shape[0], fractal_inputs)
            self.layers = Hierarchy(root, masks, feature_set, hidden_size, dropout)
        else:
            self.layers = nn.Sequential(
                nn.Linear(input_shape[0], hidden_size),
                nn.ReLU(),
                nn.Dropout(dropout),
                nn.Linear(hidden_size, n_outputs),
            )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(_compress_tails(features))

    def alternatives(self, features: Tensor) -> Tensor:
        """(samples, classes, feature sets): the logits if every node took that set. Training fits them all.

        A flat network has just its logits.
        """
        if isinstance(self.layers, Hierarchy):
            return self.layers.alternatives(_compress_tails(features))
        return self(features)


def _compress_tails(features: Tensor) -> Tensor:
    # Skewness and kurtosis have long tails, which would otherwise rule the hidden layer.
    return (features / LINEAR_RANGE_SD).asinh()


class Hierarchy(nn.Module):
    """A network of one hidden layer for each node and feature set, all run as one.

    It gives each class's log probability: the sum along its path. Classes are in sorted order.
    """

    seen: Tensor
    padding: Tensor
    routes: Tensor
    chosen: Tensor

    def __init__(
        self, root: Branch, masks: dict[str, np.ndarray], chosen: Sequence[str], hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.nodes, classes = root.nodes, sorted(root.classes)
        seen = np.array(list(masks.values()))
        widest = max(len(node.children) for node in self.nodes)
        routes = np.zeros((len(self.nodes), 1, widest, len(classes)))
        for place, node in enumerate(self.nodes):
            routes[place, 0, : len(node.children)] = node.routes(classes)
        constants = {
            "seen": seen[:, :, None],
            "routes": routes,
            "padding": _NO_SUCH_CHILD * (1 - routes.max(axis=-1))[:, :, None],
            "chosen": np.equal.outer(chosen, list(masks))[..., None, None],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

        def draw_weights(inputs: int, rows: int, columns: int) -> nn.Parameter:
            uniform = 2 * torch.rand(len(self.nodes), len(masks), rows, columns) - 1
            return nn.Parameter(uniform / inputs**0.5)

        features = seen.shape[1]
        self.hidden_weight = draw_weights(features, features, hidden)
        self.hidden_bias = draw_weights(features, 1, hidden)
        self.output_weight = draw_weights(hidden, hidden, widest)
        self.output_bias = draw_weights(hidden, 1, widest)
        self.dropout = nn.Dropout(dropout)

    def forward(self, features: Tensor) -> Tensor:
        return (self._steps(features) * self.chosen).sum(dim=(0, 1))

    def alternatives(self, features: Tensor) -> Tensor:
        return self._steps(features).sum(dim=0).permute(1, 2, 0)

    @torch.no_grad()
    def inherit(self, parent: "Hierarchy") -> None:
        """A node that the parent has too keeps its weights. A new one starts from the root's hidden layer."""
        known = [[sorted(child.classes) for child in node.children] for node in parent.nodes]
        for place, node in enumerate(self.nodes):
            sides = [sorted(child.classes) for child in node.children]
            source = known.index(sides) if sides in known else 0
            self.hidden_weight[place] = parent.hidden_weight[source]
            self.hidden_bias[place] = parent.hidden_bias[source]
            if sides in known:
                self.output_weight[place, ..., : len(sides)] = parent.output_weight[source, ..., : len(sides)]
                self.output_bias[place, ..., : len(sides)] = parent.output_bias[source, ..., : len(sides)]

    def _steps(self, features: Tensor) -> Tensor:
        """(nodes, feature sets, samples, classes): the log probability of the step towards each class."""
        hidden = self.dropout((features @ (self.hidden_weight * self.seen) + self.hidden_bias).relu())
        logits = hidden @ self.output_weight + self.output_bias + self.padding
        return logits.log_softmax(dim=-1) @ self.routes
