"""Activation patching of each of t5-small's 144 heads, over 48 minimal pairs that differ in a noun's gender.

Everyone starts from the texts, runs the donors, and gives each pair's change in logit(Der) - logit(Die).
transformers reads all the pairs in one batch.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import torch
from harness import Bench, call
from internals import load_minnlp, load_transformers
from measuring import Figures, stopwatch
from numpy.testing import assert_allclose

FEMININE = "cat woman street door city flower school church lamp bridge sun bottle"
MASCULINE = "dog man tree train garden key chair moon teacher doctor river mountain"
PAIRS = [
    [f"translate English to German: The {noun} {ending}." for noun in nouns]
    for ending in ("is small", "is old", "was here", "was beautiful")
    for nouns in zip(FEMININE.split(), MASCULINE.split(), strict=True)
]


def timed(work: Callable[[], torch.Tensor]) -> Figures:
    with stopwatch() as figures:
        changes = work()
    return figures | {"outputs": changes.tolist()}  # [pairs, attentions, heads]


def with_minnlp(pairs: list[list[str]], method: str) -> Figures:
    from minnlp.internals import logit_diff, patch, sweep

    t5, (prompts, others) = load_minnlp(), zip(*pairs, strict=True)

    def work(names: str = "*.mixed") -> torch.Tensor:
        donors = t5.trace(others, names, target=[[1]] * len(others))  # the first position is enough
        edit, metric = patch(names, donors), logit_diff("Der", "Die")
        return sweep(t5, prompts, edit=edit, metric=metric, method=method).examples

    work("decoder.5.*.mixed")
    return timed(work)


class Hooks:
    """The same experiment on transformers. A head's values are a slice of its output projection's input."""

    def __init__(self, pairs: list[list[str]]) -> None:
        self.model, self.tokenizer = load_transformers()
        self.prompts, self.others = map(list, zip(*pairs, strict=True))
        self.answers = [self.tokenizer.encode(word)[0] for word in ("Der", "Die")]
        modules = self.model.requires_grad_(False).named_modules()
        self.projections = {name: module for name, module in modules if name.endswith("Attention.o")}
        self.record(self.prompts)

    def metric(self, **inputs: object) -> torch.Tensor:
        start = torch.zeros(len(self.prompts), 1, dtype=torch.long)
        logits = self.model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0, self.answers]
        return logits[:, 0] - logits[:, 1]

    def ids(self, prompts: list[str]) -> torch.Tensor:
        return self.tokenizer(prompts, return_tensors="pt").input_ids

    def record(self, prompts: list[str], with_gradients: bool = False) -> tuple[torch.Tensor, dict]:
        values = {}

        def keep(name: str, module: torch.nn.Module, given: tuple[torch.Tensor]) -> None:
            values[name] = given[0].requires_grad_() if with_gradients else given[0]

        with ExitStack() as stack:
            for name, module in self.projections.items():
                stack.enter_context(module.register_forward_pre_hook(partial(keep, name)))
            return self.metric(input_ids=self.ids(prompts)), values

    @torch.inference_mode()
    def loop(self, reuses_encoder: bool) -> torch.Tensor:
        config, ids, donors = self.model.config, self.ids(self.prompts), self.record(self.others)[1]
        encoded = {"encoder_outputs": self.model.encoder(ids)} if reuses_encoder else {"input_ids": ids}

        def patched(name: str, head: int) -> torch.Tensor:
            is_own = torch.arange(config.num_heads * config.d_kv) // config.d_kv == head
            module = self.projections[name]
            with module.register_forward_pre_hook(lambda _, given: donors[name].where(is_own, given[0])):
                return self.metric(**encoded if name.startswith("decoder") else {"input_ids": ids})

        scores = [patched(name, head) for name in self.projections for head in range(config.num_heads)]
        return (torch.stack(scores) - self.metric(**encoded)).T.unflatten(1, (-1, config.num_heads))

    def gradient(self) -> torch.Tensor:
        donors, (scores, values) = self.record(self.others)[1], self.record(self.prompts, with_gradients=True)
        gradients = torch.autograd.grad(scores.sum(), list(values.values()))
        pairs = zip(values, gradients, strict=True)
        effects = torch.stack([((donors[name] - values[name]) * each).sum(1) for name, each in pairs], dim=1)
        return effects.unflatten(2, (self.model.config.num_heads, -1)).sum(3)


def with_transformers(pairs: list[list[str]], method: str) -> Figures:
    hooks = Hooks(pairs)
    return timed(hooks.gradient if method == "gradient" else partial(hooks.loop, method == "reuse"))


def compare_exact(bench: Bench, name: str) -> None:
    pairs = bench.sample(PAIRS)
    contestants = {
        "minnlp": call(with_minnlp, pairs, "exact"),
        "transformers": call(with_transformers, pairs, "loop"),
        "transformers, encoding once for the decoder's heads": call(with_transformers, pairs, "reuse"),
    }
    ours, *theirs = bench.compare(name, contestants)
    for each in theirs:
        assert_allclose(ours, each, rtol=0, atol=1e-3)


def compare_gradient(bench: Bench, name: str) -> None:
    pairs = bench.sample(PAIRS)
    ours, theirs = call(with_minnlp, pairs, "gradient"), call(with_transformers, pairs, "gradient")
    assert_allclose(*bench.compare(name, {"minnlp": ours, "transformers": theirs}), rtol=0, atol=1e-3)


ROWS = {"exact": compare_exact, "gradient": compare_gradient}
