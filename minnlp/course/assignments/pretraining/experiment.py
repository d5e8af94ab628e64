"""Train t5-small on a book, with your span corruption and LoRA.  python experiment.py TEXT_FILE"""

import argparse
from random import Random

import torch
from torch import Tensor

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.decoding.naive import naive_greedy
from minnlp.finetuning.lora import Lora
from minnlp.finetuning.spans import corrupt_spans
from minnlp.t5.batch import shift_right, target_log_probabilities
from minnlp.t5.checkpoint import load_model
from minnlp.t5.config import END, START
from minnlp.t5.hub import find_model
from minnlp.t5.model import T5
from minnlp.t5.tokenizer import Tokenizer

LENGTH, BATCH, HELD_OUT = 64, 4, 24  # tokens in a passage; passages in a step; passages that are only scored
NOISE_DENSITY = 0.15
PROMPTS = [
    "'It was the best butter,' the March <extra_id_0> replied.",
    "translate English to German: The Queen was in a furious passion.",
]


def corrupt(passages: list[list[int]], random: Random) -> list[tuple[list[int], list[int]]]:
    return [corrupt_spans(ids, sentinels, random, NOISE_DENSITY, args.mean_span) for ids in passages]


def losses(model: T5, examples: list[tuple[list[int], list[int]]]) -> Tensor:
    """[examples, target]. Passages of one length give examples of one shape, so nothing is padded."""
    sources, targets = map(torch.tensor, zip(*examples, strict=True))
    return -target_log_probabilities(model(sources, shift_right(targets)), targets)


@torch.no_grad()
def report(when: str, model: T5, prompts: list[str]) -> None:
    loss = losses(model, held_out)
    is_text = torch.tensor([[token not in (END, *sentinels) for token in target] for _, target in held_out])
    parts = f"{loss[is_text].mean():.3f} on hidden text, {loss[~is_text].mean():.3f} on sentinels and the end"
    print(f"{when}: held-out loss {loss.mean():.3f} ({parts})")
    for prompt in prompts:
        output = naive_greedy(model, torch.tensor(tokenizer.encode(prompt)), START, END, limit=14)
        print(f"    {prompt}\n        {tokenizer.decode(output, keep_special=True)}")


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--rank", type=int, default=4)
    parser.add_argument("--mean-span", type=float, default=3.0)
    args = parser.parse_args()
    if not (args.steps >= 0 and 1 <= args.rank <= 512 and args.mean_span >= 1):
        parser.error("give --steps from 0, a --rank from 1 to 512, and a --mean-span from 1")
    text, folder = " ".join(read_lines(args.text)), find_model("t5-small")
    frozen, tokenizer = load_model(folder), Tokenizer(folder)
    sentinels = [tokenizer.encode(f"<extra_id_{number}>")[0] for number in range(100)]
    ids = tokenizer.encode(text)
    passages = [ids[end - LENGTH : end] for end in range(LENGTH, len(ids), LENGTH)]
    if len(passages) < HELD_OUT + BATCH:
        parser.error(f"{args.text} is too short; give {(HELD_OUT + BATCH + 1) * LENGTH:,} tokens or more")
    random = Random(0)
    random.shuffle(passages)
    held_out, training = corrupt(passages[:HELD_OUT], Random(1)), passages[HELD_OUT:]
    for name, example in zip(["source", "target"], held_out[0], strict=True):
        print(f"{name}: {tokenizer.decode(example, keep_special=True)}")

    torch.manual_seed(0)
    lora = Lora(frozen, args.rank, first_new_row=None)
    model = lora.attached_to(frozen)
    trained, whole = (sum(weight.numel() for weight in each.parameters()) for each in (lora, frozen))
    print(f"\ntraining {trained:,} numbers, beside {whole:,} frozen ones ({trained / whole:.2%})")
    report("before", model, PROMPTS)
    if not args.steps:
        parser.exit()
    optimizer = torch.optim.Adam(lora.parameters(), lr=1e-3)
    for _ in range(args.steps):
        optimizer.zero_grad()
        losses(model, corrupt(random.sample(training, BATCH), random)).mean().backward()
        optimizer.step()
    report(f"after {args.steps} steps", model, PROMPTS)

    with torch.no_grad():
        for name, change in lora.changes.items():
            frozen.get_parameter(f"{name}.weight").copy_(change.weight)
    report("merged into a plain T5", frozen, [])
