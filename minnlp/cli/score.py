"""Score a translation with BLEU and chrF, as sacreBLEU does. The files hold one sentence per line.

examples:
  minnlp score output.ro newstest2016.ro
  minnlp score beam.ro newstest2016.ro --compare greedy.ro
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from minnlp.data.text import read_aligned
from minnlp.errors import MinnlpError, UsageError
from minnlp.metrics.bleu_score import SMOOTHING, Bleu, BleuResult
from minnlp.metrics.bootstrap import METRICS, Comparison, compare_lines
from minnlp.metrics.chrf_score import Chrf
from minnlp.metrics.corpus import Line, Metric, Result, align, score_lines
from minnlp.metrics.tokenizers import TOKENIZERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("hypotheses", metavar="HYPOTHESES", help="the translation to score; - is standard input")
    add("references", metavar="REFERENCE", nargs="+", help="one file for each set of references")
    add("--json", action="store_true", help="print one JSON object")
    add("--metric", choices=METRICS, type=str.lower, help="only this one (default: both)")
    add("--lowercase", action="store_true", help="ignore letter case")
    add("--tokenize", choices=TOKENIZERS, default=Bleu.tokenize, help="for BLEU (default: %(default)s)")
    add("--smoothing", choices=SMOOTHING, default=Bleu.smoothing, help="for BLEU (default: %(default)s)")
    add("--smoothing-value", type=float, metavar="X", help="for floor (default: 0.1) and add-k (default: 1)")
    add("--compare", metavar="BASELINE", help="another system's translation, to test the difference")
    add("--resamples", type=int, default=1000, metavar="N", help="for --compare (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="for --compare (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    metrics = chosen_metrics(args)
    comparisons = []
    if args.compare is None:
        results = score_lines(metrics, read_files([args.hypotheses, *args.references]))
    else:
        lines = read_files([args.hypotheses, args.compare, *args.references])
        comparisons = compare_lines(metrics, lines, args.resamples, args.seed)
        results = [comparison.system for comparison in comparisons]
    if args.json:
        print(json.dumps(as_json(results, comparisons)))
    else:
        print(*results, *comparisons, sep="\n")


def format_scores(hypotheses: list[str], references: list[str] | list[list[str]]) -> str:
    """What `minnlp score` prints for these lines, without the last line end."""
    return "\n".join(map(str, score_lines(list(METRICS.values()), align([hypotheses], references))))


def chosen_metrics(args: argparse.Namespace) -> list[Metric]:
    metrics: dict[str, Metric] = {
        "bleu": Bleu(args.tokenize, args.lowercase, args.smoothing, args.smoothing_value),
        "chrf": Chrf(args.lowercase),
    }
    return [metrics[args.metric]] if args.metric else list(metrics.values())


def read_files(names: list[str]) -> Iterator[Line]:
    if names.count("-") > 1:
        raise UsageError("only one file can be - (standard input); give the others by name")
    has_text = False
    for line in read_aligned([None if name == "-" else name for name in names]):
        has_text = has_text or any(map(str.strip, line))
        yield line
    if not has_text:
        raise MinnlpError(f"{names[0]}: nothing to score; give files with a sentence on each line")


def as_json(results: Sequence[Result], comparisons: Sequence[Comparison]) -> dict[str, Any]:
    report: dict[str, Any] = {result.name.lower(): result.score for result in results}
    for result in results:
        details = {key: value for key, value in asdict(result).items() if key != "score"}
        if isinstance(result, BleuResult):
            details["reason"] = result.reason
        report[f"{result.name.lower()}_details"] = details
    for comparison in comparisons:
        report[f"{comparison.system.name.lower()}_comparison"] = {
            "baseline": comparison.baseline.score,
            "difference": comparison.difference,
            **{key: getattr(comparison, key) for key in ("interval", "p_value", "resamples", "seed")},
        }
    return report
