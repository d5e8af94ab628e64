"""Numbered lines, and the plain way to answer them: each line is one prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from minnlp.decoding.outputs import Output, Progress
from minnlp.decoding.settings import Settings
from minnlp.errors import MinnlpError
from minnlp.processes import Processes

if TYPE_CHECKING:
    from minnlp.api import Pipeline


ALONE = Processes()


class Line(NamedTuple):
    """A line of the input, or several that belong together."""

    number: int  # from 1
    text: str


class Answer(NamedTuple):
    text: str
    warnings: Sequence[tuple[int, str]] = ()  # each with the number of its line


def in_file(error: MinnlpError, name: object) -> MinnlpError:
    """A job's error may know its line, but never its file."""
    return type(error)(f"{name}{', ' if str(error).startswith('line ') else ': '}{error}")


def cut_off_warning(output: Output) -> str:
    return f"the output was cut off at {len(output.ids)} tokens; raise max_new_tokens"


@dataclass
class Prompter:
    t5: "Pipeline"
    settings: Settings
    prefix: str = ""
    show: Callable[[Output], str] = attrgetter("text")

    def __call__(
        self, lines: Sequence[Line], progress: Progress | None = None, processes: Processes = ALONE
    ) -> list[Answer]:
        filled = [line for line in lines if line.text.strip()]  # given nothing, T5 invents something
        ours = processes.share(filled)
        sources = [self.t5.encode(self.prefix + line.text, f"line {line.number}") for line in ours]
        outputs = self.t5.complete(sources, self.settings, [line.number - 1 for line in ours], progress)
        answers = dict(zip(filled, processes.gather(outputs), strict=True))
        blank = Output("", [], None, finished=True)
        return [
            Answer(self.show(output), [] if output.finished else [(line.number, cut_off_warning(output))])
            for line, output in ((line, answers.get(line, blank)) for line in lines)
        ]
