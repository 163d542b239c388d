"""Others' models, which are too large to ship: SAM 2.1 (Ravi et al. 2024), and timm's backbones."""

import json
from pathlib import Path

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import Spec

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TIMM_PREFIX = "timm/"
REPOSITORY, REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
SAM = Spec(
    name="sam2.tiny",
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
        "published": f"https://huggingface.co/{REPOSITORY}",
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
        return _find_download() or _download()
    if not (folder / WEIGHTS).is_file():
        raise UserError(
            f"{source} has no {WEIGHTS}, and no other format is read.",
            remedy=f"Copy it from {SAM.training['published']}.",
        )
    return folder / WEIGHTS


def is_downloaded() -> bool:
    """Whether SAM's name can be loaded without a connection."""
    return _find_download() is not None


def _find_download() -> Path | None:
    """The hub's own download function calls home even for a file that is here."""
    from huggingface_hub import try_to_load_from_cache

    config, weights = (
        try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in (CONFIG, WEIGHTS)
    )
    return Path(weights) if isinstance(config, str) and isinstance(weights, str) else None


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(REPOSITORY, CONFIG, revision=REVISION)
        return Path(hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION))
    except Exception as error:  # the hub passes on the errors of its HTTP and storage libraries
        raise UserError(
            f"{SAM.name} could not be downloaded ({type(error).__name__}).",
            remedy=f"Connect to the internet, or put {CONFIG} and {WEIGHTS} from "
            f"{SAM.training['published']} in a folder, and give that in its place.",
        ) from None
