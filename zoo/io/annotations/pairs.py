"""Pairs each image of a folder with its outlines: a mask file, or its part of an annotation file."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from skimage.measure import label

from zoo.errors import UserError, listed
from zoo.io.annotations.via_coco import (
    ANNOTATION_SUFFIXES,
    Region,
    draw_regions,
    is_outline,
    read_annotations,
)
from zoo.io.files import InputFile, find_files, fold_name, require_path
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.images import IMAGE_SUFFIXES, read_labels

_MASK_ENDING = re.compile(r"(_cp)?_masks?$", re.IGNORECASE)
_CELLPOSE_BY_PRODUCT = re.compile(r"_(flows|dP|cp_output|outlines)$")


@dataclass(frozen=True)
class OutlinedImage:
    path: Path
    relative: Path
    outlines: Path | list[Region] | None

    def labels(self, shape: tuple[int, ...]) -> np.ndarray:
        """The image's label image. In a mask of only two values, each connected patch is an object."""
        if self.outlines is None:
            raise UserError("no mask or outlines")
        if isinstance(self.outlines, list):
            try:
                return draw_regions(self.outlines, shape)
            except (ValueError, KeyError, TypeError, IndexError) as error:
                raise UserError(f"{self.path} has a faulty outline ({error!r}). Draw it again.") from error
        labels = read_labels(self.outlines)
        if labels.shape != shape:
            raise UserError(
                f"{self.outlines} is {labels.shape} px, but its image is {shape} px. Export both alike."
            )
        if self.outlines.suffix.lower() in (".jpg", ".jpeg"):
            raise UserError(f"{self.outlines} is a JPEG, which blurs labels. Save masks as PNG or TIFF.")
        is_binary = np.all((labels == 0) | (labels == labels.max()))
        return label(labels).astype(np.int32) if is_binary else labels


def find_outlined(
    path: str | Path, annotations: str | Path | None = None
) -> tuple[list[OutlinedImage], list[str]]:
    """The images below ``path``, and notes on what is left unused. ``path`` may be the annotation file."""
    folder = require_path(path)
    if folder.is_file():
        folder, annotations = folder.parent, folder
    files = gather_filesets(find_files([folder], (*IMAGE_SUFFIXES, *ANNOTATION_SUFFIXES)))
    pictures = [file for file in files if file.path.suffix.lower() in IMAGE_SUFFIXES]
    masks: dict[tuple[str, ...], Path] = {}
    for file in filter(_is_mask, pictures):
        if (first := masks.setdefault(_pairing_key(file), file.path)) != file.path:
            raise UserError(f"{first} and {file.path} are masks of one image. Keep one.")
    images = [
        file for file in pictures if not _is_mask(file) and not _CELLPOSE_BY_PRODUCT.search(file.path.stem)
    ]

    if masks and annotations is None:
        outlines: dict[Path, Path | list[Region]] = {
            file.path: masks[_pairing_key(file)] for file in images if _pairing_key(file) in masks
        }
        spare = sorted(set(masks.values()).difference(outlines.values()))
        notes = [f"These masks have no image of the same name: {listed(spare)}."] if spare else []
    else:
        documents = [file.path for file in files if file.path.suffix.lower() in ANNOTATION_SUFFIXES]
        regions, notes = _match_annotations(images, [Path(annotations)] if annotations else documents)
        outlines = {**regions}
    if not outlines:
        raise UserError(
            f"{path} holds no image with outlines. Give images/ and masks/ with the same file names, "
            "NAME_masks files beside the images, or the images with a VIA or COCO file."
            + "".join(f" {note}" for note in notes)
        )
    return [OutlinedImage(file.path, file.relative, outlines.get(file.path)) for file in images], notes


def _is_mask(file: InputFile) -> bool:
    return "masks" in map(str.lower, file.relative.parts[:-1]) or bool(_MASK_ENDING.search(file.path.stem))


def _pairing_key(file: InputFile) -> tuple[str, ...]:
    """What an image and its mask have in common."""
    folders = (name for name in file.relative.parts[:-1] if name.lower() not in ("images", "masks"))
    return tuple(map(fold_name, (*folders, _MASK_ENDING.sub("", file.path.stem).removesuffix("_img"))))


def _match_annotations(
    images: list[InputFile], documents: list[Path]
) -> tuple[dict[Path, list[Region]], list[str]]:
    namesakes = defaultdict(list)
    for image in images:
        namesakes[fold_name(image.path.name)].append(image.path)
    regions: dict[Path, list[Region]] = {}
    missing = []
    for document in documents:
        for name, found in read_annotations(document).items():
            if candidates := namesakes.get(fold_name(PurePosixPath(name).name)):
                path = _resolve_image(name, document, candidates)
                regions[path] = _reconcile_outlines(path, regions.get(path, []), found)
            else:
                missing.append(name)
    ignored = Counter(
        item.get("name") for found in regions.values() for item in found if not is_outline(item)
    )
    notes = [
        f"{count} regions of the kind '{kind}' outline no object and are ignored."
        for kind, count in ignored.items()
    ]
    return regions, notes + ([f"These annotated images are missing: {listed(missing)}."] if missing else [])


def _reconcile_outlines(image: Path, earlier: list[Region], later: list[Region]) -> list[Region]:
    """Two files may list an image: a project and its export, or one in which it is yet to be drawn."""
    before, after = (sum(map(is_outline, regions)) for regions in (earlier, later))
    if before and after and before != after:
        raise UserError(
            f"{image} has {before} outlines in one annotation file and {after} in another. "
            "Give the right one as data.path."
        )
    return later if after >= before else earlier


def _resolve_image(name: str, document: Path, candidates: list[Path]) -> Path:
    """Among images of one name, that with the folders given, or else that beside the annotation file."""
    for fits in (
        lambda path: fold_name(path.as_posix()).endswith(fold_name(f"/{name}")),
        lambda path: document.parent in path.parents,
        lambda path: path.name == PurePosixPath(name).name,
    ):
        candidates = list(filter(fits, candidates)) or candidates
    if len(candidates) > 1:
        raise UserError(
            f"{document} names {name}, which could be {listed(candidates)}. Keep each file with its images."
        )
    return candidates[0]
