"""The values that a model computed for one prompt, and their file format."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from minnlp.data.tensors import save_tensors
from minnlp.errors import MinnlpError, UsageError, expect, require
from minnlp.internals.names import Globs, UnknownName, axes_of, is_of_tokens_read, select, token_axes
from minnlp.t5.config import END, Config

if TYPE_CHECKING:
    from minnlp.internals.edits import Edit
FORMAT = 1
EDITED = "minnlp_trace_edited"  # a key of the metadata that only an edited trace has
MADE_BY = "make one with t5.trace(prompt)"


class Candidate(NamedTuple):
    """A hypothesis that one step of the search considered. It grew from ids[:-1]."""

    ids: tuple[int, ...]
    log_probability: float
    fate: Literal["kept", "finished", "pruned"]


class Edited(NamedTuple):
    """The edits that a trace was made under, and its prompt's place among those traced with it."""

    edits: tuple["Edit", ...] = ()  # they hold functions, so a file or a pickle has none
    number: int = 0
    prompts: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Edited, ()

    def __deepcopy__(self, memo: Any) -> "Edited":
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Mapping[str, Tensor]):
    """Tensors by name, with no batch axis. Target position t reads decoder_tokens[t] and predicts ids[t]."""

    prompt: str | list[int]  # as it was given
    text: str
    source_ids: list[int]
    ids: list[int]
    source_tokens: list[str]
    target_tokens: list[str]
    decoder_tokens: list[str]
    steps: list[list[Candidate]]  # best first; a forced target has none
    prefix_length: int  # in tokens
    config: dict[str, Any]  # of the model
    tensors: dict[str, Tensor] = field(default_factory=dict)
    edited: Edited | None = None

    __eq__ = object.__eq__

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            self.select(name)  # which suggests the nearest name
            raise UnknownName(f"{name!r} is a glob; give it to select() or stack()")
        return self.tensors[name]

    def __contains__(self, name: object) -> bool:
        return name in self.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def __repr__(self) -> str:
        return f"Trace({self.prompt!r} → {self.text!r}, {len(self)} values)"

    @property
    def names(self) -> list[str]:
        """The names of the recorded values, from the bottom of the model to the top."""
        return list(self.tensors)

    @property
    def sentence(self) -> range:
        """The source's positions, without the task's prefix and the end token."""
        return range(self.prefix_length, len(self.source_ids) - (self.source_ids[-1] == END))

    def select(self, globs: Globs) -> dict[str, Tensor]:
        """The values whose names match, by name."""
        return {name: self.tensors[name] for name in select(globs, self.tensors, "this trace")}

    def stack(self, globs: Globs) -> Tensor:
        """The matching values, bottom to top, along a new first axis."""
        values = self.select(globs)
        if len({axes_of(name) for name in values}) > 1:
            raise UsageError(f"{globs!r} matches values of different shapes; narrow it, or use select()")
        return torch.stack(list(values.values()))

    def axes(self, name: str) -> list[tuple[str, list[str] | None]]:
        """Each axis's name, and the tokens that label it if any do."""
        labels: list[list[str] | None] = [None] * self[name].dim()
        axes, tokens = axes_of(name), token_axes(name)
        for index in tokens:
            is_looked_at = index != tokens[0] or is_of_tokens_read(name)
            target_labels = self.decoder_tokens if is_looked_at else self.target_tokens
            labels[index] = self.source_tokens if axes[index] == "source" else target_labels
        return list(zip(axes, labels, strict=True))

    def to_bertviz(self) -> dict[str, Any]:
        """Keywords for BertViz's `model_view` and `head_view`."""
        globs = {"encoder": "encoder.*", "decoder": "decoder.*.self_*", "cross": "decoder.*.cross_*"}
        attention = {
            f"{kind}_attention": tuple(self.stack(f"{glob}.pattern")[:, None]) for kind, glob in globs.items()
        }
        return attention | {"encoder_tokens": self.source_tokens, "decoder_tokens": self.decoder_tokens}

    def save(self, path: str | Path) -> None:
        """Write the trace as one safetensors file."""
        about = {each.name: getattr(self, each.name) for each in fields(self)}
        del about["tensors"], about["edited"]
        stored = json.dumps({"format": FORMAT, "names": self.names, **about})
        save_tensors(self.tensors, path, {"minnlp_trace": stored} | ({EDITED: "true"} if self.edited else {}))

    @classmethod
    def load(cls, path: str | Path) -> "Trace":
        """Read a file that `save` wrote."""
        try:
            with safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["minnlp_trace"])
                if (version := about.pop("format")) != FORMAT:
                    raise MinnlpError(f"{path}: a trace in format {version}, not {FORMAT}; upgrade minnlp")
                tensors = {name: file.get_tensor(name).clone() for name in about.pop("names")}
                edited = Edited() if EDITED in file.metadata() else None
            steps = [[Candidate(tuple(ids), *rest) for ids, *rest in step] for step in about.pop("steps")]
            return cls(**about, steps=steps, tensors=tensors, edited=edited)
        except (SafetensorError, OSError, LookupError, TypeError, ValueError) as error:
            raise MinnlpError(f"{path}: not a whole trace ({error}); give a file from Trace.save") from error


def check_trace(trace: Trace, config: Config) -> None:
    """Before a trace is read with a model's weights. Two models that are built alike cannot be told apart."""
    expect(trace, Trace, MADE_BY)
    is_alike = trace.config | {"dropout": config.dropout} == asdict(config)
    require({"this trace is of another model; analyse it with the one that made it": is_alike})
