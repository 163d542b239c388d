"""The zoo's models, found by name."""

from pathlib import Path
from typing import Any

from zoo.errors import UserError, nearest
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import SPEC, Checkpoint, Spec, read_spec
from zoo.pretrained.foundation import SAM, is_backbone, is_foundation_model

SHIPPED = Path(__file__).parents[1] / "checkpoints"
CONF = Path(__file__).parents[1] / "conf"


def list_models() -> list[str]:
    """List the shipped checkpoints, and the foundation model that is downloaded on first use.

    Returns:
        The sorted names, each as MODEL.TAG, that ``zoo.load`` takes.

    Examples:
        >>> segmenters = [name for name in zoo.list_models() if name.startswith("unet.")]
    """
    return sorted([*list_shipped(), SAM.name])


def list_shipped() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{SPEC}"))


def list_experiments() -> list[str]:
    return sorted(path.stem for path in (CONF / "experiment").glob("*.yaml"))


def catalogue() -> list[dict[str, Any]]:
    """What each model is, in brief."""
    brief = ("name", "kind", "description", "classes", "training", "scores")
    specs = (vars(SAM) if name == SAM.name else read_spec(SHIPPED / name) for name in list_models())
    return [{key: spec[key] for key in brief} for spec in specs]


def describe_model(source: PathLike) -> Spec:
    """What is known of a checkpoint or a foundation model. It downloads nothing."""
    return SAM if is_foundation_model(source) else open_checkpoint(source).spec


def open_checkpoint(source: PathLike) -> Checkpoint:
    """Open a shipped checkpoint by name, a checkpoint's folder, or the output folder of ``train``."""
    if folder := folder_of(source):
        return Checkpoint.open(folder)
    if is_foundation_model(source):
        raise UserError(
            f"{source} outlines only what a point or a box shows it. It cannot find objects, nor be trained, "
            "evaluated, explained or exported here.",
            remedy=f"Give refine={source} to `cytozoo analyze`, or prompt it in Python through zoo.load.",
        )
    if is_backbone(source):
        raise UserError(
            f"{source} is a backbone, which knows no classes.", remedy="Give it to `cytozoo embed`."
        )
    if Path(source).expanduser().exists():
        raise UserError(f"{source} is not a checkpoint, which is a folder with a {SPEC} in it.")
    hint = nearest(Path(source).name, list_models())
    raise UserError(f"'{source}' is neither a folder nor a shipped checkpoint. {hint}")


def is_checkpoint(source: PathLike) -> bool:
    return folder_of(source) is not None or is_foundation_model(source) or is_backbone(source)


def folder_of(source: PathLike) -> Path | None:
    path = Path(source).expanduser()
    candidates = [path, path / "checkpoint", *([SHIPPED / path] if str(source) in list_shipped() else [])]
    return next((folder for folder in candidates if (folder / SPEC).is_file()), None)
