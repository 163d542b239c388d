"""A convolutional classifier for pictures of single cells."""

from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.errors import UserError, nearest


class MorphologyCnn(nn.Module):
    """The deformability paper's stack of convolutions, or any timm ``backbone``."""

    def __init__(
        self,
        input_shape: list[int],
        n_outputs: int,
        widths: Sequence[PositiveInt] = (16, 32, 64, 64, 64),
        dense_size: PositiveInt = 512,
        dropout: float = 0.2,
        backbone: str | None = None,
        pretrained: bool = False,
        pooled_layers: Sequence[int] = (0, 1, 3),
        pool_first: bool = False,
    ) -> None:
        super().__init__()
        if backbone is not None:
            self.layers = _timm_model(backbone, pretrained, input_shape, n_outputs, dropout)
            return
        if pretrained:
            raise UserError(
                "model.pretrained needs a timm model.backbone. To start from a checkpoint, use init=."
            )
        self.layers = nn.Sequential()
        for depth, (before, width) in enumerate(zip([input_shape[0], *widths], widths, strict=False)):
            pooling = [nn.MaxPool2d(2, ceil_mode=True)] if depth in pooled_layers else []
            activation = [nn.BatchNorm2d(width), nn.ReLU()]
            self.layers.append(nn.Conv2d(before, width, 3, padding=1, bias=False))
            self.layers.extend([*pooling, *activation] if pool_first else [*activation, *pooling])
        self.layers.extend(
            [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], dense_size), nn.ReLU()]
        )
        self.layers.extend([nn.Dropout(dropout), nn.Linear(dense_size, n_outputs)])

    def forward(self, images: Tensor) -> Tensor:
        # Bright specks, as in dark-field pictures, would otherwise drown the rest.
        return self.layers(_asinh(images))


def _asinh(values: Tensor) -> Tensor:
    """Several times as fast as torch's own, on a CPU."""
    signs = 1 - 2 * (values < 0).to(values.dtype)
    return signs * (signs * values + (values.square() + 1).sqrt()).log()


def _timm_model(
    name: str, pretrained: bool, input_shape: list[int], n_outputs: int, dropout: float
) -> nn.Sequential:
    import timm

    if not timm.is_model(name):
        raise UserError(f"timm has no model '{name}'. {nearest(name, timm.list_models())}")
    settings: dict[str, Any] = {"in_chans": input_shape[0], "num_classes": n_outputs, "drop_rate": dropout}
    if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        return nn.Sequential(timm.create_model(name, pretrained, img_size=tuple(input_shape[1:]), **settings))
    return nn.Sequential(timm.create_model(name, pretrained, **settings))
