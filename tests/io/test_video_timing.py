"""Each frame is read once, and keeps its place in time."""

from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile

from zoo.errors import UserError
from zoo.io.video.reading import open_video

FRAMES = np.arange(100, 220, 10, dtype=np.uint8)[:, None, None] + np.zeros((32, 64), np.uint8)


def read(path, **options):
    with open_video(path, **options) as video:
        frames = np.concatenate(list(video.chunks(5)))
    assert video.count == len(frames)
    return frames, video


def write_movie(path, codec, stamps, rate=30, tick=None, frames=FRAMES):
    with av.open(path, "w") as container:
        pixels = "gray" if codec in ("rawvideo", "ffv1") else "yuv420p"
        stream = container.add_stream(
            codec, rate, height=frames.shape[1], width=frames.shape[2], pix_fmt=pixels
        )
        stream.codec_context.time_base = tick = tick or Fraction(1, rate)
        for picture, stamp in zip(frames, stamps, strict=False):
            frame = av.VideoFrame.from_ndarray(picture, "gray")
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("numbers", [[0, 1, 2, 3, 7, 8, 9], [0, 2, 3, 4, 6, 7, 9, 11, 12, 13, 20]])
@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.avi", "rawvideo", 30),
        ("a.avi", "mpeg4", 25),
        ("a.mp4", "libx264", 30),
        ("a.mov", "libx264", 60),
        ("a.mkv", "ffv1", 30),
    ],
)
def test_dropped_frames_keep_their_time(tmp_path, name, codec, rate, numbers):
    frames, video = read(write_movie(tmp_path / name, codec, numbers, rate))
    assert frames.mean(axis=(1, 2)) == pytest.approx(FRAMES[: len(numbers), 0, 0], abs=3)
    assert video.numbers.tolist() == numbers
    assert video.notes == [
        f"{numbers[-1] + 1 - len(numbers)} frames are missing. The others keep their times."
    ]


@pytest.mark.parametrize(
    ("name", "codec", "stamps", "rate", "tick"),
    [
        ("a.mkv", "ffv1", range(12), 700, None),  # Matroska rounds to milliseconds
        ("a.mkv", "ffv1", range(12), 11_000, None),
        ("a.avi", "rawvideo", range(0, 48, 4), 120, None),
        ("a.avi", "libx264", range(12), 30, None),
        ("a.mp4", "libx264", [0, 31, 68, 99, 152, 166, 201, 232, 268, 300], 30, Fraction(1, 1000)),
    ],
)
def test_rounded_or_jittering_timestamps_are_no_gaps(tmp_path, name, codec, stamps, rate, tick):
    frames, video = read(write_movie(tmp_path / name, codec, stamps, rate, tick))
    assert (len(frames), video.numbers, video.notes) == (len(stamps), None, [])


@pytest.mark.parametrize("hidden", [1, 4, 9])
def test_a_clip_trimmed_by_an_edit_list_is_whole(tmp_path, hidden):
    frames, video = read(write_movie(tmp_path / "a.mp4", "libx264", range(-hidden, 12 - hidden)))
    assert frames.mean(axis=(1, 2)) == pytest.approx(FRAMES[hidden:, 0, 0], abs=3)
    assert (video.numbers, video.notes) == (None, [])


def test_pictures_named_by_their_time_keep_it(tmp_path):
    for microseconds, frame in zip([0, 90, 180, 270, 540, 631, 721], FRAMES, strict=False):
        tifffile.imwrite(tmp_path / f"t{microseconds}.tif", frame)
    assert read(tmp_path)[1].numbers.tolist() == [0, 1, 2, 3, 6, 7, 8]


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TCYX", {"ome": True}),
        ("CTYX", {"ome": True, "compression": "zlib"}),
        ("ZCYX", {"ome": True}),
        ("TCYX", {"imagej": True}),
        ("TCYX", {}),
        ("QQYX", {}),
    ],
)
def test_the_bright_field_channel_of_a_hyperstack_is_the_film(tmp_path, axes, options):
    planes = np.stack([FRAMES // 9, FRAMES, FRAMES // 5], axis=0 if axes[0] == "C" else 1)
    metadata = {} if "Q" in axes else {"axes": axes}
    tifffile.imwrite(
        path := tmp_path / "a.tif", planes, photometric="minisblack", metadata=metadata, **options
    )
    frames, video = read(path)
    assert np.array_equal(frames, FRAMES)
    assert "number 2" in video.notes[0]
    assert np.array_equal(read(path, channel=3)[0], FRAMES // 5)
    with pytest.raises(UserError, match="has 3 channels"):
        read(path, channel=4)


@pytest.mark.parametrize("options", [{"ome": True}, {"imagej": True}])
def test_focal_planes_are_not_taken_for_frames(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES.reshape(6, 2, 32, 64), metadata={"axes": "TZYX"}, **options)
    with pytest.raises(UserError, match="focal planes"):
        read(tmp_path / "a.tif")


def test_positions_are_not_joined_into_one_film(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for position in np.split(FRAMES, 2):
            file.write(position, metadata={"axes": "TYX"})
    with pytest.raises(UserError, match="several positions"):
        read(tmp_path / "a.ome.tif")
