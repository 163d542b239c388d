"""Models, and data that are given in memory, on a full disk and when their files change beneath them."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests import tiny
from tests.faults.helpers import file_size_limit
from zoo.io.tables.reading import read_table

pytestmark = pytest.mark.usefixtures("cli")
FIRST, SECOND = "svm.scatter_sim", "qpm_net.mcf7"


@pytest.mark.parametrize(
    "call",
    [
        lambda: zoo.compare(tiny.feature_table(), value="size", by="label", output="out"),
        lambda: zoo.analyze("nuclei", np.ones((64, 64)), "out"),
        lambda: zoo.load(SECOND).save("out"),
    ],
    ids=["frame", "array", "model"],
)
def test_a_full_disk_is_named_and_leaves_nothing(call):
    with pytest.raises(zoo.UserError, match="no space left"), file_size_limit(1000):
        call()
    assert not list(Path().iterdir())


def test_embeddings_that_lose_their_end_are_not_read_back():
    from zoo.workflows.embedding.spool import Spool

    with pytest.raises(OSError, match="too large"), file_size_limit(200):
        Spool(Path()).append(np.ones((100, 3)))


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
def test_a_save_that_breaks_off_leaves_the_earlier_checkpoint(error, monkeypatch):
    def rename(source, target, real=os.rename):
        if Path(source).name == "new":
            raise error
        real(source, target)

    zoo.load(FIRST).save("model")
    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(error):
        zoo.load(SECOND).save("model", overwrite=True)
    assert zoo.load("model").spec.name == FIRST


def test_a_loaded_model_never_takes_the_weights_that_replaced_its_own():
    model = zoo.load(zoo.load(SECOND).save("model"))
    zoo.load("morphology_cnn.jurkat").save("model", overwrite=True)
    for call in (
        lambda: model.save("backup"),
        lambda: model.save("model", overwrite=True),
        lambda: zoo.predict(model, tiny.saved(tiny.feature_table())),
    ):
        with pytest.raises(zoo.UserError, match=f"replaced or moved after {SECOND} was loaded"):
            call()


@pytest.mark.slow
def test_arrays_too_many_to_hold_last_as_long_as_their_datamodule(monkeypatch):
    monkeypatch.setattr("zoo.datamodules.images.HELD_BYTES", 10_000)
    model = zoo.load("morphology_cnn.jurkat")
    cells = np.random.default_rng(0).uniform(500, 700, (24, 2, 40, 40)).astype(np.float32)
    with pytest.warns(UserWarning):  # noqa: PT030
        data = model.datamodule((cells, model.classes[:2] * 12))
    assert sorted(cell.sum() for cell in data.samples.inputs) == sorted(cell.sum() for cell in cells)
    folder = Path(data.path)
    del data
    gc.collect()
    assert not folder.exists()


def test_the_row_numbers_that_pandas_stores_in_parquet_are_no_column():
    table = tiny.feature_table()
    table.to_pandas().query("noise > 45").to_parquet("cells.parquet")
    assert read_table("cells.parquet").columns == table.columns


def test_the_app_keeps_its_document_when_a_change_cannot_be_saved():
    from zoo.app.document import Document
    from zoo.app.experiment import Experiment

    experiment = Experiment.create(Path("out").absolute(), before := Document("nuclei"))
    with pytest.raises(zoo.UserError, match="Nothing can be saved"), file_size_limit(100):
        experiment.set("channel", "2")
    assert experiment.document == Experiment.open(experiment.folder).document == before
    experiment.set("channel", "2")
    assert [path.name for path in Path("out/app").iterdir()] == ["experiment.json"]
