"""Stores from the writer behind nc_create: other readers, and a real S3 server on a bad day."""

import random
import threading
from contextlib import suppress

import numpy as np
import pytest
import xarray
import zarr

from support.puts import RandomProgram, Writer, are_equal
from support.relay import FAULTS, Relay
from support.tensorstore_check import TensorstoreCheck

SHARDS = {"NCREF_WRITE_SHARDS": "t=4,y=all,x=24", "NCREF_CACHE_TOTAL": "32K"}


def arrays_in(store, **options):
    """As zarr-python shows them, or None if it cannot open the store."""
    try:
        root = zarr.open_consolidated(str(store), mode="r", zarr_format=3, **options)
    except FileNotFoundError:
        return None
    members = root.members(max_depth=None)
    return {path: node[...] for path, node in members if isinstance(node, zarr.Array)}


def test_other_readers_find_the_same_values(tmp_path):
    tensorstore = TensorstoreCheck()
    for seed, settings in enumerate([{}, {}, SHARDS, SHARDS]):
        store = tmp_path / f"{seed}.zarr"
        with Writer(store, settings) as writer:
            program = RandomProgram(writer, seed)
            for _ in range(100):
                program.step()
            if seed % 2:
                writer.sync()
                writer.kill()
        model = writer.model()
        assert are_equal(arrays_in(store), model)
        groups = xarray.open_groups(
            store, engine="zarr", mask_and_scale=False, concat_characters=False
        )
        found = {
            f"{path}/{name}".lstrip("/"): variable.values
            for path, group in groups.items()
            for name, variable in group.variables.items()
        }
        np.testing.assert_equal(found, model)
        for path, values in model.items():
            tensorstore.expect(store, path, values)
    tensorstore.run(least_count=10)


@pytest.mark.parametrize("settings", [{}, SHARDS], ids=["chunks", "shards"])
def test_a_fifth_of_the_uploads_fail(minio, settings):
    store = f"s3://bucket/rough-{len(settings)}.zarr"
    with Relay(minio, FAULTS) as relay, Writer(store, relay.env | settings) as writer:
        program = RandomProgram(writer, 1)
        for _ in range(30):
            program.step()
    assert len(relay.spoiled) > 1
    assert are_equal(arrays_in(store, storage_options=minio.options), writer.model())


def test_a_killed_program_leaves_a_sync_or_nothing(minio):
    """Each program replaces what the one before has left."""
    store = "s3://bucket/killed.zarr"
    for seed in range(8):
        chance, synced = random.Random(seed), []
        with Writer(store, minio.env | (SHARDS if seed % 2 else {}), clobbers=True) as writer:
            t, x = writer.dim("t"), writer.dim("x", 500)
            v, time = writer.var("v", "f4", (t, x), (2, 100)), writer.var("t", "f8", [t])
            killer, doomed_step = threading.Timer(chance.random() / 20, writer.kill), seed + 1
            with suppress(BrokenPipeError):
                for step in range(10_000):
                    if step == doomed_step:
                        killer.start()
                    writer.put(time, [step], [step])
                    writer.put(v, (step, 0), np.full((1, 500), step + seed))
                    if seed % 4 == 3:
                        writer.put(v, (0, 0), np.full((1, 500), -step))
                    if step % 3 == 2:
                        synced.append(writer.model())
                        writer.sync()
                        del synced[:-1]
            killer.join()
        found = arrays_in(store, storage_options=minio.options)
        if found is None:
            assert seed % 4 == 3 or doomed_step < 3
        else:
            assert any(are_equal(found, model) for model in synced)
