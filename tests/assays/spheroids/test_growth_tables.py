import polars as pl
import pytest

from zoo.assays.spheroids.readers.growth_tables import read_sizes
from zoo.errors import UserError
from zoo.io.tables.reading import read_table

EXPORT = """Label: B2, plate 1
Metric: {metric}
Notes: seeded, then spun
Analysis Job: PLATE1_2

Date Time\tElapsed\tB2, Image 1\tB2, Image 2\t: C10\t: C10 (Std Err)
23.06.2016 18:00:00\t0\t10,5\t11,5\t20\t1
23.06.2016 20:30:00\t2,5\t12\t14\t\t
23.06.2016 22:00:00\t4\t15\t\t24,25\t1
"""


@pytest.fixture
def read(tmp_path):
    def sizes(text, **settings):
        (tmp_path / "sizes.txt").write_text(text, "utf-8")
        return read_sizes(read_table(tmp_path / "sizes.txt"), **settings)

    return sizes


def test_an_export_averages_images_and_leaves_missed_scans_empty(read):
    sizes = read(EXPORT.format(metric="Phase Object Confluence (Percent)"))
    assert (sizes.metric, sizes.unit) == ("Phase Object Confluence", "Percent")
    assert sizes.table.select("well", "hours", "value").rows() == [
        *[("B2", 0, 11), ("B2", 2.5, 13), ("B2", 4, 15)],
        *[("C10", 0, 20), ("C10", 2.5, None), ("C10", 4, 24.25)],
    ]


@pytest.mark.parametrize(
    ("metric", "unit", "first"),
    [
        ("Largest Brightfield Object Area (µm²)", "um2", 11),
        ("Total Brightfield Object Area (µm²/Image)", "um2", 11),
        ("Object Area (mm²)", "um2", 11e6),
        ("Total Red Object Integrated Intensity (RCU x µm²/Image)", "RCU x µm²/Image", 11),
    ],
)
def test_only_an_area_becomes_an_area(read, metric, unit, first):
    sizes = read(EXPORT.format(metric=metric))
    assert (sizes.unit, sizes.table["value"][0]) == (unit, first)


@pytest.mark.parametrize(
    "text",
    [
        "well,hours,area_um2\nA1,0,10\nA1,36,20.5\nA2,0,30\nA2,36,40\n",
        "Well;Day;Area (µm²)\nA1;0;10\nA1;1,5;20,5\nA2;0;30\nA2;1,5;40\n",
        "well,hours,area_um2\nA1,0,10\nA1,36,20.5\nA2,0,30\nA2,36,40\nTotal,72,100.5\n",
        "well,hours,area_um2\nA1,0,10\na01,36,20.5\nA2,0,30\nA2,36,40\n",
        "well,time,area\n,(d),(µm²)\nA1,0,10\nA1,1.5,20.5\nA2,0,30\nA2,1.5,40\n",
        "hours,a1,a2\nh,µm²,µm²\n0,10,30\n36,20.5,40\n",
        "hours,A1,A2,Mean\n0,10,30,20\n36,20.5,40,30.25\n",
        "Time (min),A1,A2\n0,10,30\n2160,20.5,40\n",
        "well,0h,36h\nA1,10,20.5\nA2,30,40\n",
        "well,day 0,day 1.5\nA1,10,20.5\nA2,30,40\n",
    ],
)
def test_long_and_wide_tables_agree(read, text):
    rows = read(text).table.select("well", "hours", "value").rows()
    assert rows == [("A1", 0, 10), ("A1", 36, 20.5), ("A2", 0, 30), ("A2", 36, 40)]


def test_columns_named_by_treatment_hold_replicates_below_one_another(read):
    table = read("Elapsed,Control,Cis 2.5 uM\n0,1,2\n3,3,4\n0,5,6\n3,7,8\n").table.filter(hours=3)
    assert table.select("well", "treatment", "dose", "value").rows() == [
        ("Control #1", "Control", None, 3),
        ("Control #2", "Control", None, 7),
        ("Cis 2.5 uM #1", "Cis", 2.5, 4),
        ("Cis 2.5 uM #2", "Cis", 2.5, 8),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,hours,area_um2\nA1,0,10\nA1,0,11\n", "lines 2, 3: well A1 has two sizes at 0 h"),
        ("well,area_um2\nA1,10\n", "no column of times"),
        ("well,hours,width,height\nA1,0,1,2\n", "Name it with value="),
        ("well,hours,area_um2\nA1,0,10\n,6,11\n", "line 3: a size has no well"),
        ("well,hours,area_um2,dose\nA1,0,10,-1\n", "a dose is negative"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "wells", "scans", "unit"),
    [
        ("incucyte/example_data.txt", 60, 71, "Percent"),
        ("incucyte/example_data2.txt", 60, 57, "Percent"),
        ("incucyte/metadata_header_multidigit.txt", 60, 9, "Percent"),
        ("incucyte/plate1_2_jobname_collision.txt", 72, 13, "Percent"),
        ("incucyte/sample_data_GO_Area_avg.txt", 60, 46, "um2"),
        ("incucyte/sample_data_PO_Confluence_percent.txt", 60, 46, "Percent"),
        ("incucyte/021817_H1299_confluence_phase.csv", 39, 25, None),
        ("organoid_growth.csv", 128, 10, "um2"),
        ("sarcoma_doses.csv", 581, 3, "um2"),
    ],
)
def test_real_tables(real_data, name, wells, scans, unit):
    sizes = read_sizes(read_table(real_data / "spheroids" / name))
    found = sizes.table.select(pl.struct("plate", "well").n_unique(), pl.n_unique("hours")).row(0)
    assert (*found, sizes.unit) == (wells, scans, unit)


@pytest.mark.parametrize(
    ("wells", "followed"), [((11, 12, 21, 22), ["1", "2"]), ((11, 12, 12, 11), ["11", "12"])]
)
def test_spheroids_that_move_to_new_wells_are_followed_by_their_number(tmp_path, wells, followed):
    rows = {"day": [0, 0, 1, 1], "well": wells, "spheroid_id": [1, 2, 1, 2], "area_um2": [10, 20, 11, 22]}
    pl.DataFrame(rows).write_csv(tmp_path / "sizes.csv")
    assert sorted(read_sizes(read_table(tmp_path / "sizes.csv")).table["well"].unique()) == followed


@pytest.mark.parametrize("times", [(0, 1, 2, 3), (0, 7, 14, 21, 28, 35, 42, 49), (0, 15, 30, 60), range(45)])
def test_times_without_a_unit_pass_for_hours_only_on_a_daily_schedule(read, times):
    def layouts(times):
        yield "time,A1\n" + "".join(f"{time},10\n" for time in times)
        yield f"well,{','.join(f't{time}' for time in times)}\nA1{',10' * len(times)}\n"

    for text in layouts(times):
        with pytest.raises(UserError, match="state no unit"):
            read(text)
    for text in layouts((0, 6, 24, 48)):
        assert read(text).table["hours"].to_list() == [0, 6, 24, 48]
