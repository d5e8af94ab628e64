"""The ways to try a sentence again, and which of them suit which faults."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from minnlp.translation.checks import MINOR, SERIOUS, Fault
from minnlp.translation.words import Word, split_words

# Most inventions are sentences that recur on the web. A few words in front move the model to news or law,
# where it has none ready. A frame's translation comes off again at its colon or comma.
ENGLISH_FRAMES = (
    'The minister said: "{}"',
    "Article 5: {}",
    "The minister said: {}",
    "Question: {}",
    "Mr President, {}",
)
NEUTRAL_FRAMES = ('UNESCO: "{}"', "Art. 5: {}", "Reuters: {}", "Anna: {}")
SHORTEST_PART = 3  # words
LONG = 20  # words; such a sentence is rarely invented, and frames rarely help it


class Method(NamedTuple):
    frame: str = "{}"
    parts: int = 1  # translated apart, so that none can be skipped
    plain_case: bool = False  # for Titles With Capitals, which the model takes for names
    hides_numbers: bool = False  # behind stand-ins, so that they cannot change

    @property
    def frame_words(self) -> tuple[list[Word], list[Word]]:
        """Those before the sentence, and those after it."""
        before, after = self.frame.split("{}")
        return split_words(before), split_words(after)

    def __str__(self) -> str:
        steps = {
            f"as in: {self.frame.format('...')}": self.frame != "{}",
            f"in up to {self.parts} parts": self.parts > 1,
            "in ordinary case": self.plain_case,
            "with its numbers protected": self.hides_numbers,
        }
        return ", ".join(step for step, is_taken in steps.items() if is_taken) or "as it is"


def methods_for(
    faults: set[Fault], words: Sequence[Word], language: str | None, is_last: bool
) -> list[Method]:
    """What is worth trying. There are two rounds, as each takes the time of at least one sentence."""
    is_long = len(words) >= LONG
    if not faults or (is_long and (faults <= MINOR or (is_last and not faults & SERIOUS))):
        return []
    if not is_last and faults == {Fault.AMOUNT}:
        return [Method(hides_numbers=True)]
    if not is_last and not is_long and faults <= {Fault.DOUBT, Fault.OMISSION}:
        return [Method()]  # again, for its score, which clears most of them; scoring all would slow them all

    frames = ENGLISH_FRAMES if language == "en" else NEUTRAL_FRAMES
    can_be_cut = faults != {Fault.DOUBT} and len(cuts_for(words, Method(parts=2))) > 2
    methods = [Method(parts=2)] if can_be_cut else []
    if not is_long:
        methods += [Method(frames[0]), Method(frames[1])]
    elif not can_be_cut:
        methods.append(Method(frames[0]))
    if not is_last or faults <= MINOR:
        return methods

    hides_numbers = Fault.AMOUNT in faults
    for frame in frames[1:2] if is_long else frames[1:]:
        methods.append(Method(frame, plain_case=not is_long, hides_numbers=hides_numbers))
    if len(words) <= 2 and not words[-1].is_punctuation:  # a word alone gives the model no context at all
        methods += [Method("{}."), Method("{}!")]
    if can_be_cut:
        methods.append(Method(parts=4, hides_numbers=hides_numbers))
    return methods


def cuts_for(words: Sequence[Word], method: Method) -> list[int]:
    """Where the parts begin and end: at the strongest pauses, and of those the nearest to the middle."""
    cuts = [0, len(words)]
    while len(cuts) <= method.parts:
        options = [
            (strength * min(place - first, last - place) ** 0.5, place)
            for first, last in pairwise(cuts)
            for place in range(first + SHORTEST_PART, last - SHORTEST_PART + 1)
            if (strength := pause_before(words, place))
        ]
        if not options:
            break
        cuts = sorted([*cuts, max(options)[1]])
    return cuts


def pause_before(words: Sequence[Word], place: int) -> float:
    before, word = words[place - 1], words[place]
    if not word.space:
        return 0
    if before.text in ".!?":  # the splitter took it for an abbreviation's
        return 5 if len(words[place - 2].text) != 2 else 0
    if before.text in ";:" or (before.text in "-–—" and before.space):
        return 3
    is_conjunction = word.text in ("and", "but", "because", "while", "so", "which", "when")
    return 1.5 * (before.text in ',)"”') + is_conjunction
