import pytest

from zoo.app.wording import in_the_pages_words
from zoo.assays.base import find_assay


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give it, such as pixel_size_um=0.26.", "Give it, such as “Pixel size” = 0.26."),
        ("Set channel= to one of: DAPI.", "Set “Channel” to one of: DAPI."),
        ("Check the channel and z_step_um.", "Check the channel and “Z step”."),
        ("a exists. Choose another -o, or add overwrite=true.", "a exists. Choose another output folder."),
        ("/lab/channel=2/z_step_um.tif has no column 'z_step_um'. Try `cytozoo train preset=paper`.", None),
    ],
)
def test_a_message_names_settings_as_the_form_does(message, shown):
    find_assay("nuclei")
    assert in_the_pages_words(message) == (shown or message)
