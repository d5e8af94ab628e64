"""`minnlp score` beside the sacrebleu command. Each whole process computes BLEU and chrF."""

import json
import random
from functools import partial

from harness import Bench, Turn, corpus
from measuring import Figures
from numpy.testing import assert_allclose

from minnlp.data.text import read_lines


def distinct_pairs(count: int) -> list[tuple[str, str]]:
    """A real system's lines with their references, then halves of two such pairs joined.

    No line occurs twice, so a cache of lines helps neither program.
    """
    folder = corpus("wmt17_en_de_systems")
    system, reference = folder / "newstest2017.LIUM-NMT.4900.en-de", folder / "reference.de"
    real = list(zip(read_lines(system), read_lines(reference), strict=True))
    draw, candidates = random.Random(0), iter(real)
    pairs: list[tuple[str, str]] = []
    seen: set[str] = set()
    while len(pairs) < count:
        pair = next(candidates, None)
        if pair is None:
            first, second = draw.sample(real, 2)
            pair = splice(first[0], second[0]), splice(first[1], second[1])
        if seen.isdisjoint(pair):
            seen.update(pair)
            pairs.append(pair)
    return pairs


def splice(first: str, second: str) -> str:
    start, end = first.split(), second.split()
    return " ".join(start[: len(start) // 2] + end[len(end) // 2 :])


def score_with_minnlp(turn: Turn) -> Figures:
    usage = turn.minnlp("score hypotheses references --json")
    report = json.loads(usage.output)
    return usage.figures | {"outputs": [report["bleu"], report["chrf"]]}


def score_with_sacrebleu(turn: Turn) -> Figures:
    usage = turn.python("-m", "sacrebleu", "references", "-i", "hypotheses", "-m", "bleu", "chrf", "-bw12")
    return usage.figures | {"outputs": json.loads(usage.output)}


def compare_scoring(bench: Bench, name: str, lines: int) -> None:
    hypotheses, references = zip(*distinct_pairs(lines // bench.options.every), strict=True)
    bench.write("hypotheses", hypotheses)
    bench.write("references", references)
    contestants = {"minnlp": score_with_minnlp, "sacreBLEU": score_with_sacrebleu}
    assert_allclose(*bench.compare(f"{len(hypotheses):,} lines", contestants), rtol=0, atol=1e-9)


ROWS = {"small": partial(compare_scoring, lines=3000), "large": partial(compare_scoring, lines=100_000)}
