"""Task prefixes: the start of T5's input, such as `summarize: `, tells it what to do."""

from dataclasses import asdict, dataclass
from pathlib import Path

from minnlp.data.files import read_json, write_json
from minnlp.data.languages import CODES, NAMES
from minnlp.errors import MinnlpError, UsageError
from minnlp.t5.hub import TASK_FILE

FORMAT = 1
STOCK_TARGETS = ("ro", "de", "fr")


@dataclass(frozen=True)
class TextTask:
    """What a model was trained to do. A fine-tuned model keeps it in minnlp.json."""

    prefix: str
    source: str | None = None  # language codes; a task such as summarising has none
    target: str | None = None

    @property
    def is_summary(self) -> bool:
        return "summar" in self.prefix.lower()

    @classmethod
    def translation(cls, source: str, target: str) -> "TextTask":
        source, target = code_of(source), code_of(target)
        return cls(f"translate {name_of(source)} to {name_of(target)}: ", source, target)

    @classmethod
    def read(cls, folder: Path) -> "TextTask | None":
        """What the model in the folder was fine-tuned for, if minnlp did that."""
        if not (folder / TASK_FILE).exists():
            return None
        stored = read_json(folder / TASK_FILE)
        prefix, *languages = (stored.get(key) for key in ("prefix", "source", "target"))
        is_text = all(isinstance(language, str | None) for language in languages)
        if stored.get("format") != FORMAT or not (isinstance(prefix, str) and is_text):
            raise MinnlpError(
                f"{folder / TASK_FILE}: not a task in format {FORMAT}; upgrade minnlp, or copy it again"
            )
        return cls(prefix, *languages)

    def save(self, folder: Path) -> None:
        write_json(folder / TASK_FILE, {"format": FORMAT, **asdict(self)})


def code_of(language: str) -> str:
    return CODES.get(language.lower(), language.lower())


def name_of(code: str) -> str:
    return NAMES.get(code, code).title()


def choose_task(trained: TextTask | None, source: str | None, target: str | None, any_pair: bool) -> TextTask:
    """The task for the languages asked for. Left out, they are the model's own."""
    known = [trained] if trained else [TextTask.translation("en", code) for code in STOCK_TARGETS]
    source, target = (code_of(language) if language else None for language in (source, target))
    for task in known:
        if source in (None, task.source) and target in (None, task.target):
            return task
    asked = TextTask.translation(source or known[0].source or "en", target or known[0].target or "en")
    if any_pair:
        return asked
    pairs = ", ".join(f"{task.source}→{task.target}" if task.source else repr(task.prefix) for task in known)
    raise UsageError(
        f"this model knows {pairs}, not {asked.source}→{asked.target}; "
        "teach it with `minnlp finetune`, or try it anyway with --raw"
    )
