"""Following what changes: the document, and a job with its progress and its report."""

import html
import re
import time
from collections.abc import Callable
from inspect import isawaitable
from pathlib import Path

from nicegui import run, ui

from zoo.app.jobs import Job
from zoo.app.widgets import action, box, hint

POLL_SECONDS = 0.25
WATCH_SECONDS = 0.1
_NOTE = re.compile(r'(?<=<p class="note">)[^<]+')


def watch(read: Callable[[], object], then: Callable[[], object]) -> None:
    """Call ``then`` whenever ``read`` gives something new, for as long as the enclosing element lasts.

    It polls, so a change may come from any thread or page.
    """
    seen, client = read(), ui.context.client

    async def check() -> None:
        nonlocal seen
        if (now := read()) != seen:
            seen = now
            with client:  # ``then`` may delete the timer
                if isawaitable(outcome := then()):
                    await outcome

    ui.timer(WATCH_SECONDS, check, immediate=False)


def progress_text(job: Job) -> tuple[str, str]:
    """What is being done, and the time."""
    state, elapsed = job.progress, f"{_duration(time.monotonic() - job.started)} so far"
    if state is None or state.done == state.total:
        return "Finishing" if state else "Working", elapsed
    left = f", about {_duration(state.left_s + 0.5)} left" if state.left_s and state.left_s > 0.01 else ""
    return f"{state.what}: {state.done:,} of {state.total:,} {state.unit}".strip(), elapsed + left


def progress_bar(job: Job) -> None:
    def update() -> None:
        what.text, clock.text = progress_text(job)
        state = job.progress
        bar.value = state.done / state.total if state else 0
        bar.props["indeterminate"] = not 0 < bar.value < 1

    with box("line"):
        with box("stack tight grow"):
            with box("line wraps apart"):
                what = ui.label().classes("strong")
                clock = hint("")
            bar = ui.linear_progress(show_value=False, size="10px").props("rounded instant-feedback")
        action("Cancel", lambda: run.io_bound(job.cancel), "stop")
    ui.timer(POLL_SECONDS, update)


def when_over(job: Job | None, then: Callable[[], object]) -> None:
    def check() -> None:
        if job and job.state != "running":
            timer.cancel()
            then()

    if job and job.state == "running":
        timer = ui.timer(POLL_SECONDS, check)


def report_frame(folder: Path, reword: Callable[[str], str] = str) -> None:
    """In a sandbox, where nothing in it could run. Its notes pass through ``reword``."""
    report = _NOTE.sub(
        lambda note: html.escape(reword(html.unescape(note[0]))), (folder / "report.html").read_text("utf-8")
    )
    frame = ui.element("iframe").classes("report")
    frame.props.update(srcdoc=report, sandbox="", title="Report")


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
