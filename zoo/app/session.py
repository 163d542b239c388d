"""All that the app remembers. It lives in the server, so a page can be reloaded or closed at any time."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo.app.jobs import Job
from zoo.app.project import Choices, Project


@dataclass
class Session:
    tab: str = "Files"
    assay: str | None = None
    projects: dict[str, Project] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)
    """Where the file chooser last was."""
    card: str | None = None
    training: dict[str, str] = field(default_factory=dict)
    training_job: Job | None = None

    @property
    def project(self) -> Project:
        assert self.assay is not None
        if self.assay not in self.projects:
            self.projects[self.assay] = Project(Choices(self.assay))
        return self.projects[self.assay]

    @property
    def jobs(self) -> list[Job]:
        jobs = [*(project.job for project in self.projects.values()), self.training_job]
        return [job for job in jobs if job]

    def adopt(self, project: Project) -> None:
        """A batch that is running stays in sight."""
        self.assay = project.choices.assay
        project.job = self.project.job if self.project.is_running else None
        self.projects[self.assay] = project

    def load(self, saved: Choices) -> None:
        """Files that are already chosen stay, so that saved settings can be used on new data."""
        self.assay = saved.assay
        now = self.project.choices
        if now.inputs and now.inputs != saved.inputs:
            saved = replace(now, settings=saved.settings, comparison=saved.comparison)
        self.adopt(Project(saved))

    def cancel_jobs(self) -> None:
        for job in self.jobs:
            job.cancel()
