"""What a person does on the page, by the words that they see. The app's tests use it too."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from playwright.sync_api import Page, expect

PATIENCE_MS = 1000 * int(os.environ.get("CYTOZOO_PATIENCE_S", 180))


@dataclass
class User:
    page: Page
    last_download: str = ""

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def open(self, tab):
        self.page.get_by_role("tab", name=tab).click()
        expect(self.page.locator(".screen")).to_have_attribute("data-tab", tab)

    def type(self, label, text):
        self._unfolds(self.page.get_by_label(label, exact=True)).fill(str(text))

    def pick(self, label, option):
        self._chooses_option(self.page.get_by_label(label, exact=True), option)

    def sets(self, setting, value):
        """A field or a list of a form, by the setting's name."""
        place = self._unfolds(self.page.locator(f"[data-setting={setting}]"))
        if place.locator(".q-select").count():
            self._chooses_option(place.locator(".q-field__native"), value)
        else:
            place.locator("input").fill(str(value))
            place.locator("input").blur()

    def sees(self, text):
        expect(found := self.page.get_by_text(text).first).to_be_visible()
        return found.inner_text()

    def waits(self):
        expect(self.page.locator(".busy, .q-dialog, .banner")).to_have_count(0)

    def goes_home(self):
        """The screen is drawn anew even if it is open, and a click on the old one would be lost."""
        old = self.page.locator(".screen > *:visible").first.element_handle()
        self.press("Experiments")
        old.wait_for_element_state("hidden")

    def begins(self, assay):
        """A new experiment, whose folder it gives."""
        self.goes_home()
        self.page.locator(".assays").get_by_role("button", name=re.compile(f"^{assay}", re.I)).click()
        self.press("Create")
        self.sees(f"{assay.capitalize()}: ")
        return Path(self.sees("Saved as you work").partition(", in ")[2])

    def reopens(self, folder):
        self.goes_home()
        self.press("Open a folder")
        self.browses(folder)
        expect(self.page.locator(".top .name")).to_have_text(folder.name)

    def loads(self, name, content):
        with self.page.expect_file_chooser() as chooser:
            self.press("Load settings")
        chooser.value.set_files({"name": name, "mimeType": "application/json", "buffer": content})

    def chooses(self, folder, *names):
        self.press("Choose files or a folder")
        self.browses(folder, *names)
        self.sees(re.compile(r"^Found [\d,]+ input"))

    def goes_to(self, folder):
        """In the open file chooser, as is the next."""
        expect(self.page.get_by_label("Path")).not_to_have_value("")
        self.type("Path", f"{folder}/")
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_label("Path")).to_have_value(str(folder))

    def browses(self, folder, *names):
        self.goes_to(folder)
        for count, name in enumerate(names, start=1):
            self.page.get_by_role("cell", name=name, exact=True).click()
            self.sees(f"Choose {count} selected")
        self.press(f"Choose {len(names)} selected" if names else "Choose this folder")

    def runs(self):
        self.open("Run")
        self.press("Start")
        self.sees("See the results")
        return Path(self.page.locator(".folder").inner_text())

    def gates(self, name, low, high):
        """A range of the x axis, on the open Gates tab."""
        for label, text in {"From": low, "To": high}.items():
            self.type(label, text)
        self.press("Add range")
        self.type("Name", name)
        self.press("Save gate")

    def groups(self, names, button="Assign", **fields):
        """On the open Compare tab."""
        for name in names:
            self.page.get_by_role("row", name=name).get_by_role("checkbox").click()
        for label in ("Group", "Replicate"):
            self.type(label, fields.get(label.lower(), ""))
        self.press(button)
        expect(self.page.get_by_role("checkbox", checked=True)).to_have_count(0)

    def downloads(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        self.last_download = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()

    def downloads_table(self, name):
        self.open("Results")
        self.press(f"{name}.csv")
        expect(self.page.get_by_role("heading", name=f"{name}.csv")).to_be_visible()
        return pl.read_csv(self.downloads("Download"))

    def copies(self, verb):
        self.press("Command")
        self.page.get_by_role("dialog").get_by_role("button", name=f"Copy the {verb} command").click()
        self.page.wait_for_function(
            "verb => navigator.clipboard.readText().then(text => text.startsWith(`cytozoo ${verb}`))",
            arg=verb,
        )
        line = self.page.evaluate("navigator.clipboard.readText()")
        self.press("Close")
        self.waits()
        return shlex.split(line)[1:]

    def clicks_picture(self, *points):
        """In the picture's own coordinates."""
        for point in points:
            self.page.mouse.click(*self._locates(point))

    def drags(self, start, end, lets_go=True):
        """In the picture's own coordinates."""
        self.page.mouse.move(*self._locates(start))
        self.page.mouse.down()
        self.page.mouse.move(*self._locates(end), steps=2)
        if lets_go:
            self.page.mouse.up()

    def _locates(self, point):
        on_screen = "(svg, [x, y]) => { const p = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()); "
        return self.page.locator(".canvas").evaluate(on_screen + "return [p.x, p.y]; }", point)

    def _unfolds(self, element):
        element.evaluate(
            "element => { const fold = element.closest('details'); if (fold) fold.open = true; }"
        )
        return element

    def _chooses_option(self, field, option):
        self._unfolds(field).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        expect(self.page.locator(".q-menu")).to_have_count(0)

    def draws(self, *corners):
        expect(self.page.locator(".canvas.outline, .canvas.polygon")).to_be_visible()
        self.clicks_picture(*corners)
        self.page.keyboard.press("Enter")
