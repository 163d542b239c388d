"""Bringing an output folder up to date: finished inputs are kept, and the others are analysed."""

import shutil
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from zoo.assays.base import Assay, AssaySettings
from zoo.errors import Failure, UserError, listed
from zoo.io.files import FINDINGS, InputFile, source_digest
from zoo.pretrained.loading import resolve_device
from zoo.progress import progress
from zoo.workflows.batches.batch import CRASH, FULL_DISK, attempt, on_cluster, on_cores
from zoo.workflows.batches.findings import (
    AnalysisJob,
    SavedFindings,
    analyze_to_cache,
    content_digest,
    input_key,
    settings_key,
)
from zoo.workflows.batches.side_files import SideFiles, Stamp
from zoo.workflows.running.full_disk import no_space
from zoo.workflows.running.run import Run

QUICK_INPUTS, QUICK_BYTES = 2, 50_000_000
"""So few and so small that they are done before workers would pay off."""
MANY_INPUTS = 10


class ResultCache:
    """The findings of a run's inputs, each saved as soon as it is made. Inputs go by their ``file``.

    Findings are dropped only for newer ones of the same input: a command may leave an input out.
    """

    def __init__(self, run: Run, assay: Assay[Any], settings: AssaySettings) -> None:
        self.finished: dict[str, SavedFindings] = {}
        self._run, self._assay, self._settings = run, assay, settings
        self._store = run.state.absolute() / FINDINGS
        self._scratch = run.state.absolute() / "scratch"
        self._side_files = SideFiles(run.folder, run.state)
        self._outdated: list[Path] = []
        self._outdated_files: set[tuple[str, Stamp]] = set()

    def update(
        self,
        files: Sequence[InputFile],
        own_settings: Sequence[AssaySettings],
        inspect: Callable[[SavedFindings], None] | None = None,
    ) -> None:
        """Analyse what is new or changed, and record every input's outcome in the run.

        ``inspect`` sees the first findings of a long run.
        """
        self._refuse_own_results(files)
        files = self._with_earlier_stems(files)
        jobs = {
            str(file.path): AnalysisJob(
                self._assay.analyze, _make_absolute(file), settings, self._scratch, source_digest()
            )
            for file, settings in zip(files, own_settings, strict=True)
        }
        self._run.outcomes = dict.fromkeys(jobs, "ok")
        saved = {name: SavedFindings(self._store / key) for name, key in self._compute_keys(jobs).items()}
        pending = {name: jobs[name] for name, findings in saved.items() if not self._is_complete(findings)}
        needs_workers = self._needs_workers(jobs.values())
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        try:
            with closing(self._run_jobs(pending, needs_workers)) as outcomes:
                done = len(jobs) - len(pending)
                for name, outcome in progress(outcomes, "Analysing", len(jobs), "files", done):
                    if outcome == FULL_DISK:
                        raise no_space(self._run.folder)
                    if isinstance(outcome, Failure):
                        reason = outcome.reason.replace(str(jobs[name].source.path), name)
                        self._run.fail(name, replace(outcome, reason=reason))
                    else:
                        saved[name] = self._keep(outcome, saved[name].folder)
                        if inspect and len(pending) >= MANY_INPUTS:
                            inspect(saved[name])
                            inspect = None
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.finished = {name: saved[name] for name in saved if self._run.outcomes[name] == "ok"}

    def prepare(self, excluded: Collection[str]) -> None:
        """Decide what ``publish`` does with the findings that are not this run's, and note it."""
        sources = {saved.source for saved in self.finished.values()}
        others = set(self._store.iterdir()) - {saved.folder for saved in self.finished.values()}
        absent: list[SavedFindings] = []
        for saved in map(SavedFindings, sorted(others)):
            if self._settings.overwrite or not saved.is_whole() or saved.source in sources:
                self._give_up(saved)
                self._outdated.append(saved.folder)
            else:
                absent.append(saved)
        named = {Path(name).absolute() for name in [*self._run.outcomes, *excluded]}
        left_out = [saved for saved in absent if saved.source not in named and saved.source.exists()]
        if missing := sorted({saved.source for saved in left_out}):
            self._run.folder_notes.append(
                f"The tables lack inputs of an earlier command: {listed(missing, most=3)}. "
                "Their findings are saved. Give them too, and their rows return."
            )
        had_rows = {
            entry["file"] for entry in self._run.earlier.get("inputs", []) if entry["outcome"] == "ok"
        }
        if is_updated := self._run.earlier and self._run.earlier.get("source_sha256") != source_digest():
            self._run.folder_notes.append(
                "cytozoo has changed since the last run, so the numbers may differ."
            )
        self._run.keeps_earlier = bool(is_updated or (absent and had_rows - {*self.finished, *excluded}))
        new = {
            name: path
            for saved in self.finished.values()
            for name, path in self._find_unpublished(saved).items()
        }
        self._check_no_foreign_files(new)
        wanted, staying = dict(_side_files_of(self.finished.values())), _side_files_of(left_out)
        self._run.folder_notes += self._side_files.prepare(wanted, new, staying, self._outdated_files)

    def locate(self, file: str, name: str) -> Path:
        """Where a side file of a finished input lies until ``publish``."""
        saved = self.finished[file]
        waiting = saved.unpublished(name) or self._side_files.set_aside(name, saved.side_files[name])
        return (waiting or self._run.folder / name).absolute()

    def publish(self) -> None:
        self._side_files.publish()
        for folder in self._outdated:
            shutil.rmtree(folder, ignore_errors=True)

    def _with_earlier_stems(self, files: Sequence[InputFile]) -> list[InputFile]:
        """After a whole study, one of its folders keeps labels/FOLDER/, where the user may have edited."""
        earlier: dict[str, str] = {}
        for folder in sorted(self._store.glob("*")):
            earlier |= SavedFindings(folder).stems
        taken = {file.stem for file in files}

        def stem_of(file: InputFile) -> str:
            stem = earlier.get(str(file.path.absolute()), "")
            return stem if stem.endswith(f"/{file.stem}") and stem not in taken else file.stem

        return [replace(file, stem=stem_of(file)) for file in files]

    def _compute_keys(self, jobs: Mapping[str, AnalysisJob]) -> dict[str, str]:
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
                self._run.fail(name, Failure(f"{name} cannot be read: {error.strerror}."))
        return keys

    def _is_complete(self, saved: SavedFindings) -> bool:
        if self._settings.overwrite or not saved.is_whole():
            return False
        waiting = self._find_unpublished(saved)
        return all(
            name in waiting or self._side_files.holds(name, at) for name, at in saved.side_files.items()
        )

    def _find_unpublished(self, saved: SavedFindings) -> dict[str, Path]:
        """The side files that have yet to move into place: new ones, and those that once made way."""
        return {
            name: path
            for name, stamp in saved.side_files.items()
            if (path := saved.unpublished(name) or self._side_files.set_aside(name, stamp))
        }

    def _needs_workers(self, jobs: Collection[AnalysisJob]) -> bool:
        """They cost a second to start, and protect the other inputs from one that crashes a library."""
        if len(jobs) == 1 or len(jobs) > QUICK_INPUTS or (self._settings.workers or 1) > 1:
            return len(jobs) > 1
        outcomes = [entry["outcome"] for entry in self._run.earlier.get("inputs", [])]
        has_crashed = self._scratch.exists() or CRASH.reason in outcomes
        paths = {path for job in jobs for path in (job.source.path, *job.source.parts, *job.source.linked)}
        return has_crashed or sum(path.stat().st_size for path in paths if path.is_file()) > QUICK_BYTES

    def _run_jobs(
        self, jobs: Mapping[str, AnalysisJob], in_workers: bool
    ) -> Generator[tuple[str, Path | Failure]]:
        if jobs and self._settings.scheduler:
            yield from on_cluster(analyze_to_cache, jobs, self._settings.scheduler)
        elif jobs and in_workers:
            yield from on_cores(
                analyze_to_cache, jobs, self._settings.workers or (1 if self._uses_gpu() else None)
            )
        else:
            yield from ((name, attempt(analyze_to_cache, job)) for name, job in jobs.items())

    def _uses_gpu(self) -> bool:
        """Each worker would hold its own copy of torch and of the networks in the GPU's memory."""
        return bool(self._run.checkpoints) and resolve_device(self._settings.device) != "cpu"

    def _keep(self, made: Path, place: Path) -> SavedFindings:
        self._store.mkdir(exist_ok=True)
        if place.exists():
            self._give_up(SavedFindings(place))
            place.rename(self._scratch / f"{made.name}_replaced")
        saved = SavedFindings(made.rename(place))
        self._check_no_foreign_files(saved.side_files)
        return saved

    def _give_up(self, saved: SavedFindings) -> None:
        if saved.is_whole():
            self._outdated_files.update(saved.side_files.items())

    def _check_no_foreign_files(self, names: Iterable[str]) -> None:
        if not self._settings.overwrite:
            self._side_files.check_no_foreign_files(names)

    def _refuse_own_results(self, files: Sequence[InputFile]) -> None:
        ours = self._side_files.paths()
        for file in files:
            if file.path.resolve() in ours:
                raise UserError(
                    f"{file.path} is a result in {self._run.folder}.",
                    setting="output",
                    remedy="Choose another -o.",
                )


def _side_files_of(findings: Iterable[SavedFindings]) -> set[tuple[str, Stamp]]:
    return {entry for saved in findings for entry in saved.side_files.items()}


def _make_absolute(file: InputFile) -> InputFile:
    return replace(file, path=file.path.absolute(), parts=tuple(part.absolute() for part in file.parts))
