"""The settings of ``cytozoo analyze nuclei``."""

from dataclasses import dataclass, fields
from typing import Literal

from zoo.assays.base import AssaySettings, paper_setting, path_setting, summary_setting
from zoo.assays.classifying import classifier_setting
from zoo.assays.cropping import crops_setting
from zoo.assays.editing import edits_setting
from zoo.assays.refining import refine_setting
from zoo.errors import UserError
from zoo.settings import setting

THRESHOLD = "threshold"
Projection = Literal["max", "min", "mean", "median", "sd", "sum"]


@dataclass(frozen=True)
class PaperRules:
    """Deetect's limits. Grey values are 8-bit."""

    projection: Projection = paper_setting("max", "how planes combine (max, min, mean, median, sd or sum)")
    substack_planes: int | Literal["all"] = paper_setting(2, "planes in each projection, or all")
    overlap_percent: float = paper_setting(
        60.0, "the smaller of two nuclei that share this much of it is a double count", gt=0, le=100
    )
    visible_grey: float = paper_setting(16.0, "a pixel below this grey value is invisible", ge=0)
    invisible_percent: float = paper_setting(
        50.0, "a nucleus with more invisible pixels than this is dropped", ge=0, le=100
    )
    small_area_px: float = paper_setting(100.0, "a nucleus under this area is dropped", ge=0)
    block_area_px: float = paper_setting(800.0, "a bright object of this area or more is a block", gt=0)
    block_grey: float = paper_setting(127.0, "a pixel above this grey value is bright", ge=0)
    block_percent: float = paper_setting(50.0, "a block has at least this many bright pixels", ge=0, le=100)
    nucleus_area_px: float = paper_setting(400.0, "a block counts as its area over this, rounded down", gt=0)


@dataclass(frozen=True)
class CountingSettings(AssaySettings):
    preset: Literal["default", "paper"] = setting(
        "default", "default counts each nucleus once, in 3D; paper is Deetect as published"
    )
    segmenter: str | None = path_setting(
        None, "a checkpoint, or threshold; by default unet.nuclei, or unet.histology for a stained section"
    )
    refine: str | None = refine_setting()
    edits: str | None = edits_setting()
    channel: str | int | None = setting(
        None,
        "the nuclear stain, by name or by number from 1; with DAPI,1 a file without DAPI takes 1",
    )
    pattern: str | None = summary_setting(
        None, "how files are named, as in {well}_s{field}_{channel}; instruments' own names by default"
    )
    axes: str | None = setting(None, "a TIFF's axes, such as ZCYX, where it states none or wrong ones")
    pixel_size_um: float | None = setting(None, "width of a pixel; the file's own by default", gt=0)
    z_step_um: float | None = setting(None, "distance between planes; the file's own by default", gt=0)
    diameter_px: float | None = setting(None, "a nucleus's diameter; found from the image by default", gt=0)
    depth_planes: float | None = setting(
        None, "a nucleus's depth in planes; found from the stack by default", ge=1
    )
    min_depth_percent: float = setting(
        20.0, "drop what shows in fewer planes than this share of that depth", ge=0
    )
    min_volume_percent: float = setting(
        8.0, "in a stack, drop what has less than this share of the median nucleus's volume", ge=0
    )
    min_brightness_percent: float = setting(
        40.0, "in a stack, drop what shows in one plane with less of a typical nucleus's brightness", ge=0
    )
    min_area_px: int | None = setting(
        None, "drop a nucleus whose largest section is smaller; threshold uses 20 by default", ge=0
    )
    exclude_border: bool = setting(False, "drop nuclei that touch the image's edge")
    ring_width_px: float | None = setting(
        None, "width of the ring of cytoplasm; a fifth of each nucleus's diameter by default", ge=2
    )
    profile: bool = setting(
        False, "also measure shape, texture, radial distribution, correlation and neighbours"
    )
    bit_depth: int | None = setting(
        None,
        "bits that the camera fills, for the profile's texture; the file's 8 or 16 by default",
        ge=1,
        le=32,
    )
    correct_illumination: bool = summary_setting(
        True, "correct a plate's intensities for the shading of its fields"
    )
    geojson: bool = setting(False, "write the outlines as GeoJSON too, for QuPath")
    crops: bool = crops_setting()
    classifier: str | None = classifier_setting()
    corrected: str | None = path_setting(None, "a folder of corrected labels or ROI zips, to measure again")
    truth: str | None = summary_setting(
        None, "a table of your own counts, with the columns file and count", is_path=True
    )
    plate_map: str | None = summary_setting(
        None, "what is in each well: a grid or a table", is_path=True, section="plate"
    )
    controls: list[str] | str | None = summary_setting(
        None, "the untreated wells or treatments; by default dose 0, DMSO and the like", section="plate"
    )
    positive_controls: list[str] | str | None = summary_setting(
        None, "the wells or treatments of the full effect; by default by role or name", section="plate"
    )
    readout: str | None = summary_setting(
        None, "the column of wells.csv for EC50 and Z', such as count or percent_NAME", section="plate"
    )


@dataclass(frozen=True)
class NucleiSettings(PaperRules, CountingSettings):
    """Two bases, so that the help lists the paper's many limits last."""

    def __post_init__(self) -> None:
        if self.substack_planes != "all" and self.substack_planes < 1:
            raise UserError(
                f"substack_planes={self.substack_planes}: give 1 or more, or all.", setting="substack_planes"
            )
        changed = [rule.name for rule in fields(PaperRules) if getattr(self, rule.name) != rule.default]
        if changed and self.preset != "paper":
            raise UserError(
                f"{changed[0]}= belongs to the paper's method.",
                setting=(changed[0], "preset"),
                remedy="Add preset=paper.",
            )
