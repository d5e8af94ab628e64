import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from minnlp.cli import lines
from minnlp.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[2]
ENGLISH = ["The house is small.", "", "Thank you.", "The water is cold.", "Yes."]
GERMAN = ["Das Haus ist klein.", "", "Vielen Dank.", "Das Wasser ist kalt.", "Ja."]


@pytest.fixture
def english(tmp_path):
    path = tmp_path / "in.txt"
    path.write_bytes(("\ufeff" + "\r\n".join(ENGLISH)).encode())
    return str(path)


def test_a_windows_file_to_a_file_with_scores_across_windows(english, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(lines, "WINDOW_LINES", 2)
    reference, output = tmp_path / "reference.txt", tmp_path / "out.gz"
    reference.write_text("\n".join(GERMAN) + "\n")
    assert (
        main(["translate", "-i", english, "--to", "DE", "-o", str(output), "--reference", str(reference)])
        == 0
    )
    assert gzip.decompress(output.read_bytes()) == reference.read_bytes()
    printed = capsys.readouterr()
    assert not printed.out and "100.00" in printed.err


def test_the_script_answers_a_pipe_line_by_line():
    command = [sys.executable, ROOT / "scripts/translate.py", "--to", "de"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line, expected in zip(ENGLISH, GERMAN, strict=True):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == expected + "\n"
    assert process.returncode == 0


def test_two_processes_share_a_file_and_keep_its_order(english):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [*launcher, "--master-port=29641", "-m", "minnlp", "translate", "-i", english, "--to", "de"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.splitlines() == GERMAN


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("translate -i missing.txt", 1, "missing.txt: No such file"),
        ("translate -i .", 1, "give the path of a readable file"),
        ("translate -i utf16.txt", 1, "utf16.txt, line 1: not UTF-8"),
        ("translate -i in.txt -o in.txt", 2, "is also an input"),
        ("translate Hi -i in.txt", 2, "not both"),
        ("translate Hi --reference in.txt", 1, "has 1 lines and in.txt has 5"),
        ("translate Hi --to es", 2, "minnlp finetune"),
        ("translate Hi --beams 0", 2, "beams is 0"),
        ("translate Hi --precision fp16", 2, "use bf16"),
        ("translate Hi --device nowhere", 2, "not available"),
        ("translate Hi -o no/such/folder.txt", 1, "its folder does not exist"),
        ("generate Hi --beams 2 --stream", 2, "stream with beams=1"),
    ],
)
def test_mistakes_get_one_line(arguments, status, message, english, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("utf16.txt").write_text("Hello.", encoding="utf-16")
    assert main(arguments.split()) == status
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out


def test_a_failure_leaves_the_old_output(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "WINDOW_LINES", 1)
    output = tmp_path / "out.txt"
    output.write_text("old")
    assert main(["generate", "Hello", "word " * 5000, "-o", str(output)]) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_generate_as_json_as_a_stream_and_as_python_does(t5, capsys):
    prompt = "translate English to German: The house is small."
    main(["generate", prompt, "--beams", "3", "--n-best", "2", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["text"], result["finished"], len(result["alternatives"])) == (GERMAN[0], True, 1)
    sampling = ["--sample", "--seed", "3", "--temperature", "1.5"]
    main(["generate", prompt, *sampling])
    main(["generate", prompt, *sampling, "--stream"])
    expected = t5.generate(prompt, sample=True, seed=3, temperature=1.5).text
    assert capsys.readouterr().out.splitlines() == [expected, expected]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_needs_no_torch(command):
    code = "import sys; sys.modules['torch'] = None; from minnlp.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, command, "--help"], capture_output=True, text=True, check=True
    )
    assert "example" in done.stdout
