"""Two one-thread Dask workers against one, each a process on the loopback address."""

import os
from collections.abc import Iterator
from functools import partial

from distributed import LocalCluster

from benchmarks.indexing import indexer
from benchmarks.inputs import sample
from benchmarks.timing import Row, compare


def measure() -> Iterator[Row]:
    os.environ["OMP_NUM_THREADS"] = "1"  # For the workers, which inherit it.
    scene = sample(12_288, 9_216).optical
    cluster = partial(LocalCluster, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster(n_workers=2) as two, cluster(n_workers=1) as one:
        pair, single = (indexer(scene, scheduler=each.scheduler_address)[0] for each in (two, one))
        yield compare("Indexing 113 megapixels on two Dask workers", "one worker", pair, single, 3)
