import runpy

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import MultinomialNB

from minnlp.classification import naive_linear
from minnlp.classification.naive import NaiveClassifier, bag_of_words
from minnlp.classification.network import Network
from minnlp.classification.words import WordCounts

VOCABULARY = ["oil", "goal", "bank"]
texts = st.lists(st.sampled_from([*VOCABULARY, "Oil", "unknown", "other"]), max_size=6).map(" ".join)


@settings(max_examples=30)
@given(st.integers(0, 2**31), st.lists(texts, min_size=1, max_size=5), st.integers(1, 6), st.integers(2, 4))
def test_the_sparse_classifier_equals_the_dense_one_from_text_to_gradients(seed, texts, hidden, classes):
    torch.manual_seed(seed)
    features = WordCounts(VOCABULARY)
    naive = NaiveClassifier(len(features), classes, hidden, dropout=0.3).eval()
    real = Network(len(features), classes, hidden, dropout=0.3).eval()
    real.table.weight.data = naive.hidden.weight.data.T.contiguous()
    real.bias, real.head[-1] = naive.hidden.bias, naive.output

    found = real(*map(torch.from_numpy, features.encode(texts)))
    expected = naive(bag_of_words(texts, VOCABULARY))
    torch.testing.assert_close(found, expected)
    (table_gradient,) = torch.autograd.grad(found.square().sum(), real.table.weight)
    (matrix_gradient,) = torch.autograd.grad(expected.square().sum(), naive.hidden.weight)
    torch.testing.assert_close(table_gradient, matrix_gradient.T)


@settings(max_examples=15)
@given(st.lists(texts, min_size=3, max_size=8), st.sampled_from([0.1, 1.0]))
def test_naive_bayes_equals_scikit_learns(texts, smoothing):
    counts, targets = bag_of_words(texts, VOCABULARY), torch.arange(len(texts)) % 3
    reference = MultinomialNB(alpha=smoothing).fit(counts.numpy(), targets.numpy())
    found = naive_linear.log_prior(targets, 3), naive_linear.log_likelihoods(counts, targets, 3, smoothing).T
    expected = map(torch.from_numpy, (reference.class_log_prior_, reference.feature_log_prob_))
    torch.testing.assert_close(found, tuple(each.float() for each in expected))


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.lists(texts, min_size=1, max_size=5))
def test_a_step_by_hand_equals_the_real_networks_by_autograd(seed, texts):
    torch.manual_seed(seed)
    features, targets = WordCounts(VOCABULARY), torch.randint(3, (len(texts),))
    real = Network(len(features), 3)
    parameters = torch.nn.init.normal_(real.table.weight), torch.nn.init.normal_(real.bias)
    expected = naive_linear.gradient_step(*parameters, bag_of_words(texts, VOCABULARY), targets, 0.3)

    logits = real(*map(torch.from_numpy, features.encode(texts)))
    loss = torch.nn.functional.cross_entropy(logits, targets)
    torch.testing.assert_close(naive_linear.cross_entropy(logits, targets), loss)
    pairs = zip(parameters, torch.autograd.grad(loss, parameters), strict=True)
    torch.testing.assert_close(tuple(value - 0.3 * gradient for value, gradient in pairs), expected)


def test_the_linear_classifiers_run_alone(capsys):
    runpy.run_path(naive_linear.__file__, run_name="__main__")
    assert capsys.readouterr().out == "naive Bayes: loss 0.16\nlogistic regression: loss 0.01\n"
