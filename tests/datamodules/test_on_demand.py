"""Data that are too large to hold give what they would in memory."""

import pickle

import numpy as np

from tests.outlines import write_outlined
from tests.tiny import write_images
from zoo.datamodules.images import ImageData
from zoo.datamodules.segmentation import SegmentationData
from zoo.io.lazy import LazyArrays
from zoo.stats.splits import Split


def test_pictures_on_disk_are_the_same_samples(tmp_path, monkeypatch):
    write_images(tmp_path, count=16)
    write_images(tmp_path / "grey", count=1, channels=1)
    (tmp_path / "a/run0/broken.tif").write_text("no picture")
    held = ImageData(path=str(tmp_path), reads_only=True)
    assert isinstance(held.encoded, np.ndarray)

    monkeypatch.setattr("zoo.datamodules.images.HELD_BYTES", 10_000)
    monkeypatch.setattr("zoo.datamodules.images.SAMPLED_BYTES", 4 * held.encoded[0].nbytes)
    lazy = ImageData(path=str(tmp_path), reads_only=True).for_split(Split(np.arange(16)))
    lazy = pickle.loads(pickle.dumps(lazy))  # as for a worker
    assert isinstance(lazy.samples.inputs, LazyArrays)
    assert lazy.samples.info.equals(held.samples.info)
    assert len(lazy.skipped) == 2
    assert lazy.skipped.equals(held.skipped)
    assert np.array_equal(lazy.samples.fingerprints(), held.samples.fingerprints())
    assert np.array_equal(lazy.encoded[np.array([5, 2])], held.encoded[[5, 2]])
    assert np.array_equal(lazy.encode_some(np.arange(16)), held.encoded[[0, 5, 10, 15]])


def test_each_epoch_draws_another_pool_of_fields(tmp_path, monkeypatch):
    for name in ("HELD_BYTES", "HELD_PIXELS", "POOL_PIXELS"):
        monkeypatch.setattr(f"zoo.datamodules.segmentation.{name}", 2.5 * 64 * 64)
    path, pools = str(write_outlined(tmp_path, count=6)), []

    class Watched(SegmentationData):
        epoch_and_share = property(lambda self: (len(pools), 0, 1))

        def batch_source(self, chosen, is_training):
            pools.append(chosen.info["sample"].to_list())
            return lambda rng: iter(())

    data = Watched(path=path, reads_only=True)
    assert isinstance(data.samples.targets, LazyArrays)
    loader = data.for_split(Split(np.arange(5))).train_dataloader()
    for _ in range(20):
        list(loader)
    assert {len(pool) for pool in pools} == {2}
    assert {name for pool in pools for name in pool} == set(data.samples.info["sample"][:5])
