"""A stand-in for the model, with the real tokenizer. It writes what a function of the prompt says."""

import codecs
import random
import warnings

import torch

from minnlp.decoding.outputs import Output
from minnlp.t5.config import END, Config
from minnlp.translation.jobs import translate_texts

PREFIX = "translate English to German: "
NOISE = 'XY XZ XQ XYs 17 1 14 1,250 . , : " « ! - * ** _ | ] [ ( ) % %s # & ; Haus und Meter ä ~ --> = 1.'


class Scripted:
    task = None

    def __init__(self, tokenizer, write):
        self.tokenizer, self.write, self.prompts = tokenizer, write, []
        self.read_only_model = type("Model", (), {"config": Config(decoder_layers=1, heads=1)})

    def translate(self, text, **options):
        with warnings.catch_warnings(action="ignore"):
            return translate_texts(self, [text], "de", **options)[0]

    def encode(self, text, _):
        return self.tokenizer.encode(text)

    def remember(self, _, compute):
        return compute()

    def cross_attention(self, sources, targets, _):
        return [diagonal(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]

    def complete_with_attention(self, sources, *_, **__):
        results = []
        for source in sources:
            self.prompts.append(self.tokenizer.decode(source).removeprefix(PREFIX))
            ids, attention = self.write(self.prompts[-1], source, self.tokenizer)
            results.append((Output("", ids, -0.1, ids[-1] == END), attention))
        return results


def diagonal(source, target):
    """Each token of the output looks at the one that is as far from the source's end."""
    return torch.eye(max(source, target))[None, -target:, -source:]


def copying(prompt, source, tokenizer):
    ids = tokenizer.encode(prompt)
    return ids, diagonal(len(source), len(ids))


def word_for_word(change, reverse=False):
    """A perfect translator with perfect attention, into a language that may have its words in reverse."""

    def write(prompt, source, tokenizer):
        start, rows = len(tokenizer.encode(PREFIX)) - 1, []
        for word in prompt.split():
            given, written = (tokenizer.encode(text)[:-1] for text in (word, change(word)))
            attention = torch.zeros(len(written), len(source))
            attention[:, start : start + len(given)] = 1 / len(given) ** 0.5
            rows.append((written, attention))
            start += len(given)
        rows = [*(rows[::-1] if reverse else rows), ([END], torch.zeros(1, len(source)))]
        return [id for ids, _ in rows for id in ids], torch.cat([attention for _, attention in rows])[None]

    return write


def rot13(word):
    return word if word.isupper() else codecs.encode(word, "rot13")


def anything(seed):
    """Random words and ids, under random attention that is strong enough to be believed."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)

    def write(prompt, source, tokenizer):
        words = rng.choices(NOISE.split() + prompt.split(), k=rng.randint(0, len(prompt.split()) + 3))
        ids = tokenizer.encode("".join(word + rng.choice([" ", " ", ""]) for word in words))[:-1]
        for _ in range(rng.choice([0, 0, 2])):
            ids.insert(rng.randint(0, len(ids)), rng.choice([0, 2, 3, 32099, 32127, rng.randrange(3, 32000)]))
        return [*ids, END], torch.rand(1, len(ids) + 1, len(source), generator=generator) ** 2

    return write
