"""One sentence: the prompts that each way of trying gives it, and the attempt that their answers make."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import Tokenizer
from minnlp.translation import capitals, stand_ins
from minnlp.translation.alignment import Draft
from minnlp.translation.alphabet import GAP, Alphabet
from minnlp.translation.amounts import keep_amounts, localise, loses_sign
from minnlp.translation.checks import FATAL, Fault, check_attention, check_words, merit_of
from minnlp.translation.protect import Protected
from minnlp.translation.retries import Method, cuts_for
from minnlp.translation.spelling import respell, standardise
from minnlp.translation.words import SHORTENED, Aligned, Weights, Word, split_words

QUOTES = '"“”„«»'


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
        self.text, self.task, self.alphabet, self.tokenizer = text, task, alphabet, alphabet.tokenizer
        self.words = split_words(text)
        self.masks = {word.text: masks[word.text] for word in self.words if word.text in masks}
        self.capitals = list(capitals.capital_runs(self.words, self.tokenizer))
        self.attempts: list[Attempt] = []

    @property
    def has_prose(self) -> bool:
        """Given no words, or only an acronym or a coined name, T5 invents a sentence."""
        lettered = [word.text for word in self.words if word.text[0].isalpha()]
        if len(lettered) == 1 and is_coined(lettered[0], self.tokenizer):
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
        texts = [
            word.text
            if word.text in self.masks
            else self.alphabet.spell(standardise(word.text, self.task.source))
            for word in self.words
        ]
        for first, last in [(0, len(texts))] if method.plain_case else self.capitals:
            texts[first:last] = [capitals.ordinary_case(text, self.tokenizer) for text in texts[first:last]]
            texts[0] = capitals.with_capital(texts[0]) if first == 0 else texts[0]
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

    def add_attempt(self, method: Method, drafts: Sequence[Draft], limit_is_users: bool) -> None:
        """`drafts` answer this method's prompts."""
        reading, cuts = self.reading(method), cuts_for(self.words, method)
        aligned, coverage = join_drafts(reading, cuts, drafts, len(method.frame_words[0]), self.alphabet)
        notes = self._respell(aligned)
        faults = check_words(reading, aligned.words, self.task)
        faults |= set() if coverage is None else check_attention(reading, aligned, coverage, cuts)
        mean = (
            0.0 if coverage is None else float(coverage[[not word.is_punctuation for word in reading]].mean())
        )
        # A retry must have fewer faults than the first attempt to replace it.
        merit = (
            merit_of(reading, aligned.words, mean, [draft.output for draft in drafts])
            if self.attempts
            else math.inf
        )
        if cut_off := [len(draft.output.ids) for draft in drafts if not draft.output.finished]:
            if limit_is_users:
                faults, notes = (
                    set(),
                    [f"the output was cut off at {cut_off[0]} tokens; raise max_new_tokens"],
                )
            else:
                faults.add(Fault.LOOP)
        if not faults & FATAL:
            faults |= self._restore(reading, aligned, report=not cut_off)
        self.attempts.append(Attempt(method, aligned, faults, mean, notes, merit))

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

    def _restore(self, reading: list[Word], aligned: Aligned, report: bool) -> set[Fault]:
        """Undo in the translation all that `reading` did to the source."""
        source, target = self.task.source, self.task.target
        originals = [Word(space, localise(text, source, target)) for space, text in self.words]
        faults = stand_ins.restore(reading, originals, self.masks, aligned)
        if keep_amounts(self.words, aligned, source, target) or loses_sign(self.words, aligned):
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
        return faults if report else set()

    def warnings(self) -> Iterator[str]:
        worst = max(self.best.faults, key=lambda fault: fault.cost, default=Fault.DOUBT)
        lettered = [word.text for word in self.words if word.text.isalpha() and len(word.text) > 2]
        ordinary = [word.islower() or capitals.is_common(word, self.tokenizer) for word in lettered]
        if worst is Fault.UNTRANSLATED and sum(ordinary) < 2:
            return  # a name, most likely, or a word that both languages have
        if self.is_left_alone:
            yield f"left as it was, because {worst.warning}"
        else:
            yield from self.best.notes
            yield from (fault.warning for fault in Fault if fault in self.best.faults and fault.warning)


def is_coined(word: str, tokenizer: Tokenizer) -> bool:
    """The vocabulary spells a real word in long pieces, and a name such as "minnlp" in crumbs."""
    return len(word) >= 5 and len(word) < 2.3 * (len(tokenizer.encode(word.lower())) - 1)


def join_drafts(
    reading: list[Word], cuts: list[int], drafts: Sequence[Draft], frame: int, alphabet: Alphabet
) -> tuple[Aligned, Weights | None]:
    """One translation from the answers to the parts of a sentence, without the `frame` words before each."""
    words: list[Word] = []
    rows, coverage = [], []
    for (first, last), draft in zip(pairwise(cuts), drafts, strict=True):
        part = Aligned(list(draft.aligned.words), draft.aligned.weights[:, frame : frame + last - first])
        if frame:  # an answer in which the frame's end cannot be found is no use
            ends = [index for index, word in enumerate(part.words[: frame + 4]) if word.text in ":,!"]
            part.delete(range(ends[0] + 1 if ends else len(part.words)))
        match_edges(reading[first:last], part, alphabet, is_framed=bool(frame))
        words += [Word(" " * bool(words), word.text) for word in part.words[:1]] + part.words[1:]
        rows.append(
            np.pad(part.weights, ((0, 0), (first, len(reading) - last))) if len(drafts) > 1 else part.weights
        )
        if draft.coverage is not None:
            coverage.append(draft.coverage[frame : frame + last - first] * bool(part.words))
    return Aligned(words, np.concatenate(rows)), np.concatenate(coverage) if coverage else None


def match_edges(source: list[Word], part: Aligned, alphabet: Alphabet, is_framed: bool) -> None:
    """The model likes whole sentences, so it adds bullets, quotation marks and full stops to fragments."""
    quotes = [index for index, word in enumerate(part.words) if word.text in QUOTES]
    if is_framed and len(quotes) > (own := sum(word.text in QUOTES for word in source)):
        part.delete(sorted({quotes[0], quotes[-1]}) if own else quotes)
    while part.words and part.words[0].text in "-–—•*:,." and part.words[0].text != source[0].text:
        part.delete([0])
    if not part.words:
        return
    last, written = source[-1], part.words[-1].text
    if written in ".!" and not last.is_punctuation:
        part.delete([len(part.words) - 1])
    elif last.text in ",;:" and written != last.text:
        part.delete([len(part.words) - 1] if written in ".,;:" else [])
        part.insert(len(part.words), last, len(source) - 1)
    if part.words and source[0].text[0].isupper():
        part.rewrite(0, capitals.with_capital(part.words[0].text) if is_framed else part.words[0].text)
    elif part.words and source[0].text.islower():
        first = part.words[0].text  # a German noun keeps its capital
        if len(alphabet.tokenizer.encode(first.lower())) <= 2 and capitals.is_common(
            first, alphabet.tokenizer
        ):
            part.rewrite(0, first.lower())
