"""One sentence: the prompts that each way of trying gives it, and the attempt that their answers make."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import WORD_START, Tokenizer
from minnlp.translation import capitals, stand_ins
from minnlp.translation.alignment import Draft
from minnlp.translation.alphabet import GAP, Alphabet
from minnlp.translation.amounts import keep_amounts, localise, loses_sign
from minnlp.translation.checks import FATAL, Fault, check_attention, check_words, merit_of
from minnlp.translation.drafts import join_drafts
from minnlp.translation.lines import cut_off_warning
from minnlp.translation.protect import Protected
from minnlp.translation.retries import Method, cuts_for
from minnlp.translation.spelling import respell, standardise
from minnlp.translation.words import SHORTENED, Aligned, Word, split_words


@dataclass
class Attempt:
    method: Method
    aligned: Aligned
    faults: set[Fault]
    coverage: float  # the mean over the source's words
    notes: list[str]  # for the user, beside the faults
    merit: float  # decides between attempts that have the same faults

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better."""
        return sum(fault.cost for fault in self.faults), -self.merit


class Sentence:
    def __init__(self, text: str, masks: Mapping[str, Protected], task: TextTask, alphabet: Alphabet) -> None:
        self.task, self.alphabet, self.tokenizer = task, alphabet, alphabet.tokenizer
        self.words = split_words(text, spaces_in_numbers=task.source != "en")
        self.masks = {word.text: masks[word.text] for word in self.words if word.text in masks}
        self.capitals = list(capitals.capital_runs(self.words, self.tokenizer))
        self.attempts: list[Attempt] = []
        self._readings: dict[Method, list[Word]] = {}

    @property
    def has_prose(self) -> bool:
        """Given no words, or only an acronym or a coined name, T5 invents a sentence."""
        lettered = [word.text for word in self.words if word.text[0].isalpha()]
        if len(lettered) == 1 and self.task.source == "en" and is_coined(lettered[0], self.tokenizer):
            return False
        return bool(self.capitals) or any(len(word) > 1 and not word.isupper() for word in lettered)

    @property
    def best(self) -> Attempt:
        return min(self.attempts, key=lambda attempt: attempt.rank)

    @property
    def is_left_alone(self) -> bool:
        return bool(self.best.faults & (FATAL | {Fault.UNTRANSLATED}))

    @property
    def translation(self) -> Aligned:
        return Aligned.copy_of(self.words) if self.is_left_alone else self.best.aligned

    def reading(self, method: Method) -> list[Word]:
        """The sentence as the model is to see it, word for word."""
        if method not in self._readings:
            self._readings[method] = self._read(method)
        return self._readings[method]

    def _read(self, method: Method) -> list[Word]:
        texts = [word.text for word in self.words]
        for place, text in enumerate(texts):
            if not text.isascii() and text not in self.masks:
                texts[place] = self.alphabet.spell(standardise(text, self.task.source))
        for first, last in self.capitals:
            texts[first:last] = [capitals.ordinary_case(text, self.tokenizer) for text in texts[first:last]]
        if method.plain_case:
            texts = [text.lower() if capitals.is_common(text, self.tokenizer) else text for text in texts]
        if method.plain_case or self.words[0].text[0].isupper():
            texts[0] = capitals.with_capital(texts[0])
        texts = [SHORTENED.get(text.lower(), text) if text[-1] == "." else text for text in texts]
        words = [Word(" " * bool(word.space), text) for word, text in zip(self.words, texts, strict=True)]
        return stand_ins.substitute(words, self.masks, numbers_too=method.hides_numbers)

    def prompts(self, method: Method) -> list[list[Word]]:
        reading, (before, after) = self.reading(method), method.frame_words
        space = " " * (" {}" in method.frame)
        return [
            [*before, Word(space, reading[first].text), *reading[first + 1 : last], *after]
            for first, last in pairwise(cuts_for(self.words, method))
        ]

    def add_attempt(self, method: Method, drafts: Sequence[Draft], is_checked: bool) -> None:
        """`drafts` answer this method's prompts. An attempt that is not checked has no faults."""
        reading, cuts = self.reading(method), cuts_for(self.words, method)
        aligned, coverage = join_drafts(reading, cuts, drafts, len(method.frame_words[0]), self.tokenizer)
        notes, outputs = self._respell(aligned), [draft.output for draft in drafts]

        is_plain = method == Method()
        faults, mean_coverage = check_words(reading, aligned.words, self.task), 0.0
        if coverage is not None:
            faults |= check_attention(
                reading, aligned, coverage, cuts, outputs[0].score if is_plain else None
            )
            mean_coverage = float(coverage[[not word.is_punctuation for word in reading]].mean())
        if self._confirms(method, aligned):
            faults -= {Fault.INVENTION, Fault.OMISSION, Fault.DOUBT}
        if cut_off := [output for output in outputs if not output.finished]:
            faults.add(Fault.LOOP)
            notes.append(cut_off_warning(cut_off[0]))
        # A retry must have lesser faults than the plain attempt to replace it.
        merit = math.inf if is_plain else merit_of(reading, aligned.words, mean_coverage, outputs)

        if not (is_checked and faults & FATAL):
            faults |= self._restore(reading, aligned)
        self.attempts = [attempt for attempt in self.attempts if attempt.method != method]
        self.attempts.append(
            Attempt(method, aligned, faults if is_checked else set(), mean_coverage, notes, merit)
        )

    def _confirms(self, method: Method, aligned: Aligned) -> bool:
        """A frame breaks an invention. So a few words that recur in one are right, however they align."""
        texts = [word.text for word in aligned.words]
        is_short = 0 < len(texts) <= len(self.words) <= 4
        earlier = [[word.text for word in attempt.aligned.words] for attempt in self.attempts[:1]]
        return is_short and bool(method.frame_words[0]) and texts in earlier

    def _respell(self, aligned: Aligned) -> list[str]:
        """Write the letters that the vocabulary lacks, where the model wrote the unknown token."""
        starts_sentence, unspelled = True, []
        for index, (_, text) in enumerate(aligned.words):
            if not text.isascii():
                text = standardise(text, self.task.target)
                text = respell(text, self.task.target, starts_sentence) if GAP in text else text
                aligned.rewrite(index, text.replace(GAP, "") or GAP)
                unspelled += [index] * (GAP in text)
            starts_sentence = text in '.!?:«"“' or (starts_sentence and not text.isalnum())
        aligned.delete([index for index in unspelled if aligned.words[index].text == GAP])
        return ["the model wrote a character that its vocabulary lacks, and it is left out"] * bool(unspelled)

    def _restore(self, reading: list[Word], aligned: Aligned) -> set[Fault]:
        """Undo in the translation all that `reading` did to the source."""
        source, target = self.task.source, self.task.target
        originals = [
            Word(word.space, localise(word.text, source, target)) if word.text[0].isdecimal() else word
            for word in self.words
        ]
        faults = stand_ins.restore(reading, originals, self.masks, aligned)
        if not keep_amounts(self.words, aligned, source, target) or loses_sign(self.words, aligned):
            faults.add(Fault.AMOUNT)
        for place, (word, read) in enumerate(zip(self.words, reading, strict=True)):
            if not word.text.isascii() and word.text[0].isupper():  # a name, such as Dvořák read as Dvorák
                same = [index for index, written in enumerate(aligned.words) if written.text == read.text]
                if (index := aligned.likeliest(place, same)) is not None:
                    aligned.rewrite(index, standardise(word.text, source))
        for first, last in self.capitals:
            is_whole = last - first == len(self.words)
            for index in np.flatnonzero(is_whole | (aligned.belonging(first, last) > 0)).tolist():
                aligned.rewrite(index, aligned.words[index].text.upper())
        return faults

    def warnings(self) -> Iterator[str]:
        if not (self.best.faults or self.best.notes):
            return
        worst = max(self.best.faults, key=lambda fault: fault.cost, default=Fault.DOUBT)
        lettered = [word.text for word in self.words if word.text.isalpha() and len(word.text) > 2]
        ordinary = [word.islower() or capitals.is_common(word, self.tokenizer) for word in lettered]
        if (
            worst is Fault.UNTRANSLATED
            and sum(ordinary) < 2
            and not any(Fault.INVENTION in each.faults for each in self.attempts)
        ):
            return  # a name, most likely, or a word that both languages have
        if self.is_left_alone:
            yield f"left as it was, because {worst.warning}"
        else:
            yield from self.best.notes
            yield from (fault.warning for fault in Fault if fault in self.best.faults and fault.warning)


def is_coined(word: str, tokenizer: Tokenizer) -> bool:
    """The vocabulary spells a real word in long pieces, and a name such as "minnlp" in crumbs."""
    pieces = [tokenizer.pieces[id] for id in tokenizer.encode(word.lower())[:-1]]
    is_unpronounceable = bool(re.search("(?i)[^aeiouy]{4}", word))
    return is_unpronounceable and len(word) < 2 * sum(piece != WORD_START for piece in pieces)
