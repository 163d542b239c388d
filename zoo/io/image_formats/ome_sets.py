"""The files of an OME-TIFF set: where they are, and which of them stands for each image."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from zoo.errors import UserError
from zoo.io.files import NOT_DATA
from zoo.io.image_formats.ome_xml import COMPANION_SUFFIX, NO_FILE, FileReference, OmeImage, read_ome_xml

_ROOT_UUID = re.compile(r"""<(?:\w+:)?OME\s[^>]*?\bUUID=["']([^"']*)""")
_HEAD_BYTES = 8192


class OmeSet:
    """A set as one of its files sees it. A file that holds all its planes is a set of one."""

    def __init__(self, path: Path, root: ElementTree.Element) -> None:
        self.path = self.metadata = path
        self._uuid = root.get("UUID")
        self._places: dict[FileReference, Path | None] = {}
        if (pointer := root.find("{*}BinaryOnly")) is None:
            self.images = _list_images(path, root)
        else:
            self.metadata = self._find_metadata(pointer)
            status = self.metadata.stat()
            self.images = _read_images(self.metadata.absolute(), status.st_mtime_ns, status.st_size)
        self.references = list(dict.fromkeys(file for image in self.images for file in image.files))

    @cached_property
    def is_one_file(self) -> bool:
        is_companion = self.path.suffix.lower() == COMPANION_SUFFIX
        return len(self.references) <= 1 and self.metadata == self.path and not is_companion

    @cached_property
    def own(self) -> set[FileReference]:
        """How the XML refers to this file, which may have been renamed or copied since."""
        if self.is_one_file:
            return set(self.references)
        same_uuid = [file for file in self.references if file.uuid == self._uuid]
        same_name = [
            file
            for file in self.references
            if file.name.casefold().endswith(self.path.name.casefold()) or file == FileReference()
        ]
        return {file for file in (*same_uuid, *same_name) if self._find(file) == self.path} or {*same_uuid}

    def locate(self, reference: FileReference) -> Path | None:
        """Where one of the set's files is. None if it is not there."""
        return self.path if reference in self.own else self._find(reference)

    def find_first_file(self, image: OmeImage) -> Path | None:
        """The file that stands for the whole of an image: that of its first plane that is there."""
        numbers, firsts = np.unique(image.planes[..., 0], return_index=True)
        in_order = (image.files[number] for number in numbers[firsts.argsort()] if number != NO_FILE)
        return next(filter(None, map(self.locate, in_order)), None)

    def find_picture_files(self, image: OmeImage) -> Iterator[tuple[Path, list[Path]]]:
        """For each plane and time point: the file of its first channel that is there, and the others'."""
        numbers = np.moveaxis(image.planes[..., 0], list(image.sizes).index("C"), -1)
        for channels in np.unique(numbers.reshape(-1, image.sizes["C"]), axis=0).tolist():
            places = (self.locate(image.files[number]) for number in channels if number != NO_FILE)
            if paths := list(filter(None, places)):
                yield paths[0], paths[1:]

    def _find(self, reference: FileReference) -> Path | None:
        if reference not in self._places:
            self._places[reference] = (
                self._search(reference) if any(vars(reference).values()) else self.metadata
            )
        return self._places[reference]

    def _search(self, reference: FileReference) -> Path | None:
        """A file's UUID identifies it, and its name is a hint. Some writers give only the name rightly."""
        named = self._find_by_name(reference.name)
        uuid = _read_uuid(named) if named else None
        if named and uuid in (None, reference.uuid):
            return named
        if renamed := self._by_uuid.get(reference.uuid):
            return renamed
        is_another = any(
            file.uuid == uuid and self._by_uuid.get(uuid) == named and not self._has_name(file)
            for file in self.references
            if uuid
        )
        return None if is_another else named

    def _has_name(self, reference: FileReference) -> bool:
        named = self._find_by_name(reference.name)
        return named is not None and _read_uuid(named) == reference.uuid

    def _find_by_name(self, name: str) -> Path | None:
        stated = PureWindowsPath(name)
        below = [stated.name] if stated.anchor or ".." in stated.parts else stated.parts
        place = self.metadata.parent.joinpath(*below)
        return place if place.is_file() else self._by_name.get(stated.name.casefold())

    def _find_metadata(self, pointer: ElementTree.Element) -> Path:
        name = pointer.get("MetadataFile", "")
        named, by_uuid = self._find_by_name(name), pointer.get("UUID", "")
        if named is None or "BinaryOnly" in read_ome_xml(named, _HEAD_BYTES):
            named = self._by_uuid.get(by_uuid)
        if named is None:
            raise UserError(
                f"{self.path} is part of an OME-TIFF set whose description, {name}, is missing. "
                "Put that file in the same folder."
            )
        return named

    @cached_property
    def _by_name(self) -> dict[str, Path]:
        beside = sorted(self.path.parent.iterdir())
        return {
            path.name.casefold(): path for path in beside if path.is_file() and not NOT_DATA.match(path.name)
        }

    @cached_property
    def _by_uuid(self) -> dict[str, Path]:
        return {uuid: path for path in reversed(self._by_name.values()) if (uuid := _read_uuid(path))}


def open_set(path: Path) -> OmeSet | None:
    """The set of an OME-TIFF or companion file. None for any other file, and for XML without images."""
    if not (text := read_ome_xml(path)):
        return None
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return None
    return found if (found := OmeSet(path, root)).images else None


def _list_images(path: Path, root: ElementTree.Element) -> list[OmeImage]:
    elements = root.findall("{*}Image")
    stored = [element for element in elements if element.find("{*}Pixels/{*}TiffData") is not None]
    return [OmeImage(path, element, root) for element in (stored if len(elements) > 1 else elements)]


@lru_cache(maxsize=2)
def _read_images(path: Path, modified_ns: int, size: int) -> list[OmeImage]:
    """Thousands of files may share one description. Its date and size keep the cache current."""
    return _list_images(path, ElementTree.fromstring(read_ome_xml(path)))


def _read_uuid(path: Path) -> str | None:
    with suppress(OSError):
        return found[1] if (found := _ROOT_UUID.search(read_ome_xml(path, _HEAD_BYTES))) else None
    return None
