import json

import pytest
from PIL import Image

from tests.io.formats import SQUARE
from zoo.errors import UserError
from zoo.io.annotations.pairs import find_outlined


def write_via(path, squares):
    regions = [{"shape_attributes": SQUARE | {"x": 8 * at}} for at in range(squares)]
    path.write_text(json.dumps({"a": {"filename": "a.png", "regions": regions}}))


def test_one_annotation_file_does_not_silently_replace_another(tmp_path):
    Image.new("L", (30, 20)).save(tmp_path / "a.png")
    write_via(tmp_path / "first.json", 2)
    write_via(tmp_path / "second.json", 0)
    (image,), _ = find_outlined(tmp_path)
    assert image.labels((20, 30)).max() == 2
    write_via(tmp_path / "second.json", 1)
    with pytest.raises(UserError, match="2 outlines in one annotation file and 1 in another"):
        find_outlined(tmp_path)


def test_coco_outlines_do_not_fit_an_image_that_was_resized(tmp_path):
    Image.new("L", (30, 20)).save(tmp_path / "a.png")
    images = [{"id": 1, "file_name": "a.png", "width": 60, "height": 40}]
    annotations = [{"image_id": 1, "segmentation": [[2, 2, 8, 2, 8, 8, 2, 8]]}]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    (image,), _ = find_outlined(tmp_path)
    assert image.labels((40, 60)).sum() == 36
    with pytest.raises(UserError, match=r"drawn on \[40, 60\] px"):
        image.labels((20, 30))
