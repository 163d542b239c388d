"""One server and one Chromium for all of the app's tests."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.benchmarks.app_user import PATIENCE_MS, User
from tests.faults import network
from tests.workflows import toy_assay

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
TOY_VIEWER = """
import polars as pl
from zoo.assays.viewing import Chart, Preview, Sample, Spot, Viewer

def preview(file, settings):
    values = pl.DataFrame({"value": [1.0, 2.0]}) * settings.scale
    chart = Chart(f"scaled by {settings.scale}", "values", values, {}, pl.Series("n", [1, 2]), values)
    return Preview("file", 1, lambda index: chart, lambda row, tables: Spot())

VIEWER = Viewer(preview, Sample({}, "raw"), ("values", "value", "value"), ("totals", {}))
"""


@dataclass
class Server:
    address: str
    folder: Path
    pid: int
    log: Path
    hub: Path
    """Its cache of downloaded models, which is empty at first."""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """It also has a toy assay, of which the app's code knows nothing. Neither it nor a job may connect."""
    folder, plugin = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("plugin")
    lines = [
        f"import {package.__name__}; {package.__name__}.__path__.append({path!r})"
        for package, path in toy_assay.install(plugin).items()
    ]
    (plugin / "assays" / "toy" / "viewer.py").write_text(TOY_VIEWER)
    (plugin / "sitecustomize.py").write_text("\n".join([network.watching(plugin), *lines]), "utf-8")
    command = [Path(sys.executable).with_name("cytozoo"), "app", "--no-browser"]
    environment = os.environ | {"PYTHONUNBUFFERED": "", "LOKY_MAX_CPU_COUNT": "1"}
    environment["PYTHONPATH"] = os.pathsep.join([str(plugin), str(Path(__file__).parents[2])])
    environment |= dict.fromkeys(("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(plugin / "state"))
    environment["HF_HUB_CACHE"] = str(hub := tmp_path_factory.mktemp("hub"))
    with (
        (log := plugin / "errors.txt").open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            yield Server(
                re.search(r"http://\S+", process.stdout.readline())[0], folder, process.pid, log, hub
            )
        finally:
            process.terminate()
    assert network.attempts(plugin) == []


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        give_up = pytest.fail if os.environ.get("CYTOZOO_NEEDS_BROWSER") else pytest.skip
        give_up("The app was not tested in a browser: install Chromium (apt-get install chromium).")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser.new_context(
            viewport={"width": 1366, "height": 700},
            permissions=["clipboard-read", "clipboard-write"],
            reduced_motion="reduce",
        )
        browser.close()


@pytest.fixture
def user(server, browser):
    """Afterwards, the page has asked no other host for anything, and nothing has raised."""
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.set_default_timeout(PATIENCE_MS)
    logged = server.log.read_text()
    page.goto(server.address)
    yield User(page)
    page.close()
    home = server.address.partition("?")[0]
    assert [url for url in requests if not url.startswith((home, "data:", "blob:"))] == []
    assert errors == []
    assert "Traceback" not in server.log.read_text().removeprefix(logged)
