"""The settings of ``cytozoo analyze holography``."""

from dataclasses import dataclass
from typing import Literal

from zoo.assays.base import AssaySettings, path_setting, summary_setting
from zoo.assays.classifying import classifier_setting
from zoo.assays.cropping import crops_setting
from zoo.assays.editing import edits_setting
from zoo.assays.refining import refine_setting
from zoo.io.image_formats.optics import Optics
from zoo.settings import setting

THRESHOLD = "threshold"


@dataclass(frozen=True)
class HolographySettings(AssaySettings):
    pixel_size_um: float | None = setting(None, "width of a pixel in the sample; the file's own by default")
    wavelength_nm: float | None = setting(None, "of the laser; the file's own by default")
    medium_index: float | None = setting(
        None, "the medium's refractive index; the file's own, or 1.333", ge=1, le=2
    )
    refraction_um3_pg: float = setting(0.2, "optical path times area for each pg of dry mass", ge=0.05, le=1)
    reference: str | None = path_setting(None, "a hologram, series or phase map of the empty field")
    phase_scale_rad: float | None = setting(
        None, "says that the inputs are phase maps, with so many radians to a grey value", gt=0
    )
    series: bool | None = setting(
        None, "a folder's numbered pictures are one recording; by default, if their names hold 'frame'"
    )
    pattern: str | None = summary_setting(
        None, "how files are named, as in {well}_s{field}_t{time}; instruments' own names by default"
    )
    follow: bool = setting(True, "track cells from frame to frame; false for a stack of unrelated pictures")
    flatten: bool = setting(True, "remove the background's tilt and curvature")
    invert: bool = setting(False, "take the other sign of the phase than the one found")
    focus_range_um: float = setting(20.0, "how far to search for each cell's focus; 0 for none", ge=0, le=500)
    segmenter: str | None = path_setting(
        "unet.phase", "a checkpoint; threshold for cells that never touch; null for the phase alone"
    )
    refine: str | None = refine_setting()
    edits: str | None = edits_setting()
    min_area_um2: float = setting(10.0, "drop smaller objects as debris", ge=0)
    max_area_um2: float = setting(10_000.0, "drop larger objects, which no single cell is", gt=0)
    save_phase: bool = setting(True, "write phase/ and labels/; the first takes 4 bytes a pixel")
    preset: Literal["default", "paper"] = setting(
        "default", "paper segments cells by a threshold, in place of the network"
    )
    crops: bool = crops_setting()
    classifier: str | None = classifier_setting()
    min_confidence: float = summary_setting(0.0, "leave a cell undecided below this probability", ge=0, le=1)

    def __post_init__(self) -> None:
        self.optics.check()

    @property
    def optics(self) -> Optics:
        return Optics(self.pixel_size_um, self.wavelength_nm, self.medium_index)

    @property
    def network(self) -> str | None:
        return None if self.preset == "paper" or self.segmenter == THRESHOLD else self.segmenter
