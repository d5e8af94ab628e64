"""The output folder's README: a model card with the metadata that the Hugging Face hub reads."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml


@dataclass(frozen=True)
class ModelCard:
    title: str  # plain text, like the summary
    summary: str
    pipeline: str  # the hub's name for the task, such as "translation" or "text-classification"
    usage: str  # shell commands
    metadata: dict[str, Any] = field(default_factory=dict)  # more hub fields: language, base_model, ...


def render_card(card: ModelCard, scores: dict[str, float], settings: dict[str, Any]) -> str:
    metadata = {"pipeline_tag": card.pipeline, "tags": ["minnlp"], **card.metadata}
    sections = [f"# {_plain(card.title)}", _plain(card.summary), "## Use", _code(card.usage)]
    if scores:
        result = {
            "task": {"type": card.pipeline},
            "dataset": {"type": "custom", "name": "validation data"},
            "metrics": [{"type": name, "value": round(value, 4)} for name, value in scores.items()],
        }
        metadata["model-index"] = [{"name": card.title, "results": [result]}]
        rows = [f"| {_plain(name)} | {value:.4f} |" for name, value in scores.items()]
        sections += ["## Validation scores", "\n".join(["| metric | value |", "|---|---|", *rows])]
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
    sections += ["## Training", "![Training curves](curves.png)", _code("\n".join(lines))]
    header = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)
    return f"---\n{header}---\n\n" + "\n\n".join(sections) + "\n"


def _plain(text: str) -> str:
    """Names come from users, and must not turn into Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(text.split()))


def _code(text: str) -> str:
    """Indented, since no text can close an indented block as it could a fenced one."""
    return "\n".join(f"    {line}" for line in text.splitlines())
