"""From the options of `translate` to the job that answers them, for the command and for Python."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minnlp.data.output import check_output, open_output
from minnlp.data.text import open_bytes, read_lines
from minnlp.decoding.settings import Settings
from minnlp.errors import MinnlpError, MinnlpWarning, require
from minnlp.t5.prefixes import choose_task
from minnlp.translation.alphabet import Alphabet
from minnlp.translation.formats import MAX_CHARACTERS, format_of
from minnlp.translation.formats.lines import write_plainly
from minnlp.translation.lines import Line, Prompter, in_file
from minnlp.translation.prose import Passage
from minnlp.translation.protect import protect
from minnlp.translation.retries import Method
from minnlp.translation.sentence import Sentence
from minnlp.translation.translator import Translator
from minnlp.translation.words import join_words

if TYPE_CHECKING:
    from minnlp.api import Pipeline

RAW_LIMIT = 127  # the published recipe's 128, less the start token
LINE_FORMATS = ("lines", "text")  # they can be read and written a part at a time


def choose_job(
    t5: "Pipeline",
    to: str | None = None,
    source: str | None = None,
    raw: bool = False,
    format: str | None = None,
    columns: Sequence[str] = (),
    **settings: Any,
) -> Translator | Prompter:
    task = choose_task(t5.task, source, to, any_pair=raw)
    settings |= {"scores": False}
    if task.target and not raw:
        columns = [str(column) for column in ([columns] if isinstance(columns, str | int) else columns)]
        return Translator(t5, task, Settings(**settings), format or "text", columns)
    rule = "--raw, and a model that does not translate, take each line as a prompt; choose no format"
    require({rule: format in (None, "lines") and not columns})
    chosen = t5.settings(**settings | {"raw": raw})
    if task.target:
        chosen = replace(chosen, max_new_tokens=chosen.max_new_tokens or RAW_LIMIT)
    return Prompter(t5, chosen, task.prefix)


def read_document(path: str | Path | None) -> str:
    """A whole file with its own line ends and byte-order mark. None is standard input."""
    with open_bytes(path) as file:
        content = file.read(4 * MAX_CHARACTERS + 4)
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise MinnlpError(
            f"{path or 'standard input'}, line {line}: not UTF-8 text; save the file as UTF-8"
        ) from error


def translate_texts(t5: "Pipeline", texts: Sequence[str], to: str | None, **options: Any) -> list[str]:
    require({"give a text, or a list of texts": all(isinstance(text, str) for text in texts)})
    answers = choose_job(t5, to, **options)([Line(number, text) for number, text in enumerate(texts, 1)])
    for number, (text, answer) in enumerate(zip(texts, answers, strict=True), 1):
        for line, warning in answer.warnings:
            is_document = len(texts) > 1 and "\n" in text
            place = f"text {number}, line {line - number + 1}" if is_document else f"line {line}"
            warnings.warn(f"{place}: {warning}", MinnlpWarning, stacklevel=3)
    return [answer.text for answer in answers]


def translate_file(
    t5: "Pipeline", path: str | Path, output: str | Path, to: str | None, **options: Any
) -> None:
    check_output(output, path)
    takes_prompts = options.get("raw") or (t5.task and not t5.task.target)
    format = options.pop("format", None) or ("lines" if takes_prompts else format_of(str(path)))
    job = choose_job(t5, to, format=format, **options)
    if format not in LINE_FORMATS:
        texts, end = [read_document(path)], ""
    elif format == "text":
        texts, end = ["".join(f"{line}\n" for line in read_lines(path))], ""
    else:
        texts, end = list(read_lines(path)), "\n"
    try:
        answers = job([Line(number, text) for number, text in enumerate(texts, 1)])
    except MinnlpError as error:
        raise in_file(error, path) from error
    with open_output(output) as file:
        file.writelines(answer.text + end for answer in answers)
    for line, warning in (each for answer in answers for each in answer.warnings):
        warnings.warn(f"{path}, line {line}: {warning}", MinnlpWarning, stacklevel=3)


def prompt_for(t5: "Pipeline", text: str, to: str | None, source: str | None, raw: bool) -> tuple[str, str]:
    """The prompt as it was typed, and as `translate` first gives it to the model."""
    task = choose_task(t5.task, source, to, any_pair=raw)
    if raw or task.target is None:
        return task.prefix + text, task.prefix + text
    alphabet = Alphabet(t5.tokenizer, task.source)
    masked = protect(Passage([text], 1, write_plainly), alphabet)
    reading = Sentence(masked.text.strip(), masked.masks, task, alphabet).reading(Method())
    return task.prefix + text, task.prefix + join_words(reading)
