"""Others' models, which are too large to ship: SAM 2.1 (Ravi et al. 2024), and timm's backbones."""

import json
from pathlib import Path

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import Spec
from zoo.pretrained.hub import CONFIG, WEIGHTS, HubModel

TIMM_PREFIX = "timm/"
_HUB = HubModel(
    "sam2.tiny", "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", (CONFIG, WEIGHTS)
)
SAM = Spec(
    name=_HUB.name,
    description="Outlines any object from a point or a box, and redraws an assay's outlines with refine=. "
    "It is Meta's SAM 2.1, and its 156 MB are downloaded when it is first used.",
    kind="promptable_segmentation",
    architecture={"_target_": "transformers.Sam2Model"},
    task=None,
    input_shape=[3, 1024, 1024],
    n_outputs=1,
    preprocessing={},
    datamodule={},
    training={
        "input": "a grey or colour image, with points as (x, y) or boxes as (left, top, right, bottom)",
        "source": "SA-1B and SA-V, which are everyday photographs and films",
        "simulated": False,
        "licence": "Apache-2.0",
        "published": _HUB.address,
    },
)


def is_foundation_model(source: PathLike) -> bool:
    """Whether ``source`` is SAM's name, or a folder with a SAM 2 of any size as transformers saves it."""
    try:
        return json.loads((Path(source).expanduser() / CONFIG).read_bytes())["model_type"].startswith("sam2")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return str(source) == SAM.name


def is_backbone(source: PathLike) -> bool:
    """Whether ``source`` is timm/NAME, or a folder in which timm has saved a model."""
    try:
        return "architecture" in json.loads((Path(source).expanduser() / CONFIG).read_bytes())
    except (OSError, ValueError, TypeError):
        return str(source).startswith(TIMM_PREFIX) and not Path(source).exists()


def fetch_weights(source: PathLike) -> Path:
    """The foundation model's file of weights, beside its config. A name is downloaded once."""
    if not (folder := Path(source).expanduser()).joinpath(CONFIG).is_file():
        return _HUB.fetch_weights()
    if not (folder / WEIGHTS).is_file():
        raise UserError(
            f"{source} has no {WEIGHTS}, and no other format is read.",
            remedy=f"Copy it from {_HUB.address}.",
        )
    return folder / WEIGHTS


def is_downloaded() -> bool:
    """Whether SAM's name can be loaded without a connection."""
    return _HUB.find_weights() is not None
