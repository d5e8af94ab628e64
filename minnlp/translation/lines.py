"""Numbered lines, and the plain way to answer them: each line is one prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from minnlp.decoding.outputs import Output, Progress
from minnlp.decoding.settings import Settings

if TYPE_CHECKING:
    from minnlp.api import Pipeline


class Line(NamedTuple):
    number: int  # from 1
    text: str
    notes: Sequence[str] = ()  # what the user should know about it


def cut_off_notes(output: Output) -> list[str]:
    return (
        []
        if output.finished
        else [f"the output was cut off at {len(output.ids)} tokens; raise max_new_tokens"]
    )


@dataclass
class Prompter:
    generator: "Pipeline"
    settings: Settings
    prefix: str = ""
    show: Callable[[Output], str] = attrgetter("text")

    def __call__(self, lines: Sequence[Line], progress: Progress | None = None) -> list[Line]:
        filled = [line for line in lines if line.text.strip()]  # given nothing, T5 invents something
        sources = [self.generator.encode(self.prefix + line.text, f"line {line.number}") for line in filled]
        outputs = self.generator.complete(
            sources, self.settings, [line.number - 1 for line in filled], progress
        )
        answers = dict(zip((line.number for line in filled), outputs, strict=True))
        blank = Output("", [], None, finished=True)
        ordered = [(line.number, answers.get(line.number, blank)) for line in lines]
        return [Line(number, self.show(output), cut_off_notes(output)) for number, output in ordered]
