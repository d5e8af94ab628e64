"""The way of a document through translation: find the prose → protect → split → search → check → restore."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import TYPE_CHECKING

from minnlp.data.sentences import LONGEST, sentence_spans
from minnlp.decoding.outputs import Progress
from minnlp.decoding.settings import Settings
from minnlp.processes import Processes
from minnlp.t5.prefixes import TextTask
from minnlp.translation import formats
from minnlp.translation.alignment import Aligner
from minnlp.translation.alphabet import Alphabet
from minnlp.translation.lines import ALONE, Answer, Line
from minnlp.translation.prose import Markup, Part, Passage, Piece, passages_in, render
from minnlp.translation.protect import Masked, protect
from minnlp.translation.protected_patterns import ENCLOSED, LEADING_MARK
from minnlp.translation.reports import json_report, warnings_on
from minnlp.translation.restore import Translated, restore
from minnlp.translation.retries import Method, methods_for
from minnlp.translation.sentence import Sentence

if TYPE_CHECKING:
    from minnlp.api import Pipeline

SENTENCES_AT_ONCE = 4096


@dataclass
class Plan:
    masked: Masked
    sentences: dict[tuple[int, int], Sentence]  # by their spans in its text


class Translator:
    """Translates documents of one format."""

    def __init__(
        self, t5: "Pipeline", task: TextTask, settings: Settings, format: str, columns: Sequence[str]
    ) -> None:
        self.task, self.settings, self.format, self.columns = task, settings, format, columns
        self.alphabet = Alphabet(t5.tokenizer, task.source)
        self.aligner = Aligner(t5, task.prefix)
        self.as_json = False  # answer with a report on each sentence
        self.checks = True  # without them, the first attempt is kept, whatever it is

    def __call__(
        self, documents: Sequence[Line], progress: Progress | None = None, processes: Processes = ALONE
    ) -> list[Answer]:
        parsed = [
            formats.split(text, self.format, columns=self.columns, language=self.task.target)
            for _, text in documents
        ]
        plans = [dict(self._plans(passages_in(parts))) for parts in parsed]
        sentences = [each for own in plans for plan in own.values() for each in plan.sentences.values()]
        ours = processes.share(sentences)
        for first in range(0, len(ours), SENTENCES_AT_ONCE):
            batch = ours[first : first + SENTENCES_AT_ONCE]
            self._translate(batch, scaled(progress, len(batch) / len(ours)))
        gathered = processes.gather([sentence.attempts for sentence in ours])
        for sentence, attempts in zip(sentences, gathered, strict=True):
            sentence.attempts = attempts
        return list(map(self._answer, (document.number for document in documents), parsed, plans))

    def _plans(self, passages: Iterable[Passage]) -> Iterator[tuple[Passage, Plan]]:
        for passage in passages:
            masked = protect(passage, self.alphabet)
            sentences = {
                (start, end): Sentence(masked.text[start:end], masked.masks, self.task, self.alphabet)
                for start, end in prose_spans(masked, self.task.source)
            }
            yield passage, Plan(masked, {span: each for span, each in sentences.items() if each.has_prose})
            yield from self._plans(masked.inner_passages)

    def _translate(self, sentences: Sequence[Sentence], progress: Progress | None) -> None:
        self._attempt([(sentence, Method()) for sentence in sentences], self.settings, progress)
        scored = replace(self.settings, scores=True, length_penalty=1.0)
        self._attempt(self._retries(sentences, is_last=False), scored)
        self._attempt(self._retries(sentences, is_last=True), scored)

    def _retries(self, sentences: Sequence[Sentence], is_last: bool) -> list[tuple[Sentence, Method]]:
        return [
            (sentence, method)
            for sentence in sentences
            for method in methods_for(sentence.best.faults, sentence.words, self.task.source, is_last)
            if all(method != attempt.method for attempt in sentence.attempts[1:])
        ]

    def _attempt(
        self, tries: Sequence[tuple[Sentence, Method]], settings: Settings, progress: Progress | None = None
    ) -> None:
        if not tries:
            return
        prompts = [sentence.prompts(method) for sentence, method in tries]
        drafts = iter(self.aligner([prompt for own in prompts for prompt in own], settings, progress))
        for (sentence, method), own in zip(tries, prompts, strict=True):
            answers = list(islice(drafts, len(own)))
            # An output that the user's own limit cut off is reported as that, and not as a loop.
            is_cut_by_user = self.settings.max_new_tokens and not all(
                each.output.finished for each in answers
            )
            sentence.add_attempt(method, answers, is_checked=self.checks and not is_cut_by_user)

    def _answer(self, first_line: int, parts: Sequence[Part], plans: dict[Passage, Plan]) -> Answer:
        located = [
            (first_line + passage.line - 1, sentence)
            for passage, plan in plans.items()
            for sentence in plan.sentences.values()
        ]
        warnings = [(line, warning) for line, sentence in located for warning in warnings_on(sentence)]
        if self.as_json:
            return Answer("".join(json_report(sentence, line) + "\n" for line, sentence in located), warnings)
        return Answer(assemble(parts, plans), warnings)


def scaled(progress: Progress | None, share: float) -> Progress | None:
    return None if progress is None else lambda done: progress(done * share)


def prose_spans(masked: Masked, language: str | None) -> Iterator[tuple[int, int]]:
    """The sentences, without the list marks before them, the brackets round them or the emoji beside them."""
    text = masked.text

    def is_ornament(character: str) -> bool:
        return character.isspace() or (character in masked.masks and masked.masks[character].is_symbol)

    for start, end in sentence_spans(text, language):
        before = None
        while before != (start, end):
            before = start, end
            start = mark.end() if (mark := LEADING_MARK.match(text, start, end)) else start
            if ENCLOSED.fullmatch(text, start, end):
                start, end = start + 1, end - 1
            start += start < end and is_ornament(text[start])
            end -= start < end and is_ornament(text[end - 1])
        if 0 < end - start <= LONGEST:
            yield start, end


def assemble(parts: Sequence[Part], plans: dict[Passage, Plan]) -> str:
    def translation_of(passage: Passage) -> list[Piece]:
        plan = plans[passage]
        sentences = [
            Translated(*span, sentence.words, sentence.translation)
            for span, sentence in plan.sentences.items()
        ]
        pieces = [
            render(piece.parts, translation_of)
            if isinstance(piece, Markup) and piece in plan.masked.own_markup
            else piece
            for piece in restore(plan.masked, sentences)
        ]
        return [
            piece
            for is_text, run in groupby(pieces, key=lambda piece: isinstance(piece, str))
            for piece in (["".join(map(str, run))] if is_text else run)
        ]

    return render(parts, translation_of)
