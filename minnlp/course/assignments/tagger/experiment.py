"""What is a CRF worth?  python experiment.py TRAIN_FILE TEST_FILE"""

import argparse
import random
from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.tagged import Sentence, read_tagged
from minnlp.metrics.spans import span_report, spans_of
from minnlp.tagging.naive import NaiveTagger
from minnlp.tagging.naive_crf import crf_loss, viterbi

BATCH = 16


class Tagger(nn.Module):
    def __init__(self, sentences: list[Sentence], has_crf: bool) -> None:
        super().__init__()
        counts = Counter(word.lower() for sentence in sentences for word in sentence.words)
        common = [word for word, count in counts.items() if count > 1]
        self.words = {word: number for number, word in enumerate(common, start=1)}  # 0 is any other word
        self.tags = sorted({tag for sentence in sentences for tag in sentence.tags})
        self.network = NaiveTagger(len(common) + 1, count := len(self.tags), embedding=50, hidden=50)
        self.has_crf = has_crf
        self.chain = nn.ParameterList(map(torch.zeros, [(count,), (count, count), (count,)]))

    def forward(self, batch: list[Sentence]) -> list[Tensor]:
        """Each sentence's emissions, without the padding."""
        ids = [torch.tensor([self.words.get(word.lower(), 0) for word in each.words]) for each in batch]
        lengths = torch.tensor([len(row) for row in ids])
        scores = self.network(pad_sequence(ids, batch_first=True), lengths)
        return [row[:length] for row, length in zip(scores, lengths, strict=True)]

    def loss(self, emissions: Tensor, sentence: Sentence) -> Tensor:
        path = [self.tags.index(tag) for tag in sentence.tags]
        if self.has_crf:
            return crf_loss(path, emissions, *self.chain)
        return nn.functional.cross_entropy(emissions, torch.tensor(path), reduction="sum")

    def learn(self, sentences: list[Sentence], epochs: int) -> None:
        optimizer = torch.optim.Adam(self.parameters(), lr=0.01)
        for _ in range(epochs):
            for rows in torch.randperm(len(sentences)).split(BATCH):
                batch = [sentences[row] for row in rows.tolist()]
                optimizer.zero_grad()
                torch.stack(list(map(self.loss, self(batch), batch))).mean().backward()
                optimizer.step()

    @torch.no_grad()
    def tag(self, sentence: Sentence) -> list[str]:
        (emissions,) = self([sentence])
        path = viterbi(emissions, *self.chain) if self.has_crf else emissions.argmax(1).tolist()
        return [self.tags[number] for number in path]


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--sentences", type=int, default=2000, help="to train on; every test one is used")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if min(args.sentences, args.epochs) < 1:
        parser.error("give --sentences and --epochs of 1 or more")
    random.seed(0)
    train, test = (read_tagged(path).sentences for path in (args.train, args.test))
    train = random.sample(train, min(args.sentences, len(train)))
    print(f"{len(train):,} training sentences, {len(test):,} test sentences")

    for name, has_crf in {"softmax": False, "CRF": True}.items():
        torch.manual_seed(0)
        tagger = Tagger(train, has_crf)
        tagger.learn(train, args.epochs)
        true, predicted = [sentence.tags for sentence in test], [tagger.tag(sentence) for sentence in test]
        right = [a == b for pair in zip(true, predicted, strict=True) for a, b in zip(*pair, strict=True)]
        ill_formed = sum(tags[span.start][0] == "I" for tags in predicted for span in spans_of(tags))
        scores = f"words {sum(right) / len(right):.1%}, span F1 {span_report(true, predicted).f1:.1%}"
        print(f"{name:<8} {scores}, ill-formed spans {ill_formed}", flush=True)
    lowest = (divmod(cell, len(tagger.tags)) for cell in tagger.chain[1].flatten().argsort()[:8].tolist())
    print("lowest transitions:", ", ".join(f"{tagger.tags[a]} to {tagger.tags[b]}" for a, b in lowest))
