"""Runs a job over the input's windows: in one process or several, with progress and warnings."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext

import torch
from tqdm import tqdm

from minnlp.cli.lines import Input
from minnlp.data.output import open_output
from minnlp.decoding.outputs import Progress
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.processes import Processes, join_processes
from minnlp.translation.lines import Answer, Line, in_file

Job = Callable[[Sequence[Line], Progress, Processes], list[Answer]]


def separate_lines(windows: Iterable[list[str]]) -> Iterator[list[Line]]:
    read = 0
    for window in windows:
        yield [Line(number, text) for number, text in enumerate(window, start=read + 1)]
        read += len(window)


def run_lines(
    job: Job,
    source: Input,
    output: str | None,
    windows: Iterable[list[Line]] | None = None,
    end: str = "\n",
    keep: list[str] | None = None,
) -> bool:
    """Write each answer with `end` after it, and add it to `keep`. Return whether this process wrote them."""
    with join_processes(torch.device("cpu")) as processes:
        if processes.count > 1 and source.is_stream:
            raise UsageError("under torchrun, give the input as -i FILE")
        writes = processes.rank == 0
        with open_output(output) if writes else nullcontext(sys.stdout) as file:
            for answers in answered(job, source, windows or separate_lines(source.windows()), processes):
                with tqdm.external_write_mode():
                    for text, notes in answers if writes else ():
                        for number, note in notes:
                            warnings.warn(
                                f"{source.name}, line {number}: {note}", MinnlpWarning, stacklevel=1
                            )
                        file.write(text + end)
                    file.flush()
                if keep is not None:
                    keep += [answer.text + end for answer in answers]
        return writes


def answered(
    job: Job, source: Input, windows: Iterable[list[Line]], processes: Processes
) -> Iterator[list[Answer]]:
    is_typed = source.is_stream and sys.stdin.isatty()
    is_shown = processes.rank == 0 and sys.stderr.isatty() and not is_typed
    with tqdm(
        total=source.count, unit=" lines", delay=1, leave=False, disable=not is_shown, smoothing=0
    ) as bar:
        done = 0.0
        for window in windows:
            size = sum(max(1, line.text.count("\n")) for line in window)

            def progress(share: float, size: int = size) -> None:
                nonlocal done
                done += share * size
                bar.update(int(done) - bar.n)

            done_before = done
            try:
                answers = job(window, progress, processes)
            except MinnlpError as error:
                raise in_file(error, source.name) from error
            yield answers
            done = done_before + size
