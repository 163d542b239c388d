"""Bringing an output folder up to date: finished inputs are kept, and the others are analysed."""

import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from zoo.assays.base import Assay, AssaySettings
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.progress import progress
from zoo.workflows.batch import Failure, attempt, on_cluster, on_cores
from zoo.workflows.findings import Job, SavedFindings, content_digest, input_key, settings_key, work
from zoo.workflows.run import Run
from zoo.workflows.side_files import SideFiles


class Ledger:
    """The findings of a run's inputs, each saved as soon as it is made. Inputs go by their ``file``."""

    def __init__(self, run: Run, assay: Assay[Any], settings: AssaySettings) -> None:
        self.finished: dict[str, SavedFindings] = {}
        self._run, self._assay, self._settings = run, assay, settings
        self._store = run.state.absolute() / "inputs"
        self._scratch = run.state.absolute() / "scratch"
        self._side_files = SideFiles(run.folder, run.state)

    def update(self, files: Sequence[InputFile], own_settings: Sequence[AssaySettings]) -> None:
        """Analyse what is new or changed, and record every input's outcome in the run."""
        self._refuse_own_results(files)
        jobs = {
            str(file.path): Job(self._assay.analyze, _anchored(file), settings, self._scratch)
            for file, settings in zip(files, own_settings, strict=True)
        }
        self._run.outcomes = dict.fromkeys(jobs, "ok")
        saved = {name: SavedFindings(self._store / key) for name, key in self._keys(jobs).items()}
        pending = {name: jobs[name] for name, findings in saved.items() if not self._is_complete(findings)}
        self._scratch.mkdir(exist_ok=True)
        try:
            with closing(self._outcomes(pending, is_single=len(jobs) == 1)) as outcomes:
                done = len(jobs) - len(pending)
                for name, outcome in progress(outcomes, "Analysing", len(jobs), "files", done):
                    if isinstance(outcome, Failure):
                        self._run.outcomes[name] = outcome.reason.replace(str(jobs[name].source.path), name)
                    else:
                        saved[name] = self._keep(outcome, saved[name].folder)
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.finished = {name: saved[name] for name in saved if self._run.outcomes[name] == "ok"}

    def publish(self) -> None:
        """Put the finished inputs' side files in place, and forget all that belonged to others."""
        findings = self.finished.values()
        wanted = {name: stamp for saved in findings for name, stamp in saved.side_files.items()}
        new = {name: path for saved in findings for name, path in saved.unpublished().items()}
        self._refuse_strangers(new)
        self._run.notes += self._side_files.publish(wanted, new)
        for stale in set(self._store.iterdir()) - {saved.folder for saved in findings}:
            shutil.rmtree(stale)

    def _keys(self, jobs: Mapping[str, Job]) -> dict[str, str]:
        digest = cache(content_digest)
        by_settings, keys = {}, {}
        for name, job in jobs.items():
            if (spelling := repr(job.settings)) not in by_settings:
                checkpoints = self._assay.checkpoints(job.settings)
                self._run.checkpoints |= checkpoints
                by_settings[spelling] = settings_key(job.settings, checkpoints, digest)
            try:
                keys[name] = input_key(job.source, by_settings[spelling])
            except OSError as error:
                self._run.outcomes[name] = f"{name} cannot be read: {error.strerror}."
        return keys

    def _is_complete(self, saved: SavedFindings) -> bool:
        with suppress(OSError, ValueError):  # no record, or one that a power cut damaged
            waiting = saved.unpublished()
            return not self._settings.overwrite and all(
                name in waiting or self._side_files.holds(name, stamp)
                for name, stamp in saved.side_files.items()
            )
        return False

    def _outcomes(self, jobs: Mapping[str, Job], is_single: bool) -> Generator[tuple[str, Path | Failure]]:
        if jobs and self._settings.scheduler:
            yield from on_cluster(work, jobs, self._settings.scheduler)
        elif jobs and not is_single:
            yield from on_cores(work, jobs, self._settings.workers)
        else:
            # A lone input has no others to protect from a crash, and is spared a worker's start.
            yield from ((name, attempt(work, job)) for name, job in jobs.items())

    def _keep(self, made: Path, place: Path) -> SavedFindings:
        self._store.mkdir(exist_ok=True)
        if place.exists():
            place.rename(self._scratch / f"{made.name}_replaced")
        saved = SavedFindings(made.rename(place))
        self._refuse_strangers(saved.unpublished())
        return saved

    def _refuse_strangers(self, side_files: Mapping[str, Path]) -> None:
        if not self._settings.overwrite:
            self._side_files.refuse_strangers(side_files)

    def _refuse_own_results(self, files: Sequence[InputFile]) -> None:
        ours = self._side_files.paths()
        for file in files:
            if file.path.resolve() in ours:
                raise UserError(f"{file.path} is a result in {self._run.folder}. Choose another -o.")


def _anchored(file: InputFile) -> InputFile:
    return replace(file, path=file.path.absolute(), parts=tuple(part.absolute() for part in file.parts))
