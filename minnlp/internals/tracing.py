"""Records a model's values while it decodes, and joins the steps along the winning hypothesis."""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import psutil
import torch
from torch import Tensor

from minnlp.decoding import scheduler
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.search import Hypothesis, Options, Search
from minnlp.decoding.settings import Settings
from minnlp.errors import MinnlpError, require
from minnlp.fast.precision import without_autocast
from minnlp.internals.edits import edits_in_force, is_edited
from minnlp.internals.examples import Example, Rows, reading
from minnlp.internals.hooking import head_results, hooking
from minnlp.internals.names import Globs, all_names, axes_of, axis_sizes, select, token_axes
from minnlp.internals.trace import Candidate, Edited, Trace
from minnlp.t5.batch import pad, shift_right
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.config import END, START, Config
from minnlp.t5.hooks import padding_allowed
from minnlp.t5.model import T5
from minnlp.t5.prompts import Prompt

if TYPE_CHECKING:
    from minnlp.api import Pipeline
PROMPTS_AT_ONCE = 16
AFTER_THE_STREAM = ("decoder.normed", "logits")
REQUESTS = r"(translate|summari[sz]e)\b[\w ]{0,50}:"


class Route(NamedTuple):
    """One prompt's way through a batch."""

    ids: list[int]
    source_row: int
    rows: list[int]  # at each call of the decoder
    steps: list[list[Candidate]]


@without_autocast()
def trace(
    t5: "Pipeline", prompts: Iterable[Prompt], names: Globs = "*", target: Any = None, **settings: Any
) -> list[Trace]:
    """One trace per prompt: of generating with these settings, or of reading its target. See `t5.trace`."""
    given: Any = prompts if isinstance(prompts, Tensor) else list(prompts)  # a tensor is checked for padding
    config = t5.read_only_model.config
    names, chosen = select(names, all_names(config)), t5.settings(**settings | {"scores": True})
    if "logits" not in names and any(is_edited(t5.read_only_model, name) for name in AFTER_THE_STREAM):
        names.append("logits")  # without them, the lenses could not tell what the model really output
    sources = t5.encode_all(given)
    targets = [] if target is None else t5.encode_targets(target, len(sources))
    require({"a forced target takes no decoding settings": not (targets and settings)})
    lengths = [len(ids) for ids in targets] or [chosen.limit(len(source)) for source in sources]
    check_memory(config, names, [len(source) for source in sources], lengths, chosen.beams)

    model = t5.hooked_model(sum(map(len, sources)))
    origins = {name: origin_of(t5.read_only_model, name) for name in names}
    edits = edits_in_force(t5.read_only_model)
    traces: dict[int, Trace] = {}
    longest_first = sorted(range(len(sources)), key=lambda number: len(sources[number]), reverse=True)
    at_once = PROMPTS_AT_ONCE if padding_allowed.get() else 1
    for first in range(0, len(sources), at_once):
        numbers = longest_first[first : first + at_once]
        recorded: dict[str, list[Tensor]] = {origin: [] for origin in origins.values()}
        # The logits need copying, since constraints change them in place.
        hooks = {name: partial(record, calls, name == "logits") for name, calls in recorded.items()}
        examples = [
            Example(sources[n], targets[n] if targets else (), t5.pieces, n, len(sources)) for n in numbers
        ]
        with reading(Rows(examples)), hooking(t5.read_only_model, hooks):
            if targets:
                routes = force(model, [sources[n] for n in numbers], [targets[n] for n in numbers])
            else:
                kind = LoggedBeamSearch if chosen.beams > 1 else LoggedSearch
                routes = search(model, [kind(sources[n], chosen, END, n) for n in numbers])
        for number, route in zip(numbers, routes, strict=True):
            tensors = gather(t5.read_only_model, origins, recorded, route, len(sources[number]))
            traces[number] = assemble(t5, given[number], sources[number], route, tensors, chosen)
            if edits:
                traces[number] = replace(traces[number], edited=Edited(edits, number, len(sources)))
    return [traces[number] for number in range(len(sources))]


def check_memory(
    config: Config, names: list[str], sources: list[int], targets: list[int], beams: int
) -> None:
    """Refuse before any work if the longest outputs allowed would take over half of the free memory."""

    def size(source: int, target: int) -> int:
        sizes = axis_sizes(config) | {"source": source, "target": target}
        return 4 * sum(math.prod(sizes[axis] for axis in axes_of(name)) for name in names)

    batch = (
        min(len(sources), PROMPTS_AT_ONCE) * beams * size(max(sources, default=0), max(targets, default=0))
    )
    needed, allowed = batch + sum(map(size, sources, targets)), psutil.virtual_memory().available // 2
    if needed > allowed:
        raise MinnlpError(
            f"this trace may need {needed / 2**30:,.1f} GiB, over half of the free memory "
            f"({allowed / 2**30:,.1f} GiB); select fewer names or prompts, or lower max_new_tokens"
        )


def origin_of(model: T5, name: str) -> str:
    """What to record for a name. Unless edited, the heads' results follow from `mixed` afterwards."""
    return name if is_edited(model, name) else name.replace(".results", ".mixed")


def record(calls: list[Tensor], copy: bool, x: Tensor, start: int) -> Tensor:
    calls.append(x.to("cpu", copy=copy))
    return x


@torch.no_grad()
def force(model: T5, sources: list[list[int]], targets: list[list[int]]) -> list[Route]:
    device = model.embedding.weight.device
    source_ids, mask = pad(sources, device)
    model(source_ids, shift_right(pad(targets, device)[0]), mask)
    return [Route(ids, row, [row], []) for row, ids in enumerate(targets)]


class LoggedSearch(Search):
    """A search that also notes what became of each step's best candidates."""

    def restart(self) -> None:
        super().restart()
        self.steps: list[list[Candidate]] = []

    def has_ended(self, hypothesis: Hypothesis) -> bool:
        """`advance` asks this of each candidate that it considers, best first."""
        self.considered.append(hypothesis)
        return super().has_ended(hypothesis)

    def advance(self, options: Sequence[Options]) -> list[int]:
        self.considered: list[Hypothesis] = []
        parents = super().advance(options)
        fates: dict[tuple[int, ...], Any] = {ids: "kept" for ids, _ in self.live}
        fates |= {ids: "finished" for ids, _ in self.finished}
        self.steps.append([Candidate(ids, total, fates.get(ids, "pruned")) for ids, total in self.considered])
        return parents


class LoggedBeamSearch(LoggedSearch, BeamSearch):
    pass


def search(model: T5, searches: list[LoggedSearch]) -> list[Route]:
    """The searches come longest first, as the scheduler admits them, and make one batch."""

    def rows_now() -> dict[tuple[int, tuple[int, ...]], int]:
        hypotheses = [(each.number, ids) for each in searches for ids, _ in each.live]
        return {hypothesis: row for row, hypothesis in enumerate(hypotheses)}

    rows = rows_now()
    for _ in scheduler.run(PlainDecoder(model, sys.maxsize, sys.maxsize), searches):
        rows |= rows_now()
    routes = []
    for source_row, each in enumerate(searches):
        winner = each.finished[0].ids
        ancestors = [rows[each.number, winner[:step]] for step in range(len(winner))]
        routes.append(Route(list(winner), source_row, ancestors, each.steps))
    return routes


def assemble(
    t5: "Pipeline",
    prompt: Prompt,
    source: list[int],
    route: Route,
    tensors: dict[str, Tensor],
    settings: Settings,
) -> Trace:
    return Trace(
        prompt=prompt if isinstance(prompt, str) else source,
        text=t5.decode(route.ids, settings.raw),
        source_ids=source,
        ids=route.ids,
        source_tokens=t5.pieces(source),
        target_tokens=t5.pieces(route.ids),
        decoder_tokens=t5.pieces([START, *route.ids[:-1]]),
        steps=route.steps,
        prefix_length=prefix_length(t5, prompt if isinstance(prompt, str) else t5.decode(source)),
        config=asdict(t5.read_only_model.config),
        tensors=tensors,
    )


def prefix_length(t5: "Pipeline", prompt: str) -> int:
    """How many tokens only name the task: the model's own prefix, or a request to translate or summarise."""
    own = t5.prefix.strip()
    prefix = re.match(
        rf"\s*({re.escape(own)}|{REQUESTS})" if own else rf"\s*({REQUESTS})", prompt, re.IGNORECASE
    )
    return len(t5.tokenizer.encode(prefix[0])) - 1 if prefix and t5.has_tokenizer else 0


@torch.no_grad()
def gather(
    model: T5, origins: dict[str, str], recorded: dict[str, list[Tensor]], route: Route, source_length: int
) -> dict[str, Tensor]:
    joined = {name: join_steps(name, calls, route, source_length) for name, calls in recorded.items()}
    return {
        name: joined[name] if name == origin else head_results(model, name, joined[origin][None])[0].cpu()
        for name, origin in origins.items()
    }


def join_steps(name: str, calls: list[Tensor], route: Route, source_length: int) -> Tensor:
    """One prompt's rows, joined along the target, without padding."""
    axes, length = axes_of(name), len(route.ids)
    rows = route.rows if "target" in axes else [route.source_row]
    # A value with one row, as the position bias is, serves all rows.
    parts = [value[row if len(value) > 1 else 0] for value, row in zip(calls, rows, strict=False)]
    lengths = {"source": source_length, "target": length}
    unpadded = tuple(slice(lengths.get(axis)) for axis in axes)
    if axes.count("target") < 2:
        return torch.cat(parts, dim=token_axes(name)[0])[unpadded].contiguous()

    # A cached step has no keys for the future, so no trace shows any.
    parts = [torch.nn.functional.pad(part, (0, length - part.shape[-1])) for part in parts]
    future = torch.ones(length, length, dtype=torch.bool).triu(1)
    return torch.cat(parts, dim=1)[unpadded].masked_fill(future, -torch.inf if name.endswith("scores") else 0)
