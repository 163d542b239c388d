"""Small FCS files, written by FlowIO from known dyes."""

import flowio
import numpy as np

COLOURS = ["FITC-A", "PE-A", "APC-A"]
SPILLOVER = np.array([[1, 0.25, 0.01], [0.02, 1, 0.125], [0, 0.05, 1]])
KEYWORD = ",".join(["3", *COLOURS, *map(str, SPILLOVER.ravel())])


def write_tube(path, markers=("CD3", "CD4", "CD8"), *, names=COLOURS, seed=0, bright=3000, **keywords):
    """Returns the dyes of its 400 events. Each stains half of them; ``bright`` is the second one's level."""
    random = np.random.default_rng(seed)
    dyes = (random.random((400, 3)) < 0.5) * random.lognormal(0, 0.2, (400, 3)) * (20_000, bright, 5000)
    dyes += random.normal(0, 40, dyes.shape)
    sizes, times = random.normal((6e4, 3e4), 9e3, (400, 2)), np.sort(random.uniform(0, 900, 400))
    values = np.column_stack([sizes, dyes @ SPILLOVER, times]).ravel().tolist()
    keywords = {
        key: value for key, value in ({"SPILLOVER": KEYWORD, "TIMESTEP": "0.01"} | keywords).items() if value
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        flowio.create_fcs(file, values, ["FSC-A", "SSC-A", *names, "Time"], ["", "", *markers, ""], keywords)
    return dyes


def write_study(folder, tubes=3):
    for seed in range(2 * tubes):
        label, bright = ("resting", 300) if seed % 2 else ("activated", 9000)
        write_tube(folder / label / f"donor_{seed}.fcs", seed=seed, bright=bright)
