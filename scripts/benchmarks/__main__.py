"""Run a benchmark, and print its figures as Markdown. docs/results.md describes the data and the method.

    MINNLP_DATA=corpora python scripts/benchmarks BENCHMARK [ROW ...] [--rounds 3] [--baseline DIR]

A benchmark is a module here. Its `ROWS` holds functions of a `Bench` and a row's name.
"""

import argparse
import fnmatch
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import Bench

BENCHMARKS = [
    "decoding",
    "finetuning",
    "learning",
    "gpu",
    "classifier",
    "tagger",
    "metrics",
    "internals",
    "patching",
    "explorer",
    "course",
    "commands",
    "limits",
]


def build_parser(chosen: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    benchmarks = parser.add_subparsers(required=True)
    for name in BENCHMARKS:
        benchmark = benchmarks.add_parser(name, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name not in chosen:
            continue
        module = import_module(name)
        benchmark.description = module.__doc__
        benchmark.set_defaults(all_rows=module.ROWS)
        add = benchmark.add_argument
        add("rows", nargs="*", metavar="ROW", help=f"a name or a glob: {', '.join(module.ROWS)}")
        add("--rounds", type=int, default=3)
        add("--every", type=int, default=1, metavar="N", help="for a quick look, use every Nth example")
        add("--baseline", type=Path, metavar="DIR", help="compare with this checkout, and not with the peers")
        add("--keep", type=Path, metavar="DIR", help="work in this folder, and reuse the models in it")
        if hasattr(module, "add_arguments"):
            module.add_arguments(benchmark)
    return parser


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = build_parser(arguments[:1])
    options = parser.parse_args(arguments)
    globs, options.rows = options.rows or ["*"], []
    for glob in globs:
        options.rows += fnmatch.filter(options.all_rows, glob) or parser.error(f"there is no row {glob}")
    return options


if __name__ == "__main__":
    options = parse_arguments(sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, options.keep or Path(scratch))
        for name in options.rows:
            options.all_rows[name](bench, name)
