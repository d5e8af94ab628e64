"""Compares anyone's T5 with minnlp's, and finds the layer in which they part."""

import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from minnlp.internals.names import all_names, axes_of, prefix_of, select
from minnlp.t5.hooks import HookPoint, attach
from minnlp.testing.case import Case
from minnlp.testing.shrinking import Cases, Passed, call, check_options, choose_cases, try_cases
from minnlp.testing.verify import TOLERANCE

# The values that pass into or out of a module in most T5s, whoever wrote them.
LANDMARKS = ["*.embedding", "*.normed", "*.output", "*.after_*"]
Values = list[dict[str, Tensor]]  # for each source alone, the reference's values by name, in their order


def check_logits(
    forward: Callable[[Case], Any],
    cases: "Cases | None" = None,
    *,
    examples: int = 100,
    seed: int = 0,
    tolerance: float = TOLERANCE,
    batched: bool = True,
    **choices: Any,
) -> Passed:
    """Check that a T5 of your own, given the weights of `case.model`, computes the same logits.

    If the model is made of PyTorch modules, a failure says how far up its values are still right.

    Args:
        forward: Takes a `Case`, and returns the logits [batch, target, vocabulary] for `case.source_ids`,
            `case.decoder_ids` and `case.source_mask`. It may instead return a dict that holds "logits"
            and any other values, under the names that a trace gives them. Each is then compared.
        cases: One `Case` or a strategy of your own, in place of `strategies.cases`.
        examples: How many cases to try.
        seed: Another seed tries other cases.
        tolerance: The largest difference allowed, as a share of the largest number in the value.
        batched: False gives each case one source, and so no padding.
        **choices: Such as `config=TINY`, for a model that has only the original T5's design.

    Raises:
        Mismatch: An `AssertionError` that explains the smallest failing case found, and holds it as `case`.
    """
    from hypothesis import strategies as st

    from minnlp.testing.strategies import words

    if cases is None:
        choices = {
            "target": st.lists(words, max_size=16).map(tuple),
            "max_new_tokens": Case.max_new_tokens,
        } | choices
    check_options(forward, examples, seed, tolerance)
    chosen = choose_cases(cases, batched, choices)
    return try_cases(partial(judge, forward, tolerance), chosen, examples, seed)


def judge(forward: Callable[[Case], Any], tolerance: float, case: Case) -> bool:
    expected = [reference_values(case, row) for row in range(len(case.sources))]
    found = read_values(call(forward, case), case, expected)
    for name in expected[0]:
        if name in found and (finding := difference(found[name], name, expected, tolerance)):
            lines = [f"Your model first differs in {name}: {finding}."]
            if len(found) == 1:
                lines += locate(seen_by_modules(forward, case), expected, tolerance)
            raise AssertionError("\n".join(lines))
    return False


@torch.no_grad()
def reference_values(case: Case, row: int) -> dict[str, Tensor]:
    values = {}

    def record(prefix: str, name: str, value: Tensor) -> Tensor:
        values[prefix + name] = value[0]
        return value

    modules = case.model.named_modules()
    with attach(
        {each: partial(record, prefix_of(path)) for path, each in modules if isinstance(each, HookPoint)}
    ):
        source_ids = torch.tensor([case.sources[row]])
        case.model(source_ids, case.decoder_ids[:1], torch.ones_like(source_ids))
    return {name: values[name] for name in all_names(case.config) if name in values}


def read_values(returned: Any, case: Case, expected: Values) -> dict[str, Tensor]:
    if isinstance(returned, tuple) and returned and not hasattr(returned, "logits"):
        returned = returned[0]  # such as (logits, loss)
    if hasattr(returned, "logits") or not isinstance(returned, Mapping):
        returned = {"logits": getattr(returned, "logits", returned)}
    select(["logits"], returned, owner="your dict")
    select(returned, expected[0])
    values = {}
    for name, value in returned.items():
        try:
            tensor = torch.as_tensor(value).detach().float().cpu()
        except (TypeError, ValueError, RuntimeError):
            raise AssertionError(
                f"Your {name} are {reprlib.repr(value)}. Return a tensor or an array."
            ) from None
        shapes = [row[name].shape for row in expected]
        shape = [len(case.sources), *map(max, zip(*shapes, strict=True))]
        lacks_batch = list(tensor.shape) == shape[1:] and len(case.sources) == 1
        is_shared = list(tensor.shape) == [1, *shape[1:]] and name.endswith("position_bias")
        if not (list(tensor.shape) == shape or lacks_batch or is_shared):
            axes = ", ".join(["batch", *axes_of(name)])
            raise AssertionError(f"The shape of your {name} is {list(tensor.shape)}, not {shape}: [{axes}].")
        values[name] = tensor.expand(shape)
    return values


def difference(found: Tensor, name: str, expected: Values, tolerance: float) -> str | None:
    """Where a padded batch of values is furthest from the reference's, unless it is near enough."""
    for row, values in enumerate(expected):
        ours = values[name]
        theirs = found[row][tuple(map(slice, ours.shape))]
        # A masked score is as low as each program likes to make it.
        is_masked = ours < torch.finfo(ours.dtype).min / 2
        errors = (theirs - ours).abs().nan_to_num(torch.inf).masked_fill(is_masked & (theirs < -1e3), 0)
        if errors.max() > tolerance * ours[~is_masked].abs().max():
            place = tuple(int(index) for index in torch.unravel_index(errors.argmax(), errors.shape))
            padded = ", a row with padding" if has_padding(row, expected) else ""
            numbers = f"yours is {theirs[place]:.4f} and the reference's is {ours[place]:.4f}"
            return f"at {[row, *place]}{padded}, {numbers}"
    return None


def has_padding(row: int, expected: Values) -> bool:
    lengths = [len(values["encoder.embedding"]) for values in expected]
    return lengths[row] < max(lengths)


def seen_by_modules(forward: Callable[[Case], Any], case: Case) -> list[Tensor]:
    """Every tensor [batch, length, d_model] that enters or leaves a PyTorch module while `forward` runs."""
    seen = []

    def record(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        for value in (*inputs, *(output if isinstance(output, tuple) else [output])):
            if isinstance(value, Tensor) and value.shape[-1:] == (case.config.d_model,):
                batch = value if value.ndim == 3 else value[None]
                if batch.ndim == 3 and len(batch) == len(case.sources):
                    seen.append(batch.detach().float().cpu().clone())

    with nn.modules.module.register_module_forward_hook(record):
        call(forward, case)
    return seen


def locate(seen: list[Tensor], expected: Values, tolerance: float) -> list[str]:
    """Names cannot be matched between two models, but numbers can. So look for the reference's values."""

    def was_seen(name: str) -> bool:
        length = max(len(values[name]) for values in expected)
        return any(
            each.shape[1] == length and not difference(each, name, expected, tolerance) for each in seen
        )

    for stack in ("encoder", "decoder"):
        names = [name for name in select(LANDMARKS, expected[0]) if name.startswith(stack)]
        right = [at for at, name in enumerate(names) if was_seen(name)]
        if not right:
            return [f"No module of yours saw a value of the reference's {stack}, not even {names[0]}."]
        if right[-1] < len(names) - 1:
            last, following = names[right[-1] : right[-1] + 2]
            return [f"Your modules are right up to {last}. None of them saw the next value, {following}."]
    return ["Your modules are right up to decoder.normed, so look at the output's scale and at the head."]
