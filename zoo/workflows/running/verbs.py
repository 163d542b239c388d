"""What every verb does at the boundary with a caller's Python."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from zoo.errors import UserError
from zoo.garbage_collection import collect_rarely
from zoo.workflows.running.given_data import GivenData, is_path
from zoo.workflows.running.run import name_output_folder

if TYPE_CHECKING:
    from zoo.processing.encoders.base import Encoder

P = ParamSpec("P")
R = TypeVar("R")
GIVEN = "given"


def verb(command: Callable[P, R]) -> Callable[P, R]:
    """Let ``command`` take data in memory wherever it takes a path, and tune the collector as the CLI does.

    The data are saved in the output folder's ``given/``, so run.json names files that exist, and workers,
    clusters and a resumed run read what the first call did.
    """

    @wraps(command)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = inspect.signature(command).bind(*args, **kwargs)
        output = name_output_folder(command.__name__, bound.arguments.get("output"))
        given, is_new = GivenData(output / GIVEN), not output.exists()
        with collect_rarely():
            try:
                _save_arguments(bound.arguments, given)
                if given.folder.exists():
                    bound.arguments["output"] = output
                return command(*bound.args, **bound.kwargs)
            except UserError:
                given.discard()
                for folder in [given.folder, output][: 1 + is_new]:
                    with suppress(OSError):  # only what is empty goes
                        folder.rmdir()
                raise

    return call


def _save_arguments(arguments: dict[str, Any], given: GivenData) -> None:
    if hasattr(checkpoint := arguments.get("checkpoint"), "spec"):
        checkpoint = arguments["checkpoint"] = given.save_model(checkpoint)
    for name in ("overrides", "settings"):
        if isinstance(settings := arguments.get(name), Mapping):
            arguments[name] = {
                key: _save_data(value, checkpoint, settings, given)
                if key == "data.path"
                else given.save_setting(value)
                for key, value in settings.items()
            }
    if "table" in arguments:
        arguments["table"] = given.save_table(arguments["table"])
    inputs = arguments.get("inputs", "")
    if is_path(inputs) or (isinstance(inputs, list | tuple) and all(map(is_path, inputs))):
        return
    if checkpoint is None:
        from zoo.assays.base import find_assay

        arguments["inputs"] = given.save_recordings(inputs, find_assay(arguments["assay"]).suffixes)
    else:
        arguments["inputs"] = given.save_samples(
            inputs, _read_encoder(checkpoint, arguments.get("overrides"))
        )


def _save_data(data: Any, checkpoint: Any, settings: Mapping[str, Any], given: GivenData) -> Any:
    """With a checkpoint, a bare array's columns and channels are that model's, and labels may be left out."""
    if checkpoint is None or data is None or is_path(data):
        return given.save_labelled(data)
    encoder = _read_encoder(checkpoint, settings)
    if not isinstance(data, tuple):
        first, *others = given.save_samples(data, encoder)
        return Path(first).parent if others else first
    return given.save_labelled(data, encoder)


def _read_encoder(checkpoint: Any, settings: Mapping[str, Any] | None) -> "Encoder":
    from zoo.pretrained.backbone import ENCODER, Backbone, names_backbone
    from zoo.pretrained.loading import load_checkpoint

    if isinstance(checkpoint, Backbone) or names_backbone(checkpoint):
        return ENCODER
    return load_checkpoint(checkpoint, device="cpu", trust=(settings or {}).get("trust")).encoder
