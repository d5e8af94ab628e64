"""The way of a line through translation: split → fit → tokenize → search → detokenize → repair."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from minnlp.data.sentences import LONGEST, sentence_spans
from minnlp.decoding.outputs import Output, Progress
from minnlp.decoding.settings import Settings
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.prefixes import TextTask
from minnlp.translation.alphabet import GAP, Alphabet, Fitted
from minnlp.translation.lines import Line, cut_off_notes
from minnlp.translation.repair import repair
from minnlp.translation.spelling import standardise

if TYPE_CHECKING:
    from minnlp.api import Pipeline


def fit_source(alphabet: Alphabet, task: TextTask, text: str) -> Fitted:
    """The same at training time and at translation time."""
    return alphabet.fit(standardise(text, task.source))


class Translator:
    def __init__(self, generator: "Pipeline", alphabet: Alphabet, task: TextTask, settings: Settings) -> None:
        self.generator, self.alphabet, self.task, self.settings = generator, alphabet, task, settings
        self.tokenizer = generator.tokenizer

    def __call__(self, lines: Sequence[Line], progress: Progress | None = None) -> list[Line]:
        plans = [self._plan(line.text) for line in lines]
        sources = [
            self.generator.encode(self.task.prefix + fitted.text, f"line {line.number}")
            for line, plan in zip(lines, plans, strict=True)
            for _, _, fitted in plan
        ]
        outputs = iter(self._complete(sources, progress))
        results = []
        for line, plan in zip(lines, plans, strict=True):
            parts, notes, done = [], [], 0
            for start, end, fitted in plan:
                output = next(outputs)
                text, lost = repair(fitted, self._with_gaps(output.ids), self.task.target)
                if not text.strip():
                    text, lost = (
                        line.text[start:end],
                        ["the model gave nothing for a sentence, so it is copied"],
                    )
                parts += [line.text[done:start], text]
                notes += cut_off_notes(output) + lost
                done = end
            results.append(Line(line.number, "".join(parts) + line.text[done:], notes))
        return results

    def _plan(self, text: str) -> list[tuple[int, int, Fitted]]:
        """The spans that go to the model. The rest, which holds no words, is copied."""
        spans = [
            (start, end) for start, end in sentence_spans(text, self.task.source) if end - start <= LONGEST
        ]
        plan = [(start, end, fit_source(self.alphabet, self.task, text[start:end])) for start, end in spans]
        return [(start, end, fitted) for start, end, fitted in plan if any(map(str.isalpha, fitted.text))]

    def _complete(self, sources: list[list[int]], progress: Progress | None) -> list[Output]:
        outputs = self.generator.complete(sources, self.settings, progress=progress)
        if self.settings.max_new_tokens is None:
            # Twice the source's length is only ever reached by going round in a loop, so forbid that.
            looped = [index for index, output in enumerate(outputs) if not output.finished]
            again = self.generator.complete(
                [sources[i] for i in looped], replace(self.settings, no_repeat_ngram=4)
            )
            for index, output in zip(looped, again, strict=True):
                outputs[index] = output
        return outputs

    def _with_gaps(self, ids: list[int]) -> str:
        text = self.tokenizer.decode([id for id in ids if id not in (PAD, END)], keep_special=True)
        return text.replace(self.tokenizer.pieces[UNKNOWN], GAP)
