"""A BiLSTM tagger at its plainest. The real network is tested against it, and naive_crf.py has the CRF.

Run it with `python -m minnlp.tagging.naive`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

IGNORED = -100  # the padding's tag, which cross_entropy leaves out


class NaiveTagger(nn.Module):
    def __init__(self, words: int, tags: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, embedding)
        self.lstm = nn.LSTM(embedding, hidden, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * hidden, tags)

    def forward(self, word_ids: Tensor, lengths: Tensor) -> Tensor:
        """Padded ids [batch, length] and the true lengths [batch] → scores [batch, length, tags]."""
        x = self.embedding(word_ids)  # [batch, length, embedding]
        # Packing makes the right-to-left LSTM start at each sentence's last word, and not in the padding.
        packed, _ = self.lstm(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        states, _ = pad_packed_sequence(packed, batch_first=True)  # [batch, length, 2 × hidden]
        return self.output(states)


if __name__ == "__main__":
    torch.manual_seed(0)
    words, tags = ["the", "old", "fish", "duck"], ["DET", "ADJ", "NOUN", "VERB"]
    data = {
        "the fish duck": "DET NOUN VERB",
        "the old duck fish": "DET ADJ NOUN VERB",
        "the duck fish the fish": "DET NOUN VERB DET NOUN",
    }

    def encode(sentence: str, names: list[str]) -> Tensor:
        return torch.tensor([names.index(name) for name in sentence.split()])

    word_ids = pad_sequence([encode(sentence, words) for sentence in data], batch_first=True)
    targets = pad_sequence([encode(row, tags) for row in data.values()], True, padding_value=IGNORED)
    lengths = (targets != IGNORED).sum(1)

    model = NaiveTagger(len(words), len(tags), embedding=8, hidden=16)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        optimizer.zero_grad()
        F.cross_entropy(model(word_ids, lengths).flatten(0, 1), targets.flatten()).backward()
        optimizer.step()

    unseen = "the fish duck the duck"
    best = model(encode(unseen, words)[None], torch.tensor([5]))[0].argmax(1)
    print(*(f"{word}/{tags[tag]}" for word, tag in zip(unseen.split(), best, strict=True)))
