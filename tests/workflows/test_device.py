import os
import subprocess
import sys
from pathlib import Path

import pytest

import zoo
from tests.faults.helpers import use_toy, visits, write
from tests.outlines import write_outlined
from tests.released.stored import V1
from tests.workflows import toy_assay

pytestmark = pytest.mark.slow


@pytest.mark.skipif(os.name == "nt", reason="needs a script that can be run")
def test_no_process_imports_torch_on_a_machine_with_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"bin/nvidia-smi": "#!/bin/sh", "blocked/torch.py": "raise SystemExit('torch was imported')"})
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "blocked"), prepend=os.pathsep)
    images = write_outlined(Path("data"), count=3) / "images"
    code = f"import zoo; print(zoo.analyze('nuclei', {str(images)!r}, 'out', workers=1).failed)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{}"


@pytest.mark.parametrize(
    ("assay", "file"),
    [
        ("nuclei", "stacks/stack_001.tif"),
        ("spheroids", "images/plate_A1_1_00d00h00m.jpg"),
        ("holography", "monocyte/run1/holograms.tif"),
        ("deformability", "recordings/hl60/run1.mp4"),
    ],
)
def test_the_device_reaches_each_segmenter(assay, file, tmp_path):
    with pytest.raises(zoo.UserError, match="device=cuda:99 cannot be used"):
        zoo.analyze(assay, V1 / "raw" / assay / file, tmp_path, device="cuda:99")


def test_one_worker_takes_a_gpu_and_a_change_of_device_redoes_inputs(tmp_path, monkeypatch):
    use_toy(tmp_path, monkeypatch)
    monkeypatch.setitem(vars(toy_assay.ASSAY), "checkpoints", lambda _: {"net": "digest"})
    write({f"in/{name}.txt": "1" for name in "abc"} | {"sheet.csv": "file,device\nin,chip 7\n"})
    result = zoo.analyze("toy", "in", "out", device="cuda", samples="sheet.csv")
    assert len({visits(f"in/{name}.txt")[0][0] for name in "abc"}) == 1
    assert set(result.tables["values"]["device"]) == {"chip 7"}
    zoo.analyze("toy", "in/a.txt", "out", samples="sheet.csv")
    assert len(visits("in/a.txt")) == 2
