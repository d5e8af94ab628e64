import torch
from hypothesis import given, settings
from hypothesis import strategies as st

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
