"""Lines in and lines out, a window at a time, so that memory does not grow with the input."""

import argparse
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from minnlp.data.output import check_output
from minnlp.data.text import MAX_LINE_LENGTH, NOT_UTF8, read_lines
from minnlp.errors import require
from minnlp.translation.formats import MAX_CHARACTERS

WINDOW_LINES = 4096  # the more lines are sorted by length together, the fuller the batches
WINDOW_CHARACTERS = 1_000_000
PATIENCE = 0.05  # seconds to wait for more of a pipe before answering what has come


class OptionalTextFormatter(argparse.RawTextHelpFormatter):
    """argparse shows an argument with nargs="+" as required, even when it is not."""

    def _format_args(self, action: argparse.Action, default_metavar: str) -> str:
        if action.dest == "text":
            return f"[{action.metavar} ...]"
        return super()._format_args(action, default_metavar)


def add_line_options(
    parser: argparse.ArgumentParser, name: str, file: str = "UTF-8 text, one input to a line"
) -> None:
    parser.formatter_class = OptionalTextFormatter
    help = "with none, and no -i, standard input is read"
    # With nargs="*", an option between a command's DIR and its texts would end the texts.
    parser.add_argument(
        "text", nargs="+", default=[], type=typed_text, metavar=name, help=help
    ).required = False
    parser.add_argument("-i", "--input", metavar="FILE", help=file)
    parser.add_argument("-o", "--output", metavar="FILE", help="written whole or not at all")


def typed_text(text: str) -> str:
    if NOT_UTF8.search(text):  # bytes that the locale's encoding could not read
        raise argparse.ArgumentTypeError("not text in this terminal's encoding; give it in a UTF-8 file")
    return text


def input_path(args: argparse.Namespace) -> str | None:
    """The file of `add_line_options`, once checked against the other options. None if there is none."""
    require(
        {
            "give text or -i FILE, not both": not (args.text and args.input),
            "the name of a file is empty": "" not in (args.input, args.output),  # as an unset $FILE is
        }
    )
    check_output(args.output, args.input)
    return None if args.input == "-" else args.input


class Input:
    def __init__(self, args: argparse.Namespace, by_lines: bool = True) -> None:
        self.by_lines = by_lines  # a document is read whole instead
        self.texts: list[str] = args.text
        self.path = input_path(args)
        self.name = self.path or ("arguments" if self.texts else "standard input")
        self.is_stream = not self.texts and (
            self.path is None or Path(self.path).is_fifo() or self.path == "/dev/stdin"
        )
        # Reading a file through once finds its faults before any work is done.
        self.count = None if self.is_stream else sum(1 for _ in self._lines())

    def _lines(self) -> Iterable[str]:
        return self.texts or read_lines(self.path, MAX_LINE_LENGTH if self.by_lines else MAX_CHARACTERS)

    def windows(self, may_continue: Callable[[str], bool] = lambda _: False) -> Iterator[list[str]]:
        """A full window waits for a line that ends its sentence, but not for long."""
        window: list[str] = []
        size = 0
        for line in with_pauses(self._lines()) if self.is_stream else self._lines():
            if line is not None:
                window.append(line)
                size += len(line)
            fullness = max(len(window) / WINDOW_LINES, size / WINDOW_CHARACTERS)
            if window and (line is None or fullness >= 1.25 or (fullness >= 1 and not may_continue(line))):
                yield window
                window, size = [], 0
        if window:
            yield window


def with_pauses(lines: Iterable[str]) -> Iterator[str | None]:
    """Yield None whenever the lines stop coming, as they do from a keyboard or from `tail -f`."""
    arrived: queue.Queue[str | Exception] = queue.Queue(maxsize=256)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            item = arrived.get(timeout=PATIENCE)
        except queue.Empty:
            yield None
            continue
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            yield None  # answer the good lines first
            raise item
        yield item
