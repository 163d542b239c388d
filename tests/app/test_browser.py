import json
import re
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

from tests import tiny
from zoo.assays.base import assay_names
from zoo.assays.viewing import find_viewer
from zoo.io.images import read_labels

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)> {{7*7}}"
KEPT = re.compile(r"^[\d,]+ kept$")


def test_real_stacks_from_choosing_to_a_comparison(user, real_data, cli):
    page, folder = user.page, real_data / "nuclei" / "embryo_stacks" / "images"
    names = [path.name for path in sorted(folder.iterdir())[:4]]
    user.begins("nuclei")
    user.chooses(folder, *names)

    user.open("Preview")
    found = int(user.sees(KEPT).split()[0])
    plane = int(user.sees(re.compile(r"^Plane \d+ of")).split()[1])
    user.press("Next plane")
    user.sees(f"Plane {plane + 1} of")
    user.type("Minimum area", 100_000)
    user.sees(re.compile("^0 kept"))
    user.type("Minimum area", "")
    user.sees(f"{found} kept")

    user.press("Add")
    user.draws((2, 2), (10, 2), (10, 10), (2, 10))
    user.sees(f"{found + 1} kept")
    user.press("Save as training folder")
    training = Path(page.get_by_label("Folder", exact=True).input_value())
    user.press("Save")
    user.sees("Images saved: 1")
    assert read_labels(next((training / "masks").rglob("*.tif")))[2:10, 2:10].all()
    user.waits()
    user.pick("File", names[3])
    user.sees(re.compile(rf"^(?!{found + 1} )\d+ kept"))
    user.press("Exclude this file")
    user.type("Reason", "it drifted")
    user.press("Exclude")
    user.sees("This file is excluded")

    output = user.runs()
    counts = user.downloads_table("counts")
    assert [Path(file).name for file in counts["file"]] == names[:3]
    assert counts["count"][0] == found + 1
    assert user.downloads_table("excluded").rows() == [(str(folder / names[3]), "it drifted")]
    nuclei = user.downloads_table("nuclei")
    page.get_by_role("columnheader", name="Area (px)").click()
    headings = [
        text.replace("arrow_upward", "").strip()
        for text in page.get_by_role("columnheader").all_inner_texts()
    ]
    expect(page.locator("tbody tr:first-child td").nth(headings.index("Area (px)"))).to_have_text(
        str(nuclei["area_px"].min())
    )
    page.locator("tbody tr").first.click()
    expect(page.locator(".canvas .marked")).to_have_attribute("d", re.compile("^M"))
    user.press("Close")

    user.open("Gates")
    user.sees("rows are kept")
    user.press("Polygon")
    user.draws((100, 30), (900, 30), (100, 560))
    user.type("Name", "dim & large")
    user.press("Save gate")
    dropped = int(user.sees(re.compile(r"^\d+ dropped")).split()[0])
    user.waits()
    assert b"dim &amp; large" in user.downloads("SVG")
    gated = user.downloads_table("nuclei")
    assert 0 < dropped == len(gated.filter(reason="gate: dim & large")) < nuclei["kept"].sum()
    assert user.downloads_table("counts")["count"].sum() == counts["count"].sum() - dropped

    user.open("Compare")
    for label, members in {"early": names[:2], MARKUP: names[2:3]}.items():
        user.groups(members, group=label)
        expect(page.get_by_role("cell", name=label, exact=True)).to_have_count(len(members))
    user.press("Compare")
    expect(page.get_by_text("Mann-Whitney U test")).to_be_visible()
    assert user.downloads("PNG").startswith(b"\x89PNG")
    assert b"<svg" in user.downloads("SVG")

    cli(*user.copies("analyze")[:-1], "again", "workers=1")
    cli(*user.copies("compare")[:-1], "again/comparison")
    for table in ("counts.csv", "nuclei.csv", "excluded.csv", "comparison/tests.csv"):
        assert Path("again", table).read_bytes() == (output / table).read_bytes()


@pytest.mark.parametrize("assay", assay_names())
def test_each_sample_runs(user, assay, cli):
    page, (table, _, column) = user.page, find_viewer(assay).plotted
    user.begins(assay)
    user.press("Try a simulated sample")
    assert int(user.sees(KEPT).split()[0]) > 0
    expect(page.locator(".canvas image, .stage canvas")).to_be_visible()
    output = user.runs()
    assert re.match(r"Last run: (\d+) of \1 ", user.sees("Last run:"))
    user.open("Results")
    expect(page.frame_locator("iframe").locator("img").first).to_be_visible()
    values = user.downloads_table(table).filter("kept")[column].drop_nulls()
    page.locator("tbody tr").first.click()
    expect(page.locator(".q-dialog .canvas")).to_be_visible()
    user.press("Close")
    user.open("Gates")
    user.sees("rows are kept")
    if assay != "nuclei":  # the others' samples have two conditions
        user.open("Compare")
        user.press("Compare")
        expect(page.get_by_text("Mann-Whitney U test")).to_be_visible()

    limit = values.median() * 1.0001
    cli(*user.copies("analyze"), f"gates.low={table}: {column} in ..{limit}")
    gated = pl.read_csv(output / f"{table}.csv", infer_schema_length=None)
    assert sorted(gated.filter("kept")[column]) == pytest.approx(sorted(values.filter(values <= limit)))
    assert len(gated.filter(pl.col(column) > limit, reason="gate: low")) >= (values > limit).sum() > 0


def test_cancel_reload_and_resume_around_a_bad_file(user, tmp_path):
    for name, text in {"a": "1", f"b{MARKUP}": "refuse", "c": "3 stall", "d": "4"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    user.begins("toy")
    user.chooses(tmp_path)
    user.open("Preview")
    user.type("Scale", "-1")
    user.sees("Give more than 0.")
    user.type("Scale", 10)
    user.sees("scaled by 10")
    user.sets("workers", 1)
    user.open("Run")
    user.press("Start")
    user.sees("Analysing: 2 of 4 files")
    user.page.reload()
    user.sees(re.compile("about .* left"))
    user.press("Cancel")
    user.sees("Cancelled.")
    (tmp_path / "c.go").touch()
    user.press("Resume")
    user.sees("Last run: 3 of 4")
    user.sees(f"b{MARKUP}.txt is refused.")
    assert len((tmp_path / "a.visits").read_text().splitlines()) == 1
    assert user.downloads_table("totals")["total"].to_list() == [10, 30, 40]

    saved = user.downloads("Save settings")
    assert json.loads(saved)["settings"] == {"scale": "10", "workers": "1"}
    user.begins("toy")
    user.loads("notes.json", b"[1, 2")
    user.sees("notes.json is not a settings file")
    user.loads("mine.json", saved)
    user.press("Open it")
    user.sees("Found 4 inputs")
    user.open("Preview")
    expect(user.page.get_by_label("Scale")).to_have_value("10")


def test_cards_and_cross_validation(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.WRITERS["FeatureData"]()
    user.begins("scatter")
    user.open("Models")
    user.page.get_by_text("For other data").click()
    user.page.get_by_role("button", name="qpm_net.mcf7").click()
    user.sees("Stassen et al.")
    user.sets("data", tmp_path / "cells.csv")
    user.page.get_by_label("Kind of model").click()
    expect(user.page.get_by_role("option", name="svm")).to_be_visible()
    expect(user.page.get_by_role("option", name="unet")).to_have_count(0)
    expect(user.page.get_by_label("Start from")).to_have_count(0)  # no checkpoint reads these columns
    user.page.get_by_role("option", name="logistic").click()
    user.press("Cross-validate")
    expect(user.page.frame_locator("iframe").get_by_text("balanced_accuracy").first).to_be_visible()
    predictions = pl.read_csv(Path(user.copies("crossval")[-1], "predictions.csv"))
    assert len(predictions) == len(pl.read_csv("cells.csv"))


def test_a_browser_is_refused_without_the_token_or_from_elsewhere(server, browser):
    page = browser.new_page()
    assert page.goto(server.address.partition("?")[0]).status == 401
    assert page.goto(server.address.replace("127.0.0.1", "elsewhere.localhost")).status == 403
    with page.expect_response(server.address) as answer:  # from that page, whose origin is foreign
        page.evaluate(
            "address => fetch(address, {method: 'POST', mode: 'no-cors'}).then(() => {})", server.address
        )
    assert answer.value.status == 403
    page.close()
