"""Values, compensation, scales and memberships agree with FlowKit's."""

import numpy as np
import pytest

import zoo
from scripts.benchmarks.flow_cytometry import GATES, gate_with_flowkit, list_settings, write_sample
from zoo.io.tables.cytometry import read_events
from zoo.processing.scales import Scale

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The inplace keyword")]


@pytest.fixture(scope="module")
def flowkit():
    return pytest.importorskip("flowkit")


def test_values_and_memberships(flowkit, tmp_path):
    write_sample(tmp_path / "a.fcs", 5000)
    sample, members = gate_with_flowkit(tmp_path / "a.fcs")
    result = zoo.analyze("scatter", tmp_path / "a.fcs", tmp_path / "out", **list_settings())
    events, theirs = result.tables["events"], sample.get_events("comp")
    assert np.allclose(events.select(sample.pnn_labels).to_numpy(), theirs, rtol=1e-6)
    assert result.tables["gates"]["count"].to_list() == [members[name].sum() for name in GATES]
    for name in members.keys() - GATES:
        assert 0 < members[name].sum() < len(events)
        assert ((events["kept"] & events[name]).to_numpy() == members[name]).all()
        written = flowkit.Sample(result.folder / "populations" / name / "a.fcs")
        assert np.allclose(written.get_events("raw"), theirs[members[name]], rtol=1e-6)


@pytest.mark.parametrize(
    "parameters", [(262144, 0.5, 4.5, 0), (1e4, 0, 4, 1), (2**24, 2, 7, -1), (1000, 1, 2, 0)]
)
def test_logicle(flowkit, parameters):
    values, scale = np.sinh(np.linspace(-9, 14, 999)), Scale("logicle", parameters)
    assert np.allclose(
        scale.forward(values),
        flowkit.transforms.LogicleTransform(*parameters).apply(values),
        atol=1e-9,
        rtol=0,
    )
    assert np.allclose(scale.inverse(scale.forward(values)), values)


def test_arcsinh_differs_only_in_its_unit(flowkit):
    values, top, decades = np.sinh(np.linspace(-9, 14, 99)), 262144, 4
    ours = Scale.parse(f"arcsinh({top / np.sinh(decades * np.log(10))})").forward(values)
    assert np.allclose(
        ours / (decades * np.log(10)), flowkit.transforms.AsinhTransform(top, decades, 0).apply(values)
    )


@pytest.mark.parametrize("name", ["B01 KC-A-W---91-US.fcs", "G11.fcs", "data1.fcs"])
def test_real_files(flowkit, real_data, name):
    sample = flowkit.Sample(path := real_data / "scatter/fcs" / name, null_channel_list=["Width"])
    if matrix := sample.metadata.get("spillover"):
        sample.apply_compensation(matrix)
    assert np.allclose(read_events(path).values.to_numpy(), sample.get_events("comp" if matrix else "raw"))
