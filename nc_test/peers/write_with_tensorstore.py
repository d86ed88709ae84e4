"""Writes seeded random arrays into the group at argv[1], and what it reads back into argv[2].

It runs in the environment that has tensorstore."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import tensorstore

TYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"]
COMPRESSORS = [
    {"name": "gzip", "configuration": {"level": 1}},
    {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
    {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 1}},
    {"name": "crc32c"},
]


def random_bytes_codec(rng):
    return {"name": "bytes", "configuration": {"endian": rng.choice(["little", "big"])}}


def random_codecs(rng, chunk, depth):
    """Transposes, byte orders and shards within shards, at random."""
    codecs = []
    # tensorstore itself fails on a transpose before a shard.
    for _ in range(rng.choice([0, 0, 1, 2]) if depth == 0 else 0):
        order = rng.sample(range(len(chunk)), len(chunk))
        codecs.append({"name": "transpose", "configuration": {"order": order}})
        chunk = [chunk[axis] for axis in order]
    if depth == 0:
        return [*codecs, random_bytes_codec(rng), *rng.sample(COMPRESSORS, rng.randrange(3))]
    inner = [rng.choice([n for n in range(1, size + 1) if size % n == 0]) for size in chunk]
    sharding = {
        "chunk_shape": inner,
        "codecs": random_codecs(rng, inner, depth - 1),
        "index_codecs": [random_bytes_codec(rng), *[{"name": "crc32c"}] * rng.randrange(2)],
        "index_location": rng.choice(["start", "end"]),
    }
    return [*codecs, {"name": "sharding_indexed", "configuration": sharding}]


def write_array(rng, folder):
    shape = [rng.randrange(1, 14) for _ in range(rng.randrange(1, 4))]
    chunk = [rng.choice([2, 4, 6, 8]) for _ in shape]
    data_type = rng.choice(TYPES)
    metadata = {
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {
            "name": rng.choice(["default", "v2"]),
            "configuration": {"separator": rng.choice("./")},
        },
        "fill_value": True if data_type == "bool" else rng.randrange(100),
        "codecs": random_codecs(rng, chunk, rng.randrange(3)),
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{folder}/", "metadata": metadata}
    context = tensorstore.Context({"file_io_sync": False})
    array = tensorstore.open(spec, create=True, context=context).result()
    window = tuple(slice(rng.randrange(size) // 2, size) for size in shape)
    values = np.random.default_rng(rng.randrange(1000)).integers(0, 120, shape)
    array[window] = (values % 2 if data_type == "bool" else values).astype(data_type)[window]
    return array.read().result()


def main():
    store, results = map(Path, sys.argv[1:])
    store.mkdir()
    (store / "zarr.json").write_text(json.dumps({"zarr_format": 3, "node_type": "group"}))
    rng = random.Random(6)
    np.savez(results, **{f"v{i}": write_array(rng, store / f"v{i}") for i in range(60)})


main()
