import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from zoo.workflows.explaining import methods

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    features = tiny.saved(tiny.feature_table(), folder / "cells.csv")
    recipes = {
        "random_forest": {"data.path": features, "model.n_estimators": 30},
        "svm": {"data.path": features},
        "qpm_net": {"data.path": features},
        "gru": {"data.path": tiny.saved(tiny.track_table(), folder / "tracks.csv"), "data.batch_size": 16},
        "morphology_cnn": {
            "data.path": tiny.write_images(folder / "cells"),
            "trainer.max_epochs": 15,
            "model.widths": [8, 8],
            "augmentation": "none",
            "data.batch_size": 8,
        },
        "growth_cnn": {
            "data.path": tiny.saved(tiny.curve_table(), folder / "growth.csv"),
            "trainer.max_epochs": 30,
        },
    }

    def explain(experiment, output, **settings):
        if not (folder / experiment).exists():
            zoo.train(experiment, recipes[experiment], folder / experiment)
        return zoo.explain(
            folder / experiment,
            {"data.path": recipes[experiment]["data.path"], "samples": 16} | settings,
            output,
        )

    return explain


def passes_its_checks(result):
    metrics = result.metrics
    return (
        metrics["deletion_area"] < metrics["random_deletion_area"]
        and (metrics["additivity_error"] or 0) < 0.05
    )


@pytest.mark.parametrize(
    ("experiment", "method"),
    [
        ("random_forest", None),
        ("svm", None),
        *(("qpm_net", method) for method in (None, "integrated_gradients", "gradient_shap", "occlusion")),
    ],
)
def test_the_planted_feature_is_found(experiment, method, trained, tmp_path):
    result = trained(experiment, tmp_path, method=method)
    first, second, _ = result.tables["attributions"].rows()
    assert first[0] == "size"
    assert first[1] > 3 * second[1]
    assert passes_its_checks(result)
    assert (result.metrics["additivity_error"] is None) == (method in ("gradient_shap", "occlusion"))


@pytest.mark.parametrize("method", [None, "gradient_shap", "occlusion"])
def test_the_planted_stretch_is_found(method, trained, tmp_path):
    result = trained("gru", tmp_path, method=method)
    along = result.tables["attributions"].group_by("x_um").agg(pl.col("importance").sum())
    assert tiny.PLANTED_X_UM[0] - 10 < along.sort("importance")["x_um"][-1] < tiny.PLANTED_X_UM[1] + 10
    assert passes_its_checks(result)


@pytest.mark.parametrize("method", [None, "gradient_shap", "occlusion", "grad_cam"])
def test_the_planted_region_is_found(method, trained, tmp_path):
    result = trained("morphology_cnn", tmp_path, method=method, target="b")
    strongest = result.tables["attributions"].head(10)
    assert max(strongest["x_px"].max(), strongest["y_px"].max()) <= tiny.PLANTED_CORNER_PX + 1
    assert passes_its_checks(result)


def test_a_forecast_is_traced_to_its_early_points(trained, tmp_path):
    result = trained("growth_cnn", tmp_path)
    assert set(result.tables["attributions"]["hours_after_first_scan"]) == {0, 6, 12, 18, 24, None}
    assert passes_its_checks(result)


def test_a_wrong_explanation_fails_both_checks(trained, tmp_path, monkeypatch):
    def upside_down(target, right=methods.METHODS["shap"][1]):
        found = right(target)
        return methods.Attributions(np.negative(found.values), found.start)

    monkeypatch.setitem(methods.METHODS, "shap", ("SHAP", upside_down))
    assert sum("Distrust" in note for note in trained("random_forest", tmp_path).notes) == 2


@pytest.mark.parametrize(
    ("experiment", "method"), [("svm", "occlusion"), ("gru", "shap"), ("qpm_net", "grad_cam")]
)
def test_a_method_that_does_not_fit_is_refused(experiment, method, trained, tmp_path):
    with pytest.raises(zoo.UserError, match=f"method={method} is for"):
        trained(experiment, tmp_path, method=method)
