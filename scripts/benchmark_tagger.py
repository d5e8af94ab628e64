"""The taggers beside their peers on English EWT: tagging speed, training time, and scaling.

    MINNLP_DATA=folder python scripts/benchmark_tagger.py MODELS [--spacy DIR] [--epochs 8] [--only PART]

MODELS holds the folders ewt, window and roles, trained as docs/tagging.md says. Everything runs on one
thread, and the systems take turns. It needs spacy, its model en_core_web_sm, and python-crfsuite.
"""

import argparse
import os
import string
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from statistics import fmean, median

import torch
from measuring import Usage, measure
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

from minnlp import Tagger, train_tagger
from minnlp.data.propositions import Predicate, read_propositions
from minnlp.data.tagged import Sentence, read_tagged
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.vectors import read_vectors
from minnlp.tagging.roles.labeller import annotated
from minnlp.tagging.roles.reports import role_report, scored

DATA = Path(os.environ.get("MINNLP_DATA", "data")).resolve()
TRAIN, DEV = (DATA / f"ud_english_ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "dev"))
GLOVE = DATA / "vectors/glove.6B.50d.top50k.txt.gz"
ROUNDS = 5
SHAPES = str.maketrans(string.ascii_letters + string.digits, "x" * 26 + "X" * 26 + "d" * 10)
Tag = Callable[[list[list[str]]], list[list[str]]]


def timed(work: Callable, *arguments: object) -> tuple[float, object]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def accuracy(predicted: list[list[str]], sentences: list[Sentence]) -> float:
    true = chain.from_iterable(sentence.tags for sentence in sentences)
    return 100 * fmean(a == b for a, b in zip(chain.from_iterable(predicted), true, strict=True))


def spacy_peer(model: str) -> Tag:
    """Only what gives parts of speech: no parser, entities, lemmas or rules. It writes Penn tags."""
    import spacy
    from spacy.tokens import Doc

    nlp = spacy.load(model, exclude=["parser", "senter", "ner", "lemmatizer", "attribute_ruler"])
    return lambda sentences: [
        [token.tag_ for token in doc]
        for doc in nlp.pipe((Doc(nlp.vocab, words=words) for words in sentences), batch_size=64)
    ]


def crfsuite_features(words: list[str]) -> list[list[str]]:
    """Affixes, the shape, and two neighbours on each side."""
    lower = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    rows = []
    for at, word in enumerate(words):
        far_left, left, own, right, far_right = lower[at : at + 5]
        affixes = ["p1" + own[:1], "p2" + own[:2], "p3" + own[:3]]
        affixes += ["s1" + own[-1:], "s2" + own[-2:], "s3" + own[-3:], "s4" + own[-4:]]
        neighbours = ["-2" + far_left, "-1" + left, "+1" + right, "+2" + far_right]
        rows.append(["w=" + own, "h=" + word[:5].translate(SHAPES), *affixes, *neighbours])
    return rows


def crfsuite_peer(scratch: Path) -> Tag:
    import pycrfsuite

    trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
    for sentence in read_tagged(TRAIN).sentences:
        trainer.append(crfsuite_features(sentence.words), sentence.tags)
    trainer.train(str(scratch / "crfsuite"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(scratch / "crfsuite"))
    return lambda sentences: [tagger.tag(crfsuite_features(words)) for words in sentences]


def compare_tagging(args: argparse.Namespace, scratch: Path) -> None:
    """From lists of words to lists of tags, features included."""
    upos, xpos = (read_tagged(DEV, tag=tag).sentences for tag in ("upos", "xpos"))
    words = [sentence.words for sentence in upos]
    systems = {
        "default": Tagger.load(args.models / "ewt").tag,
        "spaCy": spacy_peer(args.spacy),
        "window": Tagger.load(args.models / "window").tag,
        "CRFsuite": crfsuite_peer(scratch),
    }
    scores = {name: accuracy(tag(words), xpos if name == "spaCy" else upos) for name, tag in systems.items()}
    rounds = [{name: timed(tag, words)[0] for name, tag in systems.items()} for _ in range(ROUNDS)]
    speeds = {name: sum(map(len, words)) / median(each[name] for each in rounds) for name in systems}
    print(f"tagging EWT dev, median of {ROUNDS} rounds (spaCy's accuracy is on XPOS, and not comparable)")
    for name, speed in speeds.items():
        print(f"  {name:9} {speed:9,.0f} words/s   accuracy {scores[name]:.2f}")
    for ours, peer in (("default", "spaCy"), ("window", "CRFsuite")):
        print(f"  {ours} / {peer}: {speeds[ours] / speeds[peer]:.2f}x")


class Notebook(nn.Module):
    """The textbook's tagger, as chapter 11 describes it."""

    def __init__(self, vectors: torch.Tensor, tags: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding.from_pretrained(vectors), nn.Dropout(0.1)
        self.lstm = nn.LSTM(vectors.shape[1], 100, 2, batch_first=True, dropout=0.1, bidirectional=True)
        self.output = nn.Linear(200, tags)

    def forward(self, sentences: list[torch.Tensor]) -> torch.Tensor:
        words = self.dropout(self.embedding(pad_sequence(sentences, batch_first=True)))
        packed = pack_padded_sequence(words, list(map(len, sentences)), True, enforce_sorted=False)
        return self.output(self.dropout(pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]))


def train_notebook(epochs: int) -> float:
    """Its accuracy on the dev set, which it scores after each epoch. It draws and saves nothing."""
    torch.manual_seed(0)
    train, dev, vectors = read_tagged(TRAIN).sentences, read_tagged(DEV).sentences, read_vectors(GLOVE)
    rows = {word: row for row, word in enumerate(vectors.words, start=1)}
    tags = {tag: number for number, tag in enumerate(sorted({tag for each in train for tag in each.tags}))}
    table = torch.from_numpy(vectors.matrix)
    model = Notebook(torch.cat([table.mean(0, keepdim=True), table]), len(tags))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-5)

    def collate(batch: list) -> tuple[list[torch.Tensor], torch.Tensor]:
        return [x for x, _ in batch], pad_sequence([y for _, y in batch], True, padding_value=-100)

    def loader(sentences: list[Sentence], shuffle: bool) -> DataLoader:
        words = ([rows.get("0" if w.isdigit() else w.lower(), 0) for w in each.words] for each in sentences)
        targets = ([tags[tag] for tag in each.tags] for each in sentences)
        pairs = [(torch.tensor(x), torch.tensor(y)) for x, y in zip(words, targets, strict=True)]
        return DataLoader(pairs, 100, shuffle, collate_fn=collate)

    training, validation = loader(train, shuffle=True), loader(dev, shuffle=False)
    for _ in range(epochs):
        for words, targets in training:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.train()(words).flatten(0, 1), targets.flatten()).backward()
            optimizer.step()
        with torch.no_grad():
            right = torch.cat([(model.eval()(x).argmax(2) == y)[y >= 0] for x, y in validation])
    return 100 * right.float().mean().item()


def compare_training(args: argparse.Namespace, scratch: Path) -> None:
    """From the files to a trained model. A first small run keeps imports out of the times."""
    options = {"preset": "textbook", "progress_bar": False}
    train_tagger([[("a", "X")]] * 10, scratch / "warm", epochs=1, **options)
    ours, tagger = timed(
        lambda: train_tagger(
            TRAIN, scratch / "textbook", valid=DEV, vectors=GLOVE, epochs=args.epochs, **options
        )
    )
    theirs, score = timed(train_notebook, args.epochs)
    print(f"training the textbook's BiLSTM on EWT for {args.epochs} epochs")
    print(f"  textbook  {ours:6.1f} s   dev accuracy {100 * tagger.evaluate(DEV).accuracy:.2f}")
    print(
        f"  notebook  {theirs:6.1f} s   dev accuracy {score:.2f}\n  textbook / notebook: {theirs / ours:.2f}x"
    )


def write_conllu(path: Path, sentences: list[list[tuple[str, str]]]) -> Path:
    row = "{}\t{}\t_\t{}" + "\t_" * 6 + "\n"
    blocks = ("".join(row.format(id, *pair) for id, pair in enumerate(each, start=1)) for each in sentences)
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


def command(scratch: Path, *arguments: object) -> Usage:
    usage = measure([sys.executable, "-m", "minnlp", *map(str, arguments)], scratch)
    if usage.status:
        raise SystemExit(f"{arguments}: {usage.status}, {usage.last_error}")
    return usage


def measure_scaling(args: argparse.Namespace, scratch: Path) -> None:
    """Whole commands, with their start-up. The same 5,000 words are given as sentences and as one."""
    train = [list(zip(each.words, each.tags, strict=True)) for each in read_tagged(TRAIN).sentences]
    words = list(islice(chain.from_iterable(train), 5000))
    corpora = {
        "a tenth of EWT": train[::10],
        "all of EWT": train,
        "250 sentences of 20": [words[start : start + 20] for start in range(0, 5000, 20)],
        "a sentence of 5,000": [words],
    }
    print(f"{'seconds and peak MiB':22}{'an epoch':>16}{'tagging':>16}{'roles':>16}")
    for number, (name, sentences) in enumerate(corpora.items()):
        path = write_conllu(scratch / f"{number}.conllu", sentences)
        usages = [
            command(scratch, "tagger", "train", path, "-o", f"run{number}", "--epochs", 1, "--holdout", 0),
            command(scratch, "tagger", "predict", args.models / "ewt", "-i", path),
            command(scratch, "roles", "predict", args.models / "roles", "-i", path),
        ]
        print(f"  {name:20}" + "".join(f"{each.seconds:9.1f} {each.mebibytes:6,.0f}" for each in usages))


def score_role_baselines(*_: object) -> None:
    train, test = (
        annotated(read_propositions(DATA / f"up_english_ewt/en_ewt-up-{part}.conllu.gz"))
        for part in ("dev", "test")
    )
    roles, by_place = Counter(), defaultdict(Counter)
    for sentence in train:
        for predicate in sentence.predicates:
            for index, role in enumerate(scored(predicate)):
                roles[role] += role != EMPTY
                by_place[index - predicate.index, sentence.upos[index]][role] += 1

    def commonest(counts: Counter) -> str:
        return max(counts, key=counts.get, default=EMPTY)

    baselines = {
        f"{commonest(roles)} for every true argument": lambda sentence, predicate: [
            EMPTY if role == EMPTY else commonest(roles) for role in scored(predicate)
        ],
        "the commonest role for a distance and a true UPOS": lambda sentence, predicate: [
            commonest(by_place[index - predicate.index, upos]) for index, upos in enumerate(sentence.upos)
        ],
    }
    print("most-frequent-role baselines, labelled F1 on the test set")
    for name, roles_of in baselines.items():
        labelled = [
            [Predicate(p.index, p.sense, roles_of(each, p)) for p in each.predicates] for each in test
        ]
        print(f"  {100 * role_report(test, labelled, []).f1:.2f}  {name}")


PARTS = {
    "tagging": compare_tagging,
    "training": compare_training,
    "scaling": measure_scaling,
    "baselines": score_role_baselines,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=lambda name: Path(name).resolve())
    parser.add_argument("--spacy", default="en_core_web_sm", help="the model's name or folder")
    parser.add_argument("--epochs", type=int, default=8, help="of the textbook's 10")
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for name in [args.only] if args.only else PARTS:
            PARTS[name](args, Path(scratch))


if __name__ == "__main__":
    main()
