"""A fully traced generation, and a sweep over every head, in minnlp and in transformers."""

from collections.abc import Callable
from functools import partial

import torch
from harness import Bench, call
from measuring import Figures, stopwatch
from numpy.testing import assert_allclose, assert_equal

import minnlp
from minnlp.t5.hub import find_model

SENTENCES = [
    "The shop opens at nine.",
    "Heavy rain delayed the morning trains, and many people came to work late.",
    "The museum, which reopened on Friday after two years of repairs, expects more visitors this summer than "
    "in any year since it was founded, its director said.",
]
PROMPTS = [f"translate English to German: {sentence}" for sentence in SENTENCES]
LIMIT = 80


@torch.inference_mode()
def time_second_run(work: Callable[[], list]) -> Figures:
    work()
    with stopwatch() as figures:
        outputs = work()
    return figures | {"outputs": outputs}


def load_minnlp(prepared: bool = True):
    t5 = minnlp.load("t5-small", device="cpu")
    if prepared:
        t5.generate(PROMPTS * 3)  # enough text for the fast path to prepare its weights
    return t5


def load_transformers(**options: str):
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    folder = find_model("t5-small")
    return T5ForConditionalGeneration.from_pretrained(folder, **options), AutoTokenizer.from_pretrained(
        folder
    )


def trace_with_minnlp(beams: int, prepared: bool) -> Figures:
    t5 = load_minnlp(prepared)
    return time_second_run(
        lambda: [t5.trace(each, beams=beams, max_new_tokens=LIMIT).ids for each in PROMPTS]
    )


def trace_with_transformers(beams: int) -> Figures:
    model, tokenizer = load_transformers(attn_implementation="eager")  # which shows the attention

    def trace(prompt: str) -> list[int]:
        wanted = {"output_attentions": True, "output_hidden_states": True, "return_dict_in_generate": True}
        ids = tokenizer.encode(prompt, return_tensors="pt")
        return model.generate(ids, num_beams=beams, max_new_tokens=LIMIT, **wanted).sequences[0, 1:].tolist()

    return time_second_run(lambda: list(map(trace, PROMPTS)))


def sweep_with_minnlp(prompt: str) -> Figures:
    from minnlp.internals import sweep

    t5 = load_minnlp()
    target = t5.generate(prompt).ids
    return time_second_run(lambda: sweep(t5, prompt, target).values.tolist())


def sweep_with_transformers(prompt: str) -> Figures:
    model, tokenizer = load_transformers()
    source = tokenizer.encode(prompt, return_tensors="pt")
    target, width = model.generate(source, max_new_tokens=LIMIT)[:, 1:], model.config.d_kv

    def log_probability() -> torch.Tensor:
        return -model(input_ids=source, labels=target, use_cache=False).loss * target.numel()

    def without(projection: torch.nn.Module, head: int) -> torch.Tensor:
        columns = torch.arange(head * width, (head + 1) * width)
        with projection.register_forward_pre_hook(lambda _, given: given[0].index_fill(-1, columns, 0)):
            return log_probability()

    def sweep() -> list:
        projections = [module for name, module in model.named_modules() if name.endswith("Attention.o")]
        scores = [[without(each, head) for head in range(model.config.num_heads)] for each in projections]
        return (torch.tensor(scores) - log_probability()).tolist()

    return time_second_run(sweep)


def compare_traces(bench: Bench, name: str, beams: int = 1, prepared: bool = True) -> None:
    ours, theirs = call(trace_with_minnlp, beams, prepared), call(trace_with_transformers, beams)
    assert_equal(*bench.compare(name, {"minnlp": ours, "transformers": theirs}))


def compare_sweeps(bench: Bench, name: str, prompt: str) -> None:
    ours, theirs = call(sweep_with_minnlp, prompt), call(sweep_with_transformers, prompt)
    assert_allclose(*bench.compare(name, {"minnlp": ours, "transformers": theirs}), rtol=0, atol=1e-3)


ROWS = {
    "trace": compare_traces,
    "trace-beams": partial(compare_traces, beams=4),
    "trace-unprepared": partial(compare_traces, prepared=False),
    "sweep-short": partial(compare_sweeps, prompt=PROMPTS[0]),
    "sweep-medium": partial(compare_sweeps, prompt=PROMPTS[1]),
    "sweep-long": partial(compare_sweeps, prompt=PROMPTS[2]),
}
