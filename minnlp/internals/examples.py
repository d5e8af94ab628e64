"""Which prompt each row of a batch holds, for the edits and metrics that differ from prompt to prompt."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from minnlp.errors import UsageError, require
from minnlp.internals.names import axes_of, is_of_tokens_read, position_axis
from minnlp.t5.config import START

Pieces = Callable[[Iterable[int]], list[str]]  # spells out ids, as `t5.pieces` does


@dataclass(frozen=True)
class Example:
    """A prompt's ids and its target's. Whatever is not known, such as an output still to come, is empty."""

    source: Sequence[int] = ()
    target: Sequence[int] = ()
    pieces: Pieces | None = None
    number: int = 0  # its place among the prompts
    count: int | None = None  # of the prompts

    def tokens(self, name: str) -> list[str]:
        """The tokens that label a value's positions, as in `Trace.axes`."""
        if position_axis(name) == "source":
            ids = self.source
        else:
            ids = [START, *self.target][:-1] if is_of_tokens_read(name) else self.target
        if not ids or self.pieces is None:
            raise UsageError(
                f"{name}: words and positions from the end need the whole {position_axis(name)} in advance; "
                "count from 0, or give a target to t5.trace or to an experiment"
            )
        return self.pieces(ids)

    def unpadded(self, name: str) -> tuple[slice, ...]:
        """The index of this example's own part in a padded row of a value."""
        lengths = {"source": len(self.source), "target": len(self.target)}
        return tuple(slice(lengths.get(axis)) for axis in axes_of(name))


class PerPrompt(NamedTuple):
    """One donor, one choice of positions or one answer for each prompt."""

    items: list[Any]
    what: str  # for messages, in the plural


def own(given: Any, example: Example) -> Any:
    """The example's item of a `PerPrompt`. Anything else holds for all examples."""
    if not isinstance(given, PerPrompt):
        return given
    items, what = given
    if example.count is None:
        raise UsageError(
            f"{what} for each prompt need a list of prompts, in t5.trace or in an experiment such as sweep; "
            "elsewhere, make one edit for each prompt"
        )
    require({f"there are {example.count} prompts but {len(items)} {what}": len(items) == example.count})
    return items[example.number]


class Rows(NamedTuple):
    """The examples in order, repeated so many times."""

    examples: Sequence[Example]
    copies: int = 1


rows_in_batch: ContextVar[Rows | None] = ContextVar("rows", default=None)  # unknown in `t5.generate`


@contextmanager
def reading(rows: Rows) -> Iterator[None]:
    """Tell the edits in force what the model reads inside the block."""
    outer = rows_in_batch.set(rows)
    try:
        yield
    finally:
        rows_in_batch.reset(outer)
