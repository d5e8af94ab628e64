"""The classifier beside its peers on AG News: the time from file to model, accuracy, prediction and scaling.

Each round has its own seed. No time includes imports, as every system first trains on a few rows.
"""

import csv
import json
import random
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from harness import OUT, Bench, Turn, call, corpus
from measuring import Figures, stopwatch

import minnlp
from minnlp.data.text import read_lines

Examples = list[tuple[str, str]]  # texts and their labels
Predict = Callable[[list[str]], list[str]]  # from texts to labels
Trained = tuple[Predict, float | None]  # with an epoch's seconds
TRANSFORMERS_BATCH = 32


def read_examples(path: str | Path) -> Examples:
    return [(f"{title} {description}", label) for label, title, description in csv.reader(read_lines(path))]


def as_csv(examples: Examples) -> Iterator[str]:
    """AG News's layout, with the first five words for a title."""
    for text, label in examples:
        words = text.replace('"', '""').split()
        yield f'{label},"{" ".join(words[:5])}","{" ".join(words[5:])}"'


def training_examples() -> Examples:
    folder = corpus("ag_news")
    return read_examples(next(folder.glob("train_combined.csv.gz"), folder / "train.csv"))


def forget_tokenized_words() -> None:
    """An earlier run must not have tokenised for this one."""
    from minnlp.classification.words import tokenize_piece

    tokenize_piece.cache_clear()


def train_minnlp(preset: str, path: str, seed: int) -> Trained:
    model = minnlp.train_classifier(path, OUT, preset=preset, seed=seed, progress_bar=False)
    # The trainer's clock covers validation, checkpoints and the final pictures too.
    seconds = json.loads(Path(OUT, "metrics.json").read_bytes())["seconds"]
    epochs = json.loads(Path(OUT, "run.json").read_bytes())["settings"]["epochs"]
    return lambda texts: [label for label, _ in model.predict(texts)], seconds / epochs


def train_fasttext(path: str, seed: int) -> Trained:
    """The settings of the fastText paper for AG News, and the preparation of its tutorial."""
    import fasttext

    def prepare(text: str) -> str:
        for mark in ".!?,'\"/()\\":
            text = text.replace(mark, f" {mark} ")
        return text.lower()

    def predict(texts: list[str]) -> list[str]:
        return [top[0].removeprefix("__label__") for top in model.predict(list(map(prepare, texts)))[0]]

    lines = [f"__label__{label} {prepare(text)}\n" for text, label in read_examples(path)]
    random.Random(seed).shuffle(lines)
    Path(OUT).write_text("".join(lines), encoding="utf-8")
    options = {"dim": 10, "wordNgrams": 2, "epoch": 5, "lr": 0.25, "thread": psutil.cpu_count(logical=False)}
    model = fasttext.train_supervised(OUT, seed=seed, verbose=0, **options)
    return predict, None


def train_svm(path: str, seed: int) -> Trained:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    features = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    model = make_pipeline(features, LinearSVC(random_state=seed)).fit(*zip(*read_examples(path), strict=True))
    return lambda texts: model.predict(texts).tolist(), None


def train_notebook(path: str, seed: int) -> Trained:
    import notebooks

    return notebooks.train_classifier(read_examples(path), seed)


SYSTEMS = {
    **{f"minnlp {preset}": partial(train_minnlp, preset) for preset in ("default", "textbook", "linear")},
    "fastText": train_fasttext,
    "LinearSVC": train_svm,
    "notebook": train_notebook,
}


def train_and_test(system: str, train: str, test: str, seed: int) -> Figures:
    start_afresh = forget_tokenized_words if system.startswith("minnlp") else lambda: None
    SYSTEMS[system]("few.csv", seed)
    shutil.rmtree(OUT, ignore_errors=True)
    start_afresh()
    with stopwatch() as figures:
        predict, epoch_seconds = SYSTEMS[system](train, seed)
    texts, labels = map(list, zip(*read_examples(test), strict=True))
    rates = []
    for _ in range(1 if system == "notebook" else 5):
        start_afresh()
        with stopwatch() as predicting:
            predicted = predict(texts)
        rates.append(len(texts) / predicting["seconds"])
    figures |= {"documents/s": median(rates), "outputs": [labels, predicted]}
    return figures | ({"an epoch, s": epoch_seconds} if epoch_seconds else {})


def judge(outputs: list[list[str]]) -> Figures:
    from sklearn.metrics import accuracy_score, f1_score

    return {"accuracy": 100 * accuracy_score(*outputs), "macro F1": 100 * f1_score(*outputs, average="macro")}


def compare(bench: Bench, work: str, systems: Iterable[str], split: Callable[[int], tuple]) -> None:
    """`split` gives the training and the test examples for a seed."""
    bench.write("few.csv", as_csv(random.Random(0).sample(training_examples(), 600)))
    for seed in range(bench.options.rounds):
        for part, examples in zip(("train", "test"), split(seed), strict=True):
            bench.write(f"{part}{seed}.csv", as_csv(bench.sample(examples)))

    def take_turn(system: str, turn: Turn) -> Figures:
        seed = turn.number
        return turn.call(train_and_test, system, f"train{seed}.csv", f"test{seed}.csv", seed)

    bench.compare(work, {system: partial(take_turn, system) for system in systems}, judge)


def ag_news(bench: Bench, name: str, systems: list[str], copies: int = 1) -> None:
    """Later copies have their words shuffled, so that new pairs keep turning up as they do in new text."""
    train, test, draw = training_examples(), read_examples(corpus("ag_news/test.csv")), random.Random(0)
    for text, label in train * (copies - 1):
        words = text.split()
        train.append((" ".join(draw.sample(words, len(words))), label))
    compare(bench, name, systems, lambda seed: (train, test))


def shuffled(examples: Examples, seed: int) -> Examples:
    return random.Random(seed).sample(examples, len(examples))


def hard_cases(bench: Bench, name: str) -> None:
    """Small, unbalanced and many-class tasks. None of them touches AG News's test set."""

    def small(seed: int) -> tuple[Examples, Examples]:
        examples = shuffled(news, seed)
        return examples[:300], examples[-4000:]

    def unbalanced(seed: int) -> tuple[Examples, Examples]:
        draw, shares = random.Random(seed), {"1": 1, "2": 0.2, "3": 0.05, "4": 0.02}
        examples = [example for example in shuffled(news, seed) if draw.random() < shares[example[1]]]
        return examples[:6000], examples[6000:]

    def many_classes(seed: int) -> tuple[Examples, Examples]:
        examples = shuffled([(line, str(number // 20)) for number, line in enumerate(romanian)], seed)
        return examples[:1600], examples[1600:]

    news, romanian = training_examples(), list(read_lines(corpus("wmt16_en_ro/newsdev2016.ro")))
    for work, split in {"300 rows": small, "unbalanced": unbalanced, "100 classes": many_classes}.items():
        compare(bench, work, ["minnlp default", "LinearSVC"], split)


def train_and_score(preset: str, train: str, test: str, seed: int) -> Figures:
    with stopwatch() as figures:
        model = minnlp.train_classifier(train, OUT, preset=preset, seed=seed, progress_bar=False)
    return figures | {"accuracy": 100 * model.evaluate(test).accuracy}


def t5_accuracy(bench: Bench, name: str, rows: int | None) -> None:
    """Every round trains on the same rows."""
    examples = shuffled(training_examples(), 0)[:rows] if rows else training_examples()
    train = bench.write("train.csv", as_csv(bench.sample(examples)))
    test = bench.write("test.csv", as_csv(bench.sample(read_examples(corpus("ag_news/test.csv")))))

    def take_turn(preset: str, turn: Turn) -> Figures:
        return turn.call(train_and_score, preset, train, test, turn.number)

    bench.compare(name, {f"minnlp {preset}": partial(take_turn, preset) for preset in ("t5", "default")})


def load_minnlp(precision: str, folder: str) -> Predict:
    model = minnlp.Classifier.load(folder, "cpu", precision)
    return lambda texts: [label for label, _ in model.predict(texts)]


def load_transformers(folder: str) -> Predict:
    """Our classifier, with transformers' tokenizer and encoder on sorted batches in place of ours."""
    import torch
    from transformers import AutoTokenizer, T5EncoderModel

    tokenizer = AutoTokenizer.from_pretrained(f"{folder}/encoder")
    encoder = T5EncoderModel.from_pretrained(f"{folder}/encoder", dtype=torch.float32).eval()

    @torch.inference_mode()
    def vectors(texts: list[str]) -> torch.Tensor:
        ids, found = tokenizer(list(texts)).input_ids, torch.empty(len(texts), encoder.config.d_model)
        for rows in torch.tensor(list(map(len, ids))).argsort().split(TRANSFORMERS_BATCH):
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
            mask = batch.attention_mask[..., None]
            found[rows] = (encoder(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
        return found

    model = minnlp.Classifier.load(folder, "cpu")
    model.t5.vectors = vectors
    return lambda texts: [label for label, _ in model.predict(texts)]


def time_prediction(load: Callable[[str], Predict], folder: str, examples: Examples) -> Figures:
    predict, (texts, labels) = load(folder), map(list, zip(*examples, strict=True))
    predict(texts[:8])
    with stopwatch() as figures:
        predicted = predict(texts)
    return figures | {"documents/s": len(texts) / figures["seconds"], "outputs": [labels, predicted]}


def t5_prediction(bench: Bench, name: str) -> None:
    """From raw texts to labels. The encoder is tuned a little, as t5-small's own weights multiply faster."""
    news = shuffled(training_examples(), 0)
    train, examples = bench.write("train.csv", as_csv(news[:64])), bench.sample(news[-1000:])
    for turn in bench.turns:
        turn.provide(f"classifier train {train} --preset t5 --epochs 1 --holdout 0 -o t5")
    loaders = {
        "minnlp t5": partial(load_minnlp, "fp32"),
        "minnlp t5, int8": partial(load_minnlp, "int8"),
        "transformers": load_transformers,
    }
    contestants = {system: call(time_prediction, load, "t5", examples) for system, load in loaders.items()}
    bench.compare(name, contestants, judge)


ROWS = {
    "default": partial(ag_news, systems=["minnlp default", "fastText", "LinearSVC"]),
    "textbook": partial(ag_news, systems=["minnlp textbook", "minnlp linear", "notebook"]),
    "tenfold": partial(ag_news, systems=["minnlp default"], copies=10),
    "hard-cases": hard_cases,
    "t5-few-rows": partial(t5_accuracy, rows=300),
    "t5-all-rows": partial(t5_accuracy, rows=None),
    "t5-prediction": t5_prediction,
}
