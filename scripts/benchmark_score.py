"""Time `minnlp score` against the sacrebleu command: BLEU and chrF, whole processes, in alternation.

MINNLP_DATA names a folder that holds wmt17_en_de_systems (see docs/metrics.md).
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from minnlp.data.files import write_text
from minnlp.data.text import read_lines


def distinct_pairs(folder: Path, count: int) -> list[tuple[str, str]]:
    """A real system's lines with their references, then halves of two such pairs joined.

    No line occurs twice, so a cache of lines helps neither program.
    """
    system, reference = (
        read_lines(folder / name) for name in ("newstest2017.LIUM-NMT.4900.en-de", "reference.de")
    )
    real = list(zip(system, reference, strict=True))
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


def timed(*arguments: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", *arguments], encoding="utf-8")
    return time.perf_counter() - start, output


def one_round(hypotheses: Path, references: Path) -> tuple[float, float]:
    ours, our_output = timed("minnlp", "score", hypotheses, references, "--json")
    theirs, their_output = timed(
        "sacrebleu", references, "-i", hypotheses, "-m", "bleu", "chrf", "-b", "-w", "12"
    )
    report = json.loads(our_output)
    for name, expected in zip(("bleu", "chrf"), json.loads(their_output), strict=True):
        if abs(report[name] - expected) > 1e-9:
            sys.exit(f"{name} differs: minnlp {report[name]}, sacreBLEU {expected}")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, nargs="+", default=[3000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if "MINNLP_DATA" not in os.environ:
        parser.error("set MINNLP_DATA to the folder of corpora")
    print("| lines | minnlp, s | sacreBLEU, s | median ratio |\n|---|---|---|---|")
    for count in args.lines:
        pairs = distinct_pairs(Path(os.environ["MINNLP_DATA"]) / "wmt17_en_de_systems", count)
        with tempfile.TemporaryDirectory() as scratch:
            paths = Path(scratch, "hypotheses.txt"), Path(scratch, "references.txt")
            for side, path in enumerate(paths):
                write_text(path, "".join(f"{pair[side]}\n" for pair in pairs))
            rounds = [one_round(*paths) for _ in range(args.rounds)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(peer / own for own, peer in rounds)
        print(f"| {count:,} | {ours:.2f} | {theirs:.2f} | {ratio:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
