"""ncref link: a small netCDF-4 file that stands for other sources."""

import gzip
import os
import shutil

import h5py
import numpy as np
import pytest

from support import archive, paths
from support.commands import making_calls, ncref, run, with_driver
from support.link_files import JSON_AT, contents, forge, link, refusal
from support.object_store import ObjectStore
from support.reading import read_all, read_one
from support.server import Server

SECRET = "s3cr3t"


@pytest.fixture
def data(tmp_path):
    """A folder with two files of three days."""
    folder = tmp_path / "data"
    folder.mkdir()
    archive.write_file(folder / "a.nc", range(3))
    archive.write_file(folder / "b.nc", range(3, 6))
    return folder


def assert_has_days(name, days, **options):
    np.testing.assert_array_equal(read_one(name, **options)["tas"].values, archive.field(days))


def failure(name, **options):
    """The one line with which nc_open fails."""
    result = with_driver("ncdump", "-h", name, check=False, **options)
    assert result.returncode == 1 and result.stdout == ""
    [line] = [each for each in result.stderr.splitlines() if each.startswith("ncref: ")]
    return line


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["a.nc", "a.json", "a.parq", "a.zarr"])
def test_it_stands_for_any_form_here_or_at_a_url(data, server, name):
    if name.endswith(".zarr"):
        ncref("copy", data / "a.nc", data / name)
    elif name != "a.nc":
        ncref("scan", data / "a.nc", "--relative", "-o", data / name)
    near, far = link(data / name, data / "near.nc"), link(server.url(data / name), data / "far.nc")
    for path in near, far:
        assert path.stat().st_size == 1021
        for opened in path, path.as_uri(), f"{path.as_uri()}#mode=bytes", server.url(path):
            assert_has_days(opened, range(3))


def test_one_plain_file_opens_as_it_does_by_its_url(data, server):
    with h5py.File(data / "a.nc", "r+") as file:
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
    for source in data / "a.nc", server.url(data / "a.nc"):
        path = link(source, data / "link.nc")
        variables = read_all(path)[0][0]
        np.testing.assert_array_equal(variables["tas"].values, archive.field(range(3)))
        assert isinstance(variables["ragged"].values, Exception)


def test_cdo_keeps_the_format_of_one_classic_file(data):
    archive.write_file(data / "old.nc", range(3), file_format="NETCDF3_CLASSIC")
    link(data / "old.nc", data / "link.nc")
    with_driver("sh", "-c", "cdo -s copy link.nc copy.nc", cwd=data)
    assert_has_days(data / "copy.nc", range(3))
    assert with_driver("ncdump", "-k", data / "link.nc").stdout == "classic\n"


def test_a_pattern_is_expanded_at_each_open_and_passes_over_the_link(data):
    link(data / "*.nc", data / "all.nc")
    assert_has_days(data / "all.nc", range(6))
    archive.write_file(data / "c.nc", range(6, 8))
    assert_has_days(link(data / "*.nc", data / "all.nc").rename(data / "moved.nc"), range(8))
    archive.write_file(data / "d.nc", range(8, 9))
    assert_has_days(data / "moved.nc", range(9))


def test_a_pattern_passes_over_links_to_its_other_matches(data, tmp_path):
    first = link(data / "*.nc", data / "all.nc")
    second = link(data / "*.nc", "--attr", "title=other", data / "other.nc")
    copy = shutil.copy(first, data / "copy.nc")
    link(data / "b.nc", data / "part.nc")
    ncref("scan", data / "*.nc", "-o", data / "set.json")
    for name in first, second, copy, data / "*.nc", data / "set.json":
        assert_has_days(name, range(6))
    with ObjectStore(tmp_path, token=SECRET) as store:
        for name in "gs://data/*.nc", "gs://data/all.nc":
            assert_has_days(name, range(6), env=store.gcs_env)
    link(archive.write_file(tmp_path / "far.nc", range(6, 8)), data / "later.nc")
    assert_has_days(first, range(8))


@pytest.mark.parametrize("pattern", ["*.nc", "?.nc", "[ab].nc"])
def test_a_served_link_says_that_its_pattern_cannot_be_listed(data, server, pattern):
    path = link(data / pattern, data / "all.nc")
    assert "wildcards work neither over http" in failure(server.url(path))


@pytest.mark.parametrize(
    "options",
    [
        ["--overlap", "last", "--allow-gaps", "--attr", 'tas:note=a,"b"', "--attr", "title=é"],
        ["--overlap", "first", "--allow-gaps", "--drop", "tas"],
    ],
)
def test_it_joins_as_a_scan_does(data, options):
    late = archive.write_file(data / "late.nc", [5, 6, 20])
    sources = (data / "[ab].nc", "--from", "-", *options)
    ncref("scan", *sources, "-o", data / "x.json", input=f"{late}\n")
    link(*sources, data / "x.nc", input=f"{late}\n")
    dumps = [with_driver("ncdump", data / name).stdout for name in ("x.json", "x.nc")]
    assert dumps[0] == dumps[1] and "5, 6, 20 ;" in dumps[0]


def test_a_file_with_brackets_in_its_name_does_not_become_a_pattern(data, server):
    odd = (data / "a.nc").rename(data / "[b].nc")
    links = link(odd, data / "named"), link("--from", "-", data / "listed", input=f"{odd}\n")
    for name in *links, server.url(links[0]):
        assert_has_days(name, range(3))
    odd.unlink()
    for path in links:
        assert "[b].nc: no such file" in failure(path)


@pytest.mark.parametrize(
    "query", ["tas[0:1]", "tas%5B0%5D", "tas", "time,tas", "&time=1", "v=1&dap4.ce=/tas"]
)
def test_a_constraint_does_not_pass_for_the_whole_file(data, server, query):
    url, out = f"{server.url(data / 'a.nc')}?{query}", data / "out"
    for verb in ["link", "-o", out], ["scan", "-o", out], ["copy", out], ["info"], ["verify"]:
        result = ncref(verb[0], url, *verb[1:], check=False)
        assert result.returncode == 1 and "OPeNDAP constraint" in result.stderr + result.stdout
    assert not out.exists()


def test_a_constraint_does_not_pass_for_a_whole_set_store_or_link(data, server):
    ncref("scan", data / "a.nc", "--relative", "-o", data / "a.json")
    ncref("copy", data / "a.nc", data / "a.zarr")
    for path in data / "a.json", data / "a.zarr", link(data / "a.nc", data / "link.nc"):
        assert "OPeNDAP constraint" in failure(server.url(path) + "?tas[0:1]")
        assert_has_days(server.url(path) + "?v2", range(3))


@pytest.mark.parametrize("query", ["download", "download=1", "&download=1"])
def test_another_query_is_part_of_the_name(data, server, query):
    assert_has_days(link(f"{server.url(data / 'a.nc')}?{query}", data / "whole.nc"), range(3))


def test_it_may_be_served_with_gzip(data, server):
    packed = gzip.compress(link(data / "a.nc", data / "link.nc").read_bytes())

    def compress(request, reply):
        if request.path.endswith("link.nc"):
            reply.replace(200, packed, {"Content-Encoding": "gzip"})

    server.hook = compress
    assert_has_days(server.url(data / "link.nc"), range(3))


def test_byte_range_mode_does_not_leave_a_link_to_the_host(data):
    path = link(data / "a.nc", data / "link.nc")
    (data / "a.nc").unlink()
    assert "a.nc: no such file" in failure(f"{path.as_uri()}#mode=bytes")


def test_a_misspelled_drop_is_told(data):
    told = ncref("link", data / "*.nc", "--drop", "tas,tass", "-o", data / "all").stderr
    assert 'has a variable "tass"' in told and '"tas"' not in told


def test_links_join_into_an_ensemble(data):
    members = [link(data / "[ab].nc", data / f"member{number}.nc") for number in (1, 2)]
    both = read_one(link(*members, "--join", "member=1,2", data / "both.nc"))
    assert both["tas"].dimensions[:2] == ("time", "member")
    np.testing.assert_array_equal(both["tas"].values, np.stack([archive.field(range(6))] * 2, 1))


def test_no_cache_hides_what_has_changed_behind_an_inner_link(data):
    archive.write_file(data / "last.nc", range(6, 8))
    inner = link(data / "[a-c].nc", "--allow-gaps", data / "inner.nc")
    outer = link(inner, data / "last.nc", "--allow-gaps", data / "outer.nc")
    assert_has_days(outer, range(8))
    archive.write_file(data / "c.nc", range(8, 9))
    archive.write_file(data / "last.nc", range(9, 10))
    assert_has_days(outer, [0, 1, 2, 3, 4, 5, 8, 9])
    (data / "c.nc").unlink()
    assert_has_days(outer, [0, 1, 2, 3, 4, 5, 9])


def test_remap_moves_the_targets_of_its_source_and_not_the_source(data, server):
    ncref("scan", data / "a.nc", "--remap", f"{data}/=", "-o", data / "bare.json")
    env = {"NCREF_REMAP": f"={server.url(data)}/"}
    assert_has_days(link(data / "bare.json", data / "link.nc", env=env), range(3), env=env)
    assert {request.path for request in server.requests} == {"/data/a.nc"}


def test_thousands_of_sources(data, server):
    """The list is far longer than the first read of a file."""
    ncref("scan", data / "a.nc", "--relative", "-o", data / f"{'long' * 40}.json")
    names = f"{data}/{'long' * 40}.json\n" * 4000 + f"{data}/b.nc\n"
    many = link("--from", "-", "--overlap", "first", data / "many.nc", input=names)
    assert len(contents(many)["sources"]) == 4001
    assert_has_days(many, range(6))
    assert "variables:" not in run("ncdump", server.root / many).stdout


def test_every_verb_takes_it(data, tmp_path):
    for source, days in (("a.nc", range(3)), ("[ab].nc", range(6))):
        path = link(data / source, tmp_path / "link.nc")
        assert f"time = {len(days)} " in ncref("info", path).stdout
        ncref("verify", "--deep", path)
        ncref("scan", path, "--checksums", "-o", tmp_path / "set.json")
        ncref("copy", path, tmp_path / "copy.zarr", "--overwrite")
        assert_has_days(tmp_path / "set.json", days)
        assert_has_days(tmp_path / "copy.zarr", days)


def test_without_ncref_it_has_no_variables_and_says_why(data):
    path = link(data / "a.nc", data / "b.nc", data / "link.nc")
    assert read_one(path, with_ncref=False) == {}
    with h5py.File(path) as file:
        assert (list(file), list(file.attrs)) == ([], ["ncref_link"])
        notice = file.attrs["ncref_link"].decode()
    assert "stands for ./a.nc and other sources" in notice and "ncref run" in notice
    assert notice in run("ncdump", path).stdout


def test_it_is_read_only_and_keeps_its_name(data):
    link(data / "a.nc", data / "link.nc")
    program = """
        assert open_status("link.nc", NC_WRITE) == NC_EPERM
        ncid = opened("link.nc")
        assert path_of(ncid) == "link.nc"
        assert nc.nc_put_att_text(ncid, -1, b"a", c_size_t(1), b"b") == NC_EPERM
    """
    making_calls(program, cwd=data)


@pytest.mark.parametrize("start", [run, with_driver])
@pytest.mark.parametrize(
    "command",
    ["ncatted -a a,global,c,c,b link.nc", "ncks -A b.nc link.nc", "cdo -s cat b.nc link.nc"],
)
def test_netcdf_tools_cannot_change_it_or_its_source(data, start, command):
    link(data / "a.nc", data / "link.nc")
    before = everything_in(data)
    assert start("sh", "-c", f"{command} || echo refused", cwd=data).stdout.endswith("refused\n")
    assert {path: path.read_bytes() for path in before} == before


def test_copying_it_and_creating_over_it(data):
    path = link(data / "a.nc", data / "link.nc")
    with_driver("cp", path, data / "same.nc")
    with_driver("nccopy", path, data / "real.nc")
    run("nccopy", path, data / "empty.nc")
    assert_has_days(data / "same.nc", range(3))
    assert_has_days(data / "real.nc", range(3), with_ncref=False)
    assert "has copied or changed" in with_driver("ncdump", data / "empty.nc").stdout
    with_driver("nccopy", data / "b.nc", path)
    assert_has_days(path, range(3, 6))
    assert_has_days(data / "a.nc", range(3))


def test_what_hdf5_adds_to_it_is_neither_hidden_nor_replaced(data):
    path = link(data / "a.nc", data / "link.nc")
    with h5py.File(path, "r+") as file:
        file["mine"] = [1, 2]
    assert list(read_one(path)) == ["mine"]
    assert "is not a link" in refusal(data / "a.nc", path)


def test_a_damaged_or_later_link_is_refused(data, server):
    path = link(data / "a.nc", data / "link.nc")
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"a.nc", b"b.nc"))
    assert "link.nc: the link is damaged" in failure(path)
    for size in JSON_AT - 2, 500:
        path.write_bytes(sound[:size])
        assert "the link is damaged" in failure(server.url(path))
    assert "version 2, which needs a later ncref" in failure(forge(path, "a.nc", version=2))
    assert "--novel needs a later ncref" in failure(forge(path, "a.nc", options=[["novel", ""]]))
    assert "malformed" in failure(forge(path, "a.nc", options=[["join"]]))
    assert "malformed" in failure(forge(path))
    assert "--overlap" in failure(forge(path, "a.nc", options=[["overlap", "x"]]))


def test_a_source_that_is_gone_or_foreign_is_an_error(data):
    path = link(data / "a.nc", data / "link.nc")
    (data / "a.nc").write_text("no data")
    assert f"link.nc: {data}/a.nc: it is not netCDF" in failure(path)
    (data / "a.nc").unlink()
    assert f"link.nc: {data}/a.nc" in failure(path)
    assert f"{data}/a.nc" in refusal(data / "a.nc", data / "other.nc")
    assert "no file but the link" in refusal(data / "l*.nc", path)
    assert not (data / "other.nc").exists()


@pytest.mark.parametrize(
    "url",
    [
        f"http://ann:{SECRET}@HOST/data/a.nc",
        f"http://HOST/data/a.nc?token={SECRET}",
        f"http://HOST/data/a.nc?v=1&X-Amz-Signature={SECRET}",
        f"az://box/a.nc?sv=1&sig={SECRET}",
        f"http://HOST/a.nc?pwd={SECRET}",
        f"http://HOST/a.nc?key={SECRET}",
        f"http://HOST/a.nc?dl=1&accessKey={SECRET}",
    ],
)
def test_a_secret_is_refused(data, server, url):
    url = url.replace("HOST", f"127.0.0.1:{server.port}")
    env = {"AZURE_STORAGE_ENDPOINT": server.origin}
    for source in [url], ["--from", "-"]:
        message = refusal(*source, data / "link.nc", input=url, env=env)
        assert ".netrc" in message and SECRET not in message
    assert not (data / "link.nc").exists() and server.requests == []


def test_a_login_comes_from_the_reader_and_only_for_its_host(data, server):
    url = server.url(data / "a.nc")
    assert ".ncrc" in refusal(f"{url}#aws.profile=mine", data / "link.nc")
    path = link(f"{url}?v=1#mode=bytes", data / "link.nc")
    assert contents(path)["sources"] == [f"{url}?v=1"]
    ncref("link", f"{url}?key=a", "--keep-query", "key", "-o", path)
    assert contents(path)["sources"] == [f"{url}?key=a"]
    with Server(data) as elsewhere:
        for entry, is_sent in ("default", False), ("machine 127.0.0.1", True):
            (data / ".netrc").write_text(f"{entry} login ann password {SECRET}")
            for name in path, elsewhere.url(path):
                server.requests.clear()
                assert_has_days(name, range(3), env={"HOME": data})
                assert {"Authorization" in each.headers for each in server.requests} == {is_sent}


def test_it_survives_a_move_of_its_folder(data, tmp_path):
    folder = tmp_path / "w[1] *"
    shutil.copytree(data, folder / "inner")
    odd = shutil.copy(data / "a.nc", folder / os.fsdecode(b'file:\xff"\\.nc'))
    ncref("copy", data / "a.nc", folder / "store.zarr")
    (folder / "outside").symlink_to("../data")
    (tmp_path / "alias").symlink_to(folder)
    expected = {
        link(odd, folder / "beside.nc").name: 3,
        link("inner/*.nc", "within.nc", cwd=folder): 6,
        link("../data/*.nc", "above.nc", cwd=folder): 6,
        link("outside/*.nc", "through.nc", cwd=folder): 6,
        link(tmp_path / "alias/inner/*.nc", tmp_path / "alias/aliased.nc").name: 6,
        link("store.zarr", "store.zarr/itself.nc", cwd=folder): 3,
    }
    (tmp_path / "far").mkdir()
    moved = folder.rename(tmp_path / "far/away")
    (tmp_path / "shortcut.nc").symlink_to(moved / "within.nc")
    expected["../../shortcut.nc"] = 6
    found, complaints = read_all(*(moved / name for name in expected))
    assert complaints == ""
    for variables, days in zip(found, expected.values(), strict=True):
        np.testing.assert_array_equal(variables["tas"].values, archive.field(range(days)))


def test_with_relative_it_moves_with_the_folder_above(data, tmp_path):
    (data / "links").mkdir()
    link(data / "*.nc", "--relative", data / "links/all.nc")
    assert_has_days(data.rename(tmp_path / "moved") / "links/all.nc", range(6))


def test_it_cannot_loop(data, server):
    first = link(data / "a.nc", data / "first.nc")
    second = link(first, data / "second.nc")
    assert "among its own sources" in refusal(first, data / "b.nc", first)
    assert "leads back to itself" in refusal(second, first)
    assert_has_days(second, range(3))
    forge(first, "second.nc")
    assert "leads back to itself" in failure(first)
    # Each step has a name of its own, so only the depth ends it.
    server.hook = lambda request, reply: reply.replace(200, (data / "deep.nc").read_bytes())
    forge(data / "deep.nc", "x/deep.nc")
    assert "more than 4 deep" in failure(server.url("deep.nc"))


def test_a_few_links_cannot_name_millions(data):
    ncref("scan", data / "a.nc", "-o", data / "0")
    for level in 1, 2, 3:
        forge(data / str(level), *[level - 1] * 200, options=[["overlap", "first"]])
    forge(data / "1", "0")
    assert "more than 1000 links" in failure(data / "3")


@pytest.mark.parametrize("name", ["{}/a.nc", "file://{}/a.nc", "{}/*.nc"])
def test_one_from_a_url_cannot_name_a_local_file(data, server, name):
    path = forge(data / "link", name.format(data))
    assert "tas" in read_one(path)
    assert "cannot name the local file" in failure(server.url(path))
    assert "cannot name the local file" in failure(forge(data / "outer", server.url(path)))


def test_one_from_a_url_has_only_its_own_bucket_listed(data, tmp_path, server):
    ncref("copy", data / "a.nc", data / "loose.zarr", "--zarr", "2")
    (data / "loose.zarr/.zmetadata").unlink()
    (tmp_path / "other").mkdir()
    with ObjectStore(tmp_path, token=SECRET) as store:
        env = store.gcs_env
        link(data / "*.nc", data / "own")
        assert_has_days("gs://data/own", range(6), env=env)
        for source, days in ("gs://data/*.nc", range(6)), ("gs://data/loose.zarr", range(3)):
            path = link(source, tmp_path / "other/link.nc", env=env)
            assert_has_days(path, days, env=env)
            store.requests.clear()
            for name in server.url(path), "gs://other/link.nc":
                assert "cannot have another bucket listed" in failure(name, env=env)
            assert not any("prefix=" in request.target for request in store.requests)


def test_only_a_link_is_replaced_and_in_one_step(data):
    ncref("scan", data / "a.nc", "-o", data / "set.json")
    (data / "folder").mkdir()
    path = link(data / "a.nc", data / "link.nc")
    before = everything_in(data)
    for name in "a.nc", "b.nc", "set.json", "folder":
        assert "is not a link" in refusal(data / "a.nc", data / name)
    for options in [], ["--append"]:
        scan = ncref("scan", data / "b.nc", *options, "-o", path, check=False)
        assert "is a link" in scan.stderr
    assert "missing.nc" in refusal(data / "missing.nc", path)
    assert everything_in(data) == before
    with path.open("rb") as old:
        assert_has_days(link(data / "b.nc", path), range(3, 6))
        assert old.read() == before[path]
    assert everything_in(data).keys() == before.keys()


@pytest.mark.skipif(paths.SANITIZERS != "", reason="a sanitizer does not work under strace")
def test_an_ordinary_file_is_not_looked_into(data):
    def calls(*start):
        trace = ("strace", "-f", "-qq", "-P", data / "a.nc", "-e", "trace=openat,read,pread64")
        return len(run(*trace, *start, "ncdump", "-h", data / "a.nc").stderr.splitlines())

    assert calls(paths.NCREF, "run") == calls() > 0


def test_an_ordinary_file_of_a_links_size_does_not_load_the_driver(data):
    os.truncate(data / "a.nc", (data / "a.nc").stat().st_size // 1024 * 1024 + 2045)
    making_calls("opened('a.nc'); assert not driver_is_loaded()", cwd=data)
