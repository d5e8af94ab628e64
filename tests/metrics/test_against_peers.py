"""Our BLEU and chrF against sacreBLEU's and NLTK's, on generated text."""

from unittest import mock

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu
from sacrebleu.metrics import BLEU, CHRF

from minnlp.metrics import Bleu, bleu, chrf, corpus, sentence_bleu

pytestmark = pytest.mark.filterwarnings("ignore::minnlp.MinnlpWarning")

WORDS = ["a", "a", "b", "b", "c", "A", "ab", "a.", "1,5", "2-", "İș", "„b”", "&amp;"]
PIECES = [*".,.,--15 aZ'\n\t\x1c\x85\xa0\u2028٣½€„…Σ\ufeff", "&amp;", "lt;", "&quot;", "&gt;", "<skipped>"]
awkward = st.lists(st.sampled_from(PIECES) | st.characters(max_codepoint=127) | st.characters()).map("".join)
sentences = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
lines = st.one_of(sentences, sentences, awkward)
corpora = st.lists(st.tuples(lines, st.lists(lines, min_size=1, max_size=3)), min_size=1, max_size=6)
tokenizers = st.sampled_from(["13a", "intl", "none"])
smoothings = st.tuples(st.sampled_from(["exp", "none"]), st.none()) | st.tuples(
    st.sampled_from(["floor", "add-k"]), st.sampled_from([None, 0, 0.3, 2])
)
batch_sizes = st.sampled_from([1, 60, 10_000])


def streams(references):
    """sacreBLEU takes one list per set of references, with None where a line has fewer."""
    references = [list(filter(str.strip, group)) or group for group in references]  # empty means missing
    width = max(map(len, references))
    return [[group[i] if i < len(group) else None for group in references] for i in range(width)]


def signature_of(peer, references):
    """Ours says var wherever a reference is missing, even if every line lacks one."""
    signature = str(peer.get_signature()).partition("|version")[0]
    has_gap = any(len({bool(text.strip()) for text in group}) > 1 for group in references)
    return "nrefs:var|" + signature.partition("|")[2] if has_gap else signature


@settings(max_examples=500)
@given(awkward | st.text(".,-1a "), tokenizers)
def test_tokens_equal_sacrebleu(line, tokenize):
    assert Bleu(tokenize).words(line) == BLEU(tokenize=tokenize).tokenizer(line.rstrip()).split()


@settings(max_examples=300)
@given(corpora, tokenizers, st.booleans(), smoothings, st.integers(1, 5), st.booleans(), batch_sizes)
def test_corpus_bleu_equals_sacrebleu(pairs, tokenize, lowercase, smoothing, order, effective, batch_size):
    hypotheses, references = zip(*pairs, strict=True)
    method, value = smoothing
    shared = {"tokenize": tokenize, "lowercase": lowercase, "effective_order": effective}
    peer = BLEU(smooth_method=method, smooth_value=value, max_ngram_order=order, **shared)
    expected = peer.corpus_score(hypotheses, streams(references))
    with mock.patch.object(corpus, "BATCH_CHARACTERS", batch_size):
        ours = bleu(
            hypotheses, references, smoothing=method, smoothing_value=value, max_order=order, **shared
        )
    assert ours.score == pytest.approx(expected.score, abs=1e-9)
    assert ours.precisions == pytest.approx(expected.precisions, abs=1e-9)
    assert ours.brevity_penalty == pytest.approx(expected.bp, abs=1e-9)
    assert (ours.hypothesis_length, ours.reference_length) == (expected.sys_len, expected.ref_len)
    assert ours.signature.partition("|order")[0] == signature_of(peer, references)
    if method != "add-k":  # sacreBLEU reports those counts with k added
        assert (ours.matches, ours.totals) == (expected.counts, expected.totals)


@settings(max_examples=200)
@given(sentences, st.lists(sentences, min_size=1, max_size=3), smoothings)
def test_sentence_bleu_equals_sacrebleu(hypothesis, references, smoothing):
    method, value = smoothing
    peer = BLEU(smooth_method=method, smooth_value=value, effective_order=True)
    ours = sentence_bleu(hypothesis, references, smoothing=method, smoothing_value=value)
    present = list(filter(None, references)) or references
    assert ours.score == pytest.approx(peer.sentence_score(hypothesis, present).score, abs=1e-9)


@settings(max_examples=300)
@given(corpora, st.booleans(), st.integers(1, 7), st.integers(0, 3), batch_sizes)
def test_chrf_equals_sacrebleu(pairs, lowercase, order, beta, batch_size):
    hypotheses, references = zip(*pairs, strict=True)
    peer = CHRF(char_order=order, beta=beta, lowercase=lowercase)
    expected = peer.corpus_score(hypotheses, streams(references))
    with mock.patch.object(corpus, "BATCH_CHARACTERS", batch_size):
        ours = chrf(hypotheses, references, lowercase=lowercase, max_order=order, beta=beta)
    assert ours.score == pytest.approx(expected.score, abs=1e-9)
    assert ours.signature.partition("|beta")[0] == signature_of(peer, references)


# NLTK counts one n-gram in a hypothesis too short to have any, so each has at least four words.
long_enough = st.lists(st.sampled_from("ab"), min_size=4, max_size=12)


@given(st.lists(st.tuples(long_enough, st.lists(long_enough, min_size=1, max_size=3)), min_size=1))
def test_unsmoothed_bleu_equals_nltk(pairs):
    hypotheses, references = zip(*pairs, strict=True)
    joined = [[" ".join(words) for words in group] for group in references]
    ours = bleu(map(" ".join, hypotheses), joined, tokenize="none", smoothing="none")
    assume(all(ours.matches))
    assert ours.score == pytest.approx(100 * corpus_bleu(references, hypotheses), abs=1e-9)
