"""The search as a tree to draw: a column for each step, in which the candidates stand best first."""

from collections.abc import Iterator
from typing import NamedTuple

from minnlp.decoding.search import Hypothesis, Search
from minnlp.decoding.settings import Settings
from minnlp.internals.explorer.labels import Labeller
from minnlp.internals.trace import Candidate, Trace
from minnlp.t5.config import END
from minnlp.t5.tokenizer import WORD_START

RUNNERS_UP = 4


class Node(NamedTuple):
    label: str
    text: str  # what it adds to the hypothesis
    parent: int | None  # its place in the column before
    log_probability: float  # of the whole hypothesis
    score: float  # which decides between finished hypotheses
    fate: str  # "kept", "finished", "pruned", "dead" or "cut"
    winner: bool  # the output begins with this hypothesis


def search_tree(trace: Trace, settings: Settings, label: Labeller) -> list[list[Node]]:
    steps = trace.steps if settings.beams > 1 else list(single_path(trace))
    places = {candidate.ids: place for step in steps for place, candidate in enumerate(step)}
    fertile = {ids[:-1] for step in steps for ids, _, fate in step if fate != "pruned"}
    search = Search(trace.source_ids, settings, END)

    def fate_of(candidate: Candidate) -> str:
        if candidate.fate == "kept" and candidate.ids not in fertile:
            return "dead"  # kept, but with no child that was
        if candidate.fate == "finished" and not label.t5.is_end(candidate.ids[-1], settings):
            return "cut"  # stopped by the limit on its length
        return candidate.fate

    def node(candidate: Candidate) -> Node:
        ids, log_probability, _ = candidate
        return Node(
            label(ids[-1]),
            label.piece(ids[-1]).replace(WORD_START, " "),
            places.get(ids[:-1]),
            log_probability,
            score=search.score(Hypothesis(ids, log_probability)),
            fate=fate_of(candidate),
            winner=list(ids) == trace.ids[: len(ids)],
        )

    return [[node(candidate) for candidate in step] for step in steps]


def single_path(trace: Trace) -> Iterator[list[Candidate]]:
    """Greedy decoding and sampling weigh no rivals, so show the model's likeliest other tokens."""
    so_far = 0.0
    for step, (chosen, logits) in enumerate(zip(trace.ids, trace["logits"], strict=True)):
        totals, before = so_far + logits.float().log_softmax(-1), trace.ids[:step]
        others = [id for id in totals.topk(RUNNERS_UP + 1).indices.tolist() if id != chosen][:RUNNERS_UP]
        so_far, is_last = float(totals[chosen]), step == len(trace.ids) - 1
        candidates = [Candidate((*before, chosen), so_far, "finished" if is_last else "kept")]
        candidates += [Candidate((*before, id), float(totals[id]), "pruned") for id in others]
        yield sorted(candidates, key=lambda candidate: candidate.log_probability, reverse=True)
