"""What `ncref copy` writes, as netCDF programs read it back, and what that costs the source."""

import base64
import json
from collections import Counter

import netCDF4
import numpy as np
import pytest
import zarr
from numcodecs import Blosc

from support import archive, paths, samples
from support.commands import ncref, run
from support.copying import (
    contents,
    copy,
    is_chunk,
    metadata,
    refusal,
    write_holes,
    write_noise,
    written,
)
from support.reading import read_all, read_one
from support.scanning import assert_same_dump, assert_same_values, refs_of, scan

pytestmark = pytest.mark.in_memory

BLOSC = ("--codec", "blosc-zstd:3:bitshuffle")


def values_of(variables):
    return {name: variable.values for name, variable in variables.items()}


@pytest.mark.parametrize(
    "write",
    [
        samples.write_climate,
        lambda path: samples.write_climate(path, file_format="NETCDF3_CLASSIC"),
        samples.write_every_type,
    ],
)
def test_header_and_values_come_back(tmp_path, write):
    source = write(tmp_path / "source.nc")
    copy(source, tmp_path / "v2.zarr", "--zarr", "2")
    copy(tmp_path / "v2.zarr", tmp_path / "v3.zarr")
    copy(source, tmp_path / "direct.zarr")
    for name in "v2", "v3", "direct":
        assert_same_dump(source, tmp_path / f"{name}.zarr")


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(3))
def test_any_slice_chunks_shards_and_memory(tmp_path, seed):
    rng = np.random.default_rng(seed)
    source = samples.write_random(tmp_path / "source.nc", seed)
    [original], _ = read_all(source, with_ncref=False)
    lengths = {
        dim: length
        for variable in original.values()
        for dim, length in zip(variable.dimensions, np.shape(variable.values), strict=True)
    }

    def option(name, values):
        return f"--{name}=" + ",".join(f"{dim}={value}" for dim, value in values.items())

    def some_lengths(least_share):
        return {
            dim: rng.integers(-(-length // least_share), length + 3)
            for dim, length in lengths.items()
            if rng.random() < 0.6
        }

    targets, expected = [], []
    codecs = ("zstd", "none", "gzip:1", "zlib:4:shuffle", "zlib", "blosc-lz4", "zlib::shuffle")
    for number, codec in enumerate(codecs):
        cuts = {
            dim: sorted(rng.choice(length + 1, 2, replace=False))
            for dim, length in lengths.items()
            if rng.random() < 0.3
        }
        options = [
            f"--codec={codec}",
            option("slice", {d: f"{a}:{b}" for d, (a, b) in cuts.items()}),
        ]
        if number < 5:
            options.append(option("chunks", some_lengths(4)))
        options.append("--zarr=2" if number % 3 == 1 else option("shards", some_lengths(3)))
        settings = {"NCREF_CACHE_TOTAL": rng.choice(["64K", "1M", "1G"])}
        settings["NCREF_THREADS"] = rng.integers(1, 5)
        targets.append(tmp_path / f"{number}.zarr")
        copy(source, targets[-1], *options, env=settings)
        expected.append(
            {
                name: np.asarray(each.values)[
                    tuple(slice(*cuts.get(dim, [None])) for dim in each.dimensions)
                ]
                for name, each in original.items()
            }
        )
    for variables, values in zip(read_all(*targets)[0], expected, strict=True):
        assert_same_values(variables, values)


def test_segments_become_one_array(tmp_path):
    years = [
        archive.write_file(tmp_path / "a.nc", range(7), chunk=2, shuffle=False),
        archive.write_file(tmp_path / "b.nc", range(7, 12), chunk=2, shuffle=False),
        archive.write_file(tmp_path / "c.nc", range(12, 20), chunk=2, shuffle=False),
        archive.write_file(tmp_path / "d.nc", range(20, 23), chunk=3),
    ]
    archive.join(tmp_path, *years)
    assert any("_ncref_segments" in key for key in refs_of(tmp_path / "joined.json"))
    for memory in "1K", "1G":
        target = tmp_path / f"{memory}.zarr"
        copy(tmp_path / "joined.json", target, "--zarr=2", env={"NCREF_CACHE_TOTAL": memory})
        assert sorted(zarr.open_consolidated(str(target))) == ["lat", "tas", "time"]
        np.testing.assert_array_equal(zarr.open(str(target))["tas"], archive.own_values(years))


def test_chunks_pass_through_where_every_reader_has_their_codec(tmp_path):
    source = tmp_path / "source.nc"
    write_noise(source, zlib=True, shuffle=False, complevel=7)
    whole = source.read_bytes()

    def passed(name, *options):
        copy(source, tmp_path / name, *options)
        chunks = [data for key, data in contents(tmp_path / name).items() if is_chunk(key)]
        return len(chunks), sum(data in whole for data in chunks)

    assert passed("v2", "--zarr=2") == (40, 40)
    assert metadata(tmp_path / "v2", "v")["compressor"] == {"id": "zlib", "level": 7}
    assert passed("part", "--zarr=2", "--slice=t=5:15") == (10, 10)
    assert passed("asked", "--codec=zlib") == (40, 40)
    assert passed("other-level", "--codec=zlib:0") == (40, 0)
    assert passed("v3") == (40, 0)
    assert [codec["name"] for codec in metadata(tmp_path / "v3", "v")["codecs"]] == [
        "bytes",
        "blosc",
    ]


def test_a_slice_holds_nothing_from_beyond_its_end(tmp_path):
    zarr.array(np.arange(1, 41), chunks=10, compressor=Blosc(), store=str(tmp_path / "source"))
    copy(tmp_path / "source", tmp_path / "part", "--zarr=2", "--slice=0=10:25")
    last = np.frombuffer(Blosc().decode((tmp_path / "part/1").read_bytes()), "i8")
    assert last.tolist() == [21, 22, 23, 24, 25, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("version", [2, 3])
def test_the_default_codec_suits_the_type(tmp_path, version):
    wanted = {"i1": (2, "bitshuffle"), "u2": (2, "shuffle"), "f4": (1, "shuffle")}
    wanted |= {"f8": (1, "shuffle"), "S1": None}
    source, target = tmp_path / "source.nc", tmp_path / "copy.zarr"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("x", 1003)
        for number, dtype in enumerate(wanted):
            values = (np.arange(1003) % 7).astype(dtype)
            file.createVariable(f"v{number}", dtype, "x")[:] = values
    copy(source, target, f"--zarr={version}")
    assert_same_dump(source, target)
    for number, blosc in enumerate(wanted.values()):
        array = metadata(target, f"v{number}")
        if version == 2:
            name, settings = array["compressor"]["id"], array["compressor"]
        else:
            name, settings = array["codecs"][-1]["name"], array["codecs"][-1]["configuration"]
        assert name == ("blosc" if blosc else "zstd")
        if blosc:
            level, shuffle = blosc
            shuffle = shuffle if version == 3 else getattr(Blosc, shuffle.upper())
            assert (settings["clevel"], settings["shuffle"]) == (level, shuffle)


@pytest.mark.parametrize(("length", "codec"), [(2**28, "blosc"), (2**29, "zstd")])
def test_a_chunk_that_is_too_large_for_blosc_gets_zstd(tmp_path, length, codec):
    zarr.create((0, length), chunks=(1, 2**20), dtype="f4", store=str(tmp_path / "source"))
    copy(tmp_path / "source", tmp_path / "copy", "--chunks=1=all")
    assert metadata(tmp_path / "copy", "")["codecs"][-1]["name"] == codec


def test_the_default_is_no_larger_than_netcdf4s_deflate(tmp_path):
    source, deflated = tmp_path / "source.nc", tmp_path / "deflated.nc"
    waves = 280 + 20 * np.sin(np.arange(360 * 720) / 999)
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("x", waves.size)
        file.createVariable("v", "f4", "x")[:] = np.random.default_rng(0).normal(waves, 0.3)
    run("nccopy", "-d1", "-s", source, deflated)
    copy(deflated, tmp_path / "copy.zarr")
    assert sum(map(len, contents(tmp_path / "copy.zarr").values())) < deflated.stat().st_size


def test_a_shard_is_its_chunks_in_order_and_an_index(tmp_path):
    compressor = Blosc("zstd", 3, Blosc.BITSHUFFLE)
    values = np.random.default_rng(0).random((700, 1000), "f4")
    source = zarr.array(
        values, chunks=(10, 1000), compressor=compressor, store=str(tmp_path / "v2")
    )
    stored = [source.store[f"{number}.0"] for number in range(70)]
    for name, rows, per_shard in ("small", 25, 3), ("streamed", 600, 60), ("whole", "all", 70):
        copy(tmp_path / "v2", tmp_path / name, f"--shards=0={rows}")
        grid = metadata(tmp_path / name, "")["chunk_grid"]["configuration"]
        assert grid == {"chunk_shape": [10 * per_shard, 1000]}
        for number, first in enumerate(range(0, 70, per_shard)):
            shard = (tmp_path / name / f"c/{number}/0").read_bytes()
            assert shard[: -16 * per_shard - 4] == b"".join(stored[first : first + per_shard])
        np.testing.assert_array_equal(read_one(tmp_path / name)[name].values, values)


@pytest.mark.parametrize(
    ("options", "memory", "most_reads"),
    [
        (["--chunks=t=64,y=8,x=8"], "1G", 1),
        (["--chunks=t=7,y=50", "--slice=t=3:60"], "1G", 1),
        (["--chunks=t=8,y=16,x=16", "--shards=t=64,y=64,x=64"], "1G", 1),
        # Half of the memory is for blocks, so the 4 MiB need at least two.
        (["--chunks=t=64,y=8,x=8"], "6M", 2),
    ],
)
def test_rechunking_reads_each_chunk_as_seldom_as_it_can(
    tmp_path, server, options, memory, most_reads
):
    write_noise(tmp_path / "source.nc", (64, 128, 128), (2, 128, 128), zlib=True)
    scan(server.url("source.nc"), tmp_path)
    chunks = [ref for key, ref in refs_of(tmp_path / "set.json").items() if is_chunk(key)]
    server.requests.clear()
    copy(tmp_path / "set.json", tmp_path / "out", *options, env={"NCREF_CACHE_TOTAL": memory})
    reads = Counter(
        offset
        for request in server.requests
        for _, offset, size in chunks
        if request.range[0] <= offset + size // 2 <= request.range[1]
    )
    assert 0 < max(reads.values()) <= most_reads


def test_a_subset_has_its_coordinates_and_touches_only_its_files(tmp_path, server):
    names = ("tas", "pr")
    for year in range(4):
        days = np.arange(10) + 10 * year
        archive.write_file(tmp_path / f"{year}.nc", days, names, bounds=True)
    archive.join(tmp_path, *(server.url(f"{year}.nc") for year in range(4)))
    server.requests.clear()
    copy(tmp_path / "joined.json", tmp_path / "out", "--vars=pr", "--slice=time=15:22, lat=1:")
    assert {request.path for request in server.requests} == {"/1.nc", "/2.nc"}
    variables = values_of(read_one(tmp_path / "out"))
    assert sorted(variables) == ["lat", "pr", "time", "time_bnds"]
    np.testing.assert_array_equal(variables["pr"], archive.field(range(15, 22), 1000)[:, 1:])
    np.testing.assert_array_equal(variables["time"], range(15, 22))
    assert list(variables["lat"]) == [20, 30]


def test_variables_are_chosen_by_name_path_or_group(tmp_path):
    source = samples.write_every_type(tmp_path / "source.nc")
    copy(source, tmp_path / "a", "--vars=n_f4,/outer/inner/m_i2")
    assert sorted(read_one(tmp_path / "a")) == ["n_f4", "outer/inner/m_i2"]
    copy(source, tmp_path / "b", "--vars=outer", "--drop=m_str")
    assert {name[:-2] for name in read_one(tmp_path / "b")} == {"outer/inner/m_"}


def test_unchunked_variables_get_chunks_of_a_useful_size(tmp_path):
    with netCDF4.Dataset(tmp_path / "source.nc", "w", format="NETCDF3_64BIT_OFFSET") as file:
        for name, length in ("time", None), ("y", 2100), ("x", 2100):
            file.createDimension(name, length)
        file.createVariable("large", "f4", ("y", "x"))[-1] = np.arange(2100)
        file.createVariable("time", "f8", "time")[:] = np.arange(500)
    copy(tmp_path / "source.nc", tmp_path / "out", "--zarr=2")
    assert metadata(tmp_path / "out", "large")["chunks"] == [420, 2100]
    assert metadata(tmp_path / "out", "time")["chunks"] == [500]
    assert list(zarr.open(str(tmp_path / "out"))["large"][-1]) == list(range(2100))


def test_nested_attributes_of_a_set_stay_json(tmp_path):
    refs = refs_of(scan(samples.write_climate(tmp_path / "source.nc"), tmp_path))
    nested = {"levels": [{"path": "0"}, [1, 2]], "flag": None}
    refs[".zattrs"] = json.dumps(json.loads(refs[".zattrs"]) | {"layout": nested})
    (tmp_path / "set.json").write_text(json.dumps(refs))
    copy(tmp_path / "set.json", tmp_path / "out")
    assert metadata(tmp_path / "out", "")["attributes"]["layout"] == nested


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="sanitizers keep freed memory")
@pytest.mark.parametrize("options", [["--shards=t=all"], ["--chunks=t=all,y=16,x=16", *BLOSC]])
def test_memory_stays_within_the_setting(tmp_path, options):
    """Twice the memory passes through, as the same chunk again and again."""
    write_noise(tmp_path / "source.nc", (1, 256, 256), (1, 256, 256), zlib=True, shuffle=False)
    refs = refs_of(scan(tmp_path / "source.nc", tmp_path))

    def peak_bytes(steps):
        array = json.loads(refs["v/.zarray"]) | {"shape": [steps, 256, 256]}
        more = {f"v/{step}.0.0": refs["v/0.0.0"] for step in range(steps)}
        (tmp_path / "set.json").write_text(json.dumps(refs | more | {"v/.zarray": array}))
        command = (paths.NCREF, "copy", tmp_path / "set.json", tmp_path / "out", "--overwrite")
        settings = {"NCREF_CACHE_TOTAL": "32M", "NCREF_THREADS": 2}
        return 1024 * int(run("time", "-f%M", *command, *options, env=settings).stderr)

    assert peak_bytes(256) - peak_bytes(1) < 32 << 20


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("--zarr=4", 2, "2 or 3"),
        ("--chunks=time=0", 2, "above 0"),
        ("--chunks=time=1,time=2", 2, "twice"),
        ("--chunks=tiem=2", 1, "a dimension tiem"),
        ("--shards=1,2,3,4", 1, "4 dimensions"),
        ("--zarr=2 --shards=time=2", 2, "needs Zarr v3"),
        ("--slice=time=3:3", 2, "before END"),
        ("--slice=time=2:7", 1, "whose length is 6"),
        ("--codec=blosc", 2, "blosc-zstd"),
        ("--codec=gzip:10", 2, "from 0 to 9"),
        ("--codec=zstd:3:bitshuffle", 2, "noshuffle or shuffle"),
        ("--vars=tas,nothing", 1, "no variable nothing"),
    ],
)
def test_wrong_options_are_named_before_anything_is_written(tmp_path, option, status, message):
    source = samples.write_climate(tmp_path / "source.nc")
    assert message in refusal(source, tmp_path / "out", *option.split(), status=status)
    assert not (tmp_path / "out").exists()


def test_a_damaged_source_gives_no_store(tmp_path):
    write_noise(tmp_path / "source.nc", zlib=True)
    _, offset, _ = refs_of(scan(tmp_path / "source.nc", tmp_path))["v/30.0.0"]
    with open(tmp_path / "source.nc", "r+b") as file:
        file.seek(offset + 100)
        file.write(b"damage")
    assert "chunk 30.0.0" in refusal(tmp_path / "source.nc", tmp_path / "out")
    assert ncref("info", tmp_path / "out", check=False).returncode == 1


@pytest.mark.parametrize(
    ("options", "memory", "gaps"),
    [
        (["--zarr=2"], "1G", [[3, 9], [20, 1], [39, 1]]),
        (["--chunks=x=512"], "1G", [[6, 18], [40, 2], [78, 2]]),
        (["--codec=none"], "1G", [[3, 9], [39, 1]]),
        (["--shards=t=4"], "1G", [[1, 2]]),
        (["--shards=t=4"], "16K", [[1, 2]]),
        (["--shards=t=20"], "1G", None),
    ],
)
def test_an_array_records_which_objects_were_written(tmp_path, options, memory, gaps):
    source = write_holes(tmp_path / "source.nc")
    copy(source, tmp_path / "out", *options, env={"NCREF_CACHE_TOTAL": memory})
    record = written(tmp_path / "out", "v")
    assert (record["shape"], record.get("except")) == ([40, 1024], gaps)


def test_a_record_is_not_carried_over_and_stays_short_with_many_gaps(tmp_path):
    root = zarr.open_group(str(tmp_path / "source"), mode="w")
    root.array("v", np.arange(8194, dtype="i2") % 2, fill_value=0)
    root["v"].attrs["_ncref_written"] = {"shape": [8194]}
    copy(tmp_path / "source", tmp_path / "all", "--chunks=1", "--zarr=2")
    bits = base64.b64decode(written(tmp_path / "all", "v")["bits"])
    files = [(tmp_path / f"all/v/{number}").exists() for number in range(8194)]
    assert np.unpackbits(np.frombuffer(bits, "u1"), bitorder="little")[:8194].tolist() == files
    copy(tmp_path / "source", tmp_path / "most", "--chunks=1", "--slice=0=:32")
    assert written(tmp_path / "most", "v")["except"] == [[2 * n, 1] for n in range(16)]
    assert metadata(tmp_path / "most", "v")["attributes"].keys() <= {"_FillValue"}
    copy(tmp_path / "source/v", tmp_path / "alone", "--slice=0=:10")
    record = metadata(tmp_path / "alone", "")["attributes"]["_ncref_written"]
    assert record == {"shape": [10], "chunks": [8194]}
