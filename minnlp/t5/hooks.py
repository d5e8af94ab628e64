"""Hook points, where the forward pass names its values so that they can be recorded or changed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor, nn

HookFunction = Callable[[str, Tensor], Tensor]  # given a value's name and the value, returns the value to use

# Like torch.no_grad, hooks hold for one thread: others that share the model are not disturbed.
_attached: ContextVar[Mapping["HookPoint", HookFunction] | None] = ContextVar("hooks", default=None)
# One entry for each open `attach` block, in any thread. torch.compile can read a list, but no ContextVar.
_open_blocks: list[None] = []
# False while a hook is attached whose result would depend on how far the batch's rows are padded.
padding_allowed = ContextVar("padding_allowed", default=True)


class HookPoint(nn.Module):
    """`hook("pattern", x)` is just x, unless a function is attached."""

    @property
    def function(self) -> HookFunction | None:
        return (_attached.get() or {}).get(self) if _open_blocks else None

    def forward(self, name: str, x: Tensor) -> Tensor:
        function = self.function
        return function(name, x) if function else x


class Hooked(nn.Module):
    """A module with values worth naming."""

    def __init__(self) -> None:
        super().__init__()
        self.hook = HookPoint()


@contextmanager
def attach(functions: Mapping[HookPoint, HookFunction]) -> Iterator[None]:
    """Inside the block, each function takes the place of whichever was attached to its hook point."""
    outer = _attached.set({**(_attached.get() or {}), **functions})
    _open_blocks.append(None)
    try:
        yield
    finally:
        _open_blocks.pop()
        _attached.reset(outer)
