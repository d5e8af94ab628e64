"""Metrics: the one number for each prompt that a sweep watches and that a gradient is taken of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from minnlp.errors import UsageError, expect, require
from minnlp.internals.examples import Example, PerPrompt, own
from minnlp.internals.positions import is_collection, plain
from minnlp.internals.runs import Batch, Outputs, tile
from minnlp.internals.trace import MADE_BY, Trace, check_trace
from minnlp.t5.config import END, UNKNOWN

if TYPE_CHECKING:
    from minnlp.api import Pipeline
Tokens = str | int | Sequence[str | int | Sequence[int]]  # a text or an id, or a list with one per prompt
Function = Callable[[Tensor], Tensor | float]  # of one prompt's logits, [target, vocabulary]
Score = Callable[[Outputs, Outputs], Tensor]  # a run of some copies of a batch, and its plain run → [rows]


class Metric:
    """What an experiment measures. `logit_diff`, `log_probability` and `kl_divergence` make one."""

    title: str
    has_gradient = True

    def default_target(self, t5: "Pipeline", example: Example) -> list[int] | None:
        """What the decoder reads if no target is given. None stands for the model's own output."""
        raise NotImplementedError

    def scorer(self, batch: Batch) -> Score:
        raise NotImplementedError


MetricLike = Metric | Function | Sequence[Function] | None


def logit_diff(right: Tokens, wrong: Tokens) -> Metric:
    """The logit of one token less that of another. Each is a text, an id, or a list with one per prompt.

    Texts are compared at the first token in which they differ, so they can begin with the output so far,
    as in `logit_diff("Ich sehe den", "Ich sehe die")`. If there is a target, it must hold one of them once.
    """
    return LogitDiff(per_prompt(right, "right answers"), per_prompt(wrong, "wrong answers"))


def log_probability(tokens: Tokens | None = None) -> Metric:
    """The log-probability of the whole target, or of just these tokens, which it must hold once."""
    return LogProbability(None if tokens is None else per_prompt(tokens, "answers"))


def kl_divergence(reference: Trace | Sequence[Trace] | None = None) -> Metric:
    """KL(reference ‖ this run) of the next token's distribution, summed over the target's positions.

    The reference is the run without the swept edit, or else a trace with `logits`, or one for each prompt.
    """
    return KLDivergence(reference if isinstance(reference, Trace) else per_prompt(reference, "references"))


def as_metric(given: MetricLike) -> Metric:
    if given is None or isinstance(given, Metric):
        return given or log_probability()
    functions = per_prompt(given, "metrics")
    for function in functions.items if isinstance(functions, PerPrompt) else [functions]:
        is_maker = function in (logit_diff, log_probability, kl_divergence)
        hint = 'a metric is a function of the logits, or is made by a call such as logit_diff("Der", "Die")'
        require({hint: callable(function) and not is_maker})
    return AnyFunction(functions)


def per_prompt(given: Any, what: str) -> Any:
    given = plain(given)
    return PerPrompt(list(given), what) if is_collection(given) else given


def exact_ids(t5: "Pipeline", given: Any, place: str) -> list[int]:
    """A text's own tokens. With the end token added, a metric would also measure stopping there."""
    if not isinstance(given, str):
        return t5.encode(given if is_collection(plain(given)) else [given], place)
    ids = t5.encode(given, place)[:-1]
    require({f"{place} is empty; write </s> for the end token": bool(ids)})
    return ids


def answer_ids(t5: "Pipeline", answers: Any, example: Example) -> list[int]:
    ids = exact_ids(t5, answer := own(answers, example), "an answer")
    is_spelt = UNKNOWN not in ids or not isinstance(answer, str)
    require({f"the vocabulary cannot spell {answer!r}; choose another answer": is_spelt})
    return ids


def find_once(t5: "Pipeline", example: Example, *options: list[int]) -> range:
    """The positions at which the target holds one of these runs of ids."""
    target, length = list(example.target), len(options[0])
    starts = [start for start in range(len(target)) if target[start : start + length] in options]
    if len(starts) != 1:
        sought = " or ".join(repr(" ".join(t5.pieces(option))) for option in options)
        raise UsageError(
            f"target {example.number + 1} holds {sought} {len(starts)} times, and the metric needs it once; "
            "begin the metric's text with the output before it, and give no target or one that holds that"
        )
    return range(starts[0], starts[0] + length)


@dataclass
class LogitDiff(Metric):
    right: Any
    wrong: Any
    title = "logit difference"

    def answers(self, t5: "Pipeline", example: Example) -> tuple[list[int], list[int]]:
        """Both, up to the first token in which they differ."""
        right, wrong = (answer_ids(t5, each, example) for each in (self.right, self.wrong))
        for end in range(1, min(len(right), len(wrong)) + 1):
            if right[:end] != wrong[:end]:
                return right[:end], wrong[:end]
        raise UsageError(
            f"logit_diff finds no token in which {t5.pieces(right)} and {t5.pieces(wrong)} differ; "
            "add the next word to both"
        )

    def default_target(self, t5: "Pipeline", example: Example) -> list[int]:
        return self.answers(t5, example)[0]

    def scorer(self, batch: Batch) -> Score:
        found = []
        for example in batch.examples:
            right, wrong = self.answers(batch.t5, example)
            found.append([find_once(batch.t5, example, right, wrong)[-1], right[-1], wrong[-1]])
        table = torch.tensor(found, device=batch.t5.device)

        def score(outputs: Outputs, plain: Outputs) -> Tensor:
            rows = tile(table, len(outputs.targets) // len(table))
            right, wrong = outputs.logits_of(rows[:, 0], rows[:, 1:]).unbind(1)
            return right - wrong

        return score


@dataclass
class LogProbability(Metric):
    tokens: Any
    title = "log-probability"

    def default_target(self, t5: "Pipeline", example: Example) -> list[int] | None:
        return None if self.tokens is None else answer_ids(t5, self.tokens, example)

    def scorer(self, batch: Batch) -> Score:
        scored = batch.targets[1].clone()
        for row, example in enumerate(batch.examples):
            if ids := self.default_target(batch.t5, example):
                scored[row] = False
                scored[row, find_once(batch.t5, example, ids)] = True

        def score(outputs: Outputs, plain: Outputs) -> Tensor:
            return outputs.target_log_probabilities(tile(scored, len(outputs.targets) // len(scored))).sum(1)

        return score


@dataclass
class KLDivergence(Metric):
    reference: Trace | PerPrompt | None
    title = "KL divergence"

    def __post_init__(self) -> None:
        self.has_gradient = self.reference is not None  # a run's divergence from itself is at its minimum

    def default_target(self, t5: "Pipeline", example: Example) -> list[int] | None:
        if self.reference is None:
            return None
        expect(trace := own(self.reference, example), Trace, MADE_BY)
        return trace.ids

    def reference_logits(self, t5: "Pipeline", example: Example) -> Tensor:
        check_trace(trace := own(self.reference, example), t5.read_only_model.config)
        length = len(example.target)
        has_read_the_same = len(trace.ids) >= length and trace.ids[: length - 1] == example.target[:-1]
        require({f"reference {example.number + 1} has another output than the target": has_read_the_same})
        return trace["logits"][:length].to(t5.device)

    def scorer(self, batch: Batch) -> Score:
        def score(outputs: Outputs, plain: Outputs) -> Tensor:
            if self.reference is None:
                reference = plain.logits.log_softmax(-1)
            else:
                logits = [self.reference_logits(batch.t5, example) for example in batch.examples]
                reference = torch.cat(logits).log_softmax(-1)
            weights, divergences = reference.exp(), []
            for copy in outputs.logits.split(len(reference)):
                terms = weights * (reference - copy.log_softmax(-1))
                divergences.append(terms.where(weights > 0, 0).sum(-1))
            by_position = weights.new_zeros(outputs.is_real.shape)
            return by_position.masked_scatter(outputs.is_real, torch.cat(divergences)).sum(1)

        return score


@dataclass
class AnyFunction(Metric):
    function: Function | PerPrompt
    title = "metric"

    def default_target(self, t5: "Pipeline", example: Example) -> list[int]:
        return [END]  # any one token gives the logits of the first position, and those alone

    def scorer(self, batch: Batch) -> Score:
        functions = [own(self.function, example) for example in batch.examples]

        def score(outputs: Outputs, plain: Outputs) -> Tensor:
            rows = outputs.logits.split(outputs.is_real.sum(1).tolist())
            found = [function(logits.clone()) for function, logits in zip(cycle(functions), rows)]
            return torch.stack([one_number(each).to(outputs.logits) for each in found])

        return score


def one_number(found: Any) -> Tensor:
    if not isinstance(found, Tensor | int | float) or torch.as_tensor(found).numel() != 1:
        raise UsageError(
            "a metric gets one prompt's logits, [target, vocabulary], and must return one number"
        )
    return torch.as_tensor(found).reshape(())
