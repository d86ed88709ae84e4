"""The property that any read of a set ends as the same read of its source does."""

from collections import Counter

from support import paths
from support.commands import with_driver

NC_NOERR, NC_EINVALCOORDS, NC_ENOTVAR = 0, -40, -49
NC_ECHAR, NC_EEDGE, NC_ESTRIDE, NC_ERANGE = -56, -57, -58, -60

SETTINGS = {
    "defaults": {},
    "small caches": {"NCREF_CACHE_DEFAULT": "1K", "NCREF_CACHE_CAP": "4K"},
    "small total": {"NCREF_CACHE_TOTAL": "16K", "NCREF_CONNECTIONS": "4"},
    "no help": {"NCREF_READAHEAD": "off", "NCREF_THREADS": "1"},
}


def compare_reads(source, reference_set, seed, rounds, **options):
    program = paths.built("compare_reads")
    return with_driver(program, source, reference_set, seed, rounds, **options)


def assert_reads_agree(source, reference_set, seed, rounds, settings):
    output = compare_reads(source, reference_set, seed, rounds, env=SETTINGS[settings]).stdout
    calls = Counter(dict(map(int, line.split()) for line in output.splitlines()))
    # Agreement would mean little if the calls had not reached every kind of ending.
    assert calls[NC_NOERR] > 50 * rounds
    for status in (NC_EINVALCOORDS, NC_ENOTVAR, NC_ECHAR, NC_EEDGE, NC_ESTRIDE, NC_ERANGE):
        assert calls[status], f"no call ended with {status}"
