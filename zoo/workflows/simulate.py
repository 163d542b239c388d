"""``cytozoo simulate``: an assay's raw files, with their ground truth."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from zoo.assays.base import SimulatorSettings, find_simulator
from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.settings import configure
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb


def settings_class(assay: str) -> type[SimulatorSettings]:
    return find_simulator(assay).settings


@verb
def simulate(assay: str, output: PathLike | None = None, **settings: Any) -> Result:
    """Write simulated files that ``analyze`` reads, and their ground truth.

    Args:
        assay: The name of one of cytozoo's assays, or of your own.
        output: The output folder; by default a new one in ``outputs/``.
        **settings: The simulator's settings, such as ``seed``.

    Returns:
        The ground truth in ``tables``. The raw files are in ``folder``.

    Examples:
        >>> truth = zoo.simulate("nuclei", "simulated", stacks=2, seed=1).tables["truth"]
    """
    simulator = find_simulator(assay)
    chosen = configure(simulator.settings, settings)
    with Run(f"simulate {assay}", output, asdict(chosen), overwrite=chosen.overwrite) as run:
        with tempfile.TemporaryDirectory(dir=run.state) as scratch:
            truth = simulator.simulate(chosen, Path(scratch))
            for made in list(Path(scratch).iterdir()):
                made.rename(run.path(made.name))
        for name, table in truth.items():
            run.table(name, table)
        run.is_simulated = True
        run.notes.append("These files are simulated.")
        sections = [Section(f"{name}.csv", [table]) for name, table in truth.items()]
        return run.finish(simulator.title, next(iter(truth.values())), sections)
