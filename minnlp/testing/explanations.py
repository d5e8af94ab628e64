"""Says where a decoder's output parts from the reference's, and what the reference did there."""

from minnlp.decoding.search import Hypothesis
from minnlp.t5.config import PAD
from minnlp.testing.case import Case
from minnlp.testing.reference_search import Ids, ReferenceSearch, shared_length


def broken_rule(ids: Ids, expected: Ids, case: Case) -> str | None:
    """A fault in the form of ids that differ from those expected. It needs no scores to explain."""
    limit, size = case.max_new_tokens, case.config.vocab_size
    if unknown := [id for id in ids if not 0 <= id < size]:
        return f"The vocabulary has {size} tokens, so there is no id {unknown[0]}."
    if ids == (case.start, *expected) and expected[0] != case.start:
        return "Yours begins with the start token. Leave it out."
    if (*ids, case.end) == expected:
        return f"Yours lacks the end token, {case.end}, at step {len(expected)}. Keep it in the output."
    if ids == tuple(id for id in expected if id != PAD):
        return f"Yours lacks id {PAD}. A random model may choose it like any other token, so keep it."
    if case.end in ids[:-1]:
        step = ids.index(case.end) + 1
        return f"Yours goes on after the end token, {case.end}, at step {step}. Cut it there."
    if len(ids) > limit:
        return f"Yours goes on to step {len(ids)}, but max_new_tokens is {limit}."
    if len(ids) < limit and ids[-1:] != (case.end,):
        return f"Yours stops before step {len(ids) + 1} with no end token, but max_new_tokens is {limit}."
    return None


def first_difference(ids: Ids, reference: ReferenceSearch) -> list[str]:
    """For ids that break no rule. Such ids are never the mere beginning of the reference's."""
    expected, at = reference.best.ids, shared_length(ids, reference.best.ids)
    theirs, ours = (reference.log_probability(each[at], ids[:at]) for each in (ids, expected))
    lines = [
        f"The first difference is at step {at + 1}: yours has token {ids[at]} "
        f"(log-probability {theirs:.4f}), and the reference has {expected[at]} ({ours:.4f})."
    ]
    found = reference.hypothesis(ids)
    if found.log_probability == float("-inf"):
        step = next(n for n, id in enumerate(ids) if reference.log_probability(id, ids[:n]) == float("-inf"))
        rule = "min_new_tokens" if ids[step] == reference.case.end else "no_repeat_ngram"
        lines.append(f"At step {step + 1}, {rule} forbids your token {ids[step]}.")
    elif reference.case.beams > 1:
        yours, best = (worked_score(each, reference) for each in (found, reference.best))
        lines.append(f"As whole outputs, yours scores {yours} and the reference's {best}.")
        lines.append(fate_in_the_beam(ids, reference))
    return lines


def worked_score(output: Hypothesis, reference: ReferenceSearch) -> str:
    division = f"{output.log_probability:.4f} / {len(output.ids)} ** {reference.case.length_penalty:g}"
    return f"{reference.search.score(output):.4f} ({division})"


def fate_in_the_beam(ids: Ids, reference: ReferenceSearch) -> str:
    """Beams part long before their outputs do, so this follows the ids through the reference's search."""
    beams = reference.case.beams
    for length, step in enumerate(reference.steps[: len(ids)], start=1):
        rivals = step.candidates if length == len(ids) else step.unfinished
        rank = [rival.ids for rival in rivals].index(ids[:length])
        if rank >= beams:
            last = rivals[beams - 1]
            return (
                f"The reference dropped {list(ids[:length])} at step {length}: its log-probability, "
                f"{rivals[rank].log_probability:.4f}, ranked {rank + 1}, and the last of the "
                f"{beams} beams was {list(last.ids)} with {last.log_probability:.4f}."
            )
    if len(ids) > len(reference.steps):
        return why_it_stopped(reference)
    winner_step = len(reference.best.ids)
    full_at = next((n for n, step in enumerate(reference.steps, start=1) if len(step.pool) == beams), None)
    finding = f"The reference finished yours too, at step {len(ids)}, and its winner at step {winner_step}."
    if full_at and len(ids) <= full_at < winner_step:
        return f"{finding} It went on although {beams} outputs had finished by step {full_at}."
    return finding


def why_it_stopped(reference: ReferenceSearch) -> str:
    last, beams = reference.steps[-1], reference.case.beams
    reason = f"The reference stopped after step {len(reference.steps)}, since {beams} outputs had finished"
    if reference.case.early_stopping is True:
        return f"{reason} and early_stopping is True."
    return (
        f"{reason}, the worst with {reference.search.score(last.pool[-1]):.4f}, "
        f"and the best live beam could hope for {reference.hope(last.unfinished[0]):.4f}."
    )
