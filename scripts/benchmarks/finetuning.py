"""The time of a step of fine-tuning, in minnlp and in transformers' Trainer.

Each trains t5-small with dropout, on a random sample of ro_en_train, in batches of 32.
"""

import random
import time
from collections.abc import Callable
from functools import partial

from harness import OUT, Bench, call, corpus
from measuring import Figures

import minnlp
from minnlp.data.pairs import read_pairs
from minnlp.t5.hub import find_model

BATCH, PREFIX = 32, "translate Romanian to English: "
UNTIMED = 4  # the first steps, so that start-up counts for nobody
Pairs = list[tuple[str, str]]


def train_minnlp(pairs: Pairs) -> None:
    minnlp.finetune(pairs, OUT, source="ro", to="en", epochs=1, dropout=0.1, save_every=10**6)


def train_transformers(pairs: Pairs, best: bool = False) -> None:
    import torch
    import transformers

    from minnlp.devices import choose_device, has_bf16

    model = transformers.T5ForConditionalGeneration.from_pretrained(find_model("t5-small"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(find_model("t5-small"))
    data = [dict(tokenizer(PREFIX + source, text_target=target)) for source, target in pairs]
    tuned = {"optim": "adamw_torch_fused", "train_sampling_strategy": "group_by_length"}
    tuned["bf16"] = has_bf16(choose_device(None))  # emulated, it would be far slower than float32
    arguments = transformers.TrainingArguments(
        OUT,
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        learning_rate=1e-3,
        save_strategy="no",
        disable_tqdm=True,
        use_cpu=not torch.cuda.is_available(),
        **(tuned if best else {}),
    )
    transformers.Trainer(
        model, arguments, transformers.DataCollatorForSeq2Seq(tokenizer, model), data
    ).train()


def time_a_step(train: Callable[[Pairs], None], pairs: Pairs) -> Figures:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    clocks = []
    register_optimizer_step_post_hook(lambda *_: clocks.append((time.perf_counter(), time.process_time())))
    train(pairs)
    assert len(clocks) == len(pairs) // BATCH, "each batch must be one step of one optimiser"
    first, *later = clocks[UNTIMED - 1 :]
    seconds, cpu_seconds = ((end - start) / len(later) for start, end in zip(first, later[-1], strict=True))
    return {"seconds": seconds, "CPU s": cpu_seconds, "pairs/s": BATCH / seconds}


def compare_steps(bench: Bench, name: str) -> None:
    pairs = list(read_pairs([str(corpus(f"ro_en_train/train.{side}")) for side in ("ro", "en")], "ro", "en"))

    def sample(steps: int) -> Pairs:
        return random.Random(0).sample(pairs, max(steps // bench.options.every, UNTIMED + 1) * BATCH)

    # Grouping by length sorts a quarter of the sample at a time, so it needs many steps to work well.
    contestants = {
        "minnlp": call(time_a_step, train_minnlp, sample(80)),
        "transformers, best": call(time_a_step, partial(train_transformers, best=True), sample(80)),
        "transformers, defaults": call(time_a_step, train_transformers, sample(16)),
    }
    bench.compare(name, contestants)


ROWS = {"step": compare_steps}
