"""The commands look alike."""

import argparse
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from minnlp.cli.main import COMMANDS, build_parser


def leaves(parser):
    branches = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    return [leaf for each in branches[0].choices.values() for leaf in leaves(each)] if branches else [parser]


@pytest.fixture(scope="module")
def parser():
    return build_parser(list(COMMANDS))


def test_every_help_has_an_example_that_parses(parser):
    for leaf in leaves(parser):
        examples = [line for line in leaf.format_help().splitlines() if line.startswith(f"  {leaf.prog}")]
        assert examples, leaf.prog
        for example in examples:
            parser.parse_args(shlex.split(example, comments=True)[1:])


def test_an_option_is_spelled_one_way(parser):
    spellings = defaultdict(set)
    for leaf in leaves(parser):
        for action in leaf._actions:
            for name in action.option_strings:
                spellings[name].add((*action.option_strings, action.nargs == 0))
    assert {name: ways for name, ways in spellings.items() if len(ways) > 1} == {}


def test_usage_shows_that_text_may_be_left_out(parser):
    takers = [leaf for leaf in leaves(parser) if any(action.dest == "text" for action in leaf._actions)]
    assert takers and all(re.search(r"\[\w+ \.\.\.\]\s*$", leaf.format_usage()) for leaf in takers)
    assert not any(re.search(r"(\w+) \[\1 \.\.\.\]", leaf.format_usage()) for leaf in takers)


def test_version(parser, capsys):
    with pytest.raises(SystemExit, match="0"):
        parser.parse_args(["--version"])
    assert re.fullmatch(r"minnlp \d+\.\d+\.\d+\n", capsys.readouterr().out)


def test_no_help_waits_for_a_heavy_import():
    code = "import sys; from minnlp.cli.main import *; build_parser(list(COMMANDS)); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True)
    assert not {"torch", "matplotlib", "pyarrow", "nltk", "huggingface_hub"} & set(modules.split())
