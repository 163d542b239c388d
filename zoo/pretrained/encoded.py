"""Tensors that say that they have been encoded, so that a Trainer does not encode them again."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from zoo.processing.samples import Inputs


class Encoded(Tensor):
    """Inputs that have been preprocessed. The mark outlasts indexing, collating and torch's operations."""


def encode_tensor(encode: Callable[[Inputs], np.ndarray], inputs: Inputs) -> Tensor:
    return torch.tensor(encode(inputs)).as_subclass(Encoded)
