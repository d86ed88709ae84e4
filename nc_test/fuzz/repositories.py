"""python3 -m fuzz.repositories FOLDER writes Icechunk repositories for seeds.py.

Each is named by its spec and a revision. Most are not compressed, so mutations reach their tables.
"""

import itertools
import sys
from pathlib import Path

from support.icechunk import Array, Repository, ints, location_packer, shard, sharding

STORE = {"s3_compatible": {"endpoint_url": "https://sandbox", "force_path_style": True}}
CONTAINERS = [{"name": "c", "url_prefix": "s3://data.zarr/", "store": STORE}]


def write(folder, spec, is_compressed):
    repository = Repository(folder, spec, CONTAINERS, is_compressed)
    repository.put("0", ints(1, 2))
    dictionary, pack = location_packer([f"s3://data.zarr/{n}" for n in range(300)])
    virtual = {
        (0,): {"location": "vcc://c/0", "length": 4},
        (1,): {"compressed": pack("s3://data.zarr/0"), "offset": 4, "length": 4},
        (5,): {"location": "az://a/b", "length": 4, "etag": "e", "time": 1},  # it is never read
    }
    split = [{(0, 0): ints(1), (1, 0): repository.native(ints(2))}, {(1, 1): ints(3)}]
    shards = [{(0,): repository.native(shard([ints(1), None]))}]
    arrays = {
        "g/split": Array([2, 2], [1, 1], split),
        "scalar": Array([], [], [{(): ints(4)}]),
        "sharded": Array([4], [2], shards, sharding([1])),
        "virtual": Array([12], [1], [virtual], dictionary=dictionary),
    }
    repository.commit(arrays, tag="t")


if __name__ == "__main__":
    for spec, revision in itertools.product((1, 2), ("", "#tag=t", "#branch=main")):
        write(Path(sys.argv[1]) / f"{spec}{revision}", spec, "branch" in revision)
