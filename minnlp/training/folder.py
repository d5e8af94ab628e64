"""The output folder: who is using it, whether this command may resume its run, and how that run ended."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minnlp.data.files import SCRATCH, make_folder, read_json, write_json
from minnlp.errors import MinnlpError

FORMAT = "minnlp training run"
FORMAT_VERSION = 1
RUN, LOCK, CHECKPOINTS = "run.json", ".lock", "checkpoints"
HISTORY, METRICS, CURVES, CARD = "history.jsonl", "metrics.json", "curves.png", "README.md"
SAFETENSORS_SCRATCH = ".tmp??????"  # the temporary file of a save that was killed
STORED = ("scores", "saved_step", "steps", "stopped_early", "seconds")  # the fields of a Result


@dataclass(frozen=True)
class Result:
    """How a run ended, as `train` returns it and as metrics.json holds it."""

    scores: dict[str, float]  # of the saved model, on the validation data
    saved_step: int
    steps: int
    stopped_early: bool
    seconds: float
    already_finished: bool = False  # an earlier command did the work, and the task's model was not touched

    def describe(self, folder: str | Path) -> str:
        if self.already_finished:
            return f"{folder}: this run has already finished"
        ending = "stopped early" if self.stopped_early else "finished"
        return (
            f"{ending} after {self.steps:,} steps, {self.seconds:,.1f} s\n"
            f"saved the model of step {self.saved_step:,} in {folder}"
        )

    def write(self, folder: Path) -> None:
        write_json(
            folder / METRICS, {"version": FORMAT_VERSION} | {name: getattr(self, name) for name in STORED}
        )

    @classmethod
    def read(cls, folder: Path) -> "Result":
        stored = read_json(folder / METRICS)
        check_version(stored, folder / METRICS)
        if not (stored.keys() >= set(STORED) and isinstance(stored["scores"], dict)):
            raise MinnlpError(f"{folder / METRICS}: is incomplete; copy it again, or give a new folder")
        return cls(**{name: stored[name] for name in STORED}, already_finished=True)


def check_output_folder(folder: str | Path) -> None:
    """Refuse anything but a new folder, an empty one or a run's. Cheap, so call it before reading data."""
    folder = Path(folder)
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise MinnlpError(f"{folder}: cannot be made inside {parent}; choose another place")
        return
    if not folder.is_dir():
        raise MinnlpError(f"{folder}: is a file; give a new or empty folder")
    if (folder / RUN).is_file() and read_json(folder / RUN).get("format") == FORMAT:
        return
    for path in sorted(folder.iterdir()):
        if path.name not in (LOCK, ".DS_Store") and not path.match(SCRATCH):
            raise MinnlpError(
                f"{folder}: holds {path.name} and is not a training run; give a new or empty folder"
            )


@contextmanager
def claim_folder(folder: Path, fingerprint: dict[str, Any]) -> Iterator[None]:
    """Hold the folder for one run. The system frees the lock when the process ends, however it ends."""
    check_output_folder(folder)
    make_folder(folder)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise MinnlpError(
            f"{folder}: another run is using it; wait for that or give another folder"
        ) from None
    try:
        fingerprint = json.loads(json.dumps(fingerprint))  # as it will be read back: tuples become lists
        if (before := stored_fingerprint(folder)) is not None:
            _refuse_changes(folder, before, fingerprint)
        else:  # there is no work to lose
            write_json(folder / RUN, {"format": FORMAT, "version": FORMAT_VERSION, "settings": fingerprint})
        _remove_scratch_files(folder)
        yield
    finally:
        lock.release()


def is_finished(folder: Path) -> bool:
    """The final metrics are the last thing that a run writes."""
    return (folder / METRICS).exists()


def check_version(stored: dict[str, Any], path: Path) -> None:
    if stored.get("version") != FORMAT_VERSION:
        raise MinnlpError(
            f"{path}: has format version {stored.get('version')}, not {FORMAT_VERSION}; "
            "use the minnlp that wrote it"
        )


def stored_fingerprint(folder: Path) -> dict[str, Any] | None:
    """That of the run in the folder, or None if it has neither a checkpoint nor a result."""
    if not (is_finished(folder) or any((folder / CHECKPOINTS).glob("step-*.json"))):
        return None
    run = read_json(folder / RUN)
    check_version(run, folder / RUN)
    if not isinstance(run.get("settings"), dict):
        raise MinnlpError(f"{folder / RUN}: has no settings; copy it again, or give a new folder")
    return run["settings"]


def _refuse_changes(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    changes = [
        f"{name.replace('_', ' ')} was {before.get(name)!r} and is now {now.get(name)!r}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]
    if changes:
        raise MinnlpError(
            f"{folder}: holds another run ({'; '.join(changes)}); repeat its command or give a new folder"
        )


def _remove_scratch_files(folder: Path) -> None:
    for place in (folder, folder / CHECKPOINTS):
        for path in [*place.glob(SCRATCH), *place.glob(SAFETENSORS_SCRATCH)]:
            if path.is_file():
                path.unlink()
