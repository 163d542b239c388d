"""What instruments write beside their images: the pixel size, the z step and the channels' names."""

import json
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

from zoo.io.documents import read_xml
from zoo.io.image_formats.stack import Calibration, micrometres

_HEAD_BYTES = 1 << 20
_FIRST_RECORDS = 5000
"""A list of all files can take minutes to read, and its first fields say it all."""


@dataclass(frozen=True)
class Source:
    folder: Path
    series: str
    planes: Sequence[Path]
    """The files of one channel of one field, from the first plane up."""


@dataclass(frozen=True)
class Header:
    calibration: Calibration = field(default_factory=Calibration)
    names: Mapping[int, str] = field(default_factory=dict)
    """By the channel's number in the files' names."""
    order: Sequence[str] = ()
    """The channels, where the files' names do not number them."""


def read_harmony(source: Source) -> Header:
    """Index.xml describes a channel in each Image, or once in an Entry."""
    indexes = [*source.folder.glob("Index*.xml"), *source.folder.parent.glob("Index*.xml")]
    names, heights = {}, dict[tuple[int, int], float]()
    x_um = y_um = None
    for record in _read_records(indexes[:1], ("Image", "Entry")):
        values = {child.tag.rpartition("}")[2]: child for child in record}
        channel = int(record.get("ChannelID") or record.findtext("{*}ChannelID") or 0)
        if name := record.findtext("{*}ChannelName"):
            names[channel] = name
        if "ImageResolutionX" in values and not x_um:
            lengths = (values.get(f"ImageResolution{axis}", values["ImageResolutionX"]) for axis in "XY")
            x_um, y_um = (micrometres(length.text, length.get("Unit", "m")) for length in lengths)
        if values.keys() >= {"PlaneID", "PositionZ"}:
            plane = int(values["PlaneID"].text or 0)
            heights.setdefault((channel, plane), float(values["PositionZ"].text or 0))
    return Header(Calibration(x_um, y_um, _find_step(heights, "m")), names)


def read_yokogawa(source: Source) -> Header:
    def read_attributes(pattern: str, tag: str) -> list[dict[str, str]]:
        records = _read_records(sorted(source.folder.glob(pattern))[:1], (tag,))
        return [{name.rpartition("}")[2]: text for name, text in record.items()} for record in records]

    heights: dict[tuple[int, int], float] = {}
    for image in read_attributes("MeasurementData.mlf", "MeasurementRecord"):
        if image.keys() >= {"Ch", "ZIndex", "Z"}:
            heights.setdefault((int(image["Ch"]), int(image["ZIndex"])), float(image["Z"]))
    camera = next(iter(read_attributes("MeasurementDetail.mrf", "MeasurementChannel")), {})
    x_um, y_um = (micrometres(camera.get(f"{way}PixelDimension"), "um") for way in ("Horizontal", "Vertical"))
    names = {
        int(channel["Ch"]): channel.get("Fluorophore") or channel.get("Target", "")
        for channel in read_attributes("*.mes", "Channel")
    }
    return Header(Calibration(x_um, y_um, _find_step(heights, "um")), names)


def read_imagexpress(source: Source) -> Header:
    """Each TIFF states its own pixel size and channel. The z step follows from the stage's positions."""
    if len(source.planes) < 2:
        return Header()
    heights = [_search(r'id="z-position"[^>]*value="([^"]+)', source.planes[end]) for end in (0, -1)]
    if not (heights[0] and heights[1]):
        return Header()
    step = (float(heights[1]) - float(heights[0])) / (len(source.planes) - 1)
    return Header(Calibration(z_um=micrometres(round(step, 2), "um")))


def read_incell(source: Source) -> Header:
    """The .xdce is searched as text, since its micro signs are not in the encoding that it declares."""
    text = "".join(map(_read_head, sorted(source.folder.glob("*.xdce"))[:1]))
    wanted = ("ObjectiveCalibration[^>]* pixel_width", "ObjectiveCalibration[^>]* pixel_height")
    found = (re.search(rf'<{name}="([^"]+)"', text) for name in (*wanted, "ZDimensionParameters[^>]* step"))
    filters = (
        re.findall(rf'<{light}Filter[^>]* name="([^"]*)', text) for light in ("Excitation", "Emission")
    )
    return Header(
        Calibration(*(micrometres(match and match[1], "um") for match in found)),
        order=list(dict.fromkeys(map(" - ".join, zip(*filters, strict=False)))),
    )


def read_micro_manager(source: Source) -> Header:
    """metadata.txt is searched as text: it is long, and a stopped acquisition leaves its JSON open."""
    text = (
        "".join(map(_read_head, source.planes[0].parent.glob("metadata.txt")))
        .encode("latin-1")
        .decode(errors="replace")
    )
    size, step = (
        re.search(rf'"{key}":\s*"?(-?[\d.]+)[^\d.]', text) for key in ("PixelSize(?:_um|Um)", "z-step_um")
    )
    listed = re.search(r'"ChNames":\s*(\[(?:\s*"[^"]*"\s*,?)*\s*\])', text)
    names = json.loads(listed[1]) if listed else []
    size_um, step_um = (micrometres(match and match[1], "um") for match in (size, step))
    return Header(Calibration(size_um, size_um, step_um), dict(enumerate(names)), names)


def read_keyence(source: Source) -> Header:
    """XML in each TIFF gives nanometres, as the bits of a double read as an integer."""
    bits = _search(r'<Calibration Type="System.Double">(\d+)<', source.planes[0])
    size_um = micrometres(struct.unpack("<d", struct.pack("<q", int(bits)))[0], "nm") if bits else None
    return Header(Calibration(size_um, size_um))


def read_leica(source: Source) -> Header:
    """A dimension's length runs from its first sample to its last."""
    if not (path := source.folder / "MetaData" / f"{source.series}.xml").is_file():
        return Header()
    steps = {
        axis.get("DimID"): micrometres(float(axis.get("Length", 0)) / (count - 1), axis.get("Unit", ""))
        for axis in reversed(read_xml(path).findall(".//DimensionDescription"))
        if (count := int(axis.get("NumberOfElements", 0))) > 1
    }
    return Header(Calibration(*map(steps.get, "123")))


def read_zeiss(source: Source) -> Header:
    """ZEN exports the XML that a CZI holds."""
    paths = (source.folder / f"{source.series}{end}" for end in ("_metadata.xml", ".tif_metadata.xml"))
    if not (path := next(filter(Path.is_file, paths), None)):
        return Header()
    from zoo.io.image_formats.zeiss import describe_image

    names, calibration = describe_image(read_xml(path))
    return Header(calibration, dict(enumerate(names, 1)))


def _read_records(paths: Iterable[Path], tags: Sequence[str]) -> Iterator[Element]:
    from defusedxml.ElementTree import iterparse

    for path in paths:
        with path.open("rb") as file:
            elements = (element for _, element in iterparse(file) if element.tag.rpartition("}")[2] in tags)
            # Harmony's wells refer to their images by elements of the same name, which hold only an id.
            yield from islice((one for one in elements if len(one) or len(one.attrib) > 1), _FIRST_RECORDS)


def _find_step(heights: Mapping[tuple[int, int], float], unit: str) -> float | None:
    """From the height of each channel's planes."""
    steps = (
        heights[channel, plane + 1] - height
        for (channel, plane), height in heights.items()
        if (channel, plane + 1) in heights
    )
    return micrometres(next(steps, None), unit)


def _read_head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode("latin-1")


def _search(pattern: str, path: Path) -> str | None:
    """In the whole of an image file, since its description may lie at either end."""
    match = re.search(pattern.encode(), path.read_bytes())
    return match and match[1].decode()
