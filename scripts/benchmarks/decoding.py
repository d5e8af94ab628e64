"""Decoding with minnlp, CTranslate2 and transformers.

A time runs from text to text, after loading and a warm-up on other sentences.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil
from harness import Bench, call, command, corpus
from measuring import Figures, stopwatch

import minnlp
from minnlp.data.text import read_lines
from minnlp.t5.hub import find_model

SETS = {  # source, reference, target language, and the name of transformers' recorded ids
    "ro": ("wmt16_en_ro/newstest2016.en", "wmt16_en_ro/newstest2016.ro", "Romanian", "newstest2016.en-ro"),
    "de": ("wmt14/newstest2014.en-de.en", "wmt14/newstest2014.en-de.de", "German", "newstest2014.en-de"),
    "dev": ("wmt16_en_ro/newsdev2016.en", "wmt16_en_ro/newsdev2016.ro", "Romanian", None),
    "short": ("ro_en_train/train.en", "ro_en_train/train.ro", "Romanian", None),
}
SHORT_LINES = 3000  # the corpus begins with sentences of one to five words
MAX_NEW_TOKENS = 127
MACHINES = {  # what makes the libraries of every contestant behave as on a lesser machine
    "this": {},
    "avx2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "CT2_FORCE_CPU_ISA": "AVX2",
        "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    },
    "portable": {"FBGEMM_NO_ASMJIT": "1"},  # and minnlp is told that oneDNN and FBGEMM are missing
}
Decode = Callable[[list[str]], list[tuple[list[int], str]]]  # from prompts to each output's ids and text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-scores", action="store_true", help="call minnlp as `translate` does")
    parser.add_argument("--tune", type=int, metavar="N", help="use every Nth line, and newsdev2016 for news")
    parser.add_argument(
        "--peer-batch", type=int, nargs="+", metavar="N", help="race CTranslate2 at these batch sizes"
    )


@dataclass(frozen=True)
class Row:
    data: str = "ro"
    every: int = 1  # take every nth line
    systems: tuple[str, ...] = ("minnlp", "ctranslate2")  # with an optional :precision
    model: str = "t5-small"
    beams: int = 1
    sample: bool = False
    one_by_one: bool = False
    device: str = "cpu"
    force: bool = False  # score the human translations, and decode nothing
    scores: bool = True
    peer_batch: int = 64  # CTranslate2's best, by `--tune` and `--peer-batch`
    machine: str = "this"  # or another of MACHINES

    def __call__(self, bench: Bench, name: str) -> None:
        options = bench.options
        row = replace(self, every=self.every * options.every, scores=not options.no_scores)
        if options.tune:
            row = replace(row, data="dev" if row.data in ("ro", "de") else row.data, every=options.tune)
        prompts, references, recorded = workload(row)
        warm_up, folder = workload(Row("dev"))[0][5:13], find_model(row.model).resolve()
        if not options.baseline and any(system.startswith("ctranslate2") for system in row.systems):
            convert_for_ctranslate2(folder, row.model)

        def judge(ids: list[list[int]]) -> Figures:
            figures = {"tokens": sum(map(len, ids))}
            if recorded:
                figures["equal, %"] = 100 * fmean(a == b for a, b in zip(ids, recorded, strict=True))
            if references:  # one tokenizer spells everyone's ids, so that only the ids decide the score
                texts = auto_tokenizer(folder).batch_decode(ids, skip_special_tokens=True)
                figures["BLEU"] = minnlp.bleu(texts, references).score
            return figures

        variants = {system: (row, system) for system in row.systems}
        if options.peer_batch:
            peer = next(system for system in row.systems if system.startswith("ctranslate2"))
            variants = {
                f"{peer}, {size}": (replace(row, peer_batch=size), peer) for size in options.peer_batch
            }
        title, environment = f"{name}, {len(prompts):,} lines", MACHINES[row.machine]
        if row.force:
            pairs = list(zip(prompts, references, strict=True))
            contestants = {label: call(force, *each, folder, pairs) for label, each in variants.items()}
        else:
            contestants = {
                label: call(decode, *each, folder, warm_up, prompts) for label, each in variants.items()
            }
        bench.compare(title, contestants, None if row.force else judge, environment=environment)


def workload(row: Row) -> tuple[list[str], list[str] | None, list[list[int]] | None]:
    """Prompts, human translations and transformers' ids; the last two where there are any."""
    if row.data == "articles":
        articles = [json.loads(line) for line in read_lines(corpus("summarization/cnndm_train_100.jsonl"))]
        return ["summarize: " + item["article"] for item in articles[:: row.every]], None, None
    source, reference, language, recorded = SETS[row.data]
    chosen = slice(0, SHORT_LINES if row.data == "short" else None, row.every)
    prompts = [f"translate English to {language}: {line}" for line in read_lines(corpus(source))]
    ids = None
    if recorded and row.model == "t5-small" and row.beams in (1, 4) and not row.sample:
        path = corpus(f"t5_small_outputs/{recorded}.{'greedy' if row.beams == 1 else 'beam4'}.ids")
        ids = [list(map(int, line.split())) for line in read_lines(path)][chosen]
    return prompts[chosen], list(read_lines(corpus(reference)))[chosen], ids


def decode(row: Row, system: str, folder: Path, warm_up: list[str], prompts: list[str]) -> Figures:
    name, _, precision = system.partition(":")
    run = LOADERS[name](row, folder, precision)
    run(warm_up)
    with stopwatch() as figures:
        outputs = [run([prompt])[0] for prompt in prompts] if row.one_by_one else run(prompts)
    return figures | {"outputs": [ids for ids, _ in outputs]}


def force(row: Row, system: str, folder: Path, pairs: list[tuple[str, str]]) -> Figures:
    """Both sides turn texts into the log-probability of each token of each target."""
    if system == "minnlp":
        t5 = minnlp.load(folder, device=row.device)

        def run(prompts: list[str], targets: list[str]) -> list[float]:
            return [token.log_probability for tokens in t5.force(prompts, targets) for token in tokens]
    else:
        translator, tokenizer = open_ctranslate2(row, folder, "")

        def run(prompts: list[str], targets: list[str]) -> list[float]:
            sources = [encoded.tokens for encoded in tokenizer.encode_batch(prompts)]
            outputs = [encoded.tokens[:-1] for encoded in tokenizer.encode_batch(targets)]  # it adds the end
            results = translator.score_batch(sources, outputs, max_batch_size=row.peer_batch)
            return [each for result in results for each in result.log_probs]

    prompts, targets = map(list, zip(*pairs, strict=True))
    run(targets[:8], prompts[:8])
    with stopwatch() as figures:
        found = run(prompts, targets)
    return figures | {"tokens": len(found), "log-probability, negated": -sum(found)}


def load_minnlp(row: Row, folder: Path, precision: str) -> Decode:
    if row.machine == "portable":
        from minnlp.fast import kernels

        kernels.has_onednn = kernels.has_half_weights = kernels.has_int8 = lambda: False
    t5 = minnlp.load(folder, device=row.device, precision=precision or "fp32")
    settings = {"beams": row.beams, "sample": row.sample, "scores": row.scores}
    return lambda prompts: [
        (output.ids, output.text)
        for output in t5.generate(prompts, seed=0, max_new_tokens=MAX_NEW_TOKENS, **settings)
    ]


def ctranslate2_folder(model: str) -> Path:
    return Path(tempfile.gettempdir(), f"minnlp-ctranslate2-{model}")


def convert_for_ctranslate2(folder: Path, model: str) -> None:
    if not ctranslate2_folder(model).exists():
        converter = [sys.executable, "-m", "ctranslate2.converters.transformers", "--model", folder]
        subprocess.run(
            [*converter, "--output_dir", ctranslate2_folder(model)], check=True, capture_output=True
        )


def open_ctranslate2(row: Row, folder: Path, precision: str) -> tuple[Any, Any]:
    sys.modules["torch"] = sys.modules["transformers"] = None  # only its converters need their memory
    import ctranslate2
    from tokenizers import Tokenizer

    cores = psutil.cpu_count(logical=False)
    translator = ctranslate2.Translator(
        str(ctranslate2_folder(row.model)),
        row.device,
        compute_type=precision or "float32",
        inter_threads=1 if row.one_by_one else cores,
        intra_threads=cores if row.one_by_one else 1,
    )
    return translator, Tokenizer.from_file(str(folder / "tokenizer.json"))


def load_ctranslate2(row: Row, folder: Path, precision: str) -> Decode:
    translator, tokenizer = open_ctranslate2(row, folder, precision)

    def run(prompts: list[str]) -> list[tuple[list[int], str]]:
        results = translator.translate_batch(
            [encoded.tokens for encoded in tokenizer.encode_batch(prompts)],
            max_batch_size=row.peer_batch,
            sampling_topk=50 if row.sample else 1,
            beam_size=row.beams,
            max_decoding_length=MAX_NEW_TOKENS,
            max_input_length=0,
            return_end_token=True,
        )
        ids = [[tokenizer.token_to_id(token) or 0 for token in result.hypotheses[0]] for result in results]
        return list(zip(ids, tokenizer.decode_batch(ids), strict=True))

    return run


@cache
def auto_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def load_transformers(row: Row, folder: Path, precision: str) -> Decode:
    from transformers import T5ForConditionalGeneration

    model, tokenizer = (
        T5ForConditionalGeneration.from_pretrained(folder).to(row.device),
        auto_tokenizer(folder),
    )
    size = 32 if row.device == "cpu" else 500

    def run(prompts: list[str]) -> list[tuple[list[int], str]]:
        lengths = [len(ids) for ids in tokenizer(prompts).input_ids]
        order, results = sorted(range(len(prompts)), key=lengths.__getitem__), {}
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            inputs = tokenizer([prompts[index] for index in batch], padding=True, return_tensors="pt")
            outputs = model.generate(
                **inputs.to(row.device), num_beams=row.beams, max_new_tokens=MAX_NEW_TOKENS
            )
            for index, ids in zip(batch, outputs[:, 1:].tolist(), strict=True):
                ids = ids[: ids.index(1) + 1] if 1 in ids else ids
                results[index] = ids, tokenizer.decode(ids, skip_special_tokens=True)
        return [results[index] for index in range(len(prompts))]

    return run


def start_up(bench: Bench, name: str) -> None:
    contestants = {
        "import torch": lambda turn: turn.python("-c", "import torch").figures,
        "minnlp": command("translate 'The committee will meet again next week.'"),
    }
    bench.compare(name, contestants)


def growth(bench: Bench, name: str) -> None:
    lines = bench.sample(list(read_lines(corpus(SETS["ro"][0]))))
    for copies in (1, 10):
        bench.write("input.txt", lines * copies)
        bench.compare(f"{name}, {copies * len(lines):,} lines", {"minnlp": command("translate -i input.txt")})


LOADERS = {"minnlp": load_minnlp, "ctranslate2": load_ctranslate2, "transformers": load_transformers}
ROWS = {
    "greedy": Row(),
    "greedy-de": Row("de", every=2),
    "transformers": Row(every=4, systems=("minnlp", "ctranslate2", "transformers")),
    "beams": Row(every=4, beams=4, peer_batch=32),
    "beams-de": Row("de", every=8, beams=4, peer_batch=32),
    "single": Row(every=50, one_by_one=True),
    "int8": Row(systems=("minnlp:int8", "ctranslate2:int8")),
    "bf16": Row(systems=("minnlp:bf16", "minnlp")),
    "flan": Row("de", every=10, model="flan-t5-small", peer_batch=32),
    "base": Row(every=12, model="t5-base", peer_batch=32),
    "summaries": Row("articles", every=4, peer_batch=1),
    "summaries-single": Row("articles", every=10, one_by_one=True),
    "sampling": Row(every=6, sample=True, peer_batch=32),
    "short": Row("short", peer_batch=256),
    "force": Row(every=2, force=True, peer_batch=4),
    "avx2": Row(every=4, machine="avx2"),
    "portable": Row(every=8, systems=("minnlp", "transformers"), machine="portable"),
    **{f"width-{beams}": Row(every=4, beams=beams, systems=("minnlp",)) for beams in (1, 2, 4, 8)},
    "start": start_up,
    "growth": growth,
}
