"""Show that minnlp.testing catches the catalogue's bugs in decoding and in the model, and passes sound code.

Each bug of minnlp/course/bugs.toml is planted in a second copy of the library, which is then checked as a
stranger's would be. A bug must be caught, and its case shrunk, within a minute of CPU time.

python scripts/challenge_kit.py [NAME ...] [--seeds 20] [--messages]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import torch
from hypothesis.strategies import SearchStrategy

from minnlp import testing
from minnlp.course.bugs import Bug, catalogue
from minnlp.course.checker.imports import importing
from minnlp.course.checker.recording import PACKAGE
from minnlp.course.source import for_students, gather, student_path
from minnlp.testing import strategies
from minnlp.testing.searches import decode

SECONDS_ALLOWED = 60
COPIED = ["testing/searches.py", "decoding/naive.py", "fast/engine.py"]


@contextmanager
def library_with(bug: Bug | None) -> Iterator[None]:
    sources = gather(COPIED)
    if bug:
        sources[bug.file] = bug.plant(sources[bug.file])
    with importing({student_path(file): for_students(source) for file, source in sources.items()}):
        yield


def copied(module: str) -> ModuleType:
    return import_module(f"{PACKAGE}.{module}")


# The functions under test. Each runs the copy's code on a case.


def copied_model(case):
    model = copied("t5.model").T5(case.config).eval().requires_grad_(False)
    model.load_state_dict(case.model.state_dict())
    return model


def forward(case):
    return copied_model(case)(case.source_ids, case.decoder_ids, case.source_mask)


def naive_greedy(case):
    source = torch.tensor(case.source)
    return copied("decoding.naive").naive_greedy(
        case.model, source, case.start, case.end, case.max_new_tokens
    )


def naive_beam_search(case):
    source = torch.tensor(case.source)
    return copied("decoding.naive").beam_search(
        case.model, source, case.start, case.end, case.max_new_tokens, case.beams
    )


def new_searches(case, sources=None, **changes):
    settings = case.settings | {"end_ids": ()} | changes  # so that the end token reaches them as `end`
    return copied("testing.searches").make_searches(sources or case.sources, case.end, **settings)


def run_plainly(case, searches, head=None):
    decoder = copied("t5.cached_decoder").PlainDecoder(copied_model(case), 2**30, 1024, head)
    list(copied("decoding.scheduler").run(decoder, searches))
    return [search.finished[0].ids for search in searches]


def plain(case):
    return run_plainly(case, new_searches(case))


def with_scores(case):
    run_plainly(case, searches := new_searches(case))
    return [(search.finished[0].ids, search.score(search.finished[0])) for search in searches]


def beside_a_lower_limit(case):
    """A batch starts with its longest source, which `generate` never gives a lower limit than the others."""
    neighbour = new_searches(case, [[3, *case.source]], max_new_tokens=1)
    return run_plainly(case, neighbour + new_searches(case))[1]


def fast(case):
    list(copied("fast.engine").Engine(copied_model(case)).run(searches := new_searches(case)))
    return [search.finished[0].ids for search in searches]


def with_shortlist(case):
    """The engine uses the int8 shortlist only in long jobs, so it is put in by hand."""
    weight = case.model.head.weight
    head = copied("fast.head").FastHead(weight, case.model.head)
    head.shortlist = copied("fast.shortlist").Int8Shortlist(weight, inputs=case.model.embedding.weight)
    return run_plainly(case, new_searches(case, scores=False), head)


class TiedCase(testing.Case):
    """Token 2 is always exactly as likely as the end token."""

    @cached_property
    def model(self):
        model = super().model
        model.head.weight[2] = model.head.weight[self.end]
        return model


class Check(NamedTuple):
    compare: Callable
    function: Callable
    cases: SearchStrategy | None = None


def decoder_check(function, **choices) -> Check:
    return Check(testing.check_decoder, function, strategies.cases(**choices))


every_setting = partial(decoder_check, batched=True, **testing.EVERY_SETTING)
# A bug that acts only on a tie is forgiven by default. Catching it takes tied scores and no tolerance.
untied_cases = strategies.cases(beams=2, config=replace(strategies.T5_1_1, vocab_size=8))
tied_cases = untied_cases.map(lambda case: TiedCase(**vars(case)))

# A bug gets the first check whose key is its name, or begins its place in the source.
CHECKS = {
    "log-probability-not-summed": every_setting(with_scores),
    "room-for-the-first": decoder_check(beside_a_lower_limit),
    "tie-goes-on": Check(partial(testing.check_decoder, tolerance=0), plain, tied_cases),
    "fast/shortlist.py": decoder_check(with_shortlist, batched=True),
    "fast/": every_setting(fast),
    "decoding/naive.py:beam_search": decoder_check(naive_beam_search, beams=[2, 3, 4]),
    "decoding/naive.py": decoder_check(naive_greedy),
    ("decoding/", "t5/cache", "t5/model.py:T5.decode"): every_setting(plain),
    "t5/model.py": Check(testing.check_logits, forward),
}


def check_for(bug: Bug) -> Check | None:
    return next((check for key, check in CHECKS.items() if key == bug.name or bug.at.startswith(key)), None)


HARMLESS = {"only-keys-counted"}  # it makes batches too large, and changes no output
BUGS = {bug.name: bug for bug in catalogue() if check_for(bug) and bug.name not in HARMLESS}


def mismatch_with(bug: Bug | None, check: Check) -> testing.Mismatch | None:
    with library_with(bug):
        try:
            check.compare(check.function, check.cases)
        except testing.Mismatch as mismatch:
            return mismatch
    return None


def catch(name: str) -> testing.Mismatch | None:
    return mismatch_with(BUGS[name], check_for(BUGS[name]))


def passes_when_sound(name: str, case: testing.Case) -> bool:
    """Otherwise the failure was a fault of this script's, and not the bug's doing."""
    return mismatch_with(None, check_for(BUGS[name])._replace(cases=case)) is None


def challenge(name: str, shows_message: bool) -> bool:
    started = time.process_time()
    mismatch = catch(name)
    seconds = time.process_time() - started
    caught = mismatch is not None and passes_when_sound(name, mismatch.case)
    print(f"{name:<32} {'caught' if caught else 'NOT CAUGHT':<10} {seconds:5.1f} s", flush=True)
    if mismatch and shows_message:
        print(mismatch, end="\n\n")
    return caught and seconds < SECONDS_ALLOWED


def sound_decoder(case):
    [search] = decode(case.model, case.sources, **case.settings)
    return search.finished[0].ids, search.score(search.finished[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="plant only these bugs")
    parser.add_argument("--seeds", type=int, default=20, help="how many to check the sound decoder with")
    parser.add_argument("--messages", action="store_true", help="print what the kit says of each bug")
    args = parser.parse_args()
    if unknown := set(args.names) - BUGS.keys():
        parser.error(f"no bug is named {min(unknown)}; choose from {', '.join(BUGS)}")
    caught = [challenge(name, args.messages) for name in args.names or BUGS]
    print(f"{sum(caught)} of {len(caught)} bugs caught within {SECONDS_ALLOWED} s each")
    for seed in range(args.seeds):  # a false alarm raises, and ends the script
        passed = testing.check_decoder(sound_decoder, seed=seed, **testing.EVERY_SETTING)
        print(f"the sound decoder, seed {seed}: {passed}", flush=True)
    raise SystemExit(not all(caught))
