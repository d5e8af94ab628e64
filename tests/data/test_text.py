import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from minnlp import MinnlpError
from minnlp.data.text import MAX_LINE_LENGTH, read_lines


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "A.GZ"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("\n", [""]),
        ("\ufeffone file\n\ufeffand another\n", ["one file", "and another"]),
        ("\ufeffȘi\r\n\r\n b \rc\nd", ["Și", "", " b \rc", "d"]),
        ("a\r\r\nb\r\r\n", ["a", "b"]),
        ("an old Mac\r\rfile\r", ["an old Mac", "", "file"]),
        ("a\u2028b\x85c\x0cd\x1ce\n", ["a\u2028b\x85c\x0cd\x1ce"]),
    ],
)
def test_a_lone_cr_ends_a_line_only_in_a_file_with_no_lf(tmp_path, name, text, lines):
    (tmp_path / name).write_bytes(text.encode() if name.endswith("txt") else gzip.compress(text.encode()))
    assert list(read_lines(tmp_path / name)) == lines


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "fine\ncafé\n".encode("cp1252"), "line 2: not UTF-8"),
        ("a.txt", "fine\n".encode("utf-16"), "line 1: not UTF-8"),
        ("a.txt", "fine\n".encode("utf-16-le"), "line 1: holds a NUL byte"),
        ("a.txt", b"fine\na\0b\n", "line 2: holds a NUL byte"),
        ("a.gz", b"plain text", "not a whole gzip file"),
        ("a.gz", gzip.compress(b"some text\n" * 50, mtime=0)[:-12], "not a whole gzip file"),
    ],
)
def test_faults_name_the_file_and_the_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MinnlpError, match=f"{name}.*{message}"):
        list(read_lines(tmp_path / name))


def test_the_longest_line(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a" * MAX_LINE_LENGTH + b"\r\n" + b"b" * (MAX_LINE_LENGTH + 1))
    lines = read_lines(tmp_path / "a.txt")
    assert len(next(lines)) == MAX_LINE_LENGTH
    with pytest.raises(MinnlpError, match="line 2: over 1,000,000 characters"):
        next(lines)


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_no_file(tmp_path, name):
    with pytest.raises(MinnlpError, match="readable file"):
        list(read_lines(tmp_path / name))


def test_standard_input_is_utf8_in_any_locale(monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    code = "from minnlp.data.text import read_lines; print(ascii(list(read_lines(None))))"
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", code], input="\ufeffȘ\r\nb".encode(), cwd=root)
    assert output.decode().strip() == ascii(["Ș", "b"])
