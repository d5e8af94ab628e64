"""Made-up labelled texts: filler, and a few words that give the class away."""

import random

WORDS = {
    "sport": ["goal", "match", "coach", "league", "striker"],
    "food": ["soup", "bread", "garlic", "oven", "recipe"],
    "money": ["bank", "shares", "profit", "loan", "market"],
}
FILLER = ["the", "a", "of", "today", "we", "saw", "new", "big", "again", "said"]


def examples(rows=90, seed=0):
    """(text, label) pairs, sorted by class."""
    generator, pairs = random.Random(seed), []
    for label, words in WORDS.items():
        for _ in range(rows // len(WORDS)):
            text = generator.choices(words, k=2) + generator.choices(FILLER, k=5)
            generator.shuffle(text)
            pairs.append((" ".join(text) + ".", label))
    return pairs


def write_csv(path, pairs):
    path.write_text("label,text\n" + "".join(f"{label},{text}\n" for text, label in pairs), encoding="utf-8")
    return path
