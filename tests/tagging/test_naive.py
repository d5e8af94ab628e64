from dataclasses import replace

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from minnlp.tagging.batches import Corpus
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.naive import NaiveTagger
from minnlp.tagging.network import Network
from minnlp.tagging.settings import PRESETS
from minnlp.tagging.tags import TagSet

sentences = st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=7), min_size=1, max_size=4)


@settings(max_examples=25)
@given(st.integers(0, 2**31), sentences, st.integers(1, 5), st.integers(1, 5))
def test_the_network_equals_the_naive_tagger(seed, sentences, embedding, hidden):
    torch.manual_seed(seed)
    chosen = replace(PRESETS["textbook"], embedding=embedding, hidden=(hidden,))
    lexicon = Lexicon.learn([list("abcd")], None, chosen)
    real = Network(lexicon, TagSet(["X", "Y", "Z"]), chosen).eval()

    naive, (bilstm,) = NaiveTagger(5, 3, embedding, hidden), real.reader.encoder.layers
    naive.embedding.weight, naive.output = real.reader.features.parts["words"].table, real.output.linear
    leftward = {f"{name}_reverse": weight for name, weight in bilstm.leftward.state_dict().items()}
    naive.lstm.load_state_dict(bilstm.rightward.state_dict() | leftward)

    corpus = Corpus(sentences, lexicon.vocabulary)
    rows = corpus.rows(list(range(len(sentences))))
    ids = [torch.tensor([lexicon.vocabulary.words.get(word, 0) for word in words]) for words in sentences]
    expected = naive(pad_sequence(ids, batch_first=True), rows.lengths)
    torch.testing.assert_close(real(corpus, rows)[rows.is_word], expected[rows.is_word])
