"""The engine under pressure: threads, a small total, and requests that fail for good."""

import os
import random

import numpy as np
import pytest

from support.commands import with_driver
from support.paths import built
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

SHAPE = (48, 40, 60)
SEEDS = range(int(os.environ.get("NCREF_CROWDED_SEEDS", 2)))
LAYOUTS = {
    "records": ("<i4", (1, 40, 60), 1),
    "tiles": ("<i4", (5, 16, 25), 1),
    "plain": (">i4", (3, 40, 30), None),
    "contiguous": (">f8", SHAPE, None),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("total", ["40K", "600K", "64M"])
@pytest.mark.parametrize("targets", ["local", "remote", "refusing"])
def test_every_read_is_right_or_an_error(server, targets, total, seed):
    data = server.root / "data"
    refs = {}
    for name, (dtype, chunks, level) in LAYOUTS.items():
        values = np.arange(np.prod(SHAPE), dtype=dtype).reshape(SHAPE)
        target = None if targets == "local" else server.url(data)
        refs |= array_refs(name, values, ("t", "y", "x"), chunks, data, target, level)
    chance = random.Random(seed)
    if targets == "refusing":
        server.hook = lambda request, reply: chance.random() < 0.2 and reply.replace(403)
    result = with_driver(
        built("crowded_reads"),
        write_set(server.root / "set.json", refs),
        seed,
        env={"NCREF_CACHE_TOTAL": total, "NCREF_THREADS": 1 + seed % 4 * 2},
    )
    successes, failures = map(int, result.stdout.split()[:2])
    assert successes > 50
    assert (failures > 0) == (targets == "refusing")
