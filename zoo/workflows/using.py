"""What the commands that take a checkpoint share."""

from dataclasses import dataclass

from zoo.io.files import PathLike
from zoo.pretrained.loading import load
from zoo.pretrained.predictor import Predictor
from zoo.settings import setting
from zoo.workflows.run import Run


@dataclass(frozen=True)
class CheckpointSettings:
    device: str = setting("cpu", "cpu, cuda, mps, or auto for an NVIDIA GPU if there is one")
    trust: str | list[str] | None = setting(
        None, "modules outside cytozoo whose classes the checkpoint may build"
    )
    overwrite: bool = setting(False, "replace earlier results in the output folder")


def load_for(run: Run, checkpoint: PathLike, settings: CheckpointSettings) -> Predictor:
    predictor = load(checkpoint, device=settings.device, trust=settings.trust)
    assert predictor.checkpoint is not None
    run.checkpoints[predictor.spec.name] = predictor.checkpoint.sha256
    if predictor.spec.training.get("simulated"):
        run.notes.append(f"{predictor.spec.name} has learnt from simulated data alone.")
    return predictor
