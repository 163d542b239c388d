"""An instrument's folder of phase maps."""

import numpy as np
import pytest
import tifffile
import zarr

import zoo
from tests.holograms import OPTICS, mass_pg, sphere


def analyze(folder, **settings):
    return zoo.analyze(
        "holography", folder, folder.with_name("out"), segmenter="threshold", workers=1, **OPTICS, **settings
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pattern"),
    [("TimePoint_{time}/Exp_{well}_s1_w1.tif", None), ("{well}-at-{time}.tif", "{well}-at-{time}")],
)
def test_a_well_s_time_points_are_one_series(tmp_path, name, pattern):
    peaks = {"B02": 2.0, "C03": 3.0}
    for well, peak in peaks.items():
        for time in (1, 2, 3):
            (path := tmp_path / "plate" / name.format(well=well, time=time)).parent.mkdir(
                parents=True, exist_ok=True
            )
            tifffile.imwrite(path, sphere(centre=(80, 80 + time), peak_rad=peak))
    cells = analyze(tmp_path / "plate", pattern=pattern).tables["cells"]
    assert cells.select("well", "views").rows() == [("B2", 3), ("C3", 3)]
    masses = [mass_pg(sphere(peak_rad=peak)) for peak in peaks.values()]
    assert cells["dry_mass_pg"].to_list() == pytest.approx(masses, rel=0.03)


@pytest.mark.slow
def test_an_ome_zarr_image_is_a_series(tmp_path):
    axes = [{"name": "t", "type": "time"}, *({"name": name, "type": "space"} for name in "yx")]
    levels = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}]
    group = zarr.create_group(tmp_path / "in/cell.zarr", zarr_format=2)
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]
    group.create_array("0", data=np.array([sphere(peak_rad=2)] * 2))
    cells = analyze(tmp_path / "in").tables["cells"]
    assert cells.select("views", "dry_mass_pg").rows() == [
        (2, pytest.approx(mass_pg(sphere(peak_rad=2)), rel=0.03))
    ]


@pytest.mark.slow
def test_a_field_of_two_channels_is_refused(tmp_path):
    (tmp_path / "plate").mkdir()
    for channel in (1, 2):
        tifffile.imwrite(tmp_path / f"plate/Exp_B02_s1_w{channel}.tif", sphere(peak_rad=channel))
    with pytest.raises(zoo.UserError, match="several channels"):
        analyze(tmp_path / "plate")
    assert len(analyze(tmp_path / "plate", pattern="*_{well}_s{field}_w1").tables["cells"]) == 1
