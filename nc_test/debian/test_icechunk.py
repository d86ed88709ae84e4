"""Icechunk repositories: those of the corpus, and for what that lacks, those written here."""

import itertools
import json
import os
import random
import sys
import threading

import netCDF4
import numpy as np
import pytest
import zstandard

from support import icechunk, paths
from support.commands import ncref, with_driver
from support.icechunk import Array, Repository, id_text, ints, rectilinear, shard, sharding
from support.icechunk_corpus import SAMPLES, check_corpus, copy_corpus, remap
from support.reading import read_all, read_one
from support.server import Server, etag_of

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "us-east-1"}


def row(*refs, **options):
    """An array with a chunk of one value for each reference."""
    return Array([len(refs)], [1], [{(at,): ref for at, ref in enumerate(refs)}], **options)


def virtual(location, number=0, **condition):
    return {"location": str(location), "offset": 4 * number, "length": 4, **condition}


def values_of(variables):
    """None stands for an error."""
    assert isinstance(variables, dict), variables
    return {
        name: None if isinstance(each.values, Exception) else each.values.tolist()
        for name, each in variables.items()
    }


def info(name, **options):
    return json.loads(ncref("info", "--json", name, **options).stdout)


@pytest.fixture
def versions(tmp_path):
    """In each spec, a repository in which `a` is 1 at the tag, 2 on a branch and 3 on main."""
    for spec in (1, 2):
        repository = Repository(tmp_path / f"r{spec}", spec)
        first = repository.commit({"a": row(repository.native(ints(1)))}, tag="v 1&[é]")
        repository.commit({"a": row(repository.native(ints(2)))}, branch="dap2")
        repository.commit({"a": row(repository.native(ints(3)))})
    return first


@pytest.mark.parametrize("is_remote", [False, True])
def test_corpus(is_remote, corpus, tmp_path, server):
    copy_corpus(corpus, tmp_path / "c")
    check_corpus(tmp_path / "c", server.url("c") if is_remote else tmp_path / "c")


def test_info_and_verify_on_the_corpus(corpus, tmp_path, server):
    copy_corpus(corpus, tmp_path / "c")
    env = remap(tmp_path / "c")
    for name in SAMPLES:
        text = ncref("info", tmp_path / "c" / name, env=env).stdout
        assert "branches: main, my-branch\ntags: it also works!, it works!\n" in text
        # Without a rule, the configuration says where the bucket is. `info` does not go there.
        [target] = info(tmp_path / "c" / name)["targets"]
        assert target["name"].endswith(":4200/testbucket/can_read_old/chunk-1")
    assert "tags: unknown" in ncref("info", server.url("c/test-repo-v1"), env=env).stdout
    assert info(server.url("c/test-repo-v2"), env=env)["branches"] == ["main", "my-branch"]
    ncref("verify", "--deep", tmp_path / "c/virtualizarr-v1/test.icechunk.zarr", env=env)
    ncref("verify", tmp_path / "c/split-repo-v2")
    (tmp_path / "c/can_read_old/chunk-1").unlink()
    result = ncref("verify", tmp_path / "c/test-repo-v2", env=env, check=False)
    assert result.returncode == 1
    assert "chunk-1" in result.stdout + result.stderr


def test_every_way_to_name_a_revision(versions, tmp_path, server):
    endings = {"": 3, "/": 3, "#branch=main": 3, "#branch=dap2": 2, "/#mode=zarr&branch=dap2": 2}
    endings |= {"#tag=v 1%26[é]": 1, f"#snapshot={versions.lower()}": 1}
    places = (tmp_path, f"file://{tmp_path}", server.origin)
    cases = list(itertools.product(places, ("r1", "r2"), endings))
    results, complaints = read_all(*(f"{place}/{name}{end}" for place, name, end in cases))
    assert complaints == ""
    assert list(map(values_of, results)) == [{"a": [endings[end]]} for *_, end in cases]


def test_a_revision_is_never_passed_over(versions, tmp_path, server):
    ncref("copy", tmp_path / "r2", tmp_path / "plain.zarr")
    causes = {
        "plain.zarr#tag=v": "#tag= is for an Icechunk repository",
        "r1#branch=": 'no branch ""',
        "r2#branch=Main": 'no branch "Main"',
        "r2#branch=main&tag=v": "only one branch, tag or snapshot",
        "r2#snapshot=../repo": "has 20 letters and digits",
        "r2#snapshot=" + "Z" * 20: "snapshots/" + "Z" * 20,
    }
    for place in (tmp_path, server.origin):
        results, complaints = read_all(*(f"{place}/{name}" for name in causes))
        assert all(isinstance(each, str) for each in results)
        for line, cause in zip(complaints.splitlines(), causes.values(), strict=True):
            assert cause in line
    (tmp_path / "plain.zarr").rename(tmp_path / "r2#branch=dap2")
    assert values_of(read_one(tmp_path / "r2#branch=dap2")) == {"a": [3]}


@pytest.mark.parametrize("is_remote", [False, True])
def test_verbs_keep_the_revision(is_remote, versions, tmp_path, server):
    place = server.origin if is_remote else tmp_path
    name = f"{place}/r2#tag=v 1%26[é]"
    assert info(name)["snapshot"] == versions
    outputs = [tmp_path / each for each in ("copy.zarr", "set.json", "set.parq", "link.nc")]
    ncref("copy", name, outputs[0])
    ncref("scan", name, "-o", outputs[1])
    ncref("scan", name, "-o", outputs[2])
    ncref("link", name, "-o", outputs[3])
    ncref("verify", name)
    results, complaints = read_all(*outputs, server.url("link.nc"))
    assert complaints == ""
    assert list(map(values_of, results)) == [{"a": [1]}] * 5


@pytest.mark.parametrize("kind", ["native", "inline", "virtual", "dated"])
def test_an_append_takes_a_later_commit(tmp_path, kind):
    repository, along = Repository(tmp_path / "r"), {"dimension_names": ["time"]}
    (tmp_path / "data").write_bytes(ints(*range(10)))
    ref = {
        "native": lambda value: repository.native(ints(value)),
        "inline": ints,
        "virtual": lambda value: virtual(f"file://{tmp_path}/data", value),
        "dated": lambda value: virtual(f"file://{tmp_path}/data", value, time=2**32 - 1),
    }[kind]
    for values, fixed in ([1, 2], "bc"), ([1, 9, 3], "bc"), ([4], "b"):
        arrays = {"a": row(*map(ref, values), metadata=along)}
        arrays["time"] = row(*map(ints, range(len(values))), metadata=along)
        repository.commit(arrays | {name: row(ref(len(values))) for name in fixed})
        ncref("scan", "r", "--append", "--join=time", "-os.json", cwd=tmp_path)
        assert values_of(read_one(tmp_path / "s.json")) == values_of(read_one(tmp_path / "r"))


@pytest.mark.parametrize("has_file", [False, True])
def test_a_commit_changes_a_fixed_variable_unless_a_file_has_it_too(tmp_path, has_file):
    """The set has fingerprints both of that file and of the one that the repository refers to."""
    repository, along = Repository(tmp_path / "r"), {"dimension_names": ["time"]}
    (tmp_path / "data").write_bytes(ints(5))
    with netCDF4.Dataset(tmp_path / "grid.nc", "w") as grid:
        grid.createDimension("x", 1)
        grid.createVariable("x", "i4", ["x"], fill_value=-1)[:] = 1
        grid.createVariable("own", "i4", ["x"])[:] = 1
    ref = virtual(f"file://{tmp_path}/data", 0, time=2**32 - 1)
    arrays = {"a": row(ref, metadata=along), "time": row(ints(0), metadata=along)}
    command = "scan", "r", "--append", "--join=time", "-os.json"
    repository.commit(arrays | {"x": row(ints(1), metadata={"dimension_names": ["x"]})})
    ncref(*command, *["grid.nc"] * has_file, cwd=tmp_path)
    repository.commit(arrays | {"x": row(ints(2), metadata={"dimension_names": ["x"]})})
    assert ncref(*command, cwd=tmp_path, check=False).returncode == has_file
    assert values_of(read_one(tmp_path / "s.json"))["x"] == [1 if has_file else 2]


def test_an_append_takes_a_later_commit_of_a_repository_that_was_made_from_a_set(tmp_path):
    """It has kept that set's fingerprints, which say nothing about its commits."""
    repository, along = Repository(tmp_path / "r"), {"dimension_names": ["time"]}
    (tmp_path / "data").write_bytes(ints(5, 6, 7))
    for count in 2, 3:
        refs = [virtual(f"file://{tmp_path}/data", at, time=2**32 - 1) for at in range(count)]
        times = row(*map(ints, range(count)), metadata=along)
        repository.commit({"a": row(*refs, metadata=along), "time": times})
        ncref("scan", "r", "--append", "--join=time", "-os.json", cwd=tmp_path)
        root = json.loads(json.loads((tmp_path / "s.json").read_text())["refs"][".zattrs"])
        repository.attributes = {"_ncref_targets": root["_ncref_targets"]}
    assert values_of(read_one(tmp_path / "s.json")) == {"a": [5, 6, 7], "time": [0, 1, 2]}


def test_rectilinear_chunks_and_shards(tmp_path):
    repository = Repository(tmp_path / "r")
    chunks = {(0,): ints(0), (1,): repository.native(ints(1, 2, 3)), (2,): ints(4, 5, 6)}
    shards = {(0,): shard([ints(1, 2)]), (1,): repository.native(shard([None, ints(5, 6)]))}
    a = Array([6], [1], [chunks], metadata=rectilinear([1, 3, 3]))
    b = Array([6], [1], [shards], sharding([2]), metadata=rectilinear([2, 4]))
    repository.commit({"a": a, "b": b})
    ncref("copy", "r", "copy.zarr", cwd=tmp_path)
    ncref("scan", "r", "-o", "set.json", cwd=tmp_path)
    ncref("verify", "--deep", "r", cwd=tmp_path)
    for name in ("r", "copy.zarr", "set.json"):
        expected = {"a": [0, 1, 2, 3, 4, 5], "b": [1, 2, -1, -1, 5, 6]}
        assert values_of(read_one(tmp_path / name)) == expected


def test_an_open_repository_stays_at_its_snapshot(tmp_path):
    repository = Repository(tmp_path / "r")
    repository.commit({"a": row(repository.native(ints(1)))})
    before = (tmp_path / "r/repo").read_bytes()
    repository.commit({"a": row(repository.native(ints(2)))})
    (tmp_path / "r/repo").rename(tmp_path / "after")
    (tmp_path / "r/repo").write_bytes(before)
    program = (
        "import netCDF4, os; old = netCDF4.Dataset('r'); os.rename('after', 'r/repo');"
        "print(old['a'][0], netCDF4.Dataset('r')['a'][0])"
    )
    assert with_driver(sys.executable, "-c", program, cwd=tmp_path).stdout == "1 2\n"


def boxes(rng, box):
    """Cuts a box up at random."""
    axis = rng.randrange(len(box))
    start, end = box[axis]
    if end - start < 2 or rng.random() < 0.1:
        return [box]
    cut = rng.randrange(start + 1, end)
    halves = ([*box[:axis], part, *box[axis + 1 :]] for part in ((start, cut), (cut, end)))
    return [each for half in halves for each in boxes(rng, half)]


def test_split_manifests_of_any_shape(tmp_path):
    """Their extents reach past the array, and they have references outside their extents."""
    rng, repository, arrays, expected = random.Random(1), Repository(tmp_path / "r"), {}, {}
    for name in "abcdefghijkl":
        grid = [rng.randint(2, 6) for _ in range(rng.randint(1, 3))]
        values, node, manifests = np.full([n + 1 for n in grid], -1), repository.new_id(8), []
        for box in boxes(rng, [(0, n) for n in values.shape]):
            refs = {tuple(rng.randrange(n) for n in grid): ints(-2)}
            for at in itertools.product(*(range(*each) for each in box)):
                refs.pop(at, None)
                if rng.random() < 0.8:
                    values[at] = rng.randrange(1000)
                    refs[at] = ints(values[at])
            shared = {node: dict(sorted(refs.items())), bytes(8): {(0,): ints(-3)}}
            manifests.append((box, repository.add_manifest(shared)))
        rng.shuffle(manifests)
        arrays[name] = Array(grid, [1] * len(grid), manifests, node_id=node)
        expected[name] = values[tuple(map(slice, grid))].tolist()
    assert max(len(each.manifests) for each in arrays.values()) > 16
    repository.commit(arrays)
    ncref("scan", tmp_path / "r", "-o", tmp_path / "set.json")
    assert values_of(read_one(tmp_path / "r")) == expected
    assert values_of(read_one(tmp_path / "set.json")) == expected


def test_a_first_value_takes_one_manifest(tmp_path, server):
    repository = Repository(tmp_path / "r")
    manifests = [{(at,): repository.native(ints(at))} for at in range(50)]
    repository.commit({"a": Array([50], [1], manifests)})
    program = "import netCDF4, sys; print(netCDF4.Dataset(sys.argv[1])['a'][37])"
    assert with_driver(sys.executable, "-c", program, server.url("r")).stdout == "37\n"
    asked = [each.path.split("/")[2] for each in server.requests if each.path != "/r"]
    assert sorted(asked[:4]) == [".zarray", ".zgroup", ".zmetadata", "zarr.json"]
    assert sorted(asked[4:6]) == ["refs", "repo"]
    assert asked[6:] == ["snapshots", "manifests", "chunks"]

    server.requests.clear()
    ncref("copy", server.url("r"), tmp_path / "store")
    assert sum("/chunks/" in each.path for each in server.requests) == 50
    server.requests.clear()
    read_one(server.url("store"))
    assert not [each for each in server.requests if each.path.endswith(("repo", "ref.json"))]


def hold_until_together(server, count, is_held):
    """Keeps replies back until so many of those requests are under way. The event tells if so."""
    together, held = threading.Event(), []

    def hook(request, _):
        if is_held(request.path):
            held.append(request)
            if len(held) >= count:
                together.set()
            if not together.wait(10):
                server.hook = None

    server.hook = hook
    return together


def test_the_look_for_a_repository_adds_no_round_trip(tmp_path, server):
    Repository(tmp_path / "r").commit({"a": row(ints(1))})
    ncref("scan", tmp_path / "r", "-o", tmp_path / "set.json")
    (tmp_path / "set.json").rename(tmp_path / "set")
    together = hold_until_together(server, 2, lambda path: path in ("/set", "/set/repo"))
    assert values_of(read_one(server.url("set"))) == {"a": [1]}
    assert together.is_set()


def test_a_huge_chunk_does_not_hold_up_small_ones(tmp_path, server):
    repository = Repository(tmp_path / "r")
    refs = {(at,): repository.native(ints(at)) for at in range(4)}
    grid = rectilinear([[1, 4], 10**8])
    repository.commit({"a": Array([4 + 10**8], [1], [refs], metadata=grid)})
    together = hold_until_together(server, 4, lambda path: "/chunks/" in path)
    program = "import netCDF4, sys; print(netCDF4.Dataset(sys.argv[1])['a'][:4])"
    env = {"NCREF_CACHE_TOTAL": "64M"}
    result = with_driver(sys.executable, "-c", program, server.url("r"), env=env)
    assert result.stdout == "[0 1 2 3]\n"
    assert together.is_set()


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="it measures memory")
def test_memory_does_not_grow_with_the_native_chunks_read(tmp_path):
    repository, count = Repository(tmp_path / ("r" * 200) / ("r" * 200)), 40_000
    first = repository.native(ints(1))["id"]
    ids = [repository.new_id() for _ in range(count)]
    chunks = repository.folder / "chunks"
    for each in ids:
        os.link(chunks / id_text(first), chunks / id_text(each))
    repository.commit({"a": row(*({"id": each, "length": 4} for each in ids))})
    program = f"""if True:
        import netCDF4, resource, sys
        a = netCDF4.Dataset(sys.argv[1])["a"]
        for start in range(0, {count}, 2000):
            assert a[start : start + 2000].sum() == 2000
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    env = {"NCREF_CACHE_TOTAL": "8M"}
    result = with_driver(sys.executable, "-c", program, repository.folder, env=env)
    kilobytes = list(map(int, result.stdout.split()))
    assert kilobytes[-1] - kilobytes[9] < 6_000


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="it measures memory")
@pytest.mark.parametrize("has_shards", [False, True])
def test_a_read_through_many_manifests_keeps_to_the_budget(has_shards, tmp_path):
    """Together they inflate to 400 MB."""
    repository, ballast = Repository(tmp_path / "r"), {(0,): bytes(4_000_000)}
    node = repository.new_id(8)
    array = Array([100], [1], node_id=node, **({"codecs": sharding([1])} if has_shards else {}))
    for at in range(100):
        refs = {(at,): repository.native(shard([ints(at)])) if has_shards else ints(at)}
        manifest = repository.add_manifest({node: refs, bytes(8): ballast})
        array.manifests.append(([(at, at + 1)], manifest))
    repository.commit({"a": array})
    env = {"NCREF_CACHE_TOTAL": "32M", "NCREF_THREADS": "2"}
    result = with_driver("time", "--format=%M", "ncdump", "-l", "999", tmp_path / "r", env=env)
    assert ", ".join(map(str, range(100))) in result.stdout
    assert int(result.stderr) < 200_000


@pytest.mark.parametrize("has_shards", [False, True])
def test_manifests_that_are_larger_than_the_cache_are_fetched_once(has_shards, tmp_path, server):
    repository, arrays = Repository(tmp_path / "r"), {}
    for name in "ab":
        codecs = {"codecs": sharding([1])} if has_shards else {}
        array = arrays[name] = Array([20], [1], node_id=repository.new_id(8), **codecs)
        chunks = [shard([ints(at)]) if has_shards else ints(at) for at in range(20)]
        refs = {(at,): repository.native(chunk) for at, chunk in enumerate(chunks)}
        manifest = repository.add_manifest({array.node_id: refs, bytes(8): {(0,): bytes(5 << 20)}})
        array.manifests.append(([(0, 20)], manifest))
    repository.commit(arrays)
    program = """if True:
        import netCDF4, sys
        with netCDF4.Dataset(sys.argv[1]) as file:
            assert all(file[name][at] == at for at in range(20) for name in "ab")"""
    with_driver(sys.executable, "-c", program, server.url("r"), env={"NCREF_CACHE_TOTAL": "4M"})
    assert sum("/manifests/" in each.path for each in server.requests) == 2


@pytest.mark.threads
def test_shards_in_a_tiny_cache_fetch_each_manifest_once(tmp_path, server):
    repository, ballast = Repository(tmp_path / "r"), {(0,): bytes(2_000_000)}
    array = Array([20], [1], codecs=sharding([1]), node_id=repository.new_id(8))
    for at in range(20):
        refs = {array.node_id: {(at,): repository.native(shard([ints(at)]))}, bytes(8): ballast}
        array.manifests.append(([(at, at + 1)], repository.add_manifest(refs)))
    repository.commit({"a": array})
    env = {"NCREF_CACHE_TOTAL": "3M"}
    assert values_of(read_one(server.url("r"), env=env)) == {"a": list(range(20))}
    assert sum("/manifests/" in each.path for each in server.requests) == 20


@pytest.mark.threads
def test_scalars_shards_and_compressed_locations(tmp_path, server):
    repository = Repository(tmp_path / "r", is_compressed=False)
    arrays = {
        "scalar": Array([], [], [{(): ints(7)}]),
        "scalar_at_0": Array([], [], [{(0,): ints(8)}]),
        "unwritten": Array([], []),
        "empty": Array([0], [1]),
    }
    expected = {"scalar": 7, "scalar_at_0": 8, "unwritten": -1, "empty": []}
    for end in ("start", "end"):
        shards = [shard([ints(n), None, ints(n + 1)], end) for n in (10, 20, 30)]
        (tmp_path / end).write_bytes(b"pad" + shards[2] + b"pad")
        far = {"location": server.url(end), "offset": 3, "length": len(shards[2])}
        manifests = [{(0,): shards[0], (1,): repository.native(shards[1], offset=5)}, {(3,): far}]
        arrays[end] = Array([12], [3], manifests, sharding([1], end))
        expected[end] = [10, -1, 11, 20, -1, 21, -1, -1, -1, 30, -1, 31]
    urls = [server.url(f"archive/year {2000 + n}/file.nc") for n in range(200)]
    dictionary, pack = icechunk.location_packer(urls)
    for n in range(3):
        (tmp_path / f"archive/year {2000 + n}").mkdir(parents=True)
        (tmp_path / f"archive/year {2000 + n}/file.nc").write_bytes(ints(40 + n))
    refs = [{"compressed": pack(url), "length": 4} for url in urls[:3]]
    arrays["packed"], expected["packed"] = row(*refs, dictionary=dictionary), [40, 41, 42]
    repository.commit(arrays)
    ncref("copy", server.url("r"), tmp_path / "copy.zarr")
    ncref("scan", server.url("r"), "-o", tmp_path / "set.json")
    ncref("verify", server.url("r"))
    names = tmp_path / "r", server.url("r"), tmp_path / "copy.zarr", tmp_path / "set.json"
    results, complaints = read_all(*names)
    assert complaints == ""
    assert list(map(values_of, results)) == [expected] * len(names)


@pytest.mark.parametrize("spec", [1, 2])
def test_locations(spec, tmp_path, server):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a b%41").write_bytes(ints(*range(8)))
    containers = [
        {"name": "web", "url_prefix": server.url("d/"), "store": {"http": {}}},
        {"name": "bucket", "url_prefix": "s3://b/deep/", "store": {"s3": {}}},
        {"url_prefix": "az://box/", "store": {"azure": {"account": "firm"}}},
        {"url_prefix": "tigris://b/", "store": {"tigris": {}}},
    ]
    name = "a%20b%2541"
    places = ["vcc://web", "vcc://bucket", f"file://{tmp_path}/d", "gcs://b", "tigris://b"]
    repository = Repository(tmp_path / "r", spec, containers)
    arrays = {"a": row(*(virtual(f"{place}/{name}", n) for n, place in enumerate(places)))}
    repository.commit(arrays | {"b": row(virtual("vcc://other/a")), "c": row(virtual("d/a"))})
    repository.commit({"a": row(virtual("az://box/a"), virtual("tigris://b/a"))}, branch="far")
    rules = ",".join(f"{old}={tmp_path}/d/" for old in ("s3://b/deep/", "gcs://b/", "tigris://b/"))
    [found], complaints = read_all(tmp_path / "r", env={"NCREF_REMAP": rules})
    assert values_of(found) == {"a": [0, 1, 2, 3, 4], "b": None, "c": None}
    assert 'the container "other", which' in complaints
    assert '"d/a", is no URL' in complaints
    assert [each["name"] for each in info(f"{tmp_path}/r#branch=far")["targets"]] == [
        "abfs://box@firm.dfs.core.windows.net/a",
        "https://b.t3.storage.dev/a",
    ]


def test_a_changed_or_missing_target_is_an_error(tmp_path, server):
    def target(name, changed_at=1000):
        (tmp_path / name).write_bytes(ints(5))
        os.utime(tmp_path / name, (changed_at, changed_at))
        return server.url(name)

    def etag(name):
        return etag_of((tmp_path / name).stat())

    repository = Repository(tmp_path / "r")
    good = {
        "quoted": virtual(target("a"), etag=etag("a")),
        "bare": virtual(target("b"), etag=etag("b").strip('"')),
        "time": virtual(target("c"), time=1000),
        "local_time": virtual(f"file://{tmp_path}/c", time=1001),
    }
    bad = {
        "other_etag": virtual(target("d"), etag=etag("a")),
        "quoted_twice": virtual(target("d"), etag=f'"{etag("a")}"'),
        "later": virtual(target("e", 1001), time=1000),
        "local_later": virtual(f"file://{tmp_path}/e", time=1000),
        "gone": virtual(server.url("gone")),
        "lost_chunk": {"id": bytes(12), "length": 4},
        "no_bytes": virtual(target("f")) | {"length": 0},
    }
    arrays = {name: row(ref) for name, ref in (good | bad).items()}
    arrays["lost_manifest"] = Array([1], [1], [([(0, 1)], bytes(12))])
    (tmp_path / "shard").write_bytes(shard([None]))
    emptied = {"location": server.url("shard"), "length": 16, "time": 1000}
    arrays["emptied_shard"] = row(emptied, codecs=sharding([1]))
    repository.commit(arrays)
    [found], complaints = read_all(tmp_path / "r", env={"NCREF_STRICT": "off"})
    assert values_of(found) == {name: [5] if name in good else None for name in arrays}
    assert complaints.count("\n") == len(bad) + 2
    for name in ("other_etag", "later", "emptied_shard"):
        repository.commit({"a": arrays[name]})
        for verb, *rest in (["verify"], ["copy", "out.zarr"], ["scan", "-o", "out.json"]):
            assert ncref(verb, "r", *rest, cwd=tmp_path, check=False).returncode == 1, verb
        assert not (tmp_path / "out.zarr").exists()


@pytest.mark.parametrize("changed_at", [0, 100_000, 200_000, 300_000])
def test_a_set_notices_a_change_after_its_scan(changed_at, tmp_path, server):
    """In the head, the first chunk, the middle or the last chunk."""
    content = bytearray(400_000)
    (tmp_path / "f").write_bytes(content)
    os.utime(tmp_path / "f", (1000, 1000))
    refs = [virtual(server.url("f"), at // 4, time=1000) for at in (300_000, 100_000)]
    Repository(tmp_path / "r").commit({"a": row(*refs)})
    ncref("scan", tmp_path / "r", "-o", tmp_path / "set.json")
    (tmp_path / "f").touch()
    assert values_of(read_one(tmp_path / "set.json")) == {"a": [0, 0]}
    content[changed_at] = 1
    (tmp_path / "f").write_bytes(content)
    [found], complaints = read_all(tmp_path / "set.json")
    assert values_of(found) == {"a": None}
    assert "has changed since it was scanned" in complaints


@pytest.mark.parametrize("spec", [1, 2])
def test_keys_go_only_to_the_users_endpoint(spec, tmp_path, server):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/x").write_bytes(ints(5))
    with Server(tmp_path) as theirs:
        store = {"s3_compatible": {"endpoint_url": theirs.origin, "force_path_style": True}}
        repository = Repository(tmp_path / "r", spec, [{"url_prefix": "s3://b/", "store": store}])
        repository.commit({"a": row(virtual("s3://b/x"))})
        for endpoint, is_signed in ((server.origin, False), (theirs.origin, True)):
            theirs.requests.clear()
            env = KEYS | {"AWS_ENDPOINT_URL": endpoint}
            assert values_of(read_one(tmp_path / "r", env=env)) == {"a": [5]}
            assert any("Authorization" in each.headers for each in theirs.requests) == is_signed
            assert "/b/x" in [each.path for each in theirs.requests]
        theirs.requests.clear()
        env = KEYS | {"AWS_ENDPOINT_URL": server.origin, "NCREF_REMAP": "s3://b/=s3://b/"}
        assert values_of(read_one(tmp_path / "r", env=env)) == {"a": [5]}
        assert not theirs.requests


def test_a_remote_repository_names_no_local_file(tmp_path, server):
    (tmp_path / "open").mkdir()
    (tmp_path / "private").write_bytes(ints(5))
    (tmp_path / "open/x").write_bytes(ints(6))
    disk = {"name": "disk", "url_prefix": f"file://{tmp_path}/", "store": {"local_file_system": ""}}
    locations = {
        "direct": f"file://{tmp_path}/private",
        "escaped": f"file://{tmp_path}/%70rivate",
        "by_name": "vcc://disk/private",
        "bare": f"{tmp_path}/private",
        "climbing": "s3://b/%2e%2e/private",
        "allowed": "s3://b/x",
    }
    arrays = {name: row(virtual(location)) for name, location in locations.items()}
    Repository(tmp_path / "r", containers=[disk]).commit(arrays)
    [found], complaints = read_all(
        server.url("r"), env={"NCREF_REMAP": f"s3://b/={tmp_path}/open/"}
    )
    assert values_of(found) == dict.fromkeys(arrays) | {"allowed": [6]}
    assert complaints.count("cannot name a local file") == 3


def test_a_failure_does_not_pass_for_spec_1(tmp_path, server):
    """The repository was migrated, and its old refs are still there."""
    repository = Repository(tmp_path / "r", 1)
    repository.commit({"a": row(ints(1))})
    repository.spec = 2
    repository.commit({"a": row(ints(2))})

    def fail_once(request, reply):
        if request.path == "/r/repo":
            server.hook = None
            reply.replace(503, headers={"Retry-After": "0"})

    server.hook = fail_once
    assert values_of(read_one(server.url("r"))) == {"a": [2]}


def test_bad_repositories_are_refused_with_their_cause(tmp_path):
    causes = {}

    def case(cause, array=None, **options):
        repository = Repository(tmp_path / str(len(causes)), **options)
        causes[repository.folder] = cause
        snapshot = repository.commit({"a": array or row(ints(1))})
        return repository, repository.folder / "snapshots" / snapshot

    case("spec 3, and ncref reads only specs 1 and 2", spec=3)
    case("spec 4")[0].publish(stated_spec=4)
    case("offline: moving")[0].publish(availability=2)
    _, snapshot = case("truncated")
    snapshot.write_bytes(snapshot.read_bytes()[:-9])
    _, snapshot = case("damaged", is_compressed=False)
    snapshot.write_bytes(snapshot.read_bytes()[:-60])
    _, snapshot = case("inflates to more than the limit")
    snapshot.write_bytes(snapshot.read_bytes()[:39] + zstandard.compress(bytes(65 << 20)))
    repository, _ = case("holds another file")
    [manifest] = (repository.folder / "manifests").iterdir()
    (manifest.parent / id_text(repository.add_manifest({}))).replace(manifest)
    case("out of order", Array([2], [1], [{(1,): ints(1), (0,): ints(0)}]))
    case("two manifests", Array([2], [1], [{(0,): ints(1), (1,): ints(1)}, {(1,): ints(2)}]))
    case("damaged", Array([2], [1], [{(0, 0): ints(1)}]))
    case("damaged", row({"inline": ints(1), "id": bytes(12)}))
    case("dictionary of locations is missing", row({"compressed": b"x", "length": 4}))
    case("passes 4096 bytes", row(virtual("s3://b/" + "x" * 4096)))
    many = [{"url_prefix": f"s3://b{n}/", "store": {"s3": {}}} for n in range(1001)]
    case("limit of 1000 containers", containers=many, spec=1)
    results, complaints = read_all(*causes)
    assert all(isinstance(each, str) or values_of(each) == {"a": None} for each in results)
    for line, cause in zip(complaints.splitlines(), causes.values(), strict=True):
        assert cause in line
