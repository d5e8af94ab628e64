"""The textbook's classifier and tagger in plain PyTorch, as its chapters describe them, to serve as peers."""

import random
from collections import Counter
from collections.abc import Callable, Iterable

import torch
from measuring import stopwatch
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, Dataset

from minnlp.data.tagged import read_tagged
from minnlp.data.vectors import read_vectors


class DenseCounts(Dataset):
    """Each document is a dictionary of counts, written into a dense vector when drawn."""

    def __init__(self, documents: Iterable[list[str]], targets: Iterable[int], ids: dict[str, int]) -> None:
        self.counts = [Counter(ids.get(word, 0) for word in words) for words in documents]
        self.targets, self.width = list(targets), len(ids) + 1

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        vector = torch.zeros(self.width)
        for word, count in self.counts[index].items():
            vector[word] = count
        return vector, self.targets[index]


def train_classifier(examples: list[tuple[str, str]], seed: int) -> tuple[Callable, float]:
    """Chapter 7: a function from texts to labels, and the seconds of an epoch.

    Its sentence splitter is untrained here, which needs no download.
    """
    sentences, words = PunktSentenceTokenizer().tokenize, NLTKWordTokenizer().tokenize

    def tokenize(text: str) -> list[str]:
        return [word for sentence in sentences(text.lower().replace("\\", " ")) for word in words(sentence)]

    @torch.no_grad()
    def classify(data: DenseCounts) -> list[int]:
        network.eval()
        return torch.cat([network(x).argmax(1) for x, _ in DataLoader(data, 500)]).tolist()

    def predict(texts: list[str]) -> list[str]:
        return [str(n + 1) for n in classify(DenseCounts(map(tokenize, texts), [0] * len(texts), ids))]

    torch.manual_seed(seed)
    rows = [(tokenize(text), int(label) - 1) for text, label in examples]
    random.Random(seed).shuffle(rows)
    parts = rows[: len(rows) * 4 // 5], rows[len(rows) * 4 // 5 :]
    counts = Counter(word for document, _ in parts[0] for word in document)
    ids = {word: number for number, word in enumerate((w for w, n in counts.items() if n > 10), start=1)}
    train, dev = (DenseCounts(*zip(*part, strict=True), ids) for part in parts)
    layers = nn.Dropout(0.3), nn.Linear(train.width, 50), nn.ReLU(), nn.Dropout(0.3), nn.Linear(50, 4)
    network, epochs = nn.Sequential(*layers), 5
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=1e-5)
    with stopwatch() as training:
        for _ in range(epochs):
            network.train()
            for x, y in DataLoader(train, 500, shuffle=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(x), y).backward()
                optimizer.step()
            classify(dev)
    return predict, training["seconds"] / epochs


class BiLSTM(nn.Module):
    def __init__(self, vectors: torch.Tensor, tags: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding.from_pretrained(vectors), nn.Dropout(0.1)
        self.lstm = nn.LSTM(vectors.shape[1], 100, 2, batch_first=True, dropout=0.1, bidirectional=True)
        self.output = nn.Linear(200, tags)

    def forward(self, sentences: list[torch.Tensor]) -> torch.Tensor:
        words = self.dropout(self.embedding(pad_sequence(sentences, batch_first=True)))
        packed = pack_padded_sequence(words, list(map(len, sentences)), True, enforce_sorted=False)
        return self.output(self.dropout(pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]))


def train_tagger(train_file: str, dev_file: str, vectors_file: str, epochs: int) -> float:
    """Chapter 11: its accuracy on the dev set, which it scores every epoch. It draws and saves nothing."""
    torch.manual_seed(0)
    train, dev = read_tagged(train_file).sentences, read_tagged(dev_file).sentences
    vectors = read_vectors(vectors_file)
    rows = {word: row for row, word in enumerate(vectors.words, start=1)}
    tags = {tag: n for n, tag in enumerate(sorted({tag for each in [*train, *dev] for tag in each.tags}))}
    table = torch.from_numpy(vectors.matrix)
    model = BiLSTM(torch.cat([table.mean(0, keepdim=True), table]), len(tags))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-5)

    def collate(batch: list) -> tuple[list[torch.Tensor], torch.Tensor]:
        return [x for x, _ in batch], pad_sequence([y for _, y in batch], True, padding_value=-100)

    def loader(sentences: list, shuffle: bool) -> DataLoader:
        words = ([rows.get("0" if w.isdigit() else w.lower(), 0) for w in each.words] for each in sentences)
        targets = ([tags[tag] for tag in each.tags] for each in sentences)
        pairs = [(torch.tensor(x), torch.tensor(y)) for x, y in zip(words, targets, strict=True)]
        return DataLoader(pairs, 100, shuffle, collate_fn=collate)

    training, validation = loader(train, shuffle=True), loader(dev, shuffle=False)
    for _ in range(epochs):
        for words, targets in training:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.train()(words).flatten(0, 1), targets.flatten()).backward()
            optimizer.step()
        with torch.no_grad():
            right = torch.cat([(model.eval()(x).argmax(2) == y)[y >= 0] for x, y in validation])
    return right.float().mean().item()
