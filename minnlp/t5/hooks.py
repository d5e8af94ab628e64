"""Where the forward pass names its intermediate values, so that they can be recorded or changed."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar

from torch import Tensor, nn

Listener = Callable[[str, Tensor], Tensor]

# Like torch.no_grad, listening holds for one thread: others that share the model are not disturbed.
listeners: ContextVar[Mapping["HookPoint", Listener] | None] = ContextVar("listeners", default=None)
# False while a listener is at work whose result would depend on how long the batch's rows are padded.
padding_allowed = ContextVar("padding_allowed", default=True)


class HookPoint(nn.Module):
    """`tap("pattern", x)` is just x, unless someone is listening."""

    @property
    def function(self) -> Listener | None:
        return (listeners.get() or {}).get(self)

    def forward(self, name: str, x: Tensor) -> Tensor:
        listener = self.function
        return listener(name, x) if listener else x


class Hooked(nn.Module):
    """A module with values worth naming."""

    def __init__(self) -> None:
        super().__init__()
        self.hook = HookPoint()
