import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from minnlp import MinnlpError
from minnlp.data.files import atomic_path, read_json, write_json, write_text

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out.txt").write_bytes(b"old")
    return tmp_path / "out.txt"


def test_the_old_file_stands_until_the_new_one_is_whole(old):
    with atomic_path(old) as scratch:
        scratch.write_bytes(b"new")
        assert (old.read_bytes(), scratch.suffix) == (b"old", ".txt")
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"new", [old])


@pytest.mark.parametrize(
    ("failure", "seen", "message"),
    [
        (FileNotFoundError(errno.ENOENT, "No such file", "in.txt"), FileNotFoundError, "in.txt"),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), BrokenPipeError, "Broken pipe"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
        (OSError(errno.ENOSPC, "No space left"), MinnlpError, r"out.txt: cannot write \(No space left\)"),
    ],
)
def test_a_failure_leaves_no_trace(old, failure, seen, message):
    with pytest.raises(seen, match=message), atomic_path(old) as scratch:
        scratch.write_bytes(b"half")
        raise failure
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


def test_what_a_killed_writer_left_is_removed_but_not_a_live_ones(old):
    code = f"from minnlp.data.files import *\nwith atomic_path({str(old)!r}) as path: print(path); input()"
    command = [sys.executable, "-u", "-c", code]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as writer:
        scratch = Path(writer.stdout.readline().strip())
        write_text(old, "meanwhile")
        assert scratch.is_file()
        writer.kill()
    write_text(old, "new")
    assert list(old.parent.iterdir()) == [old]


def test_places_that_cannot_be_written(old):
    with pytest.raises(MinnlpError, match="is a folder"):
        write_text(old.parent, "new")
    for folder in (old.parent / "missing", old):
        with pytest.raises(MinnlpError, match="cannot write"):
            write_text(folder / "out.txt", "new")


@posix_only
def test_links_and_permissions_survive(old):
    old.chmod(0o640)
    link = old.with_name("link.txt")
    link.symlink_to(old)
    write_text(link, "Și\n")
    assert link.is_symlink()
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == ("Și\n".encode(), 0o640)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(tmp_path / "pipe", "new")
        assert reader.read() == b"new"
    assert (tmp_path / "pipe").is_fifo()


def test_json_round_trip(old):
    write_json(old, {"name": "Șef", "sizes": [1, None]})
    assert "Șef".encode() in old.read_bytes()
    assert read_json(old) == {"name": "Șef", "sizes": [1, None]}
    old.write_bytes(b"\xef\xbb\xbf" + old.read_bytes())
    assert read_json(old)["name"] == "Șef"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"a":', "not valid JSON"), (b"\xff", "not valid JSON"), (b"[]", "one JSON object")],
)
def test_broken_json(old, content, message):
    old.write_bytes(content)
    with pytest.raises(MinnlpError, match=f"out.txt: .*{message}"):
        read_json(old)


def test_missing_json(tmp_path):
    with pytest.raises(MinnlpError, match=r"config\.json: .*copy the whole folder"):
        read_json(tmp_path / "config.json")
