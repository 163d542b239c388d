"""OME-TIFF sets are measured once and rightly, whichever of their files are given."""

import shutil

import numpy as np
import pytest
import tifffile

import zoo
from zoo.errors import UserError
from zoo.io.files import find_files
from zoo.io.image_formats.filesets import gather_filesets
from zoo.io.image_formats.stack import MissingPlanesError
from zoo.io.images import IMAGE_SUFFIXES, open_stacks, read_image

pytestmark = pytest.mark.slow

NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
SPLITS = {
    "position": lambda p, t, c, z: f"p{p}",
    "time": lambda p, t, c, z: f"t{t}",
    "channel": lambda p, t, c, z: f"p{p}_c{c}",
    "plane": lambda p, t, c, z: f"p{p}_t{t}_c{c}_z{z}",
}


def noise(*shape):
    return np.random.default_rng(0).integers(1, 4000, shape, np.uint16)


def field(count):
    y, x = np.mgrid[:128, :128]
    centres = [(24 + 40 * (at // 3), 24 + 40 * (at % 3)) for at in range(count)]
    discs = sum(np.hypot(y - row, x - column) < 9 for row, column in centres)
    return (np.random.default_rng(count).normal(100, 5, y.shape) + 900 * discs).astype(np.uint16)


def write_set(folder, pixels, split="position", metadata="each"):
    """(P, T, C, Z, Y, X) pixels. The XML is in each file, in the first, or in a companion."""
    pages, images = {}, ""
    for p, image in enumerate(pixels):
        sizes = " ".join(f'Size{axis}="{size}"' for axis, size in zip("TCZYX", image.shape, strict=True))
        images += f'<Image Name="site {p}"><Pixels DimensionOrder="XYCZT" {sizes} PhysicalSizeX="{1 + p}">'
        for t, c, z in np.ndindex(image.shape[:3]):
            stem = SPLITS[split](p, t, c, z)
            own = pages.setdefault(stem, [])
            images += f'<TiffData FirstT="{t}" FirstC="{c}" FirstZ="{z}" IFD="{len(own)}">'
            images += f'<UUID FileName="{stem}.ome.tif">urn:uuid:{stem}</UUID></TiffData>'
            own.append(image[t, c, z])
        images += "</Pixels></Image>"

    def document(stem, body):
        return f'<?xml version="1.0"?><OME xmlns="{NAMESPACE}" UUID="urn:uuid:{stem}">{body}</OME>'

    folder.mkdir(exist_ok=True)
    first = next(iter(pages))
    holder = ("set.companion.ome", "set") if metadata == "companion" else (f"{first}.ome.tif", first)
    if metadata == "companion":
        (folder / holder[0]).write_text(document("set", images))
    pointer = '<BinaryOnly MetadataFile="{}" UUID="urn:uuid:{}"/>'.format(*holder)
    for stem, own in pages.items():
        text = document(stem, images if metadata == "each" or stem == holder[1] else pointer)
        tifffile.imwrite(
            folder / f"{stem}.ome.tif", own, description=text, metadata=None, photometric="minisblack"
        )
    return sorted(folder.glob("*.tif"))


def read_series(*inputs):
    """Each series' pixel size and pixels, in the order of the former."""
    found = []
    for file in gather_filesets(find_files(inputs, IMAGE_SUFFIXES), whole_series=True):
        with open_stacks(file.path) as stacks:
            found += [
                (s.calibration.x_um, [s.read(t).tolist() for t in range(s.time_points)]) for s in stacks
            ]
    return sorted(found)


def write_ome(path, pages, pixels, after=""):
    text = f'<OME xmlns="{NAMESPACE}"><Image><Pixels DimensionOrder="XYCZT" {pixels}</Pixels>{after}'
    text += "</OME>" if after else "</Image></OME>"
    tifffile.imwrite(path, pages, description=text, metadata=None, photometric="minisblack")
    return path


@pytest.mark.parametrize("metadata", ["each", "first", "companion"])
@pytest.mark.parametrize("split", SPLITS)
def test_any_of_a_sets_files_give_each_series_once(tmp_path, split, metadata):
    truth = noise(2, 2, 2, 2, 5, 6)
    paths = write_set(tmp_path, truth, split, metadata)
    for given in ([tmp_path], paths[:1], paths[-1:], paths[::-1], [*tmp_path.glob("*.ome"), paths[0]]):
        assert read_series(*given) == list(enumerate(truth.tolist(), start=1))


@pytest.mark.parametrize("metadata", ["each", "first", "companion"])
@pytest.mark.parametrize("names", ["new", "exchanged"])
def test_renamed_files_are_known_by_their_uuid(tmp_path, metadata, names):
    truth = noise(2, 1, 2, 1, 5, 6)
    paths = write_set(tmp_path / "old", truth, "channel", metadata)
    for path, other in zip(paths, paths[::-1], strict=True):
        path.rename(tmp_path / (other.name if names == "exchanged" else f"renamed {other.name}"))
    shutil.copytree(tmp_path / "old", tmp_path, dirs_exist_ok=True)
    assert read_series(tmp_path) == list(enumerate(truth.tolist(), start=1))


def test_a_set_of_planes_gives_each_picture_once_with_its_channels(tmp_path):
    truth = noise(1, 3, 2, 2, 5, 6)
    write_set(tmp_path, truth, "plane", "first")
    pictures = [read_image(file.path) for file in gather_filesets(find_files([tmp_path], IMAGE_SUFFIXES))]
    np.testing.assert_array_equal(pictures, truth[0].swapaxes(1, 2).reshape(6, 2, 5, 6))


def test_positions_are_counted_once_by_analyze_and_predict(tmp_path):
    pixels = np.array([field(count) for count in (3, 6, 9)])[:, None, None, None]
    paths = write_set(tmp_path / "set", pixels)
    for given in ([tmp_path / "set"], paths[1:2]):
        counts = zoo.analyze("nuclei", given, segmenter="threshold").tables["counts"]
        assert counts.select("file", "count").rows() == list(zip(map(str, paths), (3, 6, 9), strict=True))
    assert zoo.predict("unet.nuclei", paths[::-1]).tables["predictions"]["count"].to_list() == [3, 6, 9]


def test_a_lost_file_has_no_count_until_it_is_back(tmp_path):
    pixels = np.array([[field(1), field(2)], [field(3), field(4)], [field(5), field(6)]])[:, :, None, None]
    paths = write_set(tmp_path / "set", pixels, "plane")
    for path in paths[1:4]:
        path.rename(tmp_path / path.name)

    def count():
        return zoo.analyze("nuclei", tmp_path / "set", tmp_path / "out", segmenter="threshold").tables[
            "counts"
        ]

    counts = count()
    assert counts["count"].to_list() == [1, None, None, None, 5, 6]
    assert counts["reason"].drop_nulls().to_list() == [f"the file {p.name} is missing" for p in paths[1:4]]
    assert len(list((tmp_path / "out/labels").iterdir())) == 2
    for path in paths[1:4]:
        (tmp_path / path.name).rename(path)
    assert count()["count"].to_list() == [1, 2, 3, 4, 5, 6]


def test_a_plane_without_its_sets_description_is_refused(tmp_path):
    first, second = write_set(tmp_path, noise(1, 1, 1, 2, 5, 6), "plane", "first")
    first.unlink()
    with pytest.raises(UserError, match=f"{first.name}, is missing"):
        read_series(second)


@pytest.mark.parametrize(
    "blocks",
    [
        "<TiffData/>",
        '<TiffData IFD="0" PlaneCount="3"/>',
        '<TiffData IFD="0" PlaneCount="3"/><TiffData FirstT="1" FirstZ="1" IFD="1"/>',  # a stand-in
    ],
)
def test_the_time_point_at_which_an_acquisition_stopped_is_missing(tmp_path, blocks):
    sizes = 'SizeX="6" SizeY="5" SizeC="1" SizeZ="2" SizeT="2">'
    with open_stacks(write_ome(tmp_path / "a.ome.tif", noise(3, 5, 6), sizes + blocks)) as (stack,):
        np.testing.assert_array_equal(stack.read(0)[0], noise(3, 5, 6)[:2])
        with pytest.raises(MissingPlanesError):
            stack.read(1)


def test_tiles_along_z_are_series(tmp_path):
    modulo = '<Value><Modulo><ModuloAlongZ Type="tile" Start="0" End="1"/></Modulo></Value>'
    after = f'<AnnotationRef ID="m"/></Image><StructuredAnnotations><XMLAnnotation ID="m">{modulo}'
    sizes = 'SizeX="6" SizeY="5" SizeC="1" SizeZ="6" SizeT="1"><TiffData/>'
    path = write_ome(
        tmp_path / "a.tif", noise(6, 5, 6), sizes, after + "</XMLAnnotation></StructuredAnnotations>"
    )
    with open_stacks(path) as stacks:
        np.testing.assert_array_equal([s.read()[0] for s in stacks], noise(3, 2, 5, 6).swapaxes(0, 1))


def test_a_resized_picture_keeps_its_axes_and_loses_its_scale(tmp_path):
    sizes = 'SizeX="60" SizeY="50" SizeC="2" SizeZ="1" SizeT="1" PhysicalSizeX="0.5"><TiffData/>'
    assert read_series(write_ome(tmp_path / "a.tif", noise(2, 5, 6), sizes)) == [
        (None, noise(1, 2, 1, 5, 6).tolist())
    ]


def test_a_real_micro_manager_file_under_any_name(real_data, tmp_path):
    (path,) = (real_data / "nuclei/multi_file").glob("*MMStack*")
    pages = tifffile.imread(path, key=range(20)).reshape(10, 2, 1, 1, 256, 256)
    with open_stacks(shutil.copyfile(path, tmp_path / "renamed.tif")) as stacks:
        assert [stack.calibration.x_um for stack in stacks] == [5.2304, 5.2304]
        np.testing.assert_array_equal([[stack.read(t) for stack in stacks] for t in range(10)], pages)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ome_companion", (1, 1, 1, 5, 24, 18)),
        ("ome_master", (1, 1, 1, 5, 24, 18)),
        ("ome_multi_image_node", (3, 4, 2, 1, 128, 128)),
    ],
)
def test_real_sets(real_data, name, shape):
    folder = real_data / "nuclei/multi_file" / name
    series = read_series(folder)
    assert np.shape([pixels for _, pixels in series]) == shape
    assert read_series(max(folder.glob("*.tif*"))) == series
