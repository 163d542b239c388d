import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite
from scipy import ndimage

from zoo.errors import UserError
from zoo.io.annotations.rois import Roi, read_rois, roi_writer


def painted(rois, shape):
    image = np.zeros(shape, bool)
    for roi in rois:
        image[roi.box] |= roi.mask
    return image


@pytest.mark.parametrize("seed", range(10))
def test_any_mask_without_holes_comes_back_to_the_pixel(tmp_path, seed):
    mask = ndimage.binary_fill_holes(np.random.default_rng(seed).random((12, 15)) < 0.35)
    roi = Roi("a", (slice(3, 15), slice(5, 20)), mask, plane=2, time=1)
    with roi_writer(path := tmp_path / "a.zip", hyperstack=True) as add:
        add(roi)
    back = read_rois(path, (20, 20))
    np.testing.assert_array_equal(painted(back, (20, 20)), painted([roi], (20, 20)))
    assert {(part.plane, part.time) for part in back} == {(2, 1)}


def test_shapes_drawn_in_fiji_have_their_areas(tmp_path):
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, name="oval", left=10, top=0, right=50, bottom=20, position=3)
    over_the_edge = ImagejRoi(roitype=ROI_TYPE.RECT, name="box", left=-5, top=2, right=5, bottom=6)
    roiwrite(path := tmp_path / "a.zip", [oval, over_the_edge])
    oval, box = read_rois(path, (64, 64))
    assert (oval.mask.sum(), oval.plane) == (pytest.approx(np.pi * 20 * 10, rel=0.02), 2)
    assert (box.mask.sum(), box.plane) == (20, None)


def test_a_line_and_a_damaged_file_are_refused(tmp_path):
    roiwrite(path := tmp_path / "a.zip", [ImagejRoi(roitype=ROI_TYPE.LINE, name="ruler", x2=5, y2=5)])
    with pytest.raises(UserError, match="ruler"):
        read_rois(path, (9, 9))
    path.write_bytes(b"not a zip")
    with pytest.raises(UserError, match=r"a\.zip cannot be read as Fiji's ROIs"):
        read_rois(path, (9, 9))


def saved_mask(folder, roi):
    roi.tofile(folder / "a.roi")
    return painted(read_rois(folder / "a.roi", (100, 100)), (100, 100))


def test_a_spline_and_rounded_corners_have_imagejs_areas(tmp_path):
    spline = ImagejRoi.frompoints([[50, 30], [70, 50], [50, 70], [30, 50]])
    spline.roitype, spline.options = ROI_TYPE.POLYGON, ROI_OPTIONS.SPLINE_FIT
    rounded = ImagejRoi(roitype=ROI_TYPE.RECT, left=10, top=10, right=40, bottom=40, rounded_rect_arc_size=20)
    assert [saved_mask(tmp_path, roi).sum() for roi in (spline, rounded)] == [1224, 816]


def test_polygons_that_share_an_edge_share_no_pixel(tmp_path):
    halves = [[[0, 0], [10, 10], corner] for corner in ([0, 10], [10, 0])]
    lower, upper = (saved_mask(tmp_path, ImagejRoi.frompoints(half)) for half in halves)
    assert (lower.sum(), upper.sum(), (lower | upper).sum()) == (55, 45, 100)


def test_a_composite_has_its_curves_and_holes(tmp_path):
    parabola, hole = [0, 10, 80, 2, 50, -40, 90, 80, 4], [0, 45, 50, 1, 55, 50, 1, 55, 60, 1, 45, 60, 4]
    path = np.array(parabola + hole, np.float32)
    roi = ImagejRoi(roitype=ROI_TYPE.RECT, shape_roi_size=len(path), multi_coordinates=path)
    mask = saved_mask(tmp_path, roi)
    assert mask.sum() == pytest.approx(2 / 3 * 80 * 60 - 100, abs=10)
    assert not mask[50:60, 45:55].any()


def test_a_caption_is_no_outline(tmp_path):
    caption = ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, right=30, bottom=9, text="10 um")
    with pytest.raises(UserError, match="encloses no area"):
        saved_mask(tmp_path, caption)
