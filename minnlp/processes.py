"""The processes that torchrun started, or this one alone. The first, the main one, owns the folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from minnlp.errors import MinnlpError

T = TypeVar("T")
LONGEST_WAIT = timedelta(hours=6)  # the others wait while the main process evaluates


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1

    def replicate(self, module: nn.Module) -> nn.Module:
        """Make backward passes through `module` average their gradients over the processes."""
        return DistributedDataParallel(module) if self.count > 1 else module

    def exchanging(self, replica: nn.Module, now: bool) -> AbstractContextManager[None]:
        """Unless `now`, gradients only add up locally, to be exchanged with a later pass."""
        return (
            replica.no_sync() if isinstance(replica, DistributedDataParallel) and not now else nullcontext()
        )

    def sum(self, *values: float) -> list[float]:
        if self.count == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(totals)
        return totals.tolist()

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This process's part of some work."""
        return items[self.rank :: self.count]

    def gather(self, results: list[T]) -> list[T]:
        """Every process's results for its `share`, back in the order of the items."""
        if self.count == 1:
            return results
        shares: list[list[T]] = [[] for _ in range(self.count)]
        distributed.all_gather_object(shares, results)
        return [shares[index % self.count][index // self.count] for index in range(sum(map(len, shares)))]

    def on_main(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do the work in the main process, and give every process its result or its error."""
        if self.count == 1:
            return work(*arguments)
        outcome: list[Any] = [None]
        if self.rank == 0:
            try:
                outcome[0] = work(*arguments)
            except MinnlpError as error:
                outcome[0] = error
        distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if isinstance(outcome[0], MinnlpError):
            raise outcome[0]
        return outcome[0]


@contextmanager
def join_processes(device: torch.device) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes()
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=LONGEST_WAIT)
    try:
        yield Processes(distributed.get_rank(), distributed.get_world_size())
    finally:
        if ours:
            distributed.destroy_process_group()
