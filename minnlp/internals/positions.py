"""The ways to choose heads, neurons and positions: by number, by mask, by word, from the end, per prompt."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from minnlp.errors import UsageError, require
from minnlp.internals.examples import PerPrompt
from minnlp.t5.tokenizer import WORD_START

UNKNOWN_PIECE = "<unk>"
Word = tuple[str, list[int]]  # with the positions of its tokens
Choice = int | str | slice  # a position, which may count from the end; some words; or an open range
Positions = list[Choice] | PerPrompt


def words_of(tokens: list[str], positions: Iterable[int]) -> list[Word]:
    """A mark of punctuation is a word of its own."""
    words: list[Word] = []
    for position in positions:
        token, (so_far, places) = tokens[position], words[-1] if words else (" ", [])
        seam = so_far.replace(UNKNOWN_PIECE, "x")[-1:] + token.replace(UNKNOWN_PIECE, "x")  # as a letter
        if not so_far or seam.isalnum():  # a word's first token may be the bare marker
            words[-1] = (so_far + token.removeprefix(WORD_START), [*places, position])
        else:
            words.append((token.removeprefix(WORD_START), [position]))
    return words


def as_choices(given: Any) -> list[Any]:
    """One choice, several, or a mask, as Python, numpy or torch has them."""
    if isinstance(given, slice):
        start, step = given.start or 0, given.step or 1
        stop = 0 if given.stop is None and start < 0 else given.stop
        has_known_length = stop is not None and (stop <= 0 if start < 0 else stop >= 0)
        return list(range(start, stop, step)) if has_known_length else [given]
    if getattr(given, "shape", ())[1:] == (1,):  # a column, as `nonzero` gives
        given = given.flatten()
    given = plain(given)
    items = list(map(plain, given)) if is_collection(given) else [given]
    if is_mask(items):
        return [index for index, is_chosen in enumerate(items) if is_chosen]
    return items


def plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def is_mask(items: list[Any]) -> bool:
    """Indices have no reason to repeat, so zeros and ones that do repeat are a mask too."""
    if not all(isinstance(item, int | float) and item in (0, 1) for item in items):
        return False
    return len(set(items)) < len(items) or all(isinstance(item, bool) for item in items)


def as_indices(given: Any, axis: str) -> list[int]:
    indices = as_choices(given)
    require({"a slice of indices needs an end": not any(isinstance(each, slice) for each in indices)})
    require({f"{axis} are whole numbers, or a mask": all(isinstance(each, int) for each in indices)})
    return indices


def as_positions(given: Any) -> Positions:
    """A list of lists holds the positions of each prompt."""
    choices = as_choices(given)
    is_per_prompt = bool(choices) and all(map(is_collection, choices))
    lists = list(map(as_choices, choices)) if is_per_prompt else [choices]
    are_known = all(isinstance(choice, Choice) for each in lists for choice in each)
    require({"positions are whole numbers, words, a mask, or a list of those for each prompt": are_known})
    return PerPrompt(lists, "lists of positions") if is_per_prompt else choices


def are_fixed(positions: Positions) -> bool:
    """Whether they are the same in every prompt, and so can be found without one."""
    return isinstance(positions, list) and all(isinstance(each, int) and each >= 0 for each in positions)


def find_positions(choices: list[Choice], tokens: list[str], strict: bool = True) -> list[int]:
    """Where the choices lie. A number past either end lies nowhere; so does a missing word, unless strict."""
    everywhere, found = range(len(tokens)), []
    for choice in choices:
        if isinstance(choice, str):
            found += (own := find_words(choice, tokens))
            if strict and not own:
                text = " ".join(word for word, _ in words_of(tokens, everywhere))
                raise UsageError(
                    f"there is no word {choice!r} in {text[:200]!r}; "
                    "for another word in each prompt, give a list of lists, such as [['cat'], ['dog']]"
                )
        elif isinstance(choice, slice):
            found += everywhere[choice]
        elif -len(tokens) <= choice < len(tokens):
            found.append(everywhere[choice])
    return found


def find_words(text: str, tokens: list[str]) -> list[int]:
    """The positions of all the tokens of some whole words, wherever they occur."""
    words, wanted, found = words_of(tokens, range(len(tokens))), "".join(text.split()), []
    for first in range(len(words)):
        ahead = words[first : first + len(wanted)]
        phrases = list(accumulate(word for word, _ in ahead))
        if wanted in phrases:
            found += [position for _, own in ahead[: phrases.index(wanted) + 1] for position in own]
    return sorted(set(found))
