"""Runs a job over the input's windows: in one process or several, with progress and warnings."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import torch
from tqdm import tqdm

from minnlp.cli.lines import Input, open_output
from minnlp.decoding.outputs import Progress
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.processes import Processes, join_processes
from minnlp.translation.lines import Line

Job = Callable[[Sequence[Line], Progress], list[Line]]


def run_lines(job: Job, source: Input, output: str | None, keep: list[str] | None = None) -> bool:
    """Write a line for each line read, and add it to `keep`. Return whether this process wrote them."""
    with join_processes(torch.device("cpu")) as processes:
        if processes.count > 1 and source.is_stream:
            raise UsageError("under torchrun, give the input as -i FILE")
        with open_output(output) if processes.rank == 0 else nullcontext(sys.stdout) as file:
            for results in finished_windows(job, source, processes):
                with tqdm.external_write_mode():
                    for number, text, notes in results:
                        for note in notes:
                            warnings.warn(
                                f"{source.name}, line {number}: {note}", MinnlpWarning, stacklevel=1
                            )
                        print(text, file=file)
                    file.flush()
                if keep is not None:
                    keep += [result.text for result in results]
        return processes.rank == 0


def finished_windows(job: Job, source: Input, processes: Processes) -> Iterator[list[Line]]:
    is_typed = source.is_stream and sys.stdin.isatty()
    is_shown = processes.rank == 0 and sys.stderr.isatty() and not is_typed
    with tqdm(
        total=source.count, unit=" lines", delay=1, leave=False, disable=not is_shown, smoothing=0
    ) as bar:
        read, done = 0, 0.0
        for window in source.windows():

            def progress(share: float, size: int = len(window)) -> None:
                nonlocal done
                done += share * size
                bar.update(int(done) - bar.n)

            lines = [Line(number, text) for number, text in enumerate(window, start=read + 1)]
            try:
                results = job(processes.share(lines), progress)
            except MinnlpError as error:  # the job knows the line, but not the file
                raise MinnlpError(f"{source.name}, {error}") from error
            results = processes.gather(results)
            yield results if processes.rank == 0 else []
            done = read = read + len(window)
