"""Corrected images with their outlines, in a folder that ``train`` reads and that can grow."""

import shutil
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from zoo.assays.viewing import Field
from zoo.errors import UserError
from zoo.io.annotations.edits import Edit
from zoo.io.files import STATE, InputFile, atomic_write, read_json, sha256, write_json
from zoo.io.images import write_labels
from zoo.workflows.batches.preview import Previews

PARTS = ("images", "masks")
RECORD = f"{STATE}/saved.json"
"""Each file's SHA-256 as it was saved, by which experiment, and of which input."""


def save_training(previews: Previews, edits: Sequence[Edit], folder: Path, owner: str) -> set[Path]:
    """Add each corrected plane to images/ and masks/, and return their paths below those.

    What ``owner`` saved earlier of the same inputs, and has undone since, is taken back. All else stays.
    """
    is_ours = (folder / STATE).is_dir() and (folder / "images").is_dir()
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} holds other files. Choose a new folder, or an earlier training folder.")
    record = read_json(folder / RECORD) or {}
    with tempfile.TemporaryDirectory() as scratch:
        if not (saved := _write_planes(previews, edits, made := Path(scratch))):
            raise UserError(
                "None of your corrections applies to the chosen files under these settings, so nothing was "
                "saved. Choose those files and settings again."
            )
        new = {f"{part}/{name.as_posix()}": file for part in PARTS for name, file in saved.items()}
        undone = {
            name for name, own in record.items() if own["by"] == owner and own["of"] in previews.files
        } - new.keys()
        for name in sorted(new.keys() | undone):
            known = [record.get(name, {}).get("sha256"), name in new and sha256(made / name)]
            if (folder / name).exists() and sha256(folder / name) not in known:
                raise UserError(f"{folder / name} was changed outside the app. Choose a new folder.")
        (folder / STATE).mkdir(parents=True, exist_ok=True)  # which also keeps its images from being inputs
        for name, file in new.items():
            with atomic_write(folder / name) as temporary:
                shutil.copyfile(made / name, temporary)
            record[name] = {"sha256": sha256(made / name), "by": owner, "of": file}
    for name in undone:
        (folder / name).unlink(missing_ok=True)
        del record[name]
    write_json(folder / RECORD, record)
    return set(saved)


def list_images(folder: Path) -> list[Path]:
    """Their paths below images/."""
    return sorted(path.relative_to(folder / "images") for path in (folder / "images").rglob("*.tif"))


def name_run(file: InputFile) -> str:
    """A folder for each input keeps its planes on one side of every split."""
    return "of_" + file.path.stem


def list_corrected_planes(field: Field, edits: Sequence[Edit]) -> set[int]:
    """``edits`` are the field's own."""
    applied = (edit for edit in edits if edit not in field.corrected.waiting)
    return {edit.plane * (edit.depth or field.depth) // field.depth for edit in applied}


def _write_planes(previews: Previews, edits: Sequence[Edit], folder: Path) -> dict[Path, str]:
    """Each plane's name, with its input."""
    saved = {}
    for (file, index), own in previews.group_edits(edits).items():
        if index < previews.of(file).length and isinstance(field := previews.view(file, index, edits), Field):
            for plane in list_corrected_planes(field, own):
                image = np.ascontiguousarray(field.images[plane])
                # After its pixels too, since another plate has files of the same names.
                name = Path(
                    name_run(previews.files[file]), f"{index + 1}_z{plane + 1}_{zlib.crc32(image):08x}.tif"
                )
                with atomic_write(folder / "images" / name) as temporary:
                    tifffile.imwrite(temporary, image)
                write_labels(folder / "masks" / name, field.labels[plane])
                saved[name] = file
    return saved
