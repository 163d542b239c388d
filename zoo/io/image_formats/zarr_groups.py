"""The groups of an OME-Zarr, known by their attributes: .zattrs in version 0.4, and zarr.json in 0.5."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

SUFFIX = ".zarr"


def read_attributes(group: Path) -> dict[str, Any]:
    """Empty for any other folder."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if (newer := group / "zarr.json").is_file():
            return dict(json.loads(newer.read_bytes())["attributes"]["ome"])
        return dict(json.loads((group / ".zattrs").read_bytes()))
    return {}


def list_images(group: Path) -> list[str] | None:
    """The paths below ``group`` of the images that it stands for, present or not. None if it lists none."""
    attributes = read_attributes(group)
    with suppress(KeyError, TypeError):
        if "plate" in attributes:
            wells = [well["path"] for well in attributes["plate"]["wells"]]
            return [f"{well}/{image}" for well in wells for image in list_images(group / well) or ["0"]]
        if "well" in attributes:
            return [str(image["path"]) for image in attributes["well"]["images"]]
    # One that has lost its hidden files is listed too, so that it fails and does not vanish.
    is_damaged = group.suffix == SUFFIX and not attributes and not any(map(read_attributes, group.iterdir()))
    return [""] if "multiscales" in attributes or is_damaged else None
