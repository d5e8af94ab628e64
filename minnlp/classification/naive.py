"""A feed-forward text classifier at its plainest, on dense word counts. The sparse one is tested against it.

Run it with `python -m minnlp.classification.naive`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def bag_of_words(texts: list[str], vocabulary: list[str]) -> Tensor:
    """[texts, 1 + vocabulary]: how often each word occurs. Column 0 counts the unknown words."""
    columns = {word: column for column, word in enumerate(vocabulary, start=1)}
    counts = torch.zeros(len(texts), 1 + len(vocabulary))
    for row, text in enumerate(texts):
        for word in text.lower().split():
            counts[row, columns.get(word, 0)] += 1
    return counts


class NaiveClassifier(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, hidden)
        self.output = nn.Linear(hidden, classes)
        self.dropout = nn.Dropout(dropout)

    def forward(self, counts: Tensor) -> Tensor:
        """[texts, features] → logits [texts, classes]"""
        hidden = self.hidden(self.dropout(counts)).relu()
        return self.output(self.dropout(hidden))


if __name__ == "__main__":
    torch.manual_seed(0)
    classes = ["bad", "good"]
    texts = [
        "a dull film",
        "a dull and slow plot",
        "slow acting",
        "a fine film",
        "fine and funny",
        "a funny plot",
    ]
    targets = torch.tensor([0, 0, 0, 1, 1, 1])
    vocabulary = sorted(set(" ".join(texts).split()))
    counts = bag_of_words(texts, vocabulary)

    model = NaiveClassifier(counts.shape[1], len(classes), hidden=16, dropout=0.1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        optimizer.zero_grad()
        F.cross_entropy(model(counts), targets).backward()
        optimizer.step()

    model.eval()  # turns dropout off
    for text in ("a slow film", "what a funny film"):
        probabilities = model(bag_of_words([text], vocabulary))[0].softmax(0).detach()
        print(f"{text}: {classes[probabilities.argmax()]}, {probabilities.max():.0%}")
