"""A frozen timm network, which describes cells without having seen any."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import UserError, nearest
from zoo.io.files import PathLike
from zoo.pretrained.catalogue import is_checkpoint
from zoo.pretrained.foundation import TIMM_PREFIX, is_backbone
from zoo.pretrained.hub import CONFIG, WEIGHTS, HubModel
from zoo.pretrained.runtime import device_error
from zoo.processing.encoders.backbone import BackboneEncoder
from zoo.processing.samples import Samples

SIDE_PX = 112
"""Both common sizes of a transformer's patches divide it."""
ENCODER = BackboneEncoder(0, field_px=[100_000, 100_000], size_px=[SIDE_PX, SIDE_PX])
"""No picture is too large for it."""
CELLS_PER_BATCH = 16


class Backbone:
    """A pretrained timm model, as ``zoo.load("timm/NAME")`` returns it. It only embeds.

    Args:
        source: "timm/NAME", which is downloaded once, or a folder with its config.json and model.safetensors.
        device: Where torch runs it.

    Examples:
        >>> vectors = zoo.load("backbone").embed(np.ones((8, 5, 40, 40)))
    """

    def __init__(self, source: PathLike, device: str = "cpu") -> None:
        self.name, self.device = str(source), device
        architecture, self.weights = find_weights(source)
        network, side = _create_network(architecture, self.weights)
        self.encoder = replace(ENCODER, size_px=[side, side])
        try:
            self.module = network.eval().to(device)
        except (RuntimeError, AssertionError) as error:
            raise device_error(device, error) from None

    def __repr__(self) -> str:
        return f"<Backbone {self.name}>"

    def embed(self, data: Any) -> np.ndarray:
        """Describe each picture by the network's pooled features.

        Three channels are taken as one colour picture. Any other number go through one by one, as grey
        pictures, and their vectors are joined.

        Args:
            data: A file's path, (channels, height, width), or a list or stack of such.

        Returns:
            float32 (pictures, dimensions).

        Examples:
            >>> vectors = zoo.load("backbone").embed(np.ones((40, 40, 3), np.uint8))
        """
        samples = self.encoder.accept(data)
        if len({len(image) for image in samples.inputs}) != 1:
            raise UserError("Give one or more pictures, all with the same number of channels.")
        return self.embed_samples(samples)

    def embed_samples(self, samples: Samples) -> np.ndarray:
        """``embed``, for usable samples that have been read."""
        starts = range(0, len(samples), CELLS_PER_BATCH)
        return np.concatenate(
            [self._run(self.encoder(samples.inputs[at : at + CELLS_PER_BATCH])) for at in starts]
        )

    def _run(self, encoded: np.ndarray) -> np.ndarray:
        import torch

        pictures = torch.from_numpy(encoded).to(self.device)
        if pictures.shape[1] != 3:
            pictures = pictures.flatten(0, 1)[:, None].expand(-1, 3, -1, -1)
        with torch.inference_mode():
            vectors = self.module(pictures.contiguous(memory_format=torch.channels_last))
        return vectors.reshape(len(encoded), -1).cpu().numpy()


def names_backbone(source: PathLike) -> bool:
    """``is_backbone``, or else whether timm knows the name without its prefix. Asking it imports torch."""
    is_other = is_checkpoint(source) or Path(source).expanduser().exists()
    return is_backbone(source) or (not is_other and str(source) in _list_pretrained())


def find_weights(source: PathLike, downloads: bool = True) -> tuple[str, Path]:
    """The name of a backbone's architecture, and its file of weights."""
    import timm

    folder, name = Path(source).expanduser(), str(source).removeprefix(TIMM_PREFIX)
    if is_local := folder.is_dir():
        name = str(json.loads((folder / CONFIG).read_bytes())["architecture"])
    if not timm.is_model(name) or not (is_local or name in _list_pretrained()):
        raise UserError(f"timm has no pretrained model '{name}'. {nearest(name, _list_pretrained())}")
    if is_local:
        return name, folder / WEIGHTS
    published = HubModel(name, timm.get_pretrained_cfg(name).hf_hub_id)
    if not (downloads or published.find_weights()):
        raise UserError(
            f"The weights of {name} are not on this computer.",
            remedy=f'Download them once, with zoo.load("{TIMM_PREFIX}{name}") or `cytozoo embed`.',
        )
    return name, published.fetch_weights()


def _create_network(name: str, weights: Path) -> tuple[Any, int]:
    """With the side of the pictures that it takes."""
    import timm
    import torch

    config = timm.get_pretrained_cfg(name)
    # Named outright, since timm would otherwise fall back on a pickle.
    overlay = {"file": str(weights), "custom_load": False}
    create = partial(timm.create_model, name, True, pretrained_cfg_overlay=overlay, num_classes=0)
    is_fixed = getattr(config, "fixed_input_size", False)
    if is_fixed:
        with suppress(Exception), torch.no_grad():  # timm cannot resize all, and tells only by failing
            (network := create(img_size=SIDE_PX).eval())(torch.zeros(1, 3, SIDE_PX, SIDE_PX))
            return network, SIDE_PX
    try:
        return create(), config.input_size[-1] if is_fixed else SIDE_PX
    except Exception as error:  # of a missing file, of safetensors, or of torch
        problem = str(error).strip().partition("\n")[0]
        raise UserError(f"{weights} cannot be used as {name}: {problem}", remedy="Copy it again.") from None


def _list_pretrained() -> list[str]:
    import timm

    tagged = timm.list_pretrained()
    return [*tagged, *{name.partition(".")[0] for name in tagged}]
