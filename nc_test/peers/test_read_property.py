"""Random reads of Kerchunk's sets give the values and codes that netCDF-C gives on the source."""

import pytest

from support import kerchunk_sets, samples
from support.read_property import SETTINGS, assert_reads_agree


@pytest.mark.parametrize(("seed", "settings"), list(enumerate(SETTINGS, start=200)))
def test_sets_made_by_kerchunk(server, seed, settings):
    source = samples.write_random(server.root / "source.nc", seed, for_kerchunk=True)
    reference_set = kerchunk_sets.make_set(source, server.url(source), inline_below=40)
    assert_reads_agree(source, reference_set, seed, 10, settings)
    assert server.requests
