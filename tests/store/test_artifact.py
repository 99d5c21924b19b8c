import math
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from configurations import load_config
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from stand_ins.pipeline import Numbers

from bovw_sft.config import Config
from bovw_sft.errors import UserError
from bovw_sft.geometry import Camera
from bovw_sft.ragged import Ragged
from bovw_sft.store import seal
from bovw_sft.store.artifact import Artifact, open_artifact, write_artifact
from bovw_sft.store.provenance import Provenance
from bovw_sft.store.seal import DamagedError

PROVENANCE = Provenance("numbers", {"vocab": {"words": 5}}, 3, {"extract": "abc"})


@dataclass(frozen=True)
class Everything:
    rows: Ragged
    absent: np.ndarray | None
    layers: tuple[np.ndarray | None, ...]
    named: dict[str, Numbers]
    ids: list[str]
    no_ids: tuple[str, ...]
    camera: Camera
    size_mm: tuple[float, float]
    count: int
    metadata: list[dict[str, str]]
    path: Path
    config: Config


def write(path, record):
    with write_artifact(path, PROVENANCE) as out:
        out.save(record)
    return Artifact.at(path)


@pytest.mark.parametrize("mapped", [False, True])
def test_a_nested_dataclass_comes_back_with_its_types(tmp_path, mapped):
    odd_name = "caf\udce9 日本"  # a file name that is not UTF-8
    record = Everything(
        Ragged.from_lengths(np.arange(5, dtype=np.uint8), [2, 0, 3]),
        None,
        (*(np.full(2, level) for level in range(11)), None),
        {"b": Numbers(np.ones(1)), "a": Numbers(np.zeros(1))},
        ["", odd_name],
        (),
        Camera(np.float32(1.5), 2.0, 3.0, math.inf),
        (210.0, 297.0),
        np.int64(4),
        [{odd_name: "x" * 100_000}],
        Path("/a b"),
        load_config("paper"),
    )
    loaded = write(tmp_path / "a.h5", record).load(Everything, mapped=mapped)
    assert [row.tolist() for row in loaded.rows] == [[0, 1], [], [2, 3, 4]]
    assert [layer[0] for layer in loaded.layers[:-1]] == list(range(11)) and loaded.layers[-1] is None
    assert [(name, numbers.values[0]) for name, numbers in loaded.named.items()] == [("b", 1), ("a", 0)]
    for name in ("absent", "ids", "no_ids", "camera", "size_mm", "count", "metadata", "path", "config"):
        assert getattr(loaded, name) == getattr(record, name)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(hnp.arrays(st.sampled_from(["?", "u1", "i8", "f2", "f4"]), hnp.array_shapes(min_dims=0, min_side=0)))
def test_any_array_is_mapped_exactly(tmp_path_factory, array):
    mapped = write(tmp_path_factory.mktemp("a") / "a.h5", Numbers(array.T)).load(Numbers, mapped=True).values
    assert type(mapped) is np.ndarray and mapped.flags.aligned and not mapped.flags.writeable
    np.testing.assert_array_equal(mapped, array.T, strict=True)


def test_only_large_arrays_are_aligned(tmp_path):
    """Padding before every small one made a file of 10,000 records take quadratic time to write."""
    with write_artifact(tmp_path / "a.h5", PROVENANCE) as out:
        for at in range(20):
            out.append("small", Numbers(np.full(3, at, np.uint8)))
            out.append("large", Numbers(np.full(5001, at, np.uint8)))
    with open_artifact(tmp_path / "a.h5", "numbers") as stored:
        small, large = (
            {it["values"].id.get_offset() % 64 for it in stored.group[name].values()} for name in ("small", "large")
        )
    assert len(small) > 1 and large == {0}


def test_a_reader_keeps_its_version_when_another_is_published(tmp_path):
    path = write(tmp_path / "a.h5", Numbers(np.zeros(9999))).path
    with open_artifact(path, "numbers") as stored:
        write(path, Numbers(np.ones(5)))
        mapped = stored.load(Numbers, mapped=True).values
    assert mapped.tolist() == [0] * 9999 and not mapped.flags.owndata


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    old = write(tmp_path / "a.h5", Numbers(np.zeros(3)))
    with pytest.raises(ZeroDivisionError), write_artifact(old.path, PROVENANCE) as out:
        out.save(Numbers(np.ones(3)))
        raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == [old.path] and Artifact.at(old.path, verify=True) == old


def test_provenance_is_recorded_and_any_hdf5_reader_can_open_the_file(tmp_path):
    artifact = write(tmp_path / "a.h5", Numbers(np.arange(3)))
    with artifact.open() as stored:
        assert stored.provenance == PROVENANCE and stored.seal.key == PROVENANCE.key
    with h5py.File(artifact.path) as plain:
        assert plain["values"][()].tolist() == [0, 1, 2] and plain[".provenance"].attrs["format"] == 1


def test_a_series_streams_in_bounded_memory_and_stores_a_repeated_array_once(tmp_path):
    offsets = np.arange(12_500)  # 100 kB, as are the values
    tracemalloc.start()
    with write_artifact(tmp_path / "a.h5", PROVENANCE) as out:
        for level in range(60):
            out.append("series", Ragged(np.full(100_000, level, np.uint8), offsets))
            out.extend("values", np.full((level % 3, 2), level))
    with open_artifact(tmp_path / "a.h5", "numbers") as stored:
        assert [(it.values[0], it.offsets[-1]) for it in stored.each(Ragged, "series")] == [
            (level, 12_499) for level in range(60)
        ]
        assert stored.load(Numbers, mapped=True).values.tolist() == [
            [at, at] for at in range(60) for _ in range(at % 3)
        ]
        assert list(stored.each(Ragged, "never written")) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000 and (tmp_path / "a.h5").stat().st_size < 7_000_000


def test_any_flipped_bit_or_lost_tail_is_noticed(tmp_path):
    path = write(tmp_path / "a.h5", Numbers(np.arange(500))).path
    sound = path.read_bytes()
    places = [*range(sound.index(b"\n") + 1), *range(seal.SEAL_BYTES, len(sound), 97)]
    flipped = [sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :] for at in places]
    for damaged in [*flipped, b"", sound[:100], sound[:-1], sound + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(DamagedError, match=r"a\.h5 is damaged"), open_artifact(path, "numbers"):
            pass


@pytest.mark.parametrize("damaged", [False, True])
def test_an_artifact_or_its_error_that_is_still_held_at_exit_does_not_crash_python(tmp_path, damaged):
    path = write(tmp_path / "a.h5", Numbers(np.arange(5))).path
    path.write_bytes(path.read_bytes().replace(b"\x89HDF", b"junk" if damaged else b"\x89HDF"))
    leak = (
        "import ctypes, pathlib; from bovw_sft.store.artifact import open_artifact\n"
        "try: (held := open_artifact(pathlib.Path('a.h5'), 'numbers', verify=False)).__enter__()\n"
        "except OSError as error: held = error\n"
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))"
    )
    assert subprocess.run([sys.executable, "-c", leak], cwd=tmp_path).returncode == 0


def test_newer_foreign_and_mistaken_files_are_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(seal, "FORMAT_VERSION", 2)
        write(tmp_path / "newer.h5", Numbers(np.zeros(1)))
    h5py.File(tmp_path / "foreign.h5", "w").close()
    write(tmp_path / "other.h5", Numbers(np.zeros(1)))
    for name, words in [("newer", "format 2.*upgrade"), ("foreign", "another program"), ("other", "not the index")]:
        with pytest.raises(UserError, match=f"{name}.h5.*{words}"), open_artifact(tmp_path / f"{name}.h5", "index"):
            pass
