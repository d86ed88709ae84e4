"""What released versions wrote still opens, and what they recorded still counts."""

import os
import shutil
import struct

import pytest

from support import paths
from support.commands import ncref, run, with_driver

SETS = ["plain.json", "checksums.json.gz", "appended.json.zst", "checksums.parq"]
STORES = ["v2.zarr", "v3.zarr", "sharded.zarr"]


@pytest.fixture
def frozen(tmp_path):
    """A copy whose files have other times than those that were scanned."""
    folder = shutil.copytree(paths.SOURCE / "nc_test/frozen/0.1.0", tmp_path / "frozen")
    for file in folder.glob("*.nc"):
        os.utime(file, (0, 1))
    return folder


def dump(name):
    return with_driver("ncdump", "-n", "whole", name).stdout


def dump_of_cdl(cdl):
    run("ncgen", "-k", "nc4", "-o", cdl.with_suffix(".nc"), cdl)
    return run("ncdump", "-n", "whole", cdl.with_suffix(".nc")).stdout


def replace(file, old, new):
    content = file.read_bytes()
    assert content.count(old) == 1
    file.write_bytes(content.replace(old, new))


def refusal(name):
    result = with_driver("ncdump", name, check=False)
    assert result.returncode != 0
    return result.stderr


@pytest.mark.parametrize("name", SETS + STORES)
def test_header_and_values(frozen, server, name):
    expected = dump_of_cdl(frozen / "whole.cdl")
    assert dump(frozen / name) == expected
    assert dump(server.url(frozen / name)) == expected


@pytest.mark.parametrize("name", SETS)
def test_fingerprints_notice_other_metadata(frozen, name):
    replace(frozen / "second.nc", b"Frozen", b"Thawed")
    assert "second.nc" in refusal(frozen / name)


@pytest.mark.parametrize("name", ["checksums.json.gz", "checksums.parq"])
def test_checksums_notice_another_value(frozen, name):
    replace(frozen / "second.nc", struct.pack(">f", 401), struct.pack(">f", 7))
    assert "checksum" in refusal(frozen / name)


@pytest.mark.parametrize("verb", ["info", "verify", "copy", "scan", "ncdump"])
def test_a_later_form_is_refused(frozen, verb):
    later = frozen / "plain.json"
    replace(later, rb"\"_ncref_targets\"", rb"\"_ncref_version\":2,\"_ncref_targets\"")
    output = {"copy": [frozen / "new.zarr"], "scan": ["-o", frozen / "new.json"]}.get(verb, [])
    words = ["run", "ncdump"] if verb == "ncdump" else [verb]
    result = ncref(*words, later, *output, check=False)
    assert result.returncode == 1 and "a later ncref" in result.stderr + result.stdout


def test_an_append_knows_whose_steps_to_replace(frozen):
    replace(frozen / "third.cdl", b"time = 5 ;", b"time = 6 ;")
    replace(frozen / "whole.cdl", b"4, 5 ;", b"4, 6 ;")
    run("ncgen", "-k", "classic", "third.cdl", cwd=frozen)
    appended = frozen / "appended.json.zst"
    ncref("scan", frozen / "third.nc", "--relative", "--append", "--allow-gaps", "-o", appended)
    assert dump(appended) == dump_of_cdl(frozen / "whole.cdl")


@pytest.mark.parametrize("name", ["merged.json", "v3.zarr"])
def test_merged_variables(frozen, name):
    assert dump(frozen / "merged" / name) == dump_of_cdl(frozen / "merged/whole.cdl")


def test_an_append_knows_whose_variables_to_replace(frozen):
    folder = frozen / "merged"

    def append(old, new):
        replace(folder / "pr.cdl", old, new)
        run("ncgen", "-k", "classic", "pr.cdl", cwd=folder)
        options = ["--append", "--allow-gaps", "-o", folder / "merged.json"]
        return ncref("scan", folder / "pr.nc", *options, check=False)

    assert "height" in append(b"10, 20", b"10, 21").stderr
    replace(folder / "pr.cdl", b"10, 21", b"10, 20")
    assert append(b"time = 0, 1 ;", b"time = 1, 2 ;").returncode == 0
    replace(folder / "whole.cdl", b"7, 8, 9, 10, _, _", b"_, _, 7, 8, 9, 10")
    assert dump(folder / "merged.json") == dump_of_cdl(folder / "whole.cdl")


@pytest.mark.parametrize("has_owners", [True, False])
def test_an_append_knows_who_won_an_overlap(frozen, has_owners):
    """Both files have the third step, and only _ncref_owners tells whose value it shows."""
    owners = frozen / "owners.json"
    assert dump(owners) == dump_of_cdl(frozen / "winners.cdl")
    if not has_owners:
        replace(owners, b"_ncref_owners", b"_ncref_others")
    for cdl in "late.cdl", "winners.cdl":
        replace(frozen / cdl, b"52, 53 ;", b"62, 63 ;")
    # The append marks the gap, which 0.1.0 left without a _FillValue.
    replace(frozen / "winners.cdl", b"own(time) ;", b"own(time) ; own:_FillValue = -2147483647 ;")
    run("ncgen", "-k", "classic", "late.cdl", cwd=frozen)
    options = "--relative", "--append", "--overlap", "last", "--allow-gaps"
    ncref("scan", frozen / "late.nc", *options, "-o", owners)
    assert (dump(owners) == dump_of_cdl(frozen / "winners.cdl")) == has_owners
