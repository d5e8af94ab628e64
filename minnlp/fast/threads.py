"""Gives each core a batch of its own, rather than a slice of every operation.

Many of a step's operations are too small to split, and a split one waits for its slowest core:
with one core busy elsewhere, that is several times as slow. torch releases the GIL while it computes.
"""

import queue
import threading
from collections.abc import Iterator, Sequence
from typing import TypeVar

import torch

Item = TypeVar("Item")
_changing_threads = threading.Lock()


def in_threads(runs: Sequence[Iterator[Item]]) -> Iterator[Item]:
    """Run each iterator in a thread with its share of torch's threads, and yield items as they come."""
    if len(runs) == 1:
        yield from runs[0]
        return
    results: queue.SimpleQueue[Item | Exception] = queue.SimpleQueue()
    stop, threads = threading.Event(), torch.get_num_threads()

    def work(run: Iterator[Item]) -> None:
        try:
            use_threads_here(max(1, threads // len(runs)))
            for item in run:
                results.put(item)
                if stop.is_set():
                    break
            results.put(StopIteration())
        except Exception as error:
            results.put(error)

    workers = [threading.Thread(target=work, args=[run]) for run in runs]
    for worker in workers:
        worker.start()
    try:
        for _ in workers:
            while not isinstance(result := results.get(), Exception):
                yield result
            if not isinstance(result, StopIteration):
                raise result
    finally:
        stop.set()
        for worker in workers:
            worker.join()


def use_threads_here(count: int) -> None:
    """torch's setting holds for the calling thread, but is also inherited by new ones: undo that part."""
    with _changing_threads:
        inherited = torch.get_num_threads()
        torch.set_num_threads(count)
        restorer = threading.Thread(target=torch.set_num_threads, args=[inherited])
        restorer.start()
        restorer.join()
