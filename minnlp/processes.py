"""The processes that torchrun started, or this one alone. The first, the main one, owns the folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from minnlp.errors import MinnlpError

T = TypeVar("T")
LONGEST_WAIT = timedelta(hours=6)  # the others wait while the main process evaluates


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1
    # In both, None stands for PyTorch's default group.
    cpu_group: "distributed.ProcessGroup | None" = None  # for numbers and Python objects
    weight_group: "distributed.ProcessGroup | None" = None  # for weights and gradients

    def broadcast_weights(self, model: nn.Module) -> None:
        """Give every process the main one's weights."""
        if self.count > 1:
            for tensor in model.state_dict().values():
                distributed.broadcast(tensor, 0, self.weight_group)

    def sum_gradients(self, model: nn.Module) -> None:
        """All-reduce the gradients.

        DistributedDataParallel does this during the backward pass, and so a process that runs out of
        memory there could not try again without leaving the others waiting.
        """
        if self.count == 1:
            return
        transfers = []
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            if weight.grad is None:  # another process may have used it
                weight.grad = torch.zeros_like(weight)
            transfers.append(distributed.all_reduce(weight.grad, group=self.weight_group, async_op=True))
        for transfer in transfers:
            transfer.wait()

    def sum(self, *values: float) -> list[float]:
        if self.count == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(totals, group=self.cpu_group)
        return totals.tolist()

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This process's part of some work."""
        return items[self.rank :: self.count]

    def gather(self, results: list[T]) -> list[T]:
        """Every process's results for its `share`, back in the order of the items."""
        if self.count == 1:
            return results
        shares: list[list[T]] = [[] for _ in range(self.count)]
        distributed.all_gather_object(shares, results, group=self.cpu_group)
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
        distributed.broadcast_object_list(outcome, group=self.cpu_group, device=torch.device("cpu"))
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
    with ExitStack() as groups:
        if distributed.is_initialized():
            # The caller's group may be NCCL's, which takes no CPU tensors and waits only ten minutes.
            cpu_group = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
        else:
            distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
            cpu_group = None
        groups.callback(distributed.destroy_process_group, cpu_group)
        if gpu_group := nccl_group(device, cpu_group):
            groups.callback(distributed.destroy_process_group, gpu_group)
        yield Processes(
            distributed.get_rank(), distributed.get_world_size(), cpu_group, gpu_group or cpu_group
        )


def nccl_group(
    device: torch.device, cpu_group: "distributed.ProcessGroup | None"
) -> "distributed.ProcessGroup | None":
    """NCCL is quicker than gloo between GPUs, but Windows lacks it, and it refuses to share a GPU."""
    can_use_nccl = device.type == "cuda" and distributed.is_nccl_available()
    own_gpu = str(torch.cuda.get_device_properties(device).uuid) if can_use_nccl else None
    gpus: list[str | None] = [None] * distributed.get_world_size()
    distributed.all_gather_object(gpus, own_gpu, group=cpu_group)
    if None in gpus or len(set(gpus)) < len(gpus):
        return None
    return distributed.new_group(backend="nccl", timeout=LONGEST_WAIT)
