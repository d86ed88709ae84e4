"""tensorstore from a v2 array to a sharded v3 one: SOURCE TARGET STEPS. Prints its seconds."""

import sys
from time import perf_counter

import tensorstore


def main() -> None:
    source_path, target_path, steps = sys.argv[1:]
    blosc = {"cname": "zstd", "clevel": 3, "shuffle": "bitshuffle", "typesize": 4, "blocksize": 0}
    began = perf_counter()
    source = tensorstore.open({"driver": "zarr", "kvstore": f"file://{source_path}/"}).result()
    sharding = {
        "chunk_shape": list(source.chunk_layout.read_chunk.shape),
        "codecs": [{"name": "bytes"}, {"name": "blosc", "configuration": blosc}],
    }
    shard = [int(steps), *source.shape[1:]]
    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shard}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{target_path}/", "metadata": metadata}
    target = tensorstore.open(spec, create=True, dtype=source.dtype, shape=source.shape).result()
    # Without a transaction it would rewrite a shard again and again.
    with tensorstore.Transaction() as transaction:
        target.with_transaction(transaction).write(source).result()
    print(perf_counter() - began)


main()
