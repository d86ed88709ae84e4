"""tensorstore on a Zarr v3 store at a URL, with its concurrency raised and shard indexes cached."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import tensorstore

from benchmark.readers.replay import Read, main

# Without a pool it would fetch a shard's index again for each call.
SETTINGS = {
    "http_request_concurrency": {"limit": 128},
    "cache_pool": {"total_bytes_limit": 64 << 20},
}


@contextmanager
def opened(url: str) -> Iterator[Read]:
    context = tensorstore.Context(SETTINGS)

    @cache
    def array(name: str) -> tensorstore.TensorStore:
        spec = {"driver": "zarr3", "kvstore": f"{url}/{name}/", "recheck_cached_data": False}
        return tensorstore.open(spec, read=True, context=context).result()

    yield lambda loop, index: array(loop.variable)[index].read().result()


main(opened)
