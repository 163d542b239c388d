"""The files of one acquisition, sorted into fields. Each field is held against what the others have."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

from zoo.errors import UserError, listed
from zoo.io.damage import report_damage
from zoo.io.files import InputFile, Position, natural_order
from zoo.io.image_formats.stack import Calibration
from zoo.io.instruments.fields import FieldFiles
from zoo.io.instruments.headers import Header, Source
from zoo.io.instruments.schemes import NO_PLANE, Member, Scheme

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
_USUAL_SHARE = 0.25
"""A last channel or plane that fewer of the fields have is an extra, which the others do not lack."""


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


@dataclass
class Acquisition:
    """Files that share a folder, a plate and their channels."""

    scheme: Scheme
    folder: Path
    plate: str
    step: str
    members: list[Member]

    @cached_property
    def fields(self) -> list[list[Member]]:
        return list(group_by(self.members, attrgetter("place")).values())

    def assemble(self, channels: "Axis[str]", whole_series: bool, notes: list[str]) -> list[InputFile]:
        """An input for each field, which goes by its first file. ``channels`` are those of the whole run."""
        if len(self.fields) > 1 or not self.members[0].channel:
            known = channels.values if self.members[0].channel else [""]
            channels = Axis([{member.channel for member in own} for own in self.fields], known)
        stains = dict.fromkeys(channels.values, "") | {one.channel: one.stain for one in self.members}
        inputs: list[InputFile] = []
        for series in group_by(self.fields, lambda own: own[0].place.series).values():
            grid = _Grid([own for own in series if not own[0].is_stray])
            header = self._read_header(series, grid, notes)
            channels.put_first(header.order)
            names = {
                label: stain or header.names.get(_find_number(label), "") for label, stain in stains.items()
            }
            for own in series:
                labels = channels.expect({member.channel for member in own})
                times = grid.arrange(own, labels)
                labels = tuple(filter(None, labels))
                files = FieldFiles(times, labels, tuple(map(names.__getitem__, labels)), header.calibration)
                own.sort(key=lambda member: (member.time, channels.rank[member.channel], member.plane))
                inputs += (
                    [self._make_input(own, files)] if whole_series else self._split_input(own, files, grid)
                )
            notes += grid.describe_flat_channels()
        return inputs

    def _make_input(self, own: Sequence[Member], files: FieldFiles) -> InputFile:
        first = own[0]
        number = first.place.field or first.place.tile or ""
        is_plain = files == FieldFiles((((first.path,),),), (), (), Calibration())
        return replace(
            first.file,
            linked=tuple(member.file.path for member in own[1:]),
            field=None if is_plain else files,
            position=Position(None, first.place.well, int(number) if number.isdecimal() else None),
            own_folders=first.path.count("/", len(first.origin[1])),
        )

    def _split_input(self, own: Sequence[Member], files: FieldFiles, grid: "_Grid") -> Iterator[InputFile]:
        """An input for each plane of each time point, and one that fails for each incomplete time point."""
        by_time, by_path = group_by(own, attrgetter("time")), {member.path: member for member in own}
        for time, channels in zip(grid.times, files.times, strict=False):
            if not isinstance(channels, str):
                for paths in zip(*channels, strict=True):
                    # A channel without a stack is in every plane, and cannot name one.
                    members = sorted(
                        map(by_path.__getitem__, paths), key=lambda one: one.channel in grid.flat
                    )
                    yield self._make_input(members, replace(files, times=(tuple(zip(paths)),)))
            elif time in by_time:
                yield self._make_input(by_time[time], replace(files, times=(channels,)))

    def _read_header(self, series: list[list[Member]], grid: "_Grid", notes: list[str]) -> Header:
        fullest = max(series, key=lambda own: (not own[0].is_stray, len(own)))
        deepest = max(group_by(fullest, attrgetter("channel", "time")).values(), key=len)
        planes = sorted(deepest, key=attrgetter("plane"))
        source = Source(self.folder, planes[0].place.series or "", [Path(member.path) for member in planes])
        try:
            with report_damage(self.folder, f"a folder with {self.scheme.instrument}'s header"):
                header = self.scheme.read_header(source)
        except UserError as error:
            notes.append(f"{error.message} Its pixel size and channel names were not used.")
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
        if any(own - {NO_PLANE} for own in held):  # a projection is no plane of the stack
            held = [own - {NO_PLANE} for own in held]
        numbers = sorted(set[int]().union(*held))
        self._planes = Axis(held, numbers)
        self.times = sorted({member.time for own in fields for member in own})
        self.plane_step = min((high - low for low, high in pairwise(numbers)), default=1)
        self._gaps = [low for low, high in pairwise(numbers) if high - low != self.plane_step]
        taken = group_by({(one.channel, one.plane) for own in fields for one in own}, lambda pair: pair[0])
        # Of two planes of one field, one may as well have been lost.
        is_telling = len(numbers) > 2 or len(fields) > 1 < len(numbers)
        single = {label: own[0][1] for label, own in taken.items() if len(own) == 1}
        self.flat = {label: plane for label, plane in single.items() if is_telling or plane not in numbers}
        """The one plane of each channel that was saved without a stack. A projection's is ``NO_PLANE``."""
        if len(self.flat) == len(taken):  # each channel has a focus of its own
            self._planes, self._gaps = Axis([], numbers[:1]), []

    def describe_flat_channels(self) -> Iterator[str]:
        kinds = group_by(sorted(self.flat), lambda label: self.flat[label] == NO_PLANE)
        if False in kinds:
            yield f"Taken at one plane, which stands for all: {listed(kinds[False])}."
        if True in kinds:
            yield f"Saved only as a projection, which stands for all planes: {listed(kinds[True])}."

    def arrange(
        self, own: Sequence[Member], labels: Sequence[str]
    ) -> tuple[tuple[tuple[str, ...], ...] | str, ...]:
        """``FieldFiles.times`` of one field."""
        if own[0].is_stray:
            return ("it lacks every channel",) * len(self.times)
        held = {member.plane for member in own} & self._planes.rank.keys()
        planes = self._planes.expect(held or self._planes.values)
        paths: dict[tuple[int, str, int], str] = {}
        faults = {}
        for member in own:
            rival = paths.setdefault((member.time, member.channel, member.plane), member.path)
            if rival != member.path:
                faults[member.time] = f"{rival} and {member.path} claim the same place in it"
        if gaps := [plane + self.plane_step for plane in self._gaps if plane < planes[-1]]:
            faults = dict.fromkeys(self.times, f"it lacks plane {listed(gaps)}")

        def arrange_time(time: int) -> tuple[tuple[str, ...], ...] | str:
            channels = tuple(
                tuple(paths.get((time, label, self.flat.get(label, plane)), "") for plane in planes)
                for label in labels
            )
            if time not in faults and all(map(all, channels)):
                return channels
            return faults.get(time) or f"it lacks {listed(_name_lacking(channels, labels, planes))}"

        return tuple(map(arrange_time, self.times))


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
