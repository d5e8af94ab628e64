"""Counting against gradient descent.  python experiment.py TRAIN_CSV TEST_CSV"""

import argparse
import csv
import random
import re
from collections import Counter

import torch
from torch import Tensor

from minnlp.classification.naive import NaiveClassifier, bag_of_words
from minnlp.classification.naive_linear import cross_entropy, gradient_step, log_likelihoods, log_prior
from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError
from minnlp.metrics.classes import class_report

VOCABULARY = 5_000  # the counts are dense: 20,000 texts take 400 MB
BATCH = 50


def read(path: str) -> list[tuple[str, str]]:
    """Each row's label, and its words without their punctuation."""
    rows = [row for row in csv.reader(read_lines(path)) if row]
    if not rows or min(map(len, rows)) < 2:
        raise MinnlpError(f"{path}: each row needs a class and a text; give a CSV file with both")
    return [(label, " ".join(re.findall(r"\w+", " ".join(text).lower()))) for label, *text in rows]


def batches(rows: int, steps: int) -> Tensor:
    return torch.randint(rows, (steps, BATCH))


def logistic_regression(counts: Tensor, targets: Tensor, classes: int, steps: int) -> tuple[Tensor, Tensor]:
    weights, bias = torch.zeros(counts.shape[1], classes), torch.zeros(classes)
    for step, batch in enumerate(batches(len(targets), steps)):
        learning_rate = 0.5 * (1 - step / steps)
        weights, bias = gradient_step(weights, bias, counts[batch], targets[batch], learning_rate)
    return weights, bias


def network(counts: Tensor, targets: Tensor, classes: int, steps: int) -> NaiveClassifier:
    model = NaiveClassifier(counts.shape[1], classes, hidden=32, dropout=0.3)
    optimizer = torch.optim.Adam(model.parameters())
    for batch in batches(len(targets), steps):
        optimizer.zero_grad()
        cross_entropy(model(counts[batch]), targets[batch]).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--rows", type=int, default=20_000, help="to train on; every test row is used")
    parser.add_argument("--steps", type=int, default=1_500, help="of gradient descent")
    args = parser.parse_args()
    if min(args.rows, args.steps) < 1:
        parser.error("give --rows and --steps of 1 or more")
    random.seed(0)
    torch.manual_seed(0)
    train, test = read(args.train), read(args.test)
    train = random.sample(train, min(args.rows, len(train)))
    print(f"{len(train):,} training rows, {len(test):,} test rows\n")

    names = sorted({label for label, _ in train + test})
    commonest = Counter(word for _, text in train for word in text.split()).most_common(VOCABULARY)
    vocabulary = [word for word, _ in commonest]
    counts, test_counts = (bag_of_words([text for _, text in rows], vocabulary) for rows in (train, test))
    targets, answers = (torch.tensor([names.index(label) for label, _ in rows]) for rows in (train, test))
    counts[:, 0] = test_counts[:, 0] = 0  # far more words are unknown in the test set, which would mislead

    likelihoods = log_likelihoods(counts, targets, len(names))
    weights, bias = logistic_regression(counts, targets, len(names), args.steps)
    for title, logits in {
        "naive Bayes": test_counts @ likelihoods + log_prior(targets, len(names)),
        "logistic regression": test_counts @ weights + bias,
        "hidden layer": network(counts, targets, len(names), args.steps)(test_counts),
    }.items():
        report = class_report([label for label, _ in test], [names[best] for best in logits.argmax(1)])
        print(f"--- {title}: loss {cross_entropy(logits, answers):.3f}, {report}\n")
    telling = (likelihoods - likelihoods.mean(dim=1, keepdim=True))[1:]
    for name, column in zip(names, telling.T, strict=True):
        print(f"class {name}:", *(vocabulary[row] for row in column.argsort(descending=True)[:12]))
