import shutil

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.channel import SHAPE, Ellipse, film, save_raw
from zoo.assays.deformability.simulator.writing import write_video
from zoo.errors import UserError
from zoo.io.files import find_files
from zoo.io.video.reading import VIDEO_SUFFIXES, gather_frames, open_video

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def frames():
    return film([Ellipse(0), Ellipse(-12, y_um=3)], 12)


def read(path, *settings):
    with open_video(path, *settings) as video:
        return np.concatenate(list(video.chunks(5))), video


@pytest.mark.parametrize(
    ("kind", "scale", "error"),
    [
        ("raw", 16, 0),
        ("raw12", 1, 0),
        ("tiff", 16, 0),
        ("frames", 16, 0),
        ("dng", 16, 0),
        ("avi", 1 / 16, 1),
        ("mp4", 1 / 16, 2),
    ],
)
def test_every_format_gives_its_frames(frames, tmp_path, kind, scale, error):
    found, video = read(write_video(tmp_path / "film", iter(frames), kind, len(frames), 11103.0), SHAPE)
    assert np.abs(found - frames * float(scale)).mean() <= error
    assert video.frame_rate_hz == (11103 if kind in ("tiff", "frames", "dng") else None)
    assert not video.notes


@pytest.mark.parametrize("byte_order", [1, -1])
@pytest.mark.parametrize("low_half_first", [True, False])
def test_any_packing_is_found_from_the_picture(frames, tmp_path, low_half_first, byte_order):
    first, second = frames.reshape(-1, 2).T
    middle = first >> 8 | (second & 15) << 4 if low_half_first else first >> 8 << 4 | second & 15
    np.column_stack([first & 255, middle, second >> 4][::byte_order]).astype("u1").tofile(tmp_path / "a.raw")
    assert np.array_equal(read(tmp_path / "a.raw", SHAPE)[0], frames)
    with pytest.raises(UserError, match="bits=12"):
        read(tmp_path / "a.raw", SHAPE, 16)


def test_twelve_bits_in_the_low_end_are_not_taken_for_packed(frames, tmp_path):
    frames.astype("<u2").tofile(tmp_path / "old.raw")
    assert np.array_equal(read(tmp_path / "old.raw", SHAPE)[0], frames)


@pytest.mark.parametrize(
    "shape", [None, (880, 140), (280, 880), (70, 880), (70, 1760), (141, 880), (140, 864)]
)
def test_a_wrong_shape_is_refused_with_the_right_one(frames, tmp_path, shape):
    with pytest.raises(UserError, match=r"line up at frame_shape=\[140,880\]"):
        read(save_raw(frames, tmp_path / "a.raw"), shape)


def test_the_right_shape_of_any_crop_is_accepted(frames, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(8):
        top, left, bottom, right = rng.integers(1, [30, 200, 30, 200])
        crop = frames[: rng.integers(1, 13), top:-bottom, left:-right]
        assert np.array_equal(read(save_raw(crop, tmp_path / "a.raw"), crop.shape[1:])[0], crop << 4)


@pytest.mark.parametrize("kind", ["raw", "raw12", "avi", "frames"])
def test_a_recording_cut_short_gives_its_whole_frames(frames, tmp_path, kind):
    path = write_video(tmp_path / "film", iter(frames), kind, len(frames), 11103.0)
    last = max(path.iterdir()) if path.is_dir() else path
    last.write_bytes(last.read_bytes()[:-60_000])
    found, video = read(path, SHAPE)
    assert len(found) == 11
    assert video.notes == ["The recording is cut short. Its 11 whole frames were read."]


@pytest.mark.parametrize("name", ["a.raw", "a.avi", "a.mp4", "a.tif", "a.rtdc", "a.dng"])
def test_a_file_of_rubbish_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not a film")
    with pytest.raises(UserError, match=name):
        read(tmp_path / name, SHAPE)


def test_frames_are_gathered_by_folder_in_natural_order(frames, tmp_path):
    for folder in ("a/run1", "b"):
        (tmp_path / folder).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(tmp_path / folder / f"f{number}.PNG")
    for name in ("b/run1.tif", "b/run2.tif"):
        tifffile.imwrite(tmp_path / name, frames[:6], photometric="minisblack")
    inputs = gather_frames(find_files([tmp_path], VIDEO_SUFFIXES))
    assert [file.relative.as_posix() for file in inputs] == ["a/run1", "b/f0.PNG", "b/run1.tif", "b/run2.tif"]
    assert np.array_equal(read(inputs[0])[0], frames)
    assert np.array_equal(read(inputs[2])[0], frames[:6])


def test_a_frame_of_another_size_is_named(frames, tmp_path):
    folder = write_video(tmp_path / "film", iter(frames), "frames", len(frames), 1.0)
    tifffile.imwrite(folder / "frame_000005.tiff", frames[0, :50])
    with pytest.raises(UserError, match="frame_000005"):
        read(folder)


def test_a_dng_is_read_past_its_thumbnail(frames, tmp_path):
    for number in range(3):
        with tifffile.TiffWriter(tmp_path / f"frame_{number}.dng") as file:
            file.write(np.zeros((8, 8, 3), "u1"), subifds=1, subfiletype=1, metadata=None)
            file.write(frames[number], photometric="cfa", metadata=None)
    assert np.array_equal(read(tmp_path)[0], frames[:3])


def test_an_rtdc_frame_with_two_events_is_read_once(frames, tmp_path):
    with h5py.File(tmp_path / "a.rtdc", "w") as file:
        file["events/image"], file["events/frame"] = frames[[0, 1, 1, 2, 3]], [5, 9, 9, 20, 20]
        file.attrs["imaging:pixel size"] = np.float32(0.34)
    found, video = read(tmp_path / "a.rtdc")
    assert np.array_equal(found, frames[:4])
    assert (video.numbers.tolist(), video.pixel_size_um) == ([5, 9, 20, 20], 0.34)


def test_a_real_avi_that_was_cut_short(real_data, tmp_path):
    path = shutil.copy(real_data / "deformability/avi/M4_0.040000ul_s_imaq.avi", tmp_path / "tcp:x.avi")
    found, video = read(path)
    assert found.shape == (7, 80, 250)
    assert "cut short" in video.notes[0]


@pytest.mark.parametrize("options", [{"photometric": "minisblack"}, {"imagej": True}])
def test_a_stack_that_lost_its_pages_gives_its_whole_frames(frames, tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", frames, **options)
    path.write_bytes(path.read_bytes()[: int(7.5 * frames[0].nbytes)])
    found, video = read(path)
    assert np.array_equal(found, frames[:7])
    assert "7 whole frames" in video.notes[0]


def test_eight_bit_raw_is_told_from_sixteen(frames, tmp_path):
    small = (frames >> 4).astype("u1")
    for pixels in (small, small.astype("<u2") * 257, small.astype("<u2"), small.astype("<u2") << 8):
        pixels.tofile(tmp_path / "a.raw")
        assert np.array_equal(read(tmp_path / "a.raw", SHAPE)[0], pixels)
