"""Makes inputs of the files of OME-TIFF sets, so that each image is measured once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from zoo.errors import UserError
from zoo.io.damage import report_damage
from zoo.io.files import InputFile, name_inputs, natural_order
from zoo.io.image_formats.ome_sets import OmeSet, open_set
from zoo.io.image_formats.ome_xml import COMPANION_SUFFIX

_SUFFIXES = (".tif", ".tiff", ".btf", COMPANION_SUFFIX)


def gather_filesets(files: Sequence[InputFile], whole_series: bool = False) -> list[InputFile]:
    """Any file of a set stands for all of it. The set's inputs are the files in which its images begin.

    Args:
        files: inputs of any kind. Those of no set stay as they are.
        whole_series: whether an image is a stack with all its time points, or one 2D picture with its
            channels, as `read_image` gives it.

    Returns:
        The inputs, with the other files that each one reads as its `linked`.
    """
    inputs: dict[Path, InputFile] = {}
    gathered: set[Path] = set()
    for file in files:
        if file.path.absolute() in gathered:
            continue
        members = _list_members(file.path, whole_series)
        if not members:
            inputs[file.path.absolute()] = file
        for first, others in sorted(members.items(), key=lambda member: natural_order(member[0])):
            relative = file.relative.parent / first.relative_to(file.path.parent)
            linked = tuple(sorted(path.absolute() for path in others - {first}))
            inputs.setdefault(first.absolute(), InputFile(first, relative, "", linked=linked))
            gathered.update((first.absolute(), *linked))
    if not gathered:
        return list(files)
    named = name_inputs([(file.path, file.relative) for file in inputs.values()])
    return [replace(file, stem=new.stem) for file, new in zip(inputs.values(), named, strict=True)]


def _list_members(path: Path, whole_series: bool) -> dict[Path, set[Path]]:
    """Empty for a file that stands alone, and for a faulty one, which is reported when it is read."""
    members: dict[Path, set[Path]] = {}
    if path.suffix.lower() in _SUFFIXES:
        with suppress(UserError), report_damage(path):
            files = open_set(path)
            if files and not files.is_one_file and (files.own or path.suffix.lower() == COMPANION_SUFFIX):
                for first, others in list(_list_images(files, whole_series)):
                    shared = [files.metadata] if files.metadata != path or not files.own else []
                    members.setdefault(first, set()).update(others, shared)
    return members


def _list_images(files: OmeSet, whole_series: bool) -> Iterator[tuple[Path, list[Path]]]:
    for image in files.images:
        if not whole_series:
            yield from files.find_picture_files(image)
        elif first := files.find_first_file(image):
            yield first, list(filter(None, map(files.locate, image.files)))
