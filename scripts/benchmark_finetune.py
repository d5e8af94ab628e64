"""Pairs per second of minnlp's fine-tuning and of the transformers Trainer, in alternation.

    MINNLP_DATA=corpora python scripts/benchmark_finetune.py [--rounds 3]

Each system trains t5-small in its own process, with dropout, on a random sample of ro_en_train,
in batches of 32. The clock starts after four steps, so that start-up counts for nobody.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

from benchmark import measure

import minnlp
from minnlp.data.pairs import read_pairs
from minnlp.t5.hub import find_model

BATCH, PREFIX = 32, "translate Romanian to English: "
# Steps. Grouping by length sorts a quarter of the sample at a time, so it needs many to work well.
SYSTEMS = {"minnlp": 80, "transformers, best": 80, "transformers, defaults": 16}
UNTIMED = 4


def sample(steps):
    folder = Path(os.environ["MINNLP_DATA"], "ro_en_train")
    pairs = list(read_pairs([str(folder / "train.ro"), str(folder / "train.en")], None, None))
    return random.Random(0).sample(pairs, steps * BATCH)


def train_minnlp(pairs, folder, tick):
    from torch.optim.optimizer import register_optimizer_step_post_hook

    register_optimizer_step_post_hook(lambda *_: tick())
    warnings.simplefilter("ignore", minnlp.MinnlpWarning)
    minnlp.finetune(
        pairs, folder, source="ro", to="en", epochs=1, dropout=0.1, save_every=10**6, progress_bar=False
    )


def train_transformers(pairs, folder, tick, best):
    import torch
    import transformers

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            tick()

    model = transformers.T5ForConditionalGeneration.from_pretrained(find_model("t5-small"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(find_model("t5-small"))
    data = [dict(tokenizer(PREFIX + source, text_target=target)) for source, target in pairs]
    tuned = {"bf16": True, "optim": "adamw_torch_fused", "train_sampling_strategy": "group_by_length"}
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        learning_rate=1e-3,
        save_strategy="no",
        disable_tqdm=True,
        use_cpu=not torch.cuda.is_available(),
        **(tuned if best else {}),
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    transformers.Trainer(model, arguments, collator, data, callbacks=[Clock]).train()


def work(system):
    times = []
    with tempfile.TemporaryDirectory() as folder:
        job = (sample(SYSTEMS[system]), folder, lambda: times.append(time.perf_counter()))
        if system == "minnlp":
            train_minnlp(*job)
        else:
            train_transformers(*job, best=system.endswith("best"))
    print(json.dumps(BATCH * (len(times) - UNTIMED) / (times[-1] - times[UNTIMED - 1])))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.worker)
    rates, memory = {system: [] for system in SYSTEMS}, {}
    for _ in range(args.rounds):
        for system in SYSTEMS:
            printed, _, memory[system] = measure([sys.executable, __file__, "--worker", system])
            rates[system].append(json.loads(printed.splitlines()[-1]))
    print("| system | pairs/s | minnlp is faster by | peak MiB |\n|---|---|---|---|")
    for system in SYSTEMS:
        ratio = statistics.median(
            own / peer for own, peer in zip(rates["minnlp"], rates[system], strict=True)
        )
        print(f"| {system} | {statistics.median(rates[system]):.1f} | {ratio:.2f} | {memory[system]:,.0f} |")


if __name__ == "__main__":
    main()
