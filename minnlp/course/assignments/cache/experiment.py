"""Decoding with and without the cache.  python experiment.py [ENGLISH_FILE]"""

import argparse
import time
from itertools import islice

import torch

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.decoding import scheduler
from minnlp.decoding.naive import naive_greedy
from minnlp.decoding.search import Search
from minnlp.decoding.settings import Settings
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.checkpoint import load_model
from minnlp.t5.config import END, START
from minnlp.t5.hub import find_model
from minnlp.t5.model import T5
from minnlp.t5.tokenizer import Tokenizer

ALICE = [
    "The Cat only grinned.",
    "Either the well was very deep, or she fell very slowly.",
    "Alice was beginning to get very tired of sitting by her sister on the bank, and of having nothing to "
    "do: the book that her sister was reading had no pictures or conversations in it.",
]
LIMIT = 128


def cached(model: T5, sources: list[list[int]]) -> list[list[int]]:
    searches = [Search(source, Settings(max_new_tokens=LIMIT, scores=False), END) for source in sources]
    for _ in scheduler.run(PlainDecoder(model, memory=2**30, max_rows=64), searches):
        pass
    return [list(search.finished[0].ids) for search in searches]


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("english", nargs="?")
    parser.add_argument("--lines", type=int, default=20)
    args = parser.parse_args()
    english = list(islice(filter(str.strip, read_lines(args.english)), args.lines)) if args.english else ALICE
    folder = find_model("t5-small")
    model, tokenizer = load_model(folder), Tokenizer(folder)
    sources = [tokenizer.encode(f"translate English to German: {line}") for line in english]
    cached(model, sources[:1])  # the first run also reads the weights from the disk

    outputs = []
    for source in sources:
        began = time.perf_counter()
        outputs.append(naive_greedy(model, torch.tensor(source), START, END, LIMIT))
        between = time.perf_counter()
        (quick,) = cached(model, [source])
        times = f"naive {between - began:.2f} s, cached {time.perf_counter() - between:.2f} s"
        print(f"{len(quick)} tokens: {times}, same: {quick == outputs[-1]}\n    {tokenizer.decode(quick)}")
    began = time.perf_counter()
    same = cached(model, sources) == outputs
    print(f"all in one batch: {time.perf_counter() - began:.2f} s, same: {same}")
