"""T5 mistranslates text in capitals, so it reads ordinary case, and the capitals are put back."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from minnlp.t5.tokenizer import Tokenizer
from minnlp.translation.words import Word

RARER_IN_LOWER_CASE = 3.0  # in log-probability; past that a word is a name or an acronym


def is_common(word: str, tokenizer: Tokenizer) -> bool:
    """Is it an ordinary word, as WARNING is, and as NATO and WEBVTT are not?"""
    lower, upper = (tokenizer.log_probability(spelling) for spelling in (word.lower(), word))
    return lower > upper and len(tokenizer.encode(word.lower())) <= 3


def capital_runs(words: Sequence[Word], tokenizer: Tokenizer) -> Iterator[tuple[int, int]]:
    """The stretches [first, last) that shout: a whole sentence, or several words in a row."""
    lettered = [index for index, word in enumerate(words) if word.text[0].isalpha()]
    for in_capitals, group in groupby(lettered, key=lambda index: words[index].text.isupper()):
        run = list(group)
        long_words = [words[index].text for index in run if len(words[index].text) > 1] if in_capitals else []
        common = sum(is_common(word, tokenizer) for word in long_words)
        if len(run) == len(lettered) and (common or len(long_words) > 2):
            yield 0, len(words)
        elif common >= 2:
            yield run[0], run[-1] + 1


def ordinary_case(word: str, tokenizer: Tokenizer) -> str:
    """The case that the vocabulary knows a word in: "ticket", "London", "NATO", "I"."""
    if word == "I":
        return word
    likeliest = max(word.capitalize(), word, key=tokenizer.log_probability)
    is_name = (
        tokenizer.log_probability(likeliest) > tokenizer.log_probability(word.lower()) + RARER_IN_LOWER_CASE
    )
    return likeliest if is_name else word.lower()


def with_capital(word: str) -> str:
    return word[:1].upper() + word[1:]
