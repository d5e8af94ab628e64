"""What has happened in a run so far. Every checkpoint holds a copy."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from minnlp.data.files import write_text
from minnlp.errors import MinnlpError

Record = dict[str, float]  # step and epoch, then either loss and learning_rate or valid_* scores
VALID = "valid_"


@dataclass
class Progress:
    step: int = 0  # steps done
    seconds: float = 0.0
    unlogged_loss: float = 0.0  # summed since the last record
    unlogged_count: float = 0.0
    evaluated_step: int = 0
    last_scores: dict[str, float] = field(default_factory=dict)
    best_step: int | None = None
    best_scores: dict[str, float] = field(default_factory=dict)
    evaluations_since_best: int = 0
    history: list[Record] = field(default_factory=list)


def write_history(path: Path, history: list[Record]) -> None:
    write_text(path, "".join(json.dumps(record) + "\n" for record in history))


def append_record(path: Path, record: Record) -> None:
    """Not atomic, and need not be: a resumed run writes the file again from its checkpoint."""
    try:
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(record) + "\n")
    except OSError as error:
        raise MinnlpError(
            f"{path}: cannot write ({error.strerror}); free space and run again to resume"
        ) from error


def curve(history: list[Record], name: str) -> tuple[list[float], list[float]]:
    """The epochs at which `name` was recorded, and its values."""
    records = [record for record in history if name in record]
    return [record["epoch"] for record in records], [record[name] for record in records]
