"""What an acquisition never took is missing, and not zero."""

import shutil

import numpy as np
import pytest
import tifffile

import zoo
from tests.io.formats import write_czi
from tests.io.test_ome import field, noise
from zoo.errors import UserError
from zoo.io.image_formats.stack import MissingPlanesError
from zoo.io.images import open_stacks

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Metadata segment not found")]


def acquired(path):
    """For each series, whether each time point can be read."""

    def can_read(stack, time):
        try:
            return stack.read(time).size > 0
        except MissingPlanesError:
            return False

    with open_stacks(path) as stacks:
        return [[can_read(stack, time) for time in range(stack.time_points)] for stack in stacks]


def test_an_export_padded_with_zeros_has_a_row_without_a_count(tmp_path):
    frames = np.array([field(2), field(1), field(4), 0 * field(0)])
    tifffile.imwrite(path := tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TYX"})
    (truth := tmp_path / "truth.csv").write_text("file,time,count\na.tif,1,2\na.tif,3,4\na.tif,4,4\n")
    result = zoo.analyze("nuclei", path, tmp_path / "out", segmenter="threshold", truth=str(truth))
    assert result.tables["counts"]["count"].to_list() == [2, 1, 4, None]
    assert "not acquired" in result.tables["counts"]["reason"][3]
    assert result.tables["agreement"]["error"].to_list() == [0, 0]


def test_a_dark_frame_among_frames_without_an_offset_is_empty(tmp_path):
    frames = np.array([field(2) > 500, field(0) > 500], np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TYX"})
    assert acquired(path) == [[True, True]]


@pytest.mark.parametrize("lost", [1, 2, 4, 8])
def test_a_czi_that_stopped_at_a_tile_plane_channel_or_scene(tmp_path, lost):
    tiles = [
        ({"X": 4 * m, "Y": 0, "Z": z, "C": c, "T": t, "S": s}, noise(4, 4))
        for t, s, c, z, m in np.ndindex(2, 2, 2, 2, 2)
    ]
    write_czi(path := tmp_path / "a.czi", tiles[:-lost], 0)
    assert acquired(path) == [[True, True], [True, False]]


def test_a_file_without_one_whole_image_is_refused(tmp_path):
    tiles = [({"X": 0, "Y": 0, "Z": z, "C": c}, noise(16, 16)) for z, c in np.ndindex(3, 2)]
    write_czi(path := tmp_path / "a.czi", tiles[:-1], 0)
    with pytest.raises(UserError, match=r"a\.czi has no image to count: .* not acquired"):
        zoo.analyze("nuclei", path, channel=1, segmenter="threshold")


def test_a_czi_channel_taken_at_the_centre_alone_holds_for_each_plane(tmp_path):
    truth = noise(2, 3, 4, 4)
    truth[1] = truth[1, 1]
    tiles = [({"X": 0, "Y": 0, "Z": z, "C": c}, truth[c, z]) for c, z in [(0, 0), (0, 1), (1, 1), (0, 2)]]
    write_czi(path := tmp_path / "a.czi", tiles, 0)
    with open_stacks(path) as (stack,):
        np.testing.assert_array_equal(stack.read(), truth)


def test_a_real_nd2_without_its_last_frame(real_data, tmp_path):
    path = shutil.copyfile(real_data / "nuclei/formats/example-zstack.nd2", tmp_path / "a.nd2")
    assert acquired(path) == [[True]]
    path.write_bytes(path.read_bytes().replace(b"ImageDataSeq|10!", b"ImageDataXxx|10!"))
    assert acquired(path) == [[False]]


def test_a_real_lif_that_plans_more_time_points_than_it_holds(real_data, tmp_path):
    content = (real_data / "nuclei/formats/xz-example.lif").read_bytes()
    held, planned = (f'NumberOfElements="{count}"'.encode("utf-16-le") for count in (20, 22))
    (path := tmp_path / "a.lif").write_bytes(content.replace(held, planned))
    assert acquired(path)[0] == [True] * 20 + [False] * 2
