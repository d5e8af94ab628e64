"""Make minnlp/translation/spelling.json: which missing letter fills a gap, given its neighbours.

Needs `pip install wordfreq` (Robyn Speer; its frequencies are under CC BY-SA 4.0). No test set is read.
"""

import json
import re
from collections import Counter, defaultdict

import wordfreq

from minnlp.data.files import write_text
from minnlp.translation.alphabet import GAP
from minnlp.translation.spelling import MISSING_LETTERS, REACHES, TABLES, contexts, standardise

# A wider context is kept only if it puts right this share of running words. Words in capitals are rare.
LEAST_GAIN = {"ordinary": 3e-8, "capitals": 1e-5}


def examples(language, style):
    """The contexts, the true letters and the frequency of every gap in every word."""
    missing = re.compile(f"[{MISSING_LETTERS[language]}]+")
    for word, frequency in wordfreq.get_frequency_dict(language).items():
        word = standardise(word, language)
        if word.isalpha():
            written = word.upper() if style == "capitals" else word.capitalize()
            gapped = missing.sub(GAP, written)
            for gap, letters in zip(re.finditer(GAP, gapped), missing.findall(written), strict=True):
                yield contexts(gapped, gap.start()), letters.lower(), frequency


def learn(language, style):
    """Go from narrow contexts to wide ones, adding a rule wherever it beats the rules so far."""
    gaps, table = list(examples(language, style)), {}
    for width in range(len(REACHES)):
        votes, already_right = defaultdict(Counter), Counter()
        for seen, letters, frequency in gaps:
            votes[seen[width]][letters] += frequency
            guess = next((table[context] for context in reversed(seen) if context in table), None)
            already_right[seen[width]] += frequency * (guess == letters)
        for context, counts in votes.items():
            letters, frequency = counts.most_common(1)[0]
            if frequency - already_right[context] > LEAST_GAIN[style]:
                table[context] = letters
    return table


if __name__ == "__main__":
    learned = {
        language: {style: learn(language, style) for style in LEAST_GAIN} for language in MISSING_LETTERS
    }
    learned["source"] = "Learned from wordfreq's word frequencies (Robyn Speer), CC BY-SA 4.0."
    write_text(TABLES, json.dumps(learned, ensure_ascii=False, sort_keys=True) + "\n")
