"""Ctrl-C and SIGTERM wait for the end of the step, when there is a consistent state to save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from minnlp.errors import MinnlpError


class TrainingInterrupted(MinnlpError):
    """The run was asked to stop, and has saved its state."""


class StopRequest:
    def __init__(self) -> None:
        self.requested = False
        self._can_wait = True

    def _handle(self, number: int, _frame: object) -> None:
        is_second_ctrl_c = self.requested and number == signal.SIGINT
        self.requested = True
        if is_second_ctrl_c or not self._can_wait:
            self._can_wait = True
            raise KeyboardInterrupt

    @contextmanager
    def listening(self) -> Iterator["StopRequest"]:
        in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set handlers
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """For long work that changes no state: a request ends the block at once."""
        try:
            self._can_wait = False
            yield
        except KeyboardInterrupt:
            self.requested = True
        finally:
            self._can_wait = True
