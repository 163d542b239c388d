"""Muon (Jordan et al. 2024) for convolutions. torch's own takes only two-dimensional weights."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_UPDATE_RMS = 0.2


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the hidden 3 x 3 convolutions, AdamW for all other weights.

    Updates are scaled to the size of AdamW's, so that one learning rate serves both.
    `bfloat16` is quicker on hardware that has it.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 3e-3,
        weight_decay: float = 0.05,
        momentum: float = 0.95,
        bfloat16: bool = False,
    ) -> None:
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32
        weights = list(params)
        hidden = [weight for weight in weights if _is_hidden_convolution(weight)]
        others = [weight for weight in weights if not _is_hidden_convolution(weight)]
        groups: list[dict[str, Any]] = [
            {"params": hidden, "weight_decay": weight_decay, "momentum": momentum},
            {"params": others, "weight_decay": 0.0},
        ]
        super().__init__(groups, lr=lr, betas=(0.9, 0.99), fused=True)
        self._step_supports_amp_scaling = False  # so that 16-bit training skips a step that overflowed

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is not None:
                self._update(weight, weight.grad, group)
                weight.grad = None  # AdamW passes over weights without a gradient
        super().step()
        return loss

    @torch.no_grad()
    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
        velocity = state["velocity"].lerp_(gradient, 1 - group["momentum"])
        ahead = gradient.lerp(velocity, group["momentum"])
        direction = _orthogonalise(ahead.flatten(1).to(self.dtype))
        size = group["lr"] * _ADAM_UPDATE_RMS * max(direction.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.view_as(weight), alpha=size)


def _is_hidden_convolution(weight: Tensor) -> bool:
    return weight.ndim == 4 and weight.shape[1] > 4 and weight.shape[-1] > 1


def _orthogonalise(matrix: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
