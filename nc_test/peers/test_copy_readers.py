"""zarr-python, xarray and tensorstore read copies equal to their sources, locally and from S3."""

import random
from functools import cache

import netCDF4
import numpy as np
import pytest
import s3fs
import scipy.io
import xarray
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, GzipCodec, ZstdCodec

from support import samples
from support.commands import ncref, with_driver
from support.copying import (
    MARKER,
    Killer,
    contents,
    copy,
    metadata,
    race_copies,
    refusal,
    write_noise,
)
from support.minio import KEY_ID, SECRET, running_minio
from support.reading import read_all
from support.relay import FAULTS, Relay
from support.tensorstore_check import TensorstoreCheck

pytestmark = [pytest.mark.in_memory, pytest.mark.filterwarnings("ignore")]

VARIANTS = [
    ["--zarr=2"],
    ["--zarr=2", "--chunks=time=4,lat=2", "--codec=blosc-lz4:5:shuffle"],
    [],
    ["--shards=time=3,lon=all", "--codec=blosc-zstd:3:bitshuffle"],
    ["--shards=lat=all", "--chunks=lat=4", "--codec=gzip:1"],
]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        s3fs.S3FileSystem(**server.options).mkdir("bucket")
        keys = tmp_path_factory.mktemp("keys") / "credentials"
        keys.write_text(f"[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n")
        server.kvstore = {
            "driver": "s3",
            "bucket": "bucket",
            "endpoint": server.origin,
            "aws_region": server.env["AWS_REGION"],
            # Any search for other credentials stays on loopback.
            "aws_credentials": {"filename": str(keys), "metadata_endpoint": server.origin},
        }
        yield server


@cache
def variables_of(source):
    return read_all(source, with_ncref=False)[0][0]


def assert_all_read_alike(copies, s3=None):
    """`copies` has pairs of a netCDF file and a store."""
    tensorstore = TensorstoreCheck(s3)
    for source, store in copies:
        store = str(store)
        options = {"storage_options": s3.options} if s3 else {}
        root = zarr.open_consolidated(store, mode="r", **options)
        for name, variable in variables_of(source).items():
            array = root[name]
            np.testing.assert_array_equal(array[...], variable.values, name)
            tensorstore.expect(store, name, variable.values, root.metadata.zarr_format)
        xarray.testing.assert_identical(
            xarray.open_datatree(store, engine="zarr", consolidated=True, **options).load(),
            xarray.open_datatree(source).load(),
        )
    tensorstore.run()


def test_local_copies(tmp_path):
    climate = samples.write_climate(tmp_path / "climate.nc")
    jobs = [(climate, options) for options in VARIANTS]
    jobs.append((samples.write_climate(tmp_path / "classic.nc", 0, "NETCDF3_CLASSIC"), []))
    for options in ["--zarr=2"], ["--shards=n=4,m=4", "--chunks=n=2,m=2"]:
        jobs.append((samples.write_every_type(tmp_path / "types.nc"), options))
    for options in ["--zarr=2"], []:
        jobs.append((samples.write_random(tmp_path / "random.nc", 1), options))
    for number, (source, options) in enumerate(jobs):
        copy(source, tmp_path / f"{number}.zarr", *options)
    assert_all_read_alike((job[0], tmp_path / f"{n}.zarr") for n, job in enumerate(jobs))


@pytest.mark.parametrize("version", ["2", "3"])
def test_xarray_can_save_a_copy_as_netcdf(tmp_path, version):
    values = write_noise(tmp_path / "source.nc", (2, 32, 32))
    copy(tmp_path / "source.nc", tmp_path / "out", "--zarr", version)
    xarray.open_zarr(tmp_path / "out").to_netcdf(tmp_path / "saved.nc")
    np.testing.assert_array_equal(xarray.load_dataset(tmp_path / "saved.nc").v, values)


def test_attributes_that_json_lacks_keep_no_reader_out(tmp_path):
    source = tmp_path / "source.nc"
    write_noise(source, (2, 32, 32))
    with netCDF4.Dataset(source, "a") as file:
        file["v"].setncatts(
            {"missing_value": np.float32("nan"), "limits": [-np.inf, 1, np.inf], "odd": -np.nan}
        )
    copy(source, tmp_path / "2", "--zarr=2")
    copy(source, tmp_path / "3")
    copy(tmp_path / "2", tmp_path / "2to3")
    copy(tmp_path / "3", tmp_path / "3to2", "--zarr=2")
    stores = [tmp_path / name for name in ("2", "3", "2to3", "3to2")]
    assert_all_read_alike((source, store) for store in stores)
    headers = {with_driver("ncdump", "-hn", "same", path).stdout for path in (source, *stores)}
    assert len(headers) == 1


def test_a_fill_value_of_another_type_keeps_no_reader_out_and_masks_nothing_more(tmp_path):
    source = tmp_path / "source.nc"
    fills = [("f", b"-9"), ("h", np.float32("nan")), ("h", np.float32(1.5)), ("h", np.float64(-9))]
    with scipy.io.netcdf_file(source, "w") as file:
        file.createDimension("x", 3)
        for number, (kind, fill) in enumerate(fills):
            variable = file.createVariable(f"v{number}", kind, ("x",))
            variable[:], variable._FillValue = [1, -9, 0], fill
    copy(source, tmp_path / "out")
    xarray.testing.assert_equal(xarray.open_zarr(tmp_path / "out"), xarray.load_dataset(source))
    stores = source, tmp_path / "out"
    assert len({with_driver("ncdump", "-hn", "same", path).stdout for path in stores}) == 1


@pytest.mark.parametrize(("old", "new"), [(2, 3), (3, 2)])
def test_complex_numbers_stay_masked_in_the_other_format(tmp_path, old, new):
    data = xarray.Dataset({name: ("x", np.array([1j, np.nan, 0], name)) for name in ("c8", "c16")})
    encoding = {name: {"_FillValue": -9.5 + 2j, "chunks": [1]} for name in data}
    data.to_zarr(tmp_path / "source", zarr_format=old, encoding=encoding)
    copy(tmp_path / "source", tmp_path / "out", f"--zarr={new}")
    xarray.testing.assert_identical(xarray.open_zarr(tmp_path / "out").load(), data)


def test_holes_read_as_in_the_source_and_cost_nothing_where_they_can(tmp_path):
    with netCDF4.Dataset(tmp_path / "source.nc", "w") as file:
        file.createDimension("x", 100)
        storage = {"chunksizes": [10], "zlib": True, "shuffle": False}
        file.createVariable("masked", "i2", "x", fill_value=-1, **storage)[:5] = 0
        file.createVariable("plain", "i2", "x", **storage)[:5] = 0
    for version in "2", "3":
        copy(tmp_path / "source.nc", tmp_path / version, "--zarr", version)
    assert_all_read_alike((tmp_path / "source.nc", tmp_path / version) for version in "23")
    assert len(contents(tmp_path / "3/plain/c")) == len(list(tmp_path.glob("2/masked/[0-9]"))) == 1


def test_s3_with_a_fifth_of_the_uploads_failing(tmp_path, s3):
    climate = samples.write_climate(tmp_path / "climate.nc")
    write_noise(tmp_path / "large.nc", (72, 256, 256), (1, 256, 256))
    jobs = [(climate, VARIANTS[0]), (climate, VARIANTS[3])]
    jobs.append((tmp_path / "large.nc", ["--shards=t=70", "--codec=none"]))
    with Relay(s3, FAULTS) as relay:
        for number, (source, options) in enumerate(jobs):
            copy(source, f"s3://bucket/faults{number}", *options, env=relay.env)
    assert relay.spoiled == set(FAULTS)
    assert any("partNumber=3" in request.target for request in relay.requests)
    assert_all_read_alike(((job[0], f"s3://bucket/faults{n}") for n, job in enumerate(jobs)), s3)


def kill_until_done(killer, counts, most_requests, *command, env):
    """Returns how often it was killed. A kill may also come when only the exit is left."""
    chance = random.Random(1)
    for kills in range(100):
        if not killer.copy(chance.randint(1, most_requests), counts, *command, env=env):
            return kills
        if ncref("info", command[1], env=env, check=False).returncode == 0:
            return kills + 1
    raise AssertionError("the copy makes no progress")


def changes_the_store(request):
    return request.method != "GET" and "ncref-lock" not in request.path


def test_s3_after_kills_at_random_moments(tmp_path, s3):
    write_noise(tmp_path / "old.nc", (20, 32, 32), seed=1)
    write_noise(tmp_path / "source.nc", (60, 32, 32))
    copy(tmp_path / "old.nc", "s3://bucket/killed", "--shards=t=2", env=s3.env)
    command = (tmp_path / "source.nc", "s3://bucket/killed", "--overwrite", "--shards=t=2")
    with Relay(s3) as relay:
        killer = Killer(relay)
        env = relay.env | {"NCREF_CONNECTIONS": 4, "NCREF_CACHE_TOTAL": "256K"}
        assert killer.copy(2, changes_the_store, *command, env=env)
        assert kill_until_done(killer, changes_the_store, 8, *command, env=env) > 2
    assert_all_read_alike([command[:2]], s3)


def test_copies_that_start_together_on_s3_never_mix(tmp_path, s3):
    race_copies(tmp_path, "s3://bucket/race", s3.env, rounds=4)


def test_s3_waits_for_the_lock_of_another_machine_until_it_is_renewed(tmp_path, s3):
    write_noise(tmp_path / "source.nc", (2, 32, 32))
    files = s3fs.S3FileSystem(**s3.options)

    def renew(*_):
        files.pipe("bucket/locked/ncref-lock-1-2-3-4", b"ncref-lock-1-2-3-4")

    renew()
    with Relay(s3) as relay:
        relay.hook = lambda request, _: request.method == "DELETE" and renew()
        complaint = refusal(tmp_path / "source.nc", "s3://bucket/locked", env=relay.env)
    assert "waiting up to" in complaint and "another copy is writing" in complaint


def test_s3_keeps_no_parts_of_a_killed_upload(tmp_path, s3):
    write_noise(tmp_path / "source.nc", (40, 256, 256), (1, 256, 256))
    command = (tmp_path / "source.nc", "s3://bucket/in parts", "--shards=t=all", "--codec=none")
    files = s3fs.S3FileSystem(**s3.options)

    def uploads(key):
        return files.call_s3("list_multipart_uploads", Bucket="bucket", Prefix=key).get("Uploads")

    files.call_s3("create_multipart_upload", Bucket="bucket", Key="in parts2/v/c/0")
    with Relay(s3) as relay:
        killer = Killer(relay)
        env = relay.env | {"NCREF_CACHE_TOTAL": "8M"}
        assert killer.copy(1, lambda request: "partNumber" in request.target, *command, env=env)
    assert uploads("in parts/v/c/0/0/0")
    ncref("copy", *command, env=s3.env)
    assert not uploads("in parts/v/c/0/0/0")
    assert uploads("in parts2/v/c/0")


@pytest.mark.parametrize("options", [["--zarr=2"], ["--shards=t=6"]])
def test_a_folder_after_kills_at_random_moments(tmp_path, server, options):
    write_noise(tmp_path / "source.nc", (120, 32, 32), zlib=True)
    ncref("scan", server.url("source.nc"), "-o", tmp_path / "set.json")
    killer = Killer(server)
    command = (tmp_path / "set.json", tmp_path / "out", *options)
    env = {"NCREF_CACHE_TOTAL": "256K"}
    assert kill_until_done(killer, lambda _: True, 50, *command, env=env) > 1
    copy(tmp_path / "source.nc", tmp_path / "fresh", *options)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
    assert MARKER not in contents(tmp_path / "out")
    assert_all_read_alike([(tmp_path / "source.nc", tmp_path / "out")])


def write_image(path, version):
    """An OME-Zarr pyramid, and arrays of the types that netCDF lacks, all with a hole."""
    root = zarr.open_group(path, mode="w", zarr_format=version)
    levels = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1.0, 0.5]}]}]
    root.attrs.update(multiscales=[{"version": "0.4", "datasets": levels}], ok=True, none=None)
    numbers = np.arange(120).reshape(10, 12)
    arrays = {
        "0": (numbers.astype("u2"), 0),
        "labels/-odd name": (numbers.astype(">i4" if version == 2 else "i4"), 7),
        "bool": (numbers % 3 == 0, True),
        "half": (numbers.astype("f2"), np.nan),
        "complex": (numbers * (1 + 2j), 0j),
        "date": (numbers.astype("M8[s]"), np.datetime64("NaT")),
        "span": (numbers.astype("m8[10ms]"), np.timedelta64(5, "10ms")),
        "bytes": (numbers.astype("S3"), b""),
        "wide": (numbers.astype("U3"), ""),
        "text": (numbers.astype(np.dtypes.StringDType()), "none"),
    }
    for name, (values, fill) in arrays.items():
        array = root.create_array(
            name, shape=values.shape, dtype=values.dtype, chunks=(4, 5), fill_value=fill
        )
        array[4:] = values[4:]
        array.attrs["nested"] = {"list": [1, [2.5, "x"]]}
    root.create_array("scalar", data=np.array(1.5))
    root.create_array("empty", shape=(0, 3), dtype="f4", fill_value=0)
    return root


@pytest.mark.parametrize("old", [2, 3])
@pytest.mark.parametrize(
    "options", [["--zarr=2"], ["--shards=0=8,1=12"], ["--zarr=2", "--chunks=3,7", "--codec=zlib"]]
)
def test_what_netcdf_lacks_survives(tmp_path, old, options):
    source = write_image(tmp_path / "source", old)
    copy(tmp_path / "source", tmp_path / "out", *options)
    target = zarr.open_consolidated(tmp_path / "out", mode="r")
    members = dict(source.members(max_depth=None))
    assert sorted(dict(target.members(max_depth=None))) == sorted(members)
    assert {k: v for k, v in target.attrs.items() if k[:7] != "_ncref_"} == dict(source.attrs)
    for name, array in members.items():
        if isinstance(array, zarr.Array):
            copied = target[name]
            np.testing.assert_array_equal(copied[...], array[...], name)
            assert copied.dtype.name == array.dtype.name
            if array.ndim == 2:
                assert set(copied.attrs) - set(array.attrs) <= {"_FillValue", "_ncref_written"}
                assert copied.attrs.get("nested") == array.attrs.get("nested")
                assert str(copied.fill_value) == str(array.fill_value)
                assert "dimension_names" not in metadata(tmp_path / "out", name)
                assert (copied.shards is not None) == options[0].startswith("--shards")
    copy(tmp_path / "out", tmp_path / "source", "--overwrite")


def test_xarray_stores_change_format_and_keep_their_meaning(tmp_path):
    data = xarray.load_dataset(samples.write_climate(tmp_path / "climate.nc"))
    data["label"] = ("lat", [f"row {row}" for row in range(9)])
    data["is_sea"] = data.land == 0
    for old, new in (2, 3), (3, 2):
        data.drop_encoding().to_zarr(
            tmp_path / f"from{old}",
            zarr_format=old,
            encoding={"pr": {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -5}},
        )
        copy(tmp_path / f"from{old}", tmp_path / f"to{new}", f"--zarr={new}")
        stores = (tmp_path / f"from{old}", tmp_path / f"to{new}")
        xarray.testing.assert_identical(*(xarray.open_zarr(store).load() for store in stores))
        dumps = [with_driver("ncdump", "-n", "same", store).stdout for store in stores]
        assert dumps[0] == dumps[1]


def test_shards_and_codecs_stay_unless_told_otherwise(tmp_path):
    values = np.arange(400, dtype="f4").reshape(20, 20)
    root = zarr.open_group(tmp_path / "source", mode="w")
    for name, codec in ("a", BloscCodec(cname="lz4hc", clevel=2)), ("b", GzipCodec(level=3)):
        root.create_array(name, data=values, chunks=(4, 4), shards=(8, 12), compressors=codec)
    copy(tmp_path / "source", tmp_path / "out")
    copy(tmp_path / "source", tmp_path / "part", "--slice=0=5:,1=4:9")
    for name, array in root.arrays():
        copied = zarr.open_array(tmp_path / "out" / name)
        assert (copied.shards, copied.compressors) == (array.shards, array.compressors)
        np.testing.assert_array_equal(copied[:], values)
        np.testing.assert_array_equal(zarr.open_array(tmp_path / "part" / name)[:], values[5:, 4:9])


@pytest.mark.parametrize("shards", [None, (400,)])
def test_a_chunk_that_fails_its_crc32c_does_not_pass_through(tmp_path, shards):
    storage = {"chunks": (100,), "shards": shards, "compressors": [ZstdCodec(), Crc32cCodec()]}
    zarr.create_array(tmp_path / "source", data=np.random.default_rng(0).random(400), **storage)
    copy(tmp_path / "source", tmp_path / "good")
    data = bytearray((tmp_path / "source/c/0").read_bytes())
    data[400] ^= 1
    (tmp_path / "source/c/0").write_bytes(data)
    assert "checksum does not match" in refusal(tmp_path / "source", tmp_path / "bad")


def test_records_stay_within_their_format(tmp_path):
    values = np.array([(1, 2.5), (3, 4.5), (5, 6.5)], [("a", "i1"), ("b", "f4")])
    zarr.open_group(tmp_path / "source", mode="w", zarr_format=2).create_array("r", data=values)
    assert "use --zarr 2" in refusal(tmp_path / "source", tmp_path / "out")
    copy(tmp_path / "source", tmp_path / "out", "--zarr=2", "--chunks=2")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "out/r")[:], values)
