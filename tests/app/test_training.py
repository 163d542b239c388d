import pytest

from zoo.app.training import Training
from zoo.pretrained.catalogue import list_shipped, open_checkpoint
from zoo.workflows.training.config import configure_experiment

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", list_shipped())
def test_each_card_leads_to_an_experiment_of_its_model(name):
    settings = Training(data="my cells", start_from=name, epochs=2, held_out_percent=0).settings()
    config = configure_experiment(None, [f"{key}={value}" for key, value in settings.items()], None)
    assert config["model"]["_target_"] == open_checkpoint(name).spec.architecture["_target_"]
    assert (config["init"], config["data"]["path"], config["split"]["test"]) == (name, "my cells", 0)
