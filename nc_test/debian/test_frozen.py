"""What released versions wrote still opens, and what they recorded still counts."""

import os
import re
import shutil
import struct

import pytest

from support import paths
from support.commands import ncref, run, with_driver
from support.reading import read_one

SETS = ["plain.json", "checksums.json.gz", "appended.json.zst", "checksums.parq"]
STORES = ["v2.zarr", "v3.zarr", "sharded.zarr"]


def thaw(version, tmp_path):
    """A copy whose files have other times than those that were scanned."""
    folder = shutil.copytree(paths.SOURCE / "nc_test/frozen" / version, tmp_path / "frozen")
    for file in folder.glob("*.nc"):
        os.utime(file, (0, 1))
    return folder


@pytest.fixture
def frozen(tmp_path):
    return thaw("0.1.0", tmp_path)


@pytest.fixture
def frozen_0_2(tmp_path):
    return thaw("0.2.0", tmp_path)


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


@pytest.mark.parametrize(
    "name", ["joined.json", "joined.parq", "of_v2.json", "of_sharded.json", *STORES]
)
def test_header_values_and_a_masked_gap(frozen_0_2, server, name):
    expected = dump_of_cdl(frozen_0_2 / "whole.cdl")
    assert dump(frozen_0_2 / name) == expected
    assert dump(server.url(frozen_0_2 / name)) == expected
    ncref("verify", "--deep", frozen_0_2 / name)


def test_links(frozen_0_2, server):
    expected = dump_of_cdl(frozen_0_2 / "whole.cdl")
    assert dump(frozen_0_2 / "joined_link.nc") == expected
    assert dump(frozen_0_2 / "store_link.nc") == expected
    assert dump(server.url(frozen_0_2 / "store_link.nc")) == expected


@pytest.mark.parametrize("name", ["joined.json", "joined.parq"])
@pytest.mark.parametrize("value", [208, 8005], ids=["sampled", "inlined"])
def test_fingerprints_notice_other_data(frozen_0_2, name, value):
    replace(frozen_0_2 / "second.nc", struct.pack("<i", value), struct.pack("<i", 7))
    assert "second.nc has changed" in refusal(frozen_0_2 / name)


def test_a_long_time_axis(frozen_0_2, server):
    refs, file = frozen_0_2 / "long.json", frozen_0_2 / "long.nc"
    assert dump(refs) == dump(server.url(refs)) == run("ncdump", "-n", "whole", file).stdout
    replace(file, struct.pack(">i", 7016), struct.pack(">i", 7017))
    assert "long.nc has changed" in refusal(server.url(refs))


@pytest.mark.parametrize("name", ["joined.json", "long.json"])
def test_the_words_before_the_seven_fields_count(frozen_0_2, server, name):
    refs = frozen_0_2 / name
    refs.write_text(re.sub(r":[0-9a-f]{8} ", ":00000000 ", refs.read_text()))
    assert "has changed" in refusal(server.url(refs))


@pytest.mark.parametrize(
    ("name", "witness"),
    [("of_v2.json", "v2.zarr/time/.zattrs"), ("of_sharded.json", "sharded.zarr/time/zarr.json")],
)
def test_one_object_of_a_store_vouches_for_others(frozen_0_2, name, witness):
    replace(frozen_0_2 / witness, b"2000-01-01", b"2001-01-01")
    assert f"{witness} has changed" in refusal(frozen_0_2 / name)


@pytest.mark.parametrize("name", STORES)
def test_a_chunk_that_was_written_is_missed(frozen_0_2, name):
    (frozen_0_2 / name / "gauge" / ("0.0" if name == "v2.zarr" else "c/0/0")).unlink()
    assert "STRICT=off" in refusal(frozen_0_2 / name)


def test_a_record_of_bits(frozen_0_2):
    store = frozen_0_2 / "sparse.zarr"
    assert dump(store) == dump_of_cdl(frozen_0_2 / "sparse.cdl")
    (store / "v/c/31").unlink()
    assert "STRICT=off" in refusal(store)


def test_verify_knows_which_packing_was_set(frozen_0_2):
    refs = frozen_0_2 / "edited.json"
    assert "gauge:scale_factor = 2" in dump(refs)
    ncref("verify", "--deep", refs)
    replace(refs, b"_ncref_edited", b"_ncref_others")
    assert ncref("verify", "--deep", refs, check=False).returncode == 1


@pytest.mark.parametrize("name", ["nightly.json", "nightly.parq"])
def test_an_append_knows_the_options_and_who_lost_steps(frozen_0_2, name):
    folder = frozen_0_2 / "nightly"
    assert read_one(folder / name)["v"].values[:, 0].tolist() == [10, 11, 32, 33]
    (folder / "new.nc").unlink()
    ncref("scan", folder / "*.nc", "--append", "--prune", "-o", folder / name)
    found = read_one(folder / name)["v"]
    assert found.values[:, 0].tolist() == [10, 11, 22] and found.attributes["units"] == "K"


def test_a_remembered_rule_keeps_its_form(frozen_0_2):
    """The rule holds the length and the CRC-32C of /tmp/nightly/, which new.nc is not in."""
    folder = frozen_0_2 / "nightly"
    refs = folder / "remapped.json"
    result = ncref("scan", folder / "new.nc", "--append", "-o", refs, check=False)
    assert "does not cover" in result.stderr
    rule = "/tmp/nightly/=https://example.invalid/"
    (folder / "empty.json").write_text('{".zgroup": "{\\"zarr_format\\": 2}"}')
    ncref("scan", folder / "empty.json", "--remap", rule, "-o", folder / "again.json")
    [pair] = re.findall(r"13:\w{8}=https://example.invalid/", refs.read_text())
    assert pair in (folder / "again.json").read_text()


@pytest.mark.parametrize("name", ["plain.json", "checksums.parq"])
def test_a_set_of_0_1_0_is_pruned_and_appended_to(frozen, name):
    (frozen / "third.nc").rename(frozen / "renamed.nc")
    ncref("scan", frozen / "*d.nc", "--append", "--prune", "-o", frozen / name)
    assert dump(frozen / name) == dump_of_cdl(frozen / "whole.cdl")


def test_what_programs_wrote(frozen_0_2, server):
    closed, synced = frozen_0_2 / "program/closed.zarr", frozen_0_2 / "program/synced.zarr"
    assert dump(closed) == dump(server.url(closed)) == dump_of_cdl(frozen_0_2 / "whole.cdl")
    assert read_one(synced)["v"].values.tolist() == [[1, 2], [3, 4]]
    with_driver("nccopy", closed, synced)
    assert dump(synced) == dump(closed)


def test_an_append_adds_a_member(frozen_0_2):
    folder = frozen_0_2 / "members"
    assert read_one(folder / "members.json")["tas"].values.tolist() == [[11, 21], [12, 22]]
    replace(folder / "r2.cdl", b"r2i1", b"r3i1")
    replace(folder / "r2.cdl", b"21, 22", b"31, 32")
    run("ncgen", "-k", "classic", "-o", "r3.nc", "r2.cdl", cwd=folder)
    ncref("scan", folder / "*.nc", "--append", "-o", folder / "members.json")
    assert read_one(folder / "members.json")["tas"].values.tolist() == [[11, 21, 31], [12, 22, 32]]


def test_an_append_knows_which_store_gave_a_step(frozen_0_2):
    folder = frozen_0_2 / "stores"
    assert read_one(folder / "stores.json")["time"].values.tolist() == [0, 1, 2, 3, 4, 5]
    options = "--overwrite", "--vars=tas", "--slice=time=0:1"
    ncref("copy", frozen_0_2 / "second.nc", folder / "late.zarr", *options)
    ncref("scan", folder / "late.zarr", "--append", "-o", folder / "stores.json")
    assert read_one(folder / "stores.json")["tas"].values[:, 0].tolist() == [101, -1, 107, 201]


def test_an_append_adds_a_forecast_step(frozen_0_2):
    folder = frozen_0_2 / "forecast"
    fields = [[[280 + step, 281 + step], [282 + step, 283 + step]] for step in (0, 6, 12)]
    assert read_one(folder / "forecast.json")["t"].values.tolist() == fields[:2]
    ncref("scan", folder / "*.grib2", "--append", "-o", folder / "forecast.json")
    assert read_one(folder / "forecast.json")["t"].values.tolist() == fields
