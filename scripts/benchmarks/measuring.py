"""The one way in which the benchmarks measure time and memory."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import psutil

Figures = dict[str, Any]  # numbers under their column's title, and perhaps "outputs", to be checked


@dataclass
class Usage:
    status: int = 0
    output: str = ""
    errors: str = ""
    seconds: float = 0
    cpu_seconds: float = 0
    mebibytes: float = 0  # resident, at the peak, with its child processes

    @property
    def figures(self) -> Figures:
        return {"seconds": self.seconds, "CPU s": self.cpu_seconds, "peak MiB": self.mebibytes}


@dataclass(frozen=True)
class Caps:
    """A process that passes one of these is killed."""

    mebibytes: float = 16_384
    cpu_seconds: float = 3600


def measure(command: list[str], folder: Path, environment: dict[str, str], caps: Caps) -> Usage:
    usage, ended = Usage(), threading.Event()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    start = time.perf_counter()
    process = psutil.Popen(command, cwd=folder, env=environment, encoding="utf-8", errors="replace", **pipes)
    threading.Thread(target=watch, args=(process, usage, caps, ended), daemon=True).start()
    usage.output, usage.errors = process.communicate()
    usage.status, usage.seconds = process.returncode, time.perf_counter() - start
    ended.set()
    return usage


def watch(process: psutil.Process, usage: Usage, caps: Caps, ended: threading.Event) -> None:
    """Samples the memory. The system's own peak leaves out children, and can be the parent's."""
    looks = count()
    while not ended.wait(0.02):
        with suppress(psutil.Error):  # one of them has just ended
            if next(looks) % 10 == 0:  # finding children takes long enough to disturb the timing
                family = [process, *process.children(recursive=True)]
            family = [each for each in family if each.is_running()]
            usage.cpu_seconds = max(usage.cpu_seconds, sum(sum(each.cpu_times()[:4]) for each in family))
            usage.mebibytes = max(usage.mebibytes, sum(each.memory_info().rss for each in family) / 2**20)
            if usage.mebibytes > caps.mebibytes or usage.cpu_seconds > caps.cpu_seconds:
                for each in family:
                    each.kill()


@contextmanager
def stopwatch() -> Iterator[Figures]:
    """Times a part of a process. The figures are filled in when the block ends."""
    figures, start, cpu_start = {}, time.perf_counter(), time.process_time()
    yield figures
    figures |= {"seconds": time.perf_counter() - start, "CPU s": time.process_time() - cpu_start}
