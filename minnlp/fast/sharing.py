"""Deals work out to the processes that `torchrun` starts, and collects it in order."""

import os
from datetime import timedelta
from typing import Self, TypeVar

from torch import distributed

Item = TypeVar("Item")


class Team:
    """Without torchrun, a team of one."""

    def __enter__(self) -> Self:
        self.size = int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.size > 1 else 0
        self.leads = self.rank == 0
        if self.size > 1:  # only text travels, so gloo serves GPUs too
            distributed.init_process_group("gloo", timeout=timedelta(hours=6))
        return self

    def __exit__(self, *_: object) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def share(self, items: list[Item]) -> list[Item]:
        return items[self.rank :: self.size]

    def gather(self, results: list[Item]) -> list[Item]:
        """Everyone's results in the order of the items, for the leader. The others get none."""
        if self.size == 1:
            return results
        shares: list[list[Item]] = [[] for _ in range(self.size)]
        distributed.gather_object(results, shares if self.leads else None)
        return [shares[index % self.size][index // self.size] for index in range(sum(map(len, shares)))]
