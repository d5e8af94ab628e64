"""Joins the files in web/ and a run's findings into one HTML document."""

import base64
import html
import json
import math
import zlib
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import torch
from torch import Tensor

from minnlp.decoding.settings import Settings
from minnlp.internals.explorer.findings import Findings, Patterns

# They become one script, so each may use the names of those before it.
SCRIPTS = [
    "elements",
    "state",
    "address",
    "patterns",
    "attention",
    "heads",
    "candidates",
    "search",
    "lenses",
    "positions",
]


def document(prompt: str, findings: Findings, views: Sequence[str]) -> str:
    data = json.dumps(plain(page_data(prompt, findings, views)), separators=(",", ":"))
    return Template(web_file("page.html")).substitute(
        title=html.escape(prompt),
        style=web_file("page.css"),
        script="\n".join(web_file(f"{name}.js") for name in [*SCRIPTS, "main"]),
        data=data.replace("<", "\\u003c"),  # or a "</script>" in the text would end the element
    )


def web_file(name: str) -> str:
    return (files(__package__) / "web" / name).read_text(encoding="utf-8")


def page_data(prompt: str, findings: Findings, views: Sequence[str]) -> dict[str, Any]:
    """Only what these views need, which keeps a notebook of single views small."""
    data: dict[str, Any] = {
        "views": views,
        "prompt": prompt,
        "text": findings.text,
        "finished": findings.finished,
        "output": findings.output,
        "method": method(findings.settings),
        "beams": findings.settings.beams,
    }
    for view in views:
        if view not in ("attention", "heads"):
            data[view] = getattr(findings, view.replace("-", "_"))
        elif "attention" not in data:
            kinds = {kind: pattern_data(patterns) for kind, patterns in findings.attention.items()}
            data["attention"] = {"kinds": kinds, **opening(findings.attention["cross"])}
    return data


def opening(patterns: Patterns) -> dict[str, int]:
    """Where the page opens: on the clearest head, at the word for which that head is surest."""
    layer, head = patterns.clearest_head()
    is_word = torch.tensor([label.isalpha() for label in patterns.queries])
    return {
        "layer": layer,
        "head": head,
        "token": int((patterns.weights[layer, head].amax(1) * is_word).argmax()),
    }


def method(settings: Settings) -> str:
    if settings.beams > 1:
        return f"{settings.beams} beams"
    return "sampled" if settings.sample else "greedy"


def pattern_data(patterns: Patterns) -> dict[str, Any]:
    weights, queries, keys = patterns
    layers, heads = weights.shape[:2]
    return {"weights": pack(weights), "layers": layers, "heads": heads, "queries": queries, "keys": keys}


def pack(weights: Tensor) -> str:
    """A byte for each weight. It holds the square root, so that the many small weights stay precise."""
    levels = (255 * weights.clamp(0, 1).sqrt()).round().to(torch.uint8)
    return base64.b64encode(zlib.compress(levels.numpy().tobytes())).decode()


def plain(value: Any) -> Any:
    """Named tuples become objects, and numbers lose the digits that nobody sees."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return (
            round(value, 5) if math.isfinite(value) else str(value).replace("inf", "Infinity")
        )  # not in JSON
    return value
