"""The settings of ``cytozoo analyze spheroids``."""

from dataclasses import dataclass
from typing import Literal

from zoo.assays.base import AssaySettings, paper_setting, path_setting, summary_setting
from zoo.assays.classifying import classifier_setting
from zoo.assays.cropping import crops_setting
from zoo.assays.editing import edits_setting
from zoo.assays.refining import refine_setting
from zoo.assays.spheroids.readers.names import compile_pattern
from zoo.errors import UserError
from zoo.io.name_patterns import NO_PATTERN
from zoo.settings import setting

CONTROLS, AUTO = "controls", "auto"
SEGMENTERS = {"largest": "unet.spheroid", "all": "unet.organoid"}


@dataclass(frozen=True)
class SpheroidSettings(AssaySettings):
    pattern: str | None = setting(None, "how files are named, as in {well}_day{days}; IncuCyte's by default")
    well: str | None = setting(
        None, "an image's well, in the sample sheet; or a long table's column of wells"
    )
    hours: float | None = setting(None, "an image's time, as a column of the sample sheet")
    pixel_size_um: float | None = setting(None, "width of a pixel; the file's own by default", gt=0)
    objects: Literal["largest", "all"] = setting(
        "largest", "measure each well's one spheroid, or all of its organoids"
    )
    readout: Literal["total_area", "count", "median_area"] = summary_setting(
        "total_area", "with objects=all, what the growth and dose curves follow"
    )
    segmenter: str = path_setting(
        AUTO, "a checkpoint; auto is unet.spheroid, or unet.organoid for objects=all"
    )
    refine: str | None = refine_setting()
    edits: str | None = edits_setting()
    channel: int | None = setting(None, "the bright-field channel, from 1; found by default", ge=1)
    fluorescence: str | int = setting(
        "auto",
        "the hypoxia dye: a channel's number or name, a colour, a word in paired files' names, or none",
    )
    hypoxia_threshold: float | None = summary_setting(
        None, "grey levels above the background that count as hypoxic; found for each plate by default", gt=0
    )
    crops: bool = crops_setting()
    classifier: str | None = classifier_setting()
    value: str | None = setting(None, "a long table's column of sizes; found by default")
    unit: str | None = setting(None, "the unit of a table that states none, such as um2 or px")
    truth: str | None = summary_setting(
        None, "the instrument's table of sizes, to compare with", is_path=True
    )

    plate_map: str | None = summary_setting(
        None, "what is in each well: IncuCyte's XML, a grid or a table", is_path=True
    )
    controls: list[str] | str | None = summary_setting(
        None, "the untreated wells or treatments; by default dose 0, DMSO, control and the like"
    )
    cell_line: str | None = summary_setting(None, "the line of wells for which nothing else names one")
    treated_at_hours: float | None = summary_setting(
        None, "when the drug was added; the first scan by default"
    )
    effect_at_hours: float | None = summary_setting(None, "when its effect is read; the last scan by default")
    response: str | None = summary_setting(
        None, "a column to read the effect on instead of size, such as viability"
    )

    forecaster: str | None = summary_setting(
        None,
        "a checkpoint, or controls to fit on the untreated wells, as treated_at_hours does by default",
        is_path=True,
    )
    target_area_um2: float | None = summary_setting(None, "when will each well reach this area?", gt=0)
    target_diameter_um: float | None = summary_setting(None, "or this diameter?", gt=0)
    target_value: float | None = summary_setting(None, "or this value, in the table's own unit?", gt=0)

    preset: Literal["default", "paper"] = setting("default", "paper is the published threshold in a region")
    point_px: tuple[float, float] | None = paper_setting(
        None, "the region's middle, as [x,y]; found by default"
    )
    region_px: int | None = paper_setting(None, "the region's side; 1.25 diameters by default", ge=2)

    @property
    def chosen_segmenter(self) -> str:
        return SEGMENTERS[self.objects] if self.segmenter == AUTO else self.segmenter

    def __post_init__(self) -> None:
        if self.objects == "all" and (self.preset == "paper" or self.hypoxia_threshold):
            raise UserError(
                "preset=paper and hypoxia_threshold= are for one spheroid in a well, not for objects=all.",
                setting=("objects", "preset", "hypoxia_threshold"),
            )
        if self.objects != "all" and self.readout != "total_area":
            raise UserError(
                f"readout={self.readout} is for many organoids in a well.",
                setting=("readout", "objects"),
                remedy="Add objects=all.",
            )
        if self.pattern is not None and self.pattern != NO_PATTERN:
            compile_pattern(self.pattern)
        if self.preset != "paper" and (self.point_px or self.region_px):
            raise UserError(
                "point_px= and region_px= belong to the paper's method.",
                setting=("point_px", "region_px", "preset"),
                remedy="Add preset=paper.",
            )
        targets = self.target_area_um2, self.target_diameter_um, self.target_value
        if sum(size is not None for size in targets) > 1:
            raise UserError(
                "Give one of target_area_um2=, target_diameter_um= and target_value=.",
                setting=("target_area_um2", "target_diameter_um", "target_value"),
            )
        start, end = self.treated_at_hours, self.effect_at_hours
        if start is not None and end is not None and end <= start:
            raise UserError(
                f"effect_at_hours={end:g} must come after treated_at_hours={start:g}.",
                setting=("effect_at_hours", "treated_at_hours"),
            )
