"""The time of a step of fine-tuning, in minnlp and in transformers' Trainer with and without peft.

Each trains t5-small with dropout, on the same pairs of ro_en_train, in batches of 32. The rows without
"fp32" use bf16 where the hardware has it. "memory" is the peak of a short run of flan-t5-base.
"""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import OUT, Bench, call
from learning import Pairs, romanian_english
from measuring import Figures

import minnlp
from minnlp.t5.hub import find_model

BATCH, PREFIX, RANK = 32, "translate Romanian to English: ", 16
STEPS, UNTIMED = 100, 2  # the first steps are not timed, so that start-up counts for nobody
SORTED_AT_ONCE = 50  # batches, when the Trainer groups a large corpus by length


def train_minnlp(pairs: Pairs, **settings: Any) -> Figures:
    minnlp.finetune(pairs, OUT, source="ro", to="en", dropout=0.1, save_every=10**6, **settings)
    return {}


def train_transformers(pairs: Pairs, precision: str, lora: int | None, best: bool = True) -> None:
    import peft
    import torch
    import transformers

    from minnlp.devices import choose_device, has_bf16

    model = transformers.T5ForConditionalGeneration.from_pretrained(find_model("t5-small"))
    if lora:
        adapter = peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=lora, target_modules="all-linear")
        model = peft.get_peft_model(model, adapter)
    tokenizer = transformers.AutoTokenizer.from_pretrained(find_model("t5-small"))
    data = [dict(tokenizer(PREFIX + source, text_target=target)) for source, target in pairs]
    tuned = {
        "optim": "adamw_torch_fused",
        "train_sampling_strategy": "sequential",  # the pairs come grouped by length already
        "bf16": precision == "auto" and has_bf16(choose_device(None)),  # emulated, it would be far slower
    }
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


def time_a_step(train: Callable[[Pairs], object], pairs: Pairs) -> Figures:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    clocks = []
    register_optimizer_step_post_hook(lambda *_: clocks.append((time.perf_counter(), time.process_time())))
    train(pairs)
    assert len(clocks) == len(pairs) // BATCH, "each batch must be one step of one optimiser"
    first, *later = clocks[UNTIMED - 1 :]
    seconds, cpu_seconds = ((end - start) / len(later) for start, end in zip(first, later[-1], strict=True))
    return {"seconds": seconds, "CPU s": cpu_seconds, "pairs/s": BATCH / seconds}


def grouped_by_length(steps: int) -> Pairs:
    """Batches from short to long, each as tight as `group_by_length` makes it in a whole epoch.

    On a small sample the Trainer would sort fewer pairs at a time, and so pad more than it really does.
    """
    from minnlp.t5.tokenizer import Tokenizer

    pairs, tokenizer = romanian_english("ro_en_train/train"), Tokenizer(find_model("t5-small"))
    draw, chosen = random.Random(0), []
    for share in [0.5] * UNTIMED + [(step + 0.5) / steps for step in range(steps)]:
        group = sorted(
            draw.sample(pairs, SORTED_AT_ONCE * BATCH), key=lambda pair: len(tokenizer.encode(pair[0]))
        )
        chosen += group[int(share * SORTED_AT_ONCE) * BATCH :][:BATCH]
    return chosen


def compare_steps(bench: Bench, name: str) -> None:
    settings = {"precision": "fp32" if "fp32" in name else "auto", "lora": RANK if "lora" in name else None}
    peer = "peft" if settings["lora"] else "transformers"
    is_best = name != "defaults"
    trainers = {
        "minnlp": partial(train_minnlp, **settings),
        f"{peer}, {'best' if is_best else 'defaults'}": partial(train_transformers, **settings, best=is_best),
    }
    pairs = grouped_by_length(max(STEPS // bench.options.every, 1))
    bench.compare(name, {system: call(time_a_step, train, pairs) for system, train in trainers.items()})


def compare_memory(bench: Bench, name: str) -> None:
    """Two steps, since the optimiser's state exists from the second. Validating and saving count too."""
    pairs = random.Random(0).sample(romanian_english("ro_en_train/train"), 2 * BATCH)
    train = partial(train_minnlp, model="flan-t5-base", valid=pairs[:8])
    ways = {"minnlp, all weights": train, "minnlp, LoRA": partial(train, lora=64)}
    bench.compare(name, {way: call(each, pairs) for way, each in ways.items()})


ROWS = {
    **dict.fromkeys(["step", "step-fp32", "lora-step", "lora-step-fp32", "defaults"], compare_steps),
    "memory": compare_memory,
}
