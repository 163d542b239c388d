"""One pair of signals, saved in every way, reads back the same."""

import h5py
import numpy as np
import pytest
import soundfile
from nptdms import ChannelObject, TdmsWriter

from zoo.assays.scatter.readers import text
from zoo.assays.scatter.readers.reading import open_trace
from zoo.assays.scatter.readers.trace import PIECE
from zoo.errors import UserError

RATE = 96_000
LONG = np.random.default_rng(0).normal(0, 0.1, (PIECE + 500, 2)).round(4)
PAIR = LONG[:3000]
TIME = np.arange(len(PAIR)) / RATE


def read(path):
    with open_trace(path) as trace:
        samples = np.hstack([np.array(piece) for piece in trace.read(range(len(trace.names)))]).T
    return trace, samples


def lines(pattern, columns=(TIME, *PAIR.T)):
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


PLAIN = lines("{:.8f},{},{}")
TEXTS = {
    "header": ("time_s,FS,LAS\n" + PLAIN, "utf-8"),
    "no header": (PLAIN, "utf-8"),
    "Windows": ("time,FS,LAS\n" + PLAIN.replace("\n", "\r\n"), "utf-8-sig"),
    "Unicode text": ("t\tFS\tLAS\n" + PLAIN.replace(",", "\t"), "utf-16"),
    "decimal commas": ("Zeit;FS;LAS\n" + PLAIN.replace(",", ";").replace(".", ","), "utf-8"),
    "quoted commas": ('"t","FS","LAS"\n' + lines('"{:.8f}","{}","{}"').replace(".", ","), "utf-8"),
    "title and gaps": ("Run 12, Monday\n\ntime,FS,LAS\n" + PLAIN.replace("0\n", "0\n\n") + ",,\n", "utf-8"),
    "row of units": ("Time,FS,LAS\n(ms),(V),(V)\n\n" + lines("{},{},{}", (1e3 * TIME - 5, *PAIR.T)), "utf-8"),
    "old micro sign": ("Time (µs),FS,LAS\n" + lines("{:.3f},{},{}", (1e6 * TIME, *PAIR.T)), "cp1252"),
    "index": (",time,FS,LAS\n" + lines("{},{},{},{}", (range(len(TIME)), TIME, *PAIR.T)), "utf-8"),
    "spaces": ("# time FS LAS\n" + lines("  {:.9e} {:12.5f} {:12.5f}"), "utf-8"),
    "padded": ("time, FS, LAS\n" + lines("{:.8f}, {}, {},"), "utf-8"),
    "a time missing": (
        "time,FS,LAS\n" + PLAIN.replace("0.00000000", "NA").replace("0.00050000", ""),
        "utf-8",
    ),
    "stated rate": ("# Sample rate: 96 kHz\nFS,LAS\n" + lines("{},{}", PAIR.T), "utf-8"),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_as_people_save_it(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 30_000)
    content, encoding = TEXTS[kind]
    (path := tmp_path / "a.csv").write_bytes(content.encode(encoding))
    trace, samples = read(path)
    assert samples == pytest.approx(PAIR)
    assert trace.rate_hz == pytest.approx(RATE, rel=2e-6)
    assert [name[:2] for name in trace.names] == (["", ""] if kind == "no header" else ["FS", "LA"])


@pytest.mark.parametrize("header", ["", "volts\n"])
@pytest.mark.parametrize(("mark", "offset"), [(".", 0), (",", 0), (",", 2.5)])
def test_a_lone_column_with_either_decimal_mark(header, mark, offset, tmp_path):
    values = PAIR[:, :1] + offset
    (path := tmp_path / "a.csv").write_text(header + lines("{:.4f}", values.T).replace(".", mark))
    assert read(path)[1] == pytest.approx(values)


def test_two_columns_of_whole_numbers_are_no_decimals(tmp_path):
    counts = (1000 + 1000 * PAIR).astype(int)
    (path := tmp_path / "a.csv").write_text(lines("{},{}", counts.T))
    assert (read(path)[1] == counts).all()


@pytest.mark.parametrize("layout", [LONG, LONG.T, LONG.T.copy(), np.asfortranarray(LONG), LONG.astype(">f4")])
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5"])
def test_arrays_lie_either_way(layout, suffix, tmp_path):
    path = tmp_path / f"a{suffix}"
    if suffix == ".npy":
        np.save(path, layout)
    elif suffix == ".npz":
        np.savez_compressed(path, trace=layout, fs=RATE, gains=[1, 2])
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("run/trace", data=layout).attrs["SampleRate"] = RATE
            file["notes"], file["gains"] = "text", [1, 2]
    trace, samples = read(path)
    assert np.allclose(samples, LONG)
    assert trace.rate_hz == (None if suffix == ".npy" else RATE)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_wav_is_read_in_shares_of_full_scale(subtype, tmp_path):
    soundfile.write(tmp_path / "a.WAV", PAIR, RATE, subtype)
    trace, samples = read(tmp_path / "a.WAV")
    assert samples == pytest.approx(PAIR, abs=0.01 if subtype == "PCM_U8" else 1e-4)
    assert (trace.rate_hz, trace.notes) == (RATE, [])


@pytest.mark.parametrize("suffix", [".wav", ".tdms"])
def test_a_file_cut_short_gives_its_whole_samples_and_says_so(suffix, tmp_path):
    path = tmp_path / f"a{suffix}"
    if suffix == ".wav":
        soundfile.write(path, PAIR[:, 0], RATE, "DOUBLE")
    else:
        with TdmsWriter(path) as file:
            file.write_segment([ChannelObject("run", "FS", PAIR[:, 0].copy(), {"wf_increment": 1 / RATE})])
    path.write_bytes(path.read_bytes()[:-803])
    trace, samples = read(path)
    assert samples == pytest.approx(PAIR[:-101, :1])
    assert trace.notes == ["The file is truncated. Its 2,899 whole samples were read."]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        *((f"a{suffix}", "not this format", "cannot be read") for suffix in (".wav", ".npy", ".npz", ".h5")),
        ("a.tdms", "TDSm" + 99 * "x", "cannot be read|no samples"),
        ("a.csv", "", "no columns of numbers"),
        ("a.csv", "time,FS\n", "no columns of numbers"),
        ("a.csv", PLAIN + "0.03125,overload,0\n", "'overload' among the samples is not a number"),
        ("a.csv", "time,FS\n" + lines("{},{}", (TIME + (TIME > 0.02), PAIR[:, 0])), "even steps"),
        ("a.csv", "time,FS\n" + lines("{},{}", (TIME % 0.01, PAIR[:, 0])), "even steps"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_problem(name, content, problem, tmp_path):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=f"{name}.*({problem})"):
        read(path)


def test_channels_of_unequal_length_are_noted(tmp_path):
    np.savez(path := tmp_path / "a.npz", FS=PAIR[:, 0], LAS=PAIR[:2000, 1])
    trace, samples = read(path)
    assert samples == pytest.approx(PAIR[:2000])
    assert "from 2,000 to 3,000 samples" in trace.notes[0]
