"""Right answers that are written unlike the solution earn full marks, at home and in grading."""

from textwrap import indent

import pytest

from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.source import find_function, split_at_body
from tests.course.in_process import losers, visible_failures, visible_recording

BLEU = {
    "ngrams": "return list(zip(*(words[skip:] for skip in range(n))))",
    "clipped_matches": """
mine, theirs = ngrams(hypothesis, n), [ngrams(words, n) for words in references]
return sum(min(mine.count(each), max(one.count(each) for one in theirs)) for each in set(mine))""",
    "precision": """
total = sum(max(len(words) + 1 - n, 0) for words in hypotheses)
return total and sum(map(clipped_matches, hypotheses, references, [n] * len(references))) / total""",
    "closest_length": "return sorted(sorted(reference_lengths), key=lambda n: abs(n - hypothesis_length))[0]",
    "brevity_penalty": """
c = sum(map(len, hypotheses))
r = sum(closest_length(len(h), sorted(map(len, group))) for h, group in zip(hypotheses, references))
return 0 if c == 0 else 1 if c > r else math.e ** ((c - r) / c)""",
    "bleu": """
logs = 0
for order in range(max_order):
    if not (share := precision(hypotheses, references, n=order + 1)):
        return 0
    logs += math.log(share) / max_order
return math.exp(logs) * brevity_penalty(hypotheses, references) * 100""",
    "smoothed_bleu": """
score = 100 * brevity_penalty([hypothesis], [references])
for n in range(1, max_order + 1 if hypothesis else 0):
    total = max(0, len(hypothesis) - n + 1)
    score *= ((clipped_matches(hypothesis, references, n) + (n > 1)) / (total + (n > 1))) ** (1 / max_order)
return score""",
}
CLASSIFIER = {
    "bag_of_words": """
lines = [text.lower().split() for text in texts]
rows = [[words.count(word) for word in vocabulary] for words in lines]
return torch.Tensor([[len(words) - sum(row), *row] for words, row in zip(lines, rows)])""",
    "log_prior": "return torch.stack([(targets == c).double().mean() for c in range(classes)]).log()",
    "log_likelihoods": """
n = torch.stack([counts[targets == c].sum(0) for c in range(classes)], 1)
return (n + smoothing).log() - (n.sum(0) + smoothing * len(n)).log()""",
    "cross_entropy": "return -sum(row.log_softmax(0)[c] for row, c in zip(logits, targets)) / len(logits)",
    "gradients": """
errors = F.softmax(logits, -1)
for row, target in enumerate(targets):
    errors[row, target] -= 1
return [torch.einsum("tf,tc->fc", counts, errors) / len(counts), errors.sum(0) / len(counts)]""",
    "gradient_step": """
slopes = gradients(counts, F.linear(counts, weights.T, bias), targets)
return tuple(old.add(slope, alpha=-learning_rate) for old, slope in zip((weights, bias), slopes))""",
    "NaiveClassifier.forward": """
return nn.Sequential(self.dropout, self.hidden, nn.ReLU(), self.dropout, self.output)(counts)""",
    "class_scores": """
p, r = right / max(predicted, 1), right / max(true, 1)
return ClassScores(support=true, precision=p, recall=r, f1=2 * p * r / (p + r) if right else 0)""",
    "ClassReport.per_class": """
import numpy as np
table = np.array(self.confusion)
return dict(zip(self.classes, map(class_scores, table.diagonal(), table.sum(0), table.sum(1))))""",
}
TAGGER = {
    "NaiveTagger.forward": """
rows = [self.lstm(self.embedding(ids[None, :n]))[0][0] for ids, n in zip(word_ids, lengths)]
return pad_sequence([self.output(row) for row in rows], batch_first=True)""",
    "path_score": """
y = torch.tensor(path)
return start[y[0]] + emissions.gather(1, y[:, None]).sum() + transitions[y[:-1], y[1:]].sum() + end[y[-1]]""",
    "log_partition": """
beta = end
for t in range(len(emissions) - 1, 0, -1):
    beta = torch.stack([(row + emissions[t] + beta).logsumexp(0) for row in transitions])
return (start + emissions[0] + beta).logsumexp(0)""",
    "crf_loss": """
score = path_score(path, emissions, start=start, transitions=transitions, end=end)
return -(score - log_partition(emissions, start, transitions, end))""",
    "viterbi": """
tags = range(len(start))
paths = [(float(start[j] + emissions[0, j]), [j]) for j in tags]
for row in emissions[1:]:
    paths = [max((s + float(transitions[p[-1], j] + row[j]), [*p, j]) for s, p in paths) for j in tags]
return max((s + float(end[p[-1]]), p) for s, p in paths)[1]""",
    "spans_of": """
if wrong := [tag for tag in tags if not SPAN_TAG.fullmatch(tag)]:
    raise MinnlpError("bad tags: " + " ".join(wrong))
goes_on = [b[0] in "IEL" and a[0] in "BI" and a[2:] == b[2:] for a, b in zip(["O", *tags], [*tags, "O"])]
starts = [i for i, tag in enumerate(tags) if tag != "O" and not goes_on[i]]
return [Span(tags[i][2:], i, goes_on.index(False, i + 1)) for i in starts]""",
}
TOKENIZER = {
    "log_probability": "return math.log(math.prod(math.exp(score(each, vocabulary)) for each in pieces))",
    "segmentations": """
cuts = [[]]
for letter in word:
    cuts = [[*cut, letter] for cut in cuts] + [[*cut[:-1], cut[-1] + letter] for cut in cuts if cut]
return [cut for cut in cuts if all(len(piece) == 1 or piece in vocabulary for piece in cut)]""",
    "longest_first": """
if not word:
    return []
first = max([word[0], *filter(word.startswith, vocabulary)], key=len)
return [first, *longest_first(word.removeprefix(first), vocabulary)]""",
    "best_segmentation": """
best = {len(word): []}
for i in reversed(range(len(word))):
    cuts = ([word[i:j], *rest] for j, rest in best.items())
    best[i] = max(cuts, key=lambda cut: sum(score(piece, vocabulary) for piece in cut))
return best[0]""",
    "log_marginal": """
alpha = np.array([0] + [-np.inf] * len(word))
for i in range(len(word)):
    for j in range(i + 1, len(word) + 1):
        alpha[j] = np.logaddexp(alpha[j], alpha[i] + score(word[i:j], vocabulary))
return float(alpha[-1])""",
    "tokenize": 'return sum((best_segmentation(f"▁{word}", vocabulary) for word in text.split()), [])',
}
ANSWERS = {"bleu": BLEU, "classifier": CLASSIFIER, "tagger": TAGGER, "tokenizer": TOKENIZER}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_differently_written_answer_earns_full_marks(built, name):
    key = read_key(built(name) / ARCHIVE)
    sources = dict(key.solution)
    for exercise in key.recording.exercises:
        place = sources[exercise.path], exercise.name, exercise.file
        before, _, after = split_at_body(*place)
        margin = " " * find_function(*place).body[0].col_offset
        sources[exercise.path] = before + indent(ANSWERS[name][exercise.name], margin) + after
    assert losers(key, sources) == {}
    assert visible_failures(visible_recording(built(name)), sources) == {}
