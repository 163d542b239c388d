"""The files of one acquisition, sorted into fields. Each field is held against what the others have."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from zoo.errors import UserError, listed
from zoo.io.damage import report_damage
from zoo.io.files import InputFile, Position, natural_order
from zoo.io.instruments.fields import FieldFiles
from zoo.io.instruments.headers import Header, Source
from zoo.io.instruments.schemes import Scheme
from zoo.io.name_patterns import spell_well

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
_USUAL_SHARE = 0.25
"""A last channel or plane that fewer of the fields have is an extra, which the others do not lack."""


class Member(NamedTuple):
    """A file, and its place in an acquisition."""

    file: InputFile
    path: str
    """Absolute."""
    field: tuple[str | None, ...]
    """The series, well, field and tile."""
    channel: str
    stain: str
    plane: int
    time: int
    derived: str
    """Empty for the camera's own data."""


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


@cache
def read_well(text: str) -> str:
    match = re.fullmatch(r"([A-Za-z]+)[ _-]?(\d+)", text)
    return spell_well(*match.groups()) if match else text


@dataclass
class Acquisition:
    """Files that share a folder, a plate and their channels."""

    scheme: Scheme
    folder: Path
    plate: str
    step: str
    members: list[Member]
    strays: list[Member]
    """For each field of which there are only derived files, one of those."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def fields(self) -> list[list[Member]]:
        return list(group_by(self.members, lambda member: member.field).values())

    def assemble(self, channels: "Axis[str]") -> list[InputFile]:
        """An input for each field, which goes by its first file. ``channels`` are those of the whole run."""
        if len(self.fields) > 1 or not self.members[0].channel:
            known = channels.values if self.members[0].channel else [""]
            channels = Axis([{member.channel for member in own} for own in self.fields], known)
        stains = {member.channel: member.stain for member in self.members}
        inputs = []
        for series in group_by(self.fields, lambda own: own[0].field[0]).values():
            grid = _Grid(series)
            header = self._read_header(series, grid)
            channels.put_first(header.order)
            names = {label: stains[label] or header.names.get(_find_number(label), "") for label in stains}
            for own in series:
                labels = channels.expect({member.channel for member in own})
                times = grid.arrange(own, labels)
                labels = labels if any(labels) else ()
                files = FieldFiles(
                    times, labels, tuple(names.get(label, "") for label in labels), header.calibration
                )
                own.sort(key=lambda member: (member.time, member.plane, channels.rank[member.channel]))
                inputs.append(self._make_input(own, files))
            if grid.flat:
                self.notes.append(
                    f"{listed(sorted(grid.flat))} was taken at one plane, which stands for all planes."
                )
        lacking = FieldFiles(("it lacks all its channels or planes",), (), (), Header().calibration)
        return inputs + [self._make_input([stray], lacking) for stray in self.strays]

    def _make_input(self, own: Sequence[Member], files: FieldFiles) -> InputFile:
        first = own[0]
        _, well, site, tile = first.field[:4]
        number = site or tile or ""
        position = Position(None, well, int(number) if number.isdecimal() else None)
        depth = first.path.count("/") - len(self.folder.parts)
        linked = tuple(member.file.path for member in own[1:])
        return replace(first.file, linked=linked, field=files, position=position, own_folders=depth)

    def _read_header(self, series: list[list[Member]], grid: "_Grid") -> Header:
        fullest = max(series, key=len)
        stacks = group_by(fullest, lambda member: (member.channel, member.time)).values()
        planes = sorted(max(stacks, key=len), key=lambda member: member.plane)
        source = Source(self.folder, planes[0].field[0] or "", [Path(member.path) for member in planes])
        try:
            with report_damage(self.folder, f"a folder with {self.scheme.instrument}'s header"):
                header = self.scheme.read_header(source)
        except UserError as error:
            self.notes.append(f"{error.message} Its pixel size and channel names were not used.")
            return Header()
        if grid.plane_step > 1:  # the header's step may be that of planes that were left out
            return replace(header, calibration=replace(header.calibration, z_um=None))
        return header


def list_channels(acquisitions: Sequence[Acquisition]) -> "Axis[str]":
    held = [
        {member.channel for member in own} for one in acquisitions for own in one.fields if own[0].channel
    ]
    return Axis(held, sorted(set[str]().union(*held), key=natural_order))


class Axis(Generic[Key]):
    """The channels or planes that fields have between them."""

    def __init__(self, held: Sequence[Collection[Key]], values: Sequence[Key]) -> None:
        uses = Counter(value for own in held for value in own)
        self._usual = [value for value, count in uses.items() if count >= _USUAL_SHARE * len(held)]
        self._set_order(values)

    def put_first(self, values: Sequence[Key]) -> None:
        self._set_order([*dict.fromkeys([*(value for value in values if value in self.rank), *self.values])])

    def expect(self, own: Collection[Key]) -> tuple[Key, ...]:
        """All up to the last that is usual or the field's own, so that a number means one thing in all."""
        return self.values[: max(self._last_usual, *map(self.rank.__getitem__, own)) + 1]

    def _set_order(self, values: Sequence[Key]) -> None:
        self.values = tuple(values)
        self.rank = {value: place for place, value in enumerate(values)}
        self._last_usual = max(map(self.rank.__getitem__, self._usual), default=0)


class _Grid:
    """The planes and time points that the fields of one series share."""

    def __init__(self, fields: Sequence[Sequence[Member]]) -> None:
        held = [{member.plane for member in own} for own in fields]
        numbers = sorted(set[int]().union(*held))
        self._planes = Axis(held, numbers)
        self._times = sorted({member.time for own in fields for member in own})
        self.plane_step = min((high - low for low, high in pairwise(numbers)), default=1)
        self._gaps = [low for low, high in pairwise(numbers) if high - low != self.plane_step]
        taken = group_by({(one.channel, one.plane) for own in fields for one in own}, lambda pair: pair[0])
        # Of two planes of one field, one may as well have been lost.
        is_telling = len(numbers) > 2 or len(fields) > 1 < len(numbers)
        self.flat = {label: own[0][1] for label, own in taken.items() if len(own) == 1 and is_telling}
        """The one plane of each channel that was taken without a stack."""
        if len(self.flat) == len(taken):  # each channel has a focus of its own
            self._planes, self._gaps = Axis([], numbers[:1]), []

    def arrange(
        self, own: Sequence[Member], labels: Sequence[str]
    ) -> tuple[tuple[tuple[str, ...], ...] | str, ...]:
        """``FieldFiles.times`` of one field."""
        planes = self._planes.expect(
            {one.plane for one in own} & self._planes.rank.keys() or self._planes.values
        )
        paths: dict[tuple[int, str, int], str] = {}
        faults = {}
        for member in own:
            if (
                rival := paths.setdefault((member.time, member.channel, member.plane), member.path)
            ) != member.path:
                faults[member.time] = f"{rival} and {member.path} claim the same place in it"
        if gaps := [plane + self.plane_step for plane in self._gaps if plane < planes[-1]]:
            faults = dict.fromkeys(self._times, f"it lacks plane {listed(gaps)}")

        def arrange_time(time: int) -> tuple[tuple[str, ...], ...] | str:
            channels = tuple(
                tuple(paths.get((time, label, self.flat.get(label, plane)), "") for plane in planes)
                for label in labels
            )
            if time not in faults and all(map(all, channels)):
                return channels
            return faults.get(time) or f"it lacks {listed(_name_lacking(channels, labels, planes))}"

        return tuple(map(arrange_time, self._times))


def _name_lacking(
    channels: Sequence[Sequence[str]], labels: Sequence[str], planes: Sequence[int]
) -> Iterator[str]:
    if not any(map(any, channels)):
        yield "this time point"
        return
    for label, paths in zip(labels, channels, strict=True):
        if not any(paths):
            yield f"channel {label}"
        else:
            suffix = f" of channel {label}" if label else ""
            yield from (
                f"plane {plane}{suffix}" for plane, path in zip(planes, paths, strict=True) if not path
            )


def _find_number(label: str) -> int:
    return int(re.sub(r"\D", "", label) or -1)
