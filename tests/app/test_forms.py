import pytest

from zoo.app.document import Document
from zoo.app.fitting import KINDS, fits_setting, list_fitting
from zoo.app.training import LabelledData
from zoo.app.typed import read_typed, write_typed
from zoo.app.wording import column_label, to_ui_message
from zoo.assays.base import assay_names, find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import Failure, UserError
from zoo.pretrained.catalogue import list_shipped

WELLS = list[str] | str | None


@pytest.mark.parametrize(
    ("typed", "kind", "value"),
    [
        ("B2,B3", WELLS, "[B2,B3]"),
        ("B2; B3", WELLS, "[B2,B3]"),
        ("Cis 2,5 uM", WELLS, "Cis 2,5 uM"),
        ("50,50,50", list[float], "[50,50,50]"),
        ("50, 62.5, 50 µm", list[float], "[50,62.5,50]"),
        ("50; 62,5; 50", list[float], "[50,62.5,50]"),
        ("100,100,100", list[float], "[100,100,100]"),
        ("140x880", list[int] | None, "[140,880]"),
        ("[140,880]", list[int] | None, "[140,880]"),
        ("(3, 4)", tuple[float, float], "[3,4]"),
        ("2,000", float, "2000"),
        ("1 250 000", float, "1250000"),
        ("1.250,5", float, "1250.5"),
        ("1.333", float, "1.333"),
        ("0,325 um", float | None, "0.325"),
        ("120.5", int | None, "121"),
        ("'{well}_day{days}'", str | None, "{well}_day{days}"),
    ],
)
def test_values_are_taken_as_people_type_them(typed, kind, value):
    assert read_typed(typed, kind, "µm") == value
    assert read_typed(write_typed(value, kind), kind, "µm") == value


@pytest.mark.parametrize(
    ("typed", "advice"), [("1,333", "1333 or 1.333"), ("3 mm", "not a number"), ("nan", "not")]
)
def test_a_number_in_doubt_is_not_guessed(typed, advice):
    with pytest.raises(UserError, match=advice):
        read_typed(typed, float, "µm")


def test_columns_and_system_errors_are_in_words():
    names = ["area_um2", "mean_intensity_c1", "percent_big", "FL1-H"]
    assert list(map(column_label, names)) == ["Area (µm²)", "Mean intensity, channel 1", "big (%)", "FL1-H"]
    assert list(map(column_label, ["area_um", "temperature_c"])) == [
        "Area as recorded (µm²)",
        "Temperature (°C)",
    ]
    failure = Failure("NotADirectoryError: [Errno 20] Not a directory: '/a.txt/b'")
    assert to_ui_message(failure) == "/a.txt/b cannot be used: not a directory."


@pytest.mark.slow
@pytest.mark.parametrize("assay", assay_names())
def test_an_assay_offers_the_models_that_it_takes(assay):
    document = Document(assay)
    assert all(hasattr(find_assay(assay).settings, name) for name in find_viewer(assay).first)
    for setting, offered in list_fitting(document).items():
        for name in set(offered) & set(list_shipped()) if KINDS[setting] else ():
            assert fits_setting(document, setting, name)
    if assay == "deformability":
        assert not fits_setting(document, "classifier", "svm.scatter_sim")
        assert not fits_setting(document, "segmenter", "unet.nuclei")


def test_training_offers_the_models_that_read_the_data(tmp_path):
    def offered(path):
        return set(filter(LabelledData.survey(str(path)).fits_checkpoint, list_shipped()))

    (table := tmp_path / "events.csv").write_text(
        "label,forward_scatter,large_angle_scatter,x_um,y_um\na,1,2,3,4\n"
    )
    assert offered(table) == {"svm.scatter_sim"}
    (tmp_path / "masks").mkdir()
    assert {name.partition(".")[0] for name in offered(tmp_path)} == {"unet", "mask_rcnn"}
