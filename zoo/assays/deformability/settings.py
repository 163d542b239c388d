"""The settings of ``cytozoo analyze deformability``."""

from dataclasses import dataclass
from typing import Any, Literal

from zoo.assays.base import AssaySettings, path_setting, summary_setting
from zoo.assays.cropping import crops_setting
from zoo.assays.refining import refine_setting
from zoo.errors import UserError
from zoo.settings import setting

PAPER_ZONES_UM = (50.0, 50.0, 50.0)
ELASTICITY = "elasticity"


def _setup_setting(description: str, **limits: Any) -> Any:
    return setting(None, description, section=ELASTICITY, role="derive", **limits)


@dataclass(frozen=True)
class DeformabilitySettings(AssaySettings):
    preset: Literal["default", "paper"] = setting(
        "default", "paper runs the frame filter and Mask R-CNN, and drops size outliers"
    )
    pixel_size_um: float | None = setting(
        None, "width of a pixel; needed unless the file states it", ge=0.02, le=5
    )
    frame_rate_hz: float | None = setting(None, "the rate of capture, for times and speeds", gt=0)
    frame_shape: list[int] | None = setting(None, "a raw file's [height,width], such as [140,880]")
    bits: int | None = setting(None, "a raw file's 16, 12 if packed, or 8; found from the picture by default")
    image_channel: int | None = setting(
        None, "of a TIFF with several channels, from 1; the brightest by default", ge=1
    )
    events: bool = setting(False, "the frames are separate events, as in .rtdc, so nothing is tracked")
    flow: Literal["auto", "right", "left"] = setting("auto", "where the cells go in the picture")
    channel_start_um: float | None = setting(
        None, "from the picture's upstream edge to the channel's entrance; found from the walls by default"
    )
    channel_axis_um: float | None = setting(
        None, "from the picture's top to the channel's axis; found from the walls by default", ge=0
    )
    zones_um: list[float] = setting(
        list(PAPER_ZONES_UM), "lengths of the first narrow, the cavity and the second"
    )
    min_radius_um: float = setting(1.5, "anything smaller is debris, and is dropped", ge=0)
    max_hull_ratio: float = setting(1.1, "drop a cell whose convex hull exceeds its area by more", ge=1)
    max_offset_um: float = setting(5.0, "drop a cell that travels further from the axis", gt=0)
    outlier_sd: float = setting(3.0, "flag a radius this far from its recording's mean", gt=0)
    medium: str | None = _setup_setting(
        "for the Young's modulus, such as CellCarrierB; the file's by default"
    )
    temperature_c: float | None = _setup_setting("of the medium; the file's by default", ge=1, le=60)
    viscosity_mpa_s: float | None = _setup_setting(
        "in the channel, in place of medium and temperature_c; water has about 1", ge=0.1, lt=1e6
    )
    channel_width_um: float | None = _setup_setting("the file's by default", gt=0, lt=1e4)
    flow_rate_ul_s: float | None = _setup_setting(
        "of sample and sheath together; the file's by default", gt=0, lt=1e4
    )
    viscosity_model: Literal["buyukurganci-2022", "herold-2017"] = summary_setting(
        "buyukurganci-2022", "of the methyl cellulose media", section=ELASTICITY
    )
    lookup_table: Literal["LE-2D-FEM-19", "HE-2D-FEM-22", "HE-3D-FEM-22"] = summary_setting(
        "LE-2D-FEM-19", "from deformation and area to the Young's modulus", section=ELASTICITY
    )
    segmenter: str | None = path_setting(None, "a checkpoint; unet.channel, or the paper's mask_rcnn.channel")
    refine: str | None = refine_setting()
    frame_filter: str | None = path_setting(
        None, "a checkpoint that picks the frames with cells, as in the paper"
    )
    crops: bool = crops_setting()
    classifier: str | None = path_setting(None, "a checkpoint that labels each cell")

    def __post_init__(self) -> None:
        if self.frame_shape is not None and (len(self.frame_shape) != 2 or min(self.frame_shape) < 8):
            raise UserError(
                f"frame_shape={self.frame_shape}: give [height,width] in pixels, such as [140,880].",
                setting="frame_shape",
            )
        if len(self.zones_um) != len(PAPER_ZONES_UM) or not all(0 < zone < 1e5 for zone in self.zones_um):
            raise UserError(
                f"zones_um={self.zones_um}: give three lengths, such as [50,50,50].", setting="zones_um"
            )
        if self.viscosity_mpa_s and self.medium:
            raise UserError("Give either medium or viscosity_mpa_s.", setting=("medium", "viscosity_mpa_s"))
        if self.bits not in (None, 8, 12, 16):
            raise UserError(f"bits={self.bits}: give 16, 12 for packed data, or 8.", setting="bits")

    @property
    def chosen_segmenter(self) -> str:
        return self.segmenter or ("mask_rcnn.channel" if self.preset == "paper" else "unet.channel")

    @property
    def chosen_filter(self) -> str | None:
        return self.frame_filter or ("frame_filter.channel" if self.preset == "paper" else None)
