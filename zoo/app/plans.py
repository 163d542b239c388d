"""Plans of the batch, which take seconds for a plate's files, and which every form and preview needs."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from zoo.settings import Overrides
from zoo.workflows.batches.planning import Plan, import_inputs, plan_batch

MOST_KEPT = 4


class CachedPlanner:
    """``survey`` gives a digest of the files on disk. While that holds, they are not searched again."""

    def __init__(self, survey: Callable[[], str]) -> None:
        self._survey, self._on_disk = survey, ""
        self._import = lru_cache(2)(import_inputs)
        self._plans: dict[str, Plan] = {}

    def __call__(self, assay: str, inputs: Iterable[str], settings: Overrides) -> Plan:
        if (on_disk := self._survey()) != self._on_disk:
            self._import.cache_clear()
            self._on_disk, self._plans = on_disk, {}
        if (key := repr((inputs := list(inputs), settings))) not in self._plans:
            plan = plan_batch(assay, inputs, settings, self._import)
            self._plans = dict([*self._plans.items()][1 - MOST_KEPT :]) | {key: plan}
        return self._plans[key]
