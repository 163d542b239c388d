import numpy as np
from skimage.draw import disk

from zoo.processing.instances.threshold import threshold_nuclei


def test_touching_discs_are_split_and_specks_are_dropped():
    image = np.random.default_rng(0).normal(100, 3, (80, 80))
    for centre, radius in [((30, 25), 10), ((30, 42), 10), ((65, 60), 8), ((70, 10), 2)]:
        image[disk(centre, radius)] = 400
    labels = threshold_nuclei(image)
    assert labels.max() == 3
    assert labels[30, 25] != labels[30, 42]
    assert labels[70, 10] == 0


def test_a_blank_image_has_no_nuclei():
    assert not threshold_nuclei(np.full((16, 16), 7, np.uint8)).any()
