"""Greedy decoding and beam search at their plainest: one sentence, and no cache.

The real decoders are tested against these. Run this file to see beam search beat greedy decoding.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Model = Callable[[Tensor, Tensor], Tensor]  # source and output ids → logits [1, output, vocabulary]


@torch.inference_mode()
def naive_greedy(model: Model, source: Tensor, start: int, end: int, limit: int) -> list[int]:
    """`source` is one sentence's ids. Every step runs the whole model again, on all tokens so far."""
    output = [start]
    for _ in range(limit):
        logits = model(source[None], source.new_tensor([output]))  # [1, len(output), vocabulary]
        output.append(int(logits[0, -1].argmax()))
        if output[-1] == end:
            break
    return output[1:]


@torch.inference_mode()
def beam_search(
    model: Model, source: Tensor, start: int = 0, end: int = 1, limit: int = 64, beams: int = 4
) -> list[int]:
    """The output with the highest log-probability per token that so many beams find."""
    live: list[tuple[float, list[int]]] = [(0.0, [])]  # unfinished outputs, with their log-probabilities
    finished: list[tuple[float, list[int]]] = []  # the best that ended, with log-probabilities per token
    for length in range(1, limit + 1):
        # Grow every live output by every token, and put the likeliest first.
        candidates = []
        for so_far, output in live:
            logits = model(source[None], source.new_tensor([[start, *output]]))[0, -1]
            for token, log_probability in enumerate(logits.log_softmax(-1).tolist()):
                candidates.append((so_far + log_probability, [*output, token]))
        candidates.sort(key=lambda candidate: candidate[0], reverse=True)

        # Those in the beam that end here leave it, and the next likeliest take their places.
        for total, output in candidates[:beams]:
            if output[-1] == end or length == limit:
                finished.append((total / length, output))
        finished = sorted(finished, key=lambda candidate: candidate[0], reverse=True)[:beams]
        live = [(total, output) for total, output in candidates if output[-1] != end][:beams]

        # Stop once even the likeliest live output does no better per token than any finished one.
        if len(finished) == beams and live[0][0] / length <= finished[-1][0]:
            break
    return finished[0][1]


if __name__ == "__main__":
    # A toy model that looks only at the last token: row t holds the probabilities of what follows t.
    # After the start, token 2 is likelier than token 3, but nothing likely comes after it.
    table = torch.tensor([[0, 0, 0.6, 0.4], [0, 1, 0, 0], [0, 0.4, 0.3, 0.3], [0, 0.9, 0.05, 0.05]])

    def toy(source: Tensor, output: Tensor) -> Tensor:
        return table[output].log()

    print("greedy: ", naive_greedy(toy, torch.tensor([1]), start=0, end=1, limit=5))
    print("2 beams:", beam_search(toy, torch.tensor([1]), limit=5, beams=2))
