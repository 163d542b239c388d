import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.outlines import ellipses, stained, write_outlined
from zoo.datamodules.segmentation import SegmentationData
from zoo.errors import UserError
from zoo.io.annotations.via_coco import draw_regions, is_outline, read_annotations
from zoo.stats.splits import Split

SHAPE = (40, 30)
SQUARE = {"name": "polygon", "all_points_x": [2, 11, 11, 2], "all_points_y": [3, 3, 12, 12]}
RECTANGLE = {"name": "rect", "x": 15, "y": 20, "width": 8, "height": 5}
POINT = {"name": "point", "cx": 1, "cy": 1}


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def areas(labels):
    return sorted(np.bincount(labels.ravel())[1:].tolist())


def write_via(path, form, shapes):
    regions = [{"shape_attributes": shape, "region_attributes": {}} for shape in shapes]
    image = {"filename": "a.png", "regions": dict(enumerate(regions)) if form == "1" else regions}
    if form == "csv":
        with path.with_suffix(".csv").open("w", newline="") as file:
            rows = [["a.png", 9, "{}", json.dumps(shape)] for shape in shapes]
            csv.writer(file).writerows(
                [["#filename", "file_size", "file_attributes", "region_shape_attributes"], *rows]
            )
    else:
        images = {"a.png9": image}
        path.write_text(
            json.dumps({"_via_settings": {}, "_via_img_metadata": images} if form == "project" else images)
        )


@pytest.mark.parametrize("form", ["1", "2", "project", "csv"])
def test_via_files_give_the_same_objects(tmp_path, form):
    save(tmp_path / "a.png", np.zeros(SHAPE, np.uint8))
    write_via(tmp_path / "via.json", form, [SQUARE, RECTANGLE, POINT])
    data = SegmentationData(path=str(tmp_path))
    (labels,) = data.samples.targets
    assert areas(labels) == [40, 100]
    assert labels[20:25, 15:23].all()
    assert "'point'" in " ".join(data.notes)


def test_a_via_ellipse_turns_clockwise():
    ellipse = {"name": "ellipse", "cx": 15, "cy": 15, "rx": 12, "ry": 3, "theta": np.pi / 4}
    labels = draw_regions([ellipse], SHAPE)
    assert labels[22, 22]
    assert not labels[8, 22]


@pytest.mark.parametrize(
    "counts",
    [
        "U5d0d00000000003@=00000000000000000X<",  # as pycocotools writes it
        [165, *[20, 20] * 5, 20, 23, *[4, 36] * 9, 4, 428],
    ],
)
def test_coco_polygons_and_runs(tmp_path, counts):
    save(tmp_path / "images" / "a.png", np.zeros(SHAPE, np.uint8))
    annotations = [
        {"image_id": 7, "iscrowd": 0, "segmentation": {"size": SHAPE, "counts": counts}},
        {"image_id": 7, "iscrowd": 0, "segmentation": [[20, 30, 26, 30, 26, 35, 20, 35]]},
    ]
    document = tmp_path / "coco.json"
    document.write_text(json.dumps({"images": [{"id": 7, "file_name": "a.png"}], "annotations": annotations}))
    (labels,) = SegmentationData(path=str(document)).samples.targets
    expected = np.zeros(SHAPE, int)
    expected[5:25, 4:10] = expected[8:12, 10:20] = 1
    expected[30:35, 20:26] = 2
    assert np.array_equal(labels, expected)


def test_cellpose_files_and_binary_masks(tmp_path):
    mask = np.zeros(SHAPE, np.uint8)
    mask[2:6, 2:6] = mask[10:12, 10:12] = 255
    save(tmp_path / "a.tif", mask)
    save(tmp_path / "a_flows.tif", mask)
    save(tmp_path / "a_cp_masks.png", mask)
    data = SegmentationData(path=str(tmp_path))
    assert areas(data.samples.targets[0]) == [4, 16]
    assert data.skipped.is_empty()


def test_unusable_images_are_listed_with_their_reason(tmp_path):
    write_outlined(tmp_path)
    (tmp_path / "masks" / "field_0.tif").unlink()
    tifffile.imwrite(tmp_path / "masks" / "field_1.tif", np.zeros((5, 5), np.uint8))
    data = SegmentationData(path=str(tmp_path))
    assert len(data.samples) == 6
    no_mask, wrong_size = data.skipped["reason"]
    assert "no mask" in no_mask
    assert "(5, 5)" in wrong_size


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("{}", "no image with outlines"),
        ('{"a.png9": {"filename": "a.png", "regi', "cannot be read as annotations"),
        ('{"a": {"filename": "b.png", "regions": []}}', "missing: b.png"),
        (
            '{"a": {"filename": "a.png", "regions": [{"shape_attributes": {"name": "rect"}}]}}',
            "faulty outline",
        ),
    ],
)
def test_bad_annotations_are_explained(tmp_path, document, message):
    save(tmp_path / "a.png", np.zeros(SHAPE, np.uint8))
    (tmp_path / "via.json").write_text(document)
    with pytest.raises(UserError, match=message):
        SegmentationData(path=str(tmp_path)).read()


def test_dark_objects_are_turned_bright_and_draws_follow_the_seed(tmp_path):
    labels = ellipses(0)
    save(tmp_path / "train" / "images" / "a.png", 4095 - stained(labels))
    save(tmp_path / "train" / "masks" / "a.png", labels.astype(np.uint16))

    def first_batch(seed):
        data = SegmentationData(path=str(tmp_path), batch_size=4, seed=seed)
        return next(iter(data.for_split(Split(np.array([0]))).train_dataloader()))

    batch = first_batch(0)
    assert batch.image[:, 0][batch.labels > 0].mean() > batch.image[:, 0][batch.labels == 0].mean() + 0.2
    assert batch.image.equal(first_batch(0).image)
    assert not batch.image.equal(first_batch(1).image)


@pytest.mark.skipif("CYTOZOO_DATA" not in os.environ, reason="needs CYTOZOO_DATA")
def test_real_annotation_files():
    folder = Path(os.environ["CYTOZOO_DATA"]) / "nuclei" / "annotations"
    assert read_annotations(folder / "via1_all_shapes.csv") == read_annotations(
        folder / "via1_all_shapes.json"
    )
    for name in ("via2_polygons_rects.json", "coco_2017_sample.json"):
        for regions in read_annotations(folder / name).values():
            shape = next((tuple(one["image_size"]) for one in regions if "image_size" in one), (640, 640))
            assert draw_regions(regions, shape).max() == sum(map(is_outline, regions))
