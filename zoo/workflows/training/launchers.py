"""Keeps a cluster's job variables from Lightning, which would take this process for one of several."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

JOB_VARIABLE = re.compile(
    r"(SLURM|TORCHELASTIC|JSM_NAMESPACE)_.*|((LOCAL|NODE|GROUP)_)?RANK|WORLD_SIZE|MASTER_(ADDR|PORT)"
)


def claim_rank_zero() -> None:
    """Lightning reads the rank once, at import, and its loggers write nothing on any other."""
    from lightning.pytorch.utilities import rank_zero_only

    rank_zero_only.rank = 0  # type: ignore[attr-defined]


@contextmanager
def hide_job_variables() -> Iterator[None]:
    """Lightning and torch read these even when the trainer is told that there is no cluster."""
    hidden = _pop_job_variables()
    claim_rank_zero()
    try:
        yield
    finally:
        _pop_job_variables()  # DDP leaves its port behind
        os.environ.update(hidden)


def _pop_job_variables() -> dict[str, str]:
    return {name: os.environ.pop(name) for name in list(os.environ) if JOB_VARIABLE.fullmatch(name)}
