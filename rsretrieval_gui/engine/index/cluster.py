"""Extraction on the workers of a Dask scheduler. They read imagery; the client stores shards."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.index.extraction import Advance, Advances, Task, extract_here
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.extractor import Extractor, Model
from rsretrieval_gui.features.heap import keep_freed_memory
from rsretrieval_gui.imagery import check_source
from rsretrieval_gui.imagery.urls import full_url, hold_access

CONNECT_SECONDS = 5

_seen: set[tuple[str, str]] = set()
"""On a worker: the path and fingerprint of each scene that it sees as the client does."""
_loading = Lock()


def extract_on_cluster(address: str, tasks: list[Task]) -> Advances:
    with _connect(address) as client:
        executor, waiting = client.get_executor(pure=False), tasks[::-1]
        running: dict[Future[dict[str, Any]], Task] = {}
        try:
            while waiting or running:
                # Few tasks are in flight, so results can't pile up faster than they are stored.
                threads = sum(client.nthreads().values())
                while waiting and len(running) < 2 * max(1, threads):
                    task = waiting.pop()
                    source = full_url(task.tiler.scene.path)
                    running[executor.submit(_extract_on_worker, task, source)] = task
                where = f" on {address}" + ("" if threads else ", which has no worker yet")
                done, _ = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
                for future in done:
                    task = running.pop(future)
                    yield Advance(task, where=where, **future.result())
                if client.status != "running":
                    raise ConnectionError("the connection was lost")
                if not done:
                    yield Advance(next(iter(running.values())), where=where)
        except RetrievalError:
            raise
        except Exception as error:  # Dask passes on whatever ended a worker or a connection.
            raise RetrievalError(
                f"The cluster at {address} failed: {str(error) or type(error).__name__}. What is "
                "indexed so far is kept."
            ) from error
        finally:
            executor.shutdown(wait=False)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise RetrievalError(
            "Indexing on a cluster needs Dask: install rsretrieval with its 'cluster' extra."
        ) from None
    try:
        get_address_host_port(address)  # A client that fails on the address's form hangs on exit.
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RetrievalError(f"No Dask scheduler answers at {address}.") from error


def _extract_on_worker(task: Task, source: str) -> dict[str, Any]:
    """The fields of one `Advance` that stands for the whole task.

    `source` is the scene's path, or its URL with the secrets that the scene's record lacks.
    """
    hold_access(source)
    scene = task.tiler.scene
    if (scene.path, scene.fingerprint) not in _seen and check_source(scene) != "ok":
        return {
            "problem": f"A worker does not see {scene.path} as this machine does. Every worker "
            "needs the same imagery at the same path."
        }
    _seen.add((scene.path, scene.fingerprint))
    with _loading:
        model, device = _model(task.tiler.extractor)
    advances = list(extract_here(model, device, [task]))
    return {
        "cells": sum(advance.cells for advance in advances),
        "finished": advances[-1].finished,
        "skipped": [message for advance in advances for message in advance.skipped],
        "problem": advances[-1].problem,
    }


@cached(LRUCache(1), key=lambda extractor: extractor.fingerprint)
def _model(extractor: Extractor) -> tuple[Model, Device]:
    """Loaded once for all of a worker's threads, of which Dask starts one for each core."""
    keep_freed_memory()
    device = choose_device()
    return run(extractor.load(device)), device
