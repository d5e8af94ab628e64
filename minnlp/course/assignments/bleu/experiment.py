"""What does BLEU punish?  python experiment.py REFERENCE [SYSTEM_OUTPUT]"""

import argparse
import random
from collections.abc import Callable
from statistics import mean

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError
from minnlp.metrics.naive import Words, bleu, brevity_penalty, precision, smoothed_bleu
from minnlp.metrics.tokenizers import tokenize_13a

DAMAGE: dict[str, Callable[[Words], Words]] = {
    "none": lambda words: words,
    "drop not, no and never": lambda words: [word for word in words if word not in ("not", "no", "never")],
    "drop a, an and the": lambda words: [word for word in words if word not in ("a", "an", "the")],
    "lower-case everything": lambda words: [word.lower() for word in words],
    "swap the two halves": lambda words: words[len(words) // 2 :] + words[: len(words) // 2],
    "keep the first half": lambda words: words[: len(words) // 2],
    "say everything twice": lambda words: words * 2,
    "shuffle the words": lambda words: random.sample(words, len(words)),
}


def report(name: str, hypotheses: list[Words], lines: list[Words]) -> None:
    references = [[words] for words in lines]
    precisions = " ".join(f"{precision(hypotheses, references, n):.3f}" for n in range(1, 5))
    score, penalty = bleu(hypotheses, references), brevity_penalty(hypotheses, references)
    by_line = mean(map(smoothed_bleu, hypotheses, references))
    print(f"{name:<24}{score:6.2f}  {precisions}  {penalty:7.3f}  {by_line:13.2f}")


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference")
    parser.add_argument("system", nargs="?")
    args = parser.parse_args()
    random.seed(0)
    lines = [tokenize_13a(line) for line in read_lines(args.reference)]
    output = [tokenize_13a(line) for line in read_lines(args.system)] if args.system else lines
    if not (prose := [words for words in lines if words]):
        raise MinnlpError(f"{args.reference}: has no words; give a text with a sentence on each line")
    if len(output) != len(lines):
        raise MinnlpError(f"{args.system}: has {len(output)} lines; give one for each of {len(lines)}")

    print(f"{'damage':<24}  BLEU  {'precisions':<23}  penalty  mean of lines")
    for name, damage in DAMAGE.items():
        report(name, [damage(words) for words in prose], prose)
    if args.system:
        report("the system's output", output, lines)
