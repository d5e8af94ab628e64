"""Quality against time as the beam grows.  python experiment.py [ENGLISH_FILE GERMAN_FILE]"""

import argparse
import time
from itertools import islice
from statistics import mean

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.decoding import scheduler
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.search import Search
from minnlp.decoding.settings import Settings
from minnlp.metrics.bleu_score import bleu
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.checkpoint import load_model
from minnlp.t5.config import END
from minnlp.t5.hub import find_model
from minnlp.t5.tokenizer import Tokenizer

ALICE = [
    "Alice was beginning to get very tired of sitting by her sister on the bank.",
    "Either the well was very deep, or she fell very slowly.",
    "There were doors all round the hall, but they were all locked.",
]

if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("english", nargs="?")
    parser.add_argument("german", nargs="?")
    parser.add_argument("--lines", type=int, default=50)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--length-penalty", type=float, default=1.0)
    args = parser.parse_args()
    english = list(islice(read_lines(args.english), args.lines)) if args.english else ALICE
    german = list(islice(read_lines(args.german), args.lines)) if args.german else []
    if not english or (args.german and len(german) != len(english)):
        parser.error("give one or more lines of English, and as many of German")
    folder = find_model("t5-small")
    model, tokenizer = load_model(folder), Tokenizer(folder)
    sources = [tokenizer.encode(f"translate English to German: {line}") for line in english]

    for beams in args.beams:
        settings = Settings(beams=beams, length_penalty=args.length_penalty)
        kind = BeamSearch if beams > 1 else Search
        searches, began = [kind(source, settings, END) for source in sources], time.perf_counter()
        for _ in scheduler.run(PlainDecoder(model, memory=2**30, max_rows=64), searches):
            pass
        seconds, best = time.perf_counter() - began, [search.finished[0] for search in searches]
        texts = [tokenizer.decode(hypothesis.ids) for hypothesis in best]
        score, length = mean(map(searches[0].score, best)), mean(len(hypothesis.ids) for hypothesis in best)
        print(f"K = {beams}: {seconds:.1f} s, mean score {score:.4f}, mean length {length:.1f} tokens")
        if german:
            print(f"    BLEU {bleu(texts, german).score:.2f}")
        print(*(f"    {text}" for text in texts[:3]), sep="\n")
