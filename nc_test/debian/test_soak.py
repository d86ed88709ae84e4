"""Many data sets from a server that fails a fifth of all requests. SOAK_SETS says how many."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import faults, sets
from support.reading import read_all

SHORT_RUN = 30
SET_COUNT = int(os.environ.get("SOAK_SETS", SHORT_RUN))


def make_set(server, number):
    """Uncompressed chunks, spread over several files so that they take several requests."""
    random = np.random.default_rng(number)
    arrays, refs = {}, {}
    for name in "abcde"[: random.integers(2, 6)]:
        shape = random.integers(1, 60, 2).tolist()
        chunks = [int(random.integers(1, length + 1)) for length in shape]
        arrays[name] = random.integers(0, 2**31, shape).astype("i4")
        path = server.root / f"{number}{name}.bin"
        dims = (f"{name}_y", f"{name}_x")
        refs |= sets.array_refs(name, arrays[name], dims, chunks, path, path.name)
    return server.url(sets.write_set(server.root / f"{number}.json", refs)), arrays


def count_exact(batch):
    results, stderr = read_all(*(url for url, _ in batch), timeout=3000)
    assert stderr == ""
    return sum(
        all(np.array_equal(result[name].values, values) for name, values in arrays.items())
        for result, (_, arrays) in zip(results, batch, strict=True)
    )


@pytest.mark.threads
def test_every_set_is_exact(server):
    data_sets = [make_set(server, number) for number in range(SET_COUNT)]
    chosen = dict(faults.PASSING)
    if SET_COUNT <= SHORT_RUN:
        del chosen["no reply"]  # each takes seconds
    server.hook = faults.AtRandom(chosen)
    processes = min(max(SET_COUNT // SHORT_RUN, 1), 8)
    with ThreadPoolExecutor(processes) as pool:
        exact = sum(pool.map(count_exact, (data_sets[i::processes] for i in range(processes))))

    counts = server.hook.counts
    failed = len(server.requests) - counts.pop(None)
    print(f"{exact} of {SET_COUNT} exact; {failed} of {len(server.requests)} requests failed")
    print(dict(counts))
    assert exact == SET_COUNT
    assert failed > len(server.requests) / 10
