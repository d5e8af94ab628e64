"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from unittest.mock import patch

import torch
from torch import Tensor

from minnlp.classification import naive, naive_linear
from minnlp.course.checker.case import Case, check
from minnlp.course.checker.tensors import fix_dropout, gradients, ids, randomised, tensor, tracked
from minnlp.metrics import classes

WORDS = ["goal", "bank", "vote", "chip", "team", "oil"]
FEATURES = 4


def dataset(case: Case) -> tuple[Tensor, Tensor, int]:
    """Counts, targets, and the number of classes. Each class has a text, and one has more than another."""
    count = case.turn(2, 3)
    targets = [*range(count), *[case.randrange(count)] * case.size(1)]
    case.shuffle(targets)
    return ids(case, 0, 3, len(targets), FEATURES).float(), torch.tensor(targets), count


def loss(case: Case, logits: Tensor, targets: Tensor) -> Tensor:
    refusal = AssertionError("torch's cross_entropy may not be used here; write it from the formula")
    with patch("torch.nn.functional.cross_entropy", side_effect=refusal):
        return case.call_pure(naive_linear.cross_entropy, logits, targets)


def by_hand(case: Case) -> tuple[Tensor, Tensor]:
    counts, targets, count = dataset(case)
    targets = targets.clamp(max=case.turn(2, 2, 2, 1))  # a batch may lack a class
    refusal = AssertionError("autograd may not be used here; write the gradient from the formula")
    with (
        patch("torch.autograd.backward", side_effect=refusal),
        patch("torch.autograd.grad", side_effect=refusal),
    ):
        return case.call_pure(naive_linear.gradients, counts, 2 * tensor(case, len(targets), count), targets)


def network(case: Case) -> naive.NaiveClassifier:
    model = randomised(case, naive.NaiveClassifier(FEATURES, 2, hidden=case.turn(3, 5), dropout=0.5))
    case.given(**dict(model.named_parameters()))
    return model


@check("bag_of_words", weight=3)
def a_row_for_each_text(case: Case) -> object:
    """A row holds how often the text has each word. The vocabulary's first word has column 1."""
    texts = [" ".join(case.choices(WORDS[:3], k=case.size(4))) for _ in range(case.turn(1, 2, 3))]
    return case.call(naive.bag_of_words, texts, case.sample(WORDS[:3], 3))


@check("bag_of_words")
def untidy_texts(case: Case) -> object:
    """Capitals and extra spaces change nothing, column 0 counts unknown words, and a text may be empty."""
    text = case.turn(" ", "  ", "\n").join([*case.choices(WORDS, k=case.size(2)), "oil", "goal"]).title()
    return case.call(naive.bag_of_words, case.turn([text, ""], ["", text]), case.sample(WORDS[:3], 3))


@check("log_prior", weight=3)
def share_of_the_texts(case: Case) -> object:
    """The prior is the log of each class's share of the texts, with no smoothing."""
    return case.call_pure(naive_linear.log_prior, *dataset(case)[1:])


@check("log_prior")
def a_class_without_texts(case: Case) -> object:
    """A class that no text has keeps its place, with the log-prior -inf."""
    _, targets, count = dataset(case)
    return case.call_pure(naive_linear.log_prior, targets + case.turn(0, 0, 1), count + 1)


@check("log_likelihoods", weight=3)
def add_one(case: Case) -> object:
    """Each word's count in a class gains 1, and is divided by the sum of those counts over the words."""
    return case.call_pure(naive_linear.log_likelihoods, *dataset(case), 1.0)


@check("log_likelihoods")
def any_smoothing(case: Case) -> object:
    """The smoothing need not be 1, and a class that no text has finds all words equally likely."""
    counts, targets, count = dataset(case)
    count += case.turn(0, 0, 1)
    return case.call_pure(naive_linear.log_likelihoods, counts, targets, count, case.real(0.1, 0.8))


@check("cross_entropy", weight=5)
def mean_surprise(case: Case) -> object:
    """The loss is the mean over the texts of -log softmax(logits)[target], and autograd can follow it."""
    _, targets, count = dataset(case)
    result = loss(case, logits := tracked(2 * tensor(case, len(targets), count)), targets)
    return {"returned": result, "gradient": gradients(result, {"logits": logits})}


@check("cross_entropy")
def huge_logits(case: Case) -> object:
    """Logits in the hundreds give neither inf nor nan."""
    _, targets, count = dataset(case)
    return loss(case, 500 * tensor(case, len(targets), count), targets)


@check("gradients", weight=2)
def at_the_weights(case: Case) -> object:
    """The first of the pair is the gradient of the mean loss at the weights."""
    return by_hand(case)[0]


@check("gradients")
def at_the_bias(case: Case) -> object:
    """The second of the pair is the gradient of the mean loss at the bias."""
    return by_hand(case)[1]


@check("gradient_step")
def downhill(case: Case) -> object:
    """The new weights and bias are the old ones, less the learning rate times their gradients."""
    counts, targets, count = dataset(case)
    parameters = tensor(case, FEATURES, count), tensor(case, count)
    return case.call_pure(naive_linear.gradient_step, *parameters, counts, targets, case.real(0.1, 0.8))


@check("NaiveClassifier.forward", weight=3)
def two_layers(case: Case) -> object:
    """The hidden layer, a ReLU and the output layer give the logits, and a gradient reaches every weight."""
    model = network(case)
    logits = case.call_pure(model.forward, dataset(case)[0])
    return {"returned": logits, "gradient": gradients(logits, dict(model.named_parameters()))}


@check("NaiveClassifier.forward")
def dropout_before_each_layer(case: Case) -> object:
    """Dropout acts on the input of each of the two layers."""
    fix_dropout(case, model := network(case))
    return case.call_pure(model.forward, dataset(case)[0])


@check("class_scores", weight=3)
def precision_and_recall(case: Case) -> object:
    """Precision divides by the predictions, and recall by the true ones. F1 is their harmonic mean."""
    right = case.size(1)
    return case.call(classes.class_scores, right, *(right + more for more in case.sample(range(9), 2)))


@check("class_scores")
def nothing_to_divide_by(case: Case) -> object:
    """A score with nothing to divide by is 0."""
    some = case.randint(1, 20)
    return case.call(classes.class_scores, 0, *case.turn((0, some), (some, 0), (some, some + 1), (0, 0)))


@check("ClassReport.per_class")
def rows_and_columns(case: Case) -> object:
    """A class's column of the confusion matrix holds its predictions, and its row the texts that have it."""
    size = case.turn(2, 3)
    report = classes.ClassReport(case.sample(WORDS, size), [case.integers(size, 0, 9) for _ in range(size)])
    case.given(self=report)
    return report.per_class
