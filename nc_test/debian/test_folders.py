"""How folders are recognised and walked."""

import html
import json
from urllib.parse import quote

import pytest
import zarr

from support import nczarr
from support.commands import with_driver
from support.reading import read_all, read_one

VALUES = {"a b&é": [1, 2, 3], "g/inner": [4.5], "g/h/deep": [6, 7]}


@pytest.fixture
def store(tmp_path):
    """Not consolidated, and with what else people keep in such a folder."""
    root = zarr.open_group(str(tmp_path / "store"), mode="w")
    for name, values in VALUES.items():
        root.array(name, values, chunks=2).attrs["note"] = name
    root.create_group("empty")
    (tmp_path / "store/README").write_text("not an array")
    (tmp_path / "store/notes").mkdir()
    return tmp_path / "store"


def assert_is_whole(variables):
    assert isinstance(variables, dict), variables
    assert {name: each.values.tolist() for name, each in variables.items()} == VALUES
    assert [each.attributes["note"] for each in variables.values()] == list(variables)


def test_every_way_to_name_a_store(store, server):
    zarr.consolidate_metadata(str(store))
    local = [store, f"{store}/", store / ".zgroup", f"file://{store}#mode=zarr,file"]
    remote = [server.url("store") + end for end in ("", "/", "/.zmetadata", "?k=v", "#mode=zarr")]
    results, complaints = read_all(*local, *remote)
    assert complaints == ""
    for variables in results:
        assert_is_whole(variables)


def test_the_limit_on_a_path(tmp_path):
    root = zarr.open_group(str(tmp_path / "store"), mode="w")
    root.array("g/" * 63 + "v", [1])
    assert list(read_one(tmp_path / "store")) == ["g/" * 63 + "v"]
    root.array("g/" * 64 + "v", [1])
    assert "limit of 64 names" in read_all(tmp_path / "store")[1]


def test_a_lone_array(store, server):
    (store.parent / "all.zarr").symlink_to(store)
    results, _ = read_all(store / "g/inner", server.url("all.zarr/g/inner"))
    assert [[each.values.tolist() for each in found.values()] for found in results] == [[[4.5]]] * 2


def test_stale_consolidated_metadata_does_not_shorten_a_local_array(store):
    zarr.consolidate_metadata(str(store))
    zarr.open_group(str(store))["g/inner"].append([5.5])
    assert read_one(store)["g/inner"].values.tolist() == [4.5, 5.5]


def test_documents_as_editors_save_them(store, server):
    zarr.consolidate_metadata(str(store))
    for path in store.rglob(".z*"):
        text = json.dumps(
            json.loads(path.read_text()), indent=2, sort_keys=True, ensure_ascii=False
        )
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    for variables in read_all(store, server.url("store"))[0]:
        assert_is_whole(variables)


def test_index_pages_stand_in_for_a_listing(store, server):
    def list_folders(request, reply):
        folder = server.root / request.path.lstrip("/")
        if folder.is_dir():
            links = ["../", "?C=N;O=D", "/elsewhere/"]
            links += [quote(each.name, "&") + "/" * each.is_dir() for each in folder.iterdir()]
            page = "".join(f'<a href="{html.escape(link)}">x</a>' for link in links)
            reply.replace(200, f"<html>{page}</html>".encode(), {"Content-Type": "text/html"})

    server.hook = list_folders
    assert_is_whole(read_one(server.url("store")))


@pytest.mark.parametrize("status", [200, 403, 404])
def test_a_server_that_lists_nothing_gets_advice(status, store, server):
    page = b'<html><a href="about">Welcome</a></html>'
    server.hook = lambda request, reply: request.path == "/store/" and reply.replace(status, page)
    [failure], complaints = read_all(server.url("store"))
    assert isinstance(failure, str)
    assert "no consolidated metadata" in complaints


@pytest.mark.parametrize("name", ["store", "store.zarr"])
@pytest.mark.parametrize("status", [200, 403])
def test_other_answers_for_the_root_documents_that_a_store_lacks(name, status, store, server):
    def disguise(request, reply):
        if reply.status == 404:
            reply.replace(status, b"<html>Sorry</html>")

    zarr.consolidate_metadata(str(store))
    (store.parent / "store.zarr").symlink_to(store)
    server.hook = disguise
    assert_is_whole(read_one(server.url(name)))


def test_a_name_without_a_suffix_is_first_taken_for_a_store(store, server):
    zarr.consolidate_metadata(str(store))
    assert_is_whole(read_one(server.url("store")))
    assert "/store" not in {request.path for request in server.requests}
    (store.parent / "store.v1").symlink_to(store)
    assert_is_whole(read_one(server.url("store.v1")))


def test_a_passing_failure_does_not_hide_consolidated_metadata(store, server):
    def fail_once(request, reply):
        if [each for each in server.requests if each.path == "/store/.zmetadata"] == [request]:
            reply.replace(503)

    zarr.consolidate_metadata(str(store))
    server.hook = fail_once
    assert_is_whole(read_one(server.url("store")))


@pytest.mark.parametrize("status", [403, 404, 500])
def test_only_a_missing_key_is_an_absent_chunk(status, store, server):
    zarr.consolidate_metadata(str(store))
    server.hook = lambda request, reply: request.path.endswith("é/1") and reply.replace(status)
    [variables], complaints = read_all(server.url("store"), env={"NCREF_RETRY_SECONDS": 0})
    values = variables["a b&é"].values
    if status == 404:
        assert values.tolist() == [1, 2, 0]
    else:
        assert isinstance(values, Exception)
        assert str(status) in complaints


def test_damage_is_named_by_its_key(store):
    (store / "g/inner/0").write_bytes(b"damaged")
    assert "g/inner/0: blosc" in read_all(store)[1]
    (store / "g/h/deep/.zarray").write_text("{")
    assert '"g/h/deep/.zarray"' in read_all(store)[1]


def test_a_missing_store_is_reported_and_another_folder_is_the_hosts(tmp_path, server):
    assert "there is no zarr.json" in read_all(server.url("gone.zarr"))[1]
    assert read_all(tmp_path) == read_all(tmp_path, with_ncref=False)


def test_stores_of_debians_nczarr(tmp_path, server):
    nczarr.check_host("/usr", tmp_path, server)


@pytest.mark.parametrize("engine", ["fastparquet", "pyarrow"])
def test_the_parquet_pairs_of_the_corpus(engine, corpus):
    [source] = corpus.glob("data/*/coads_climatology.*")
    variables = read_one(corpus / f"pairs/coads_climatology.{engine}.parq")
    expected = read_one(source, with_ncref=False)
    assert variables.keys() == expected.keys()
    for name, variable in expected.items():
        assert variables[name].values.tolist() == variable.values.tolist()


def test_the_parquet_store_of_the_corpus(corpus):
    """Its targets are on public hosts, so it is only opened."""
    header = with_driver("ncdump", "-h", corpus / "refs/wrf_pythia.parq").stdout
    documents = json.loads((corpus / "refs/wrf_pythia.parq/.zmetadata").read_text())["metadata"]
    names = [key.removesuffix("/.zarray") for key in documents if key.endswith("/.zarray")]
    assert names
    assert all(f" {name}(" in header for name in names)


def test_a_group_may_be_a_link(store, tmp_path):
    (store / "g").rename(tmp_path / "elsewhere")
    (store / "g").symlink_to(tmp_path / "elsewhere")
    assert_is_whole(read_one(store))


def test_a_chunk_that_is_rewritten_while_the_store_is_open_is_an_error(tmp_path):
    array = zarr.open_group(str(tmp_path / "s.zarr")).array("v", range(1, 9), chunks=4)
    array.attrs["_ARRAY_DIMENSIONS"] = ["x"]
    program = (
        "import netCDF4, shutil\n"
        "v = netCDF4.Dataset('s.zarr')['v']\n"
        "v.set_var_chunk_cache(1)\n"
        "print(v[0], v[4])\n"
        "shutil.move('s.zarr/v/1', 's.zarr/v/0')\n"
        "print(v[1])\n"
    )
    result = with_driver("/usr/bin/python3", "-c", program, cwd=tmp_path, check=False)
    assert result.stdout == "1 5\n"
    assert "changed while it was open" in result.stderr
