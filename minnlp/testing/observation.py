"""What is compared: token ids, and a sample of the numbers that leave each layer."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from minnlp.api import Pipeline
from minnlp.t5.batch import pad, shift_right

Observation = dict[str, Tensor]

PROMPTS = [
    "translate English to German: The old bridge was closed after the storm.",
    "translate English to Romanian: My neighbour's children found 3666 coins in the garden, under a pear "
    "tree!",
    "translate English to French: Is the library open on Sundays?",
    "summarize: The town council met on Tuesday to discuss the flooding of the lower market. Traders said"
    " that the drains had not been cleaned for years, and that water had ruined their stock twice since "
    "March. The mayor promised new pumps before winter, although she could not say who would pay for "
    "them. A vote on the plan, which would also raise the river wall by half a metre along its whole "
    "length, is expected next month. Until then the market will move to the school yard on Wednesdays and"
    " Saturdays, and parking will be free.",
    "The <extra_id_0> barked at the <extra_id_1> all night.",
    "Answer the question: what do bees make?",
]
TARGET = "Die alte Brücke wurde nach dem Sturm gesperrt, und niemand weiß, wann sie wieder geöffnet wird."
LIMIT, BEAMS = 40, 4
SAMPLED = 2000  # numbers from each layer, so that the recordings stay small


def sample(values: Tensor) -> Tensor:
    flat = values.flatten()
    return flat[torch.linspace(0, len(flat) - 1, SAMPLED, dtype=torch.float64).long()].float().cpu()


def watch_layers(layers: dict[str, nn.Module], mask: Tensor, forward: Callable[[], object]) -> Observation:
    """Run a forward pass with a hook on each layer. The encoder's values at padding are left out."""
    seen = {}

    def record(name: str, output: Any) -> None:
        values = output[0] if isinstance(output, tuple) else output
        seen[name] = sample(values[mask] if name.startswith("encoder") else values)

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(
                layer.register_forward_hook(lambda _, __, output, name=name: record(name, output))
            )
        forward()
    return seen


def name_layers(
    encoder: Iterable[nn.Module], decoder: Iterable[nn.Module], head: nn.Module
) -> dict[str, nn.Module]:
    stacks = {"encoder": encoder, "decoder": decoder}
    layers = {f"{stack}.{index}": layer for stack in stacks for index, layer in enumerate(stacks[stack])}
    return layers | {"logits": head}


def forced_batch(encode: Callable[[str], list[int]]) -> tuple[Tensor, Tensor, Tensor]:
    """The source ids, their mask and the decoder's input, for teacher forcing."""
    ids, mask = pad([encode(prompt) for prompt in PROMPTS])
    return ids, mask, shift_right(torch.tensor([encode(TARGET)] * len(PROMPTS)))


@torch.no_grad()
def observe_minnlp(t5: Pipeline, with_defaults: bool = False) -> Observation:
    """All decoding starts from the folder's generation config. `with_defaults` adds a run that keeps its
    beams and lengths too. Nothing is sampled, since the two libraries draw different random numbers."""
    model, device = t5.model, t5.device
    ids, mask, decoder_ids = (tensor.to(device) for tensor in forced_batch(t5.tokenizer.encode))
    layers = name_layers(model.encoder.layers, model.decoder.layers, model.head)
    seen = {"token ids": ids.cpu()} | watch_layers(layers, mask, lambda: model(ids, decoder_ids, mask))
    runs = {
        "greedy ids": t5.generate(PROMPTS, beams=1, sample=False, max_new_tokens=LIMIT, scores=False),
        "beam ids": t5.generate(PROMPTS, beams=BEAMS, sample=False, max_new_tokens=LIMIT),
    }
    if with_defaults:
        limit = t5.settings(sample=False).max_new_tokens or LIMIT
        runs["default ids"] = t5.generate(PROMPTS, sample=False, max_new_tokens=limit)
    seen |= {name: pad([output.ids for output in outputs])[0] for name, outputs in runs.items()}
    return seen | {"beam scores": torch.tensor([output.score for output in runs["beam ids"]])}
