"""Translating what people really bring."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minnlp.data.files import write_text
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpWarning
from minnlp.t5.prefixes import choose_task
from minnlp.translation.alphabet import Alphabet
from minnlp.translation.lines import Line, Prompter
from minnlp.translation.translator import Translator, fit_source

if TYPE_CHECKING:
    from minnlp.api import Pipeline

RAW_LIMIT = 127  # the published recipe's 128, less the start token


def translator_for(
    t5: "Pipeline", to: str | None = None, source: str | None = None, raw: bool = False, **settings: Any
) -> Translator | Prompter:
    task = choose_task(t5.task, source, to, any_pair=raw)
    chosen = t5.settings(**settings | {"scores": False, "raw": raw})
    if task.target is None:  # another task, such as a summary, takes each line whole
        return Prompter(t5, chosen, task.prefix)
    if raw:
        return Prompter(t5, replace(chosen, max_new_tokens=chosen.max_new_tokens or RAW_LIMIT), task.prefix)
    return Translator(t5, Alphabet(t5.tokenizer), task, chosen)


def translate_texts(t5: "Pipeline", texts: list[str], to: str | None, **options: Any) -> list[str]:
    results = translator_for(t5, to, **options)([Line(number, text) for number, text in enumerate(texts, 1)])
    for result in results:
        for note in result.notes:
            warnings.warn(f"line {result.number}: {note}", MinnlpWarning, stacklevel=3)
    return [result.text for result in results]


def translate_file(
    t5: "Pipeline", path: str | Path, output: str | Path, to: str | None, **options: Any
) -> None:
    write_text(
        output, "".join(f"{line}\n" for line in translate_texts(t5, list(read_lines(path)), to, **options))
    )


def prompt_for(t5: "Pipeline", text: str, to: str | None, source: str | None, raw: bool) -> tuple[str, str]:
    task = choose_task(t5.task, source, to, any_pair=raw)
    if raw or task.target is None:
        return task.prefix + text, task.prefix + text
    return task.prefix + text, task.prefix + fit_source(Alphabet(t5.tokenizer), task, text).text
