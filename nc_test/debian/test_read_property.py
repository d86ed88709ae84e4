"""Random reads of random variables give the values and codes that netCDF-C gives on the source."""

import numpy as np
import pytest

from support import samples, sets
from support.read_property import SETTINGS, assert_reads_agree, compare_reads

pytestmark = pytest.mark.threads


@pytest.mark.parametrize(("seed", "settings"), list(enumerate(SETTINGS)))
def test_remote_targets(server, seed, settings):
    source = samples.write_random(server.root / "source.nc", seed)
    assert_reads_agree(source, sets.make_set(source, server.url(source)), seed, 10, settings)
    assert server.requests


@pytest.mark.parametrize("size", ["100K", "1G"])
def test_remote_targets_through_the_disk_cache(server, monkeypatch, size):
    server.seconds_ahead = 60  # so that the file is old enough to be kept
    monkeypatch.setenv("NCREF_CACHE_DISK", size)
    monkeypatch.setenv("NCREF_CACHE_DIR", str(server.root / "cache"))
    source = samples.write_random(server.root / "source.nc", 50)
    sent = []
    for settings in ("defaults", "small total"):
        assert_reads_agree(source, sets.make_set(source, server.url(source)), 50, 5, settings)
        sent.append(server.bytes_sent - sum(sent))
    assert (server.root / "cache/chunks.ncref-data").stat().st_size > 50_000
    if size == "1G":
        assert sent[1] < sent[0] / 2


@pytest.mark.parametrize(("seed", "settings"), list(enumerate(2 * list(SETTINGS), start=100)))
def test_local_targets_and_inline_chunks(tmp_path, seed, settings):
    source = samples.write_random(tmp_path / "source.nc", seed)
    assert_reads_agree(source, sets.make_set(source, inline_below=40), seed, 25, settings)


def test_one_wrong_bit_is_noticed(tmp_path):
    source = samples.write_climate(tmp_path / "source.nc")
    refs = sets.hdf5_refs(source)
    _, offset, size = refs["land/0.0"]
    chunk = np.fromfile(source, "u1", size, offset=offset)
    chunk[200] ^= 1
    refs["land/0.0"] = sets.inline(chunk.tobytes())
    result = compare_reads(source, sets.write_set(tmp_path / "set.json", refs), 0, 25, check=False)
    assert result.returncode == 1
    assert "variable land" in result.stderr
