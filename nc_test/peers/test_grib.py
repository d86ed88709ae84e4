"""GRIB messages, referenced by Kerchunk, read as cfgrib reads the files."""

import json

import cfgrib
import eccodes
import kerchunk.grib2
import numpy as np
import pytest

from support.commands import with_driver
from support.reading import read_all

pytestmark = pytest.mark.filterwarnings("ignore")


def write_sets(source, folder):
    sets = []
    for number, document in enumerate(kerchunk.grib2.scan_grib(str(source))):
        sets.append(folder / f"{source.stem}-{number}.json")
        sets[-1].write_text(json.dumps(document))
    return sets


def assert_reads_as_cfgrib(source, folder):
    sets = write_sets(source, folder)
    results, complaints = read_all(*sets)
    assert complaints == ""
    with open(source, "rb") as file:
        for variables in results:
            message = eccodes.codes_grib_new_from_file(file)
            (folder / "one.grib").write_bytes(eccodes.codes_get_message(message))
            eccodes.codes_release(message)
            expected = cfgrib.open_dataset(
                folder / "one.grib", indexpath="", values_dtype=np.dtype("f8")
            )
            [name] = expected.data_vars
            np.testing.assert_array_equal(variables[name].values, expected[name])
            for axis in "latitude", "longitude":
                # The two libraries are different releases of ecCodes.
                np.testing.assert_allclose(variables[axis].values, expected[axis], atol=1e-9)
    assert results


def split_either_edition(file, skip):
    """Kerchunk's own function looks for a message's length where only edition 2 has it."""
    data = file.read()
    start = 0
    while (start := data.find(b"GRIB", start)) >= 0:
        header = data[start : start + 16]
        size = int.from_bytes(header[4:7] if header[7] == 1 else header[8:], "big")
        yield start, size, data[start : start + size]
        start += size


def test_the_corpus(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(kerchunk.grib2, "_split_file", split_either_edition)
    sources = [
        path for path in corpus.glob("data/*/*") if path.suffix.startswith((".grib", ".grb"))
    ]
    assert len(sources) == 3
    for source in sources:
        assert_reads_as_cfgrib(source, tmp_path)


def write_message(path, **keys):
    """A grid with a hole, and with the value that ecCodes uses by default to mark one."""
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    values = 9900.0 + np.arange(eccodes.codes_get_size(message, "values"))
    values[5] = 1e20
    for key, value in {"missingValue": 1e20, "bitmapPresent": 1, **keys}.items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, values)
    path.write_bytes(eccodes.codes_get_message(message))
    eccodes.codes_release(message)
    return path


@pytest.mark.parametrize("alternates", [0, 1])
def test_holes_and_alternating_rows(alternates, tmp_path):
    source = write_message(tmp_path / "t.grib2", alternativeRowScanning=alternates)
    assert_reads_as_cfgrib(source, tmp_path)


def test_a_damaged_message_is_an_error(tmp_path):
    source = write_message(tmp_path / "t.grib2")
    [name] = write_sets(source, tmp_path)
    source.write_bytes(source.read_bytes()[:-4] + b"????")
    result = with_driver("ncdump", name, check=False)
    assert result.returncode != 0
    assert "not a whole GRIB message" in result.stderr


def test_eccodes_loads_only_when_a_message_is_read(tmp_path):
    [name] = write_sets(write_message(tmp_path / "t.grib2"), tmp_path)
    trace = {"LD_DEBUG": "files"}
    assert "libeccodes" not in with_driver("ncdump", "-h", name, env=trace).stderr
    assert "libeccodes" in with_driver("ncdump", name, env=trace).stderr
