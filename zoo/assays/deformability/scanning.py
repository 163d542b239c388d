"""A whole recording, in stretches that each have a background and a thread of their own."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from zoo.assays.deformability.background import FEWEST_EVENTS, FEWEST_FRAMES, Background
from zoo.assays.deformability.segmentation import Finder, Views
from zoo.io.video.reading import Video
from zoo.processing.encoders.channel import binned, find_mirror, finite
from zoo.progress import progress

STRETCH_PIXELS = 2**28
STRETCH_FRAMES = (64, 2048)
CHUNK_PIXELS = 2**25
BACKGROUND_FRAMES = 48
ORIENTING_FRAMES = 4


@dataclass(frozen=True)
class Stretch:
    start: int
    stop: int
    read: Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Scan:
    views: Views
    frames: int
    segmented_frames: int
    background: Background | None
    """That of the first stretch."""


def scan(video: Video, finder: Finder, are_events: bool, threads: int) -> Scan:
    def work(stretch: Stretch) -> Scan:
        background = measure_background(video, stretch, finder.binning, are_events)
        step = max(1, CHUNK_PIXELS // (video.shape[0] * video.shape[1]))
        parts, segmented = [], 0
        for start in range(stretch.start, stretch.stop, step):
            views, count = finder.views(
                numeric(stretch.read(start, min(start + step, stretch.stop))), background
            )
            parts.append(views._replace(frame=views.frame + start))
            segmented += count
        first = background if stretch.start == 0 else None
        return Scan(Views.joined(parts), stretch.stop - stretch.start, segmented, first)

    done: list[Scan] = []
    pending: deque[Future[Scan]] = deque()
    with ThreadPoolExecutor(threads) as pool, progress(None, "Reading", video.count, "frames") as bar:

        def collect(leaving: int) -> None:
            while len(pending) > leaving:
                done.append(pending.popleft().result())
                bar.update(done[-1].frames)

        for stretch in stretches(video):
            pending.append(pool.submit(work, stretch))
            collect(leaving=threads if video.is_seekable else min(threads, 2))  # bounds the memory
        collect(leaving=0)
    return Scan(
        Views.joined([part.views for part in done]),
        sum(part.frames for part in done),
        sum(part.segmented_frames for part in done),
        done[0].background if done else None,
    )


def stretches(video: Video) -> Iterator[Stretch]:
    """None is short, unless the recording is."""
    size = int(np.clip(STRETCH_PIXELS // (video.shape[0] * video.shape[1]), *STRETCH_FRAMES))
    if video.is_seekable:
        edges = np.linspace(0, video.count, -(-video.count // size) + 1).astype(int).tolist()
        yield from (Stretch(start, stop, video.read) for start, stop in pairwise(edges))
        return
    start, chunks = 0, video.chunks(size // 2)
    frames = next(chunks, None)
    while frames is not None:
        following = next(chunks, None)
        if following is not None and len(following) < size // 4:
            frames, following = np.concatenate([frames, following]), None
        yield _held(start, frames)
        start, frames = start + len(frames), following


def measure_background(video: Video, stretch: Stretch, binning: int, are_events: bool) -> Background:
    count = stretch.stop - stretch.start
    # At random, since even steps could fall in time with the cells.
    chosen = np.sort(np.random.default_rng(0).permutation(count)[:BACKGROUND_FRAMES]) + stretch.start
    frames = (stretch.read(at, at + 1)[0] for at in chosen.tolist())
    first = list(islice(frames, ORIENTING_FRAMES))
    mirror = find_mirror(np.stack(first))
    samples = np.stack([binned(mirror.apply(frame), binning) for frame in chain(first, frames)])
    are_enough = count >= (FEWEST_EVENTS if are_events else FEWEST_FRAMES)
    known = (
        None if are_enough or video.background is None else binned(mirror.apply(video.background), binning)
    )
    return Background.of(samples, known, are_enough, mirror)


def numeric(frames: np.ndarray) -> np.ndarray:
    """In one of the few types that the loops are compiled for."""
    if frames.dtype not in (np.uint8, np.uint16):
        frames = finite(frames)
    frames = np.ascontiguousarray(frames).view()
    frames.flags.writeable = False
    return frames


def _held(first: int, frames: np.ndarray) -> Stretch:
    return Stretch(first, first + len(frames), lambda start, stop: frames[start - first : stop - first])
