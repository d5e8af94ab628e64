"""Writing files whole or not at all, and reading our JSON."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from minnlp.errors import MinnlpError

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a failed write does not name its file
SCRATCH = "." + "[0-9a-f]" * 8 + ".partial*"
LOCK = ".partial-lock"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write to. It takes the place of `path` only if the block succeeds."""
    from filelock import FileLock  # slow to import, and many commands write no file

    path = Path(path)
    if path.is_dir():
        raise MinnlpError(f"{path}: is a folder; give the name of a file")
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        yield path
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise MinnlpError(f"{path}: cannot write, as its folder does not exist; make the folder first")
    remove_abandoned(target.parent)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.partial{target.suffix}")
    lock = FileLock(lock_path(scratch))
    try:
        with suppress(OSError, NotImplementedError):  # where nothing can be locked, nothing is removed
            lock.acquire()
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        mode = scratch.stat().st_mode
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.chmod(mode)  # safetensors swaps in a file that only its owner can read
        scratch.replace(target)
    except OSError as error:
        if error.errno not in DISK_FAULTS and Path(str(error.filename)) != scratch:
            raise  # the block failed over something else
        raise MinnlpError(
            f"{path}: cannot write ({error.strerror}); free space or choose another place"
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
        lock.release()
        with suppress(OSError):
            lock_path(scratch).unlink()


def lock_path(scratch: Path) -> Path:
    return scratch.with_name(scratch.name.partition(".partial")[0] + LOCK)


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files of killed writers. The system frees a lock when its process ends."""
    from filelock import FileLock

    for scratch in folder.glob(SCRATCH):
        if not scratch.name.endswith(LOCK):
            with suppress(OSError, NotImplementedError):  # it is locked, or another user's
                with FileLock(lock_path(scratch), blocking=False):
                    scratch.unlink(missing_ok=True)
                lock_path(scratch).unlink()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MinnlpError(f"{folder}: cannot make it ({error.strerror}); choose another place") from error


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: str | Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except OSError as error:
        raise MinnlpError(f"{path}: {error.strerror}; copy the whole folder again") from error
    except (ValueError, RecursionError) as error:
        raise MinnlpError(f"{path}: not valid JSON ({error}); copy it again") from error
    if not isinstance(value, dict):
        raise MinnlpError(f"{path}: should hold one JSON object; copy it again")
    return value
