"""The taggers beside their peers on English EWT, on one thread: tagging, training and scaling.

The models ewt, window and roles are trained for one epoch, unless the folder given by --keep has them.
The model t5 is trained for five steps, since only its speed is compared.
"""

import argparse
import shutil
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

from harness import OUT, Bench, call, command, corpus
from measuring import Figures, stopwatch

import minnlp
from minnlp.data.propositions import read_propositions
from minnlp.data.tagged import read_tagged

EWT, ROLES = "ud_english_ewt/en_ewt-ud-{}.conllu.gz", "up_english_ewt/en_ewt-up-{}.conllu.gz"
GLOVE = "vectors/glove.6B.50d.top50k.txt.gz"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
TRANSFORMERS_BATCH = 32  # sentences
SHAPES = str.maketrans(string.ascii_letters + string.digits, "x" * 26 + "X" * 26 + "d" * 10)
Tag = Callable[[list[list[str]]], list[list[str]]]
Tagged = list[tuple[str, str]]  # a sentence's words with their tags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spacy", default="en_core_web_sm", help="the name or full path of spaCy's model")
    parser.add_argument("--epochs", type=int, default=10, help="for the row `training`")


def ewt(bench: Bench, part: str, tag: str = "upos") -> list[Tagged]:
    sentences = bench.sample(read_tagged(corpus(EWT.format(part)), tag=tag).sentences)
    return [list(zip(each.words, each.tags, strict=True)) for each in sentences]


def as_conllu(sentences: Iterable[Tagged]) -> Iterator[str]:
    for sentence in sentences:
        yield from (f"{id}\t{word}\t_\t{tag}" + "\t_" * 6 for id, (word, tag) in enumerate(sentence, start=1))
        yield ""


def provide_model(bench: Bench, model: str) -> None:
    bench.write("train.conllu", as_conllu(ewt(bench, "train")))
    training = {
        "ewt": "tagger train train.conllu",
        "window": "tagger train train.conllu --preset window",
        "t5": "tagger train train.conllu --preset t5 --max-steps 5 --holdout 0",
        "roles": f"roles train '{corpus(ROLES.format('dev'))}'",
    }
    for turn in bench.turns:
        turn.provide(f"{training[model]} --vectors '{corpus(GLOVE)}' --epochs 1 -o {model}")


def load_minnlp(folder: str, precision: str = "fp32") -> Tag:
    return minnlp.Tagger.load(folder, precision=precision).tag


def load_spacy(model: str) -> Tag:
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


def load_crfsuite(model: str) -> Tag:
    import pycrfsuite

    if not Path(model).exists():
        trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
        for sentence in read_tagged("train.conllu").sentences:
            trainer.append(crfsuite_features(sentence.words), sentence.tags)
        trainer.train(model)
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    return lambda sentences: [tagger.tag(crfsuite_features(words)) for words in sentences]


def load_transformers(model: str) -> Tag:
    """Our tagger's encoder in float32, on sorted batches. Its head is one untrained layer on first pieces."""
    import torch
    from transformers import AutoTokenizer, T5EncoderModel

    tokenizer = AutoTokenizer.from_pretrained(f"{model}/encoder")
    encoder = T5EncoderModel.from_pretrained(f"{model}/encoder", dtype=torch.float32).eval()
    names = minnlp.Tagger.load(model).tags.names
    head = torch.nn.Linear(encoder.config.d_model, len(names))

    @torch.inference_mode()
    def tag(sentences: list[list[str]]) -> list[list[str]]:
        encoded, tags = tokenizer(sentences, is_split_into_words=True), {}
        order = sorted(range(len(sentences)), key=lambda number: len(encoded.input_ids[number]))
        for start in range(0, len(order), TRANSFORMERS_BATCH):
            numbers = order[start : start + TRANSFORMERS_BATCH]
            batch = tokenizer.pad({"input_ids": [encoded.input_ids[n] for n in numbers]}, return_tensors="pt")
            best = head(encoder(**batch).last_hidden_state).argmax(2).tolist()
            for number, row in zip(numbers, best, strict=True):
                firsts = dict(reversed(list(zip(encoded.word_ids(number), row, strict=False))))
                tags[number] = [names[firsts.get(word, 0)] for word in range(len(sentences[number]))]
        return [tags[number] for number in range(len(sentences))]

    return tag


def time_untrained(load: Callable[[str], Tag], model: str, sentences: list[Tagged]) -> Figures:
    """As below, with no accuracy and a short warm-up."""
    tag, words = load(model), [[word for word, _ in sentence] for sentence in sentences]
    tag(words[:TRANSFORMERS_BATCH])
    with stopwatch() as figures:
        tags = tag(words)
    return figures | {"words/s": sum(map(len, tags)) / figures["seconds"]}


def time_tagging(load: Callable[[str], Tag], model: str, sentences: list[Tagged]) -> Figures:
    """From lists of words to lists of tags, features included."""
    tag, words = load(model), [[word for word, _ in sentence] for sentence in sentences]
    right = [ours == true for ours, (_, true) in zip(chain(*tag(words)), chain(*sentences), strict=True)]
    with stopwatch() as figures:
        tag(words)
    return figures | {"words/s": len(right) / figures["seconds"], "accuracy": 100 * fmean(right)}


def compare_with_spacy(bench: Bench, name: str) -> None:
    provide_model(bench, "ewt")
    contestants = {
        "minnlp default": call(time_tagging, load_minnlp, "ewt", ewt(bench, "dev")),
        "spaCy, on XPOS": call(time_tagging, load_spacy, bench.options.spacy, ewt(bench, "dev", "xpos")),
    }
    bench.compare(name, contestants, environment=ONE_THREAD)


def compare_with_crfsuite(bench: Bench, name: str) -> None:
    provide_model(bench, "window")
    contestants = {
        "minnlp window": call(time_tagging, load_minnlp, "window", ewt(bench, "dev")),
        "CRFsuite": call(time_tagging, load_crfsuite, "crfsuite", ewt(bench, "dev")),
    }
    bench.compare(name, contestants, environment=ONE_THREAD)


def compare_with_transformers(bench: Bench, name: str) -> None:
    provide_model(bench, "t5")
    contestants = {
        "minnlp t5": call(time_untrained, load_minnlp, "t5", ewt(bench, "dev")),
        "minnlp t5, int8": call(
            time_untrained, partial(load_minnlp, precision="int8"), "t5", ewt(bench, "dev")
        ),
        "transformers": call(time_untrained, load_transformers, "t5", ewt(bench, "dev")),
    }
    bench.compare(name, contestants, environment=ONE_THREAD)


def train_textbook(vectors: Path, epochs: int) -> Figures:
    """From the files to a trained model. A first small run keeps imports out of the time."""
    train = partial(minnlp.train_tagger, preset="textbook", progress_bar=False)
    train([[("a", "X")]] * 10, OUT, epochs=1)
    shutil.rmtree(OUT)
    with stopwatch() as figures:
        tagger = train("train.conllu", OUT, valid="dev.conllu", vectors=vectors, epochs=epochs)
    return figures | {"accuracy": 100 * tagger.evaluate("dev.conllu").accuracy}


def train_notebook(vectors: Path, epochs: int) -> Figures:
    import notebooks
    import torch._dynamo  # noqa: F401  the first optimiser imports it

    with stopwatch() as figures:
        accuracy = notebooks.train_tagger("train.conllu", "dev.conllu", vectors, epochs)
    return figures | {"accuracy": 100 * accuracy}


def compare_training(bench: Bench, name: str) -> None:
    for part in ("train", "dev"):
        bench.write(f"{part}.conllu", as_conllu(ewt(bench, part)))
    job = corpus(GLOVE), bench.options.epochs
    contestants = {"minnlp textbook": call(train_textbook, *job), "notebook": call(train_notebook, *job)}
    bench.compare(name, contestants, environment=ONE_THREAD)


def measure_scaling(bench: Bench, name: str) -> None:
    """Whole commands, with their start-up. The same 5,000 words are given as sentences and as one."""
    provide_model(bench, "ewt")
    provide_model(bench, "roles")
    train = ewt(bench, "train")
    words = list(chain(*train))[:5000]
    corpora = {
        "a tenth of EWT": train[::10],
        "all of EWT": train,
        "250 sentences of 20": [words[start : start + 20] for start in range(0, len(words), 20)],
        "a sentence of 5,000": [words],
    }
    commands = {
        "an epoch": f"tagger train input.conllu -o {OUT} --epochs 1 --holdout 0",
        "tagging": "tagger predict ewt -i input.conllu",
        "roles": "roles predict roles -i input.conllu",
    }
    for size, sentences in corpora.items():
        bench.write("input.conllu", as_conllu(sentences))
        for work, line in commands.items():
            bench.compare(f"{work}, {size}", {"minnlp": command(line)}, environment=ONE_THREAD)


def role_examples(part: str) -> list[tuple[tuple[int, str], str]]:
    """For each predicate and each word of its sentence: the word's distance and UPOS, and its role."""
    return [
        ((index - predicate.index, upos), "_" if role == "V" else role)
        for sentence in read_propositions(corpus(ROLES.format(part))).sentences
        for predicate in sentence.predicates
        for index, (upos, role) in enumerate(zip(sentence.upos, predicate.roles, strict=True))
    ]


def score_role_baselines(bench: Bench, name: str) -> None:
    train, test, by_place = role_examples("dev"), role_examples("test"), defaultdict(Counter)
    for place, role in train:
        by_place[place][role] += 1
    [(commonest, _)] = Counter(role for _, role in train if role != "_").most_common(1)
    true = [role for _, role in test]
    baselines = {
        f"{commonest} for every true argument": ["_" if role == "_" else commonest for role in true],
        "the commonest role for a distance and a true UPOS": [
            max(by_place[place], key=by_place[place].get, default="_") for place, _ in test
        ],
    }
    for baseline, roles in baselines.items():
        right = sum(ours == role != "_" for ours, role in zip(roles, true, strict=True))
        print(f"{baseline}: labelled F1 {200 * right / sum(role != '_' for role in roles + true):.2f}")


ROWS = {
    "default": compare_with_spacy,
    "window": compare_with_crfsuite,
    "t5": compare_with_transformers,
    "training": compare_training,
    "scaling": measure_scaling,
    "baselines": score_role_baselines,
}
