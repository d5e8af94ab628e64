"""Picks the command, and turns every ordinary failure into one line and an exit status.

A command is a module here with `add_arguments(parser)` and `run(args)`. Its docstring is its help,
and it imports torch only inside `run`.
"""

import argparse
import errno
import gc
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.version import VERSION

COMMANDS = {
    "translate": "translate text or a file",
    "generate": "run T5 on any prompt",
    "score": "BLEU and chrF of a translation",
    "verify": "check that a model behaves as it does in transformers",
    "download": "copy a model into weights/, for use with no network",
    "finetune": "train T5 on pairs of texts",
    "pretrain": "train T5 to fill gaps in plain text",
    "classifier": "train, evaluate and run a text classifier",
    "tagger": "train, evaluate and run a tagger of parts of speech, chunks or entities",
    "roles": "train, evaluate and run a semantic role labeller",
    "inspect": "write a page that shows what T5 does with a sentence",
    "course": "list, build and grade assignments",
}


def build_parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="minnlp", epilog='example: minnlp translate "Hello." --to de')
    parser.add_argument("--version", action="version", version=f"minnlp {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawTextHelpFormatter)
        if name in chosen:
            module = import_module(f"minnlp.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def report(kind: str, message: object) -> None:
    print(f"minnlp: {kind}: {message}", file=sys.stderr)


def replace_closed_streams() -> None:
    """After `<&-` or `>&-`, Python has None for the stream, and `print` would lose the results silently.

    The null device, opened the wrong way round, fails only if the command does use the stream.
    """
    for name, mode, access in [
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ]:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def discard_output() -> None:
    """Python would complain again when it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    replace_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = build_parser(argv[:1]).parse_args(argv)
    try:
        with warnings.catch_warnings(action="always", category=MinnlpWarning):
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `| head`
        discard_output()
        return 1
    except MinnlpError as error:
        report("error", error)
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        if error.errno == errno.EBADF:
            report("error", "standard output: is closed; send it to a file, or leave it open")
            discard_output()
            return 1
        fix = "free some space" if error.errno == errno.ENOSPC else "check the path and its permissions"
        report("error", f"{error.filename or 'input or output'}: {error.strerror or error}; {fix}")
        return 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("allocate memory|out of memory", str(error)):
            raise  # torch has no class of its own for a CPU that runs out
        report("error", "out of memory; use a smaller input, batch or model, or fewer beams")
        return 1
    except KeyboardInterrupt:
        report("error", "interrupted")
        return 1
    return 0


def program(argv: Sequence[str] | None = None) -> NoReturn:
    """`main` as a process of its own, where being terminated tidies up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing torch makes a million objects that live for ever; collecting among them only takes time.
    gc.set_threshold(100_000)
    status = main(argv)
    gc.freeze()
    sys.exit(status)
