"""Chooses, from the model, the machine and the size of the job, how searches are run."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from minnlp.decoding import scheduler
from minnlp.decoding.decoder import Decoder
from minnlp.decoding.search import Search
from minnlp.errors import MinnlpError
from minnlp.fast import watch
from minnlp.fast.graphs import GraphDecoder, Graphs
from minnlp.fast.head import FastHead
from minnlp.fast.lanes import side_by_side
from minnlp.fast.linear import exact, frozen, on_first_use
from minnlp.fast.precision import choose_product, usable_precision
from minnlp.fast.ragged import RaggedDecoder
from minnlp.fast.swapping import for_inference, for_listening
from minnlp.t5.batch import pad, shift_right
from minnlp.t5.decoder import PlainDecoder, cache_bytes_per_token
from minnlp.t5.hooks import listeners
from minnlp.t5.model import T5

CACHED_TOKENS = 15_000  # on a CPU: 350 MiB for t5-small
CPU_ROWS, GPU_ROWS = 128, 8192
MOST_LANES, ROWS_WORTH_A_LANE = 4, 8  # more lanes would queue for the GIL
TOKENS_WORTH_PACKING = 150  # below this many source tokens, preparing the weights takes longer than it saves


class Prepared(NamedTuple):
    twin: T5
    tapped_twin: T5
    head: FastHead
    graphs: Graphs


class Engine:
    def __init__(self, model: T5, precision: str = "fp32", private: bool = False) -> None:
        """While `private` is true, nobody else holds the model, so it need not be checked for changes."""
        self._model, self.private = model, private
        self._lock = threading.Lock()
        self._threads: set[int] = set()  # that have ever asked for the model
        self.precision = usable_precision(precision, self.device)
        self.cached_tokens = CACHED_TOKENS
        self.after_packing: Callable[[], None] = lambda: None
        self._tokens_seen = 0
        self._prepared_for: object = None

    @property
    def model(self) -> T5:
        if threading.get_ident() not in self._threads:
            with self._lock:
                self._threads.add(threading.get_ident())
        return self._model

    def share_model(self) -> T5:
        """The model, for someone who may change it."""
        self.private = False
        return self.model

    @property
    def device(self) -> torch.device:
        return self.model.embedding.weight.device

    def run(self, searches: Sequence[Search]) -> Iterator[list[Search]]:
        """Finish the searches, yielding after each step those that just ended."""
        max_rows = GPU_ROWS if self.device.type == "cuda" else CPU_ROWS
        while unfinished := [search for search in searches if search.live]:
            try:
                yield from side_by_side([scheduler.run(*lane) for lane in self._lanes(unfinished, max_rows)])
            except torch.OutOfMemoryError:
                # What has ended is kept. The rest starts again, in batches half the size.
                beams = unfinished[0].settings.beams
                max_rows = min(max_rows, len(unfinished) * beams) // 2
                if max_rows < beams:
                    raise MinnlpError(f"{self.device} has no memory for one input; use fewer beams") from None
                for search in unfinished:
                    if search.live:
                        search.restart()

    def _lanes(self, searches: list[Search], max_rows: int) -> list[tuple[Decoder, list[Search]]]:
        """One or more decoders, each with the searches that it is to finish."""
        memory, tokens = self._memory(), sum(len(search.source) for search in searches)
        if self.model.hook.function or not self._is_stock():
            return [(PlainDecoder(self.hooked_model(tokens), memory, max_rows), searches)]
        twin, _, head, graphs = self._prepare(tokens)
        if self.device.type == "cuda" and len(searches) == 1:
            return [(GraphDecoder(twin, graphs), searches)]
        if self.device.type != "cpu":
            return [(PlainDecoder(twin, memory, max_rows), searches)]
        rows = len(searches) * searches[0].settings.beams
        if rows == 1:  # no padding to skip, so pages would only add operations
            return [(PlainDecoder(twin, memory, max_rows, head), searches)]
        count = max(1, min(MOST_LANES, torch.get_num_threads(), len(searches), rows // ROWS_WORTH_A_LANE))
        by_length = sorted(searches, key=lambda search: len(search.source))
        shares = [by_length[lane::count] for lane in range(count)]
        return [
            (RaggedDecoder(twin, head, share, memory // min(count, 2), max_rows), share) for share in shares
        ]

    @torch.inference_mode()
    def cross_attention(
        self,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        heads: Sequence[tuple[int, int]],
    ) -> list[torch.Tensor]:
        model = self.hooked_model(sum(map(len, sources)))
        found: dict[int, torch.Tensor] = {}
        seen: list[torch.Tensor] = []

        def record(name: str, x: torch.Tensor) -> torch.Tensor:
            if name == "pattern":
                seen.append(x)
            return x

        points = [
            self.model.get_submodule(f"decoder.layers.{at}.cross_attention.dot_product.hook")
            for at in range(len(self.model.decoder.layers))
        ]
        outer = listeners.set({**(listeners.get() or {}), **dict.fromkeys(points, record)})  # type: ignore
        try:
            order = sorted(range(len(sources)), key=lambda number: len(sources[number]))
            for first in range(0, len(order), 16):
                batch = order[first : first + 16]
                seen.clear()
                source = model.encode(*pad([sources[number] for number in batch], self.device))
                model.decode(shift_right(pad([targets[number] for number in batch], self.device)[0]), source)
                patterns = torch.stack([seen[layer][:, head] for layer, head in heads], dim=1).cpu()
                for number, pattern in zip(batch, patterns, strict=True):
                    found[number] = pattern[:, : len(targets[number]), : len(sources[number])]
        finally:
            listeners.reset(outer)
        return [found[number] for number in range(len(sources))]

    def hooked_model(self, tokens: int) -> T5:
        """The quickest model that skips no tap or hook, for a job of so many tokens without gradients."""
        return self._prepare(tokens).tapped_twin if self._is_stock() else self.model

    def differentiable_model(self) -> T5:
        """Like `hooked_model`, with gradients for the inputs."""
        if self.device.type != "cpu" or not self._is_stock():
            return self.model
        return for_listening(self.model, {path: frozen(weight) for path, weight in self._linears().items()})

    def _linears(self) -> dict[str, torch.Tensor]:
        modules = self.model.named_modules()
        return {path: module.weight for path, module in modules if isinstance(module, torch.nn.Linear)}

    def _is_stock(self) -> bool:
        return self.private or watch.is_stock(self.model)

    def _memory(self) -> int:
        """Bytes for the key/value caches."""
        if self.device.type != "cuda":
            return self.cached_tokens * cache_bytes_per_token(self.model.config)
        unused = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return (torch.cuda.mem_get_info(self.device)[0] + unused) // 2

    def _prepare(self, tokens: int) -> Prepared:
        model = self.model
        with self._lock:
            self._tokens_seen += tokens
            pack = self._tokens_seen >= TOKENS_WORTH_PACKING or self.precision != "fp32"
            wanted = (pack, None if self.private else watch.fingerprint(model))
            if wanted != self._prepared_for:
                self._prepared, self._prepared_for = self._swap_leaves(pack), wanted
                if pack and self.private and len(self._threads) == 1:  # it unmaps what others may be reading
                    self.after_packing()
            return self._prepared

    @torch.inference_mode(False)  # what is prepared outlives the caller's mode
    @torch.no_grad()
    def _swap_leaves(self, pack: bool) -> Prepared:
        model = self.model
        products = {
            path: choose_product(model.config, self.precision, pack, path, weight)
            for path, weight in self._linears().items()
        }
        head = FastHead(model.head.weight, products["head"])
        twin = for_inference(model, products)
        if pack and self.device.type == "cpu" and self.precision == "fp32":
            # A listener gets every logit, of few rows, so the time goes into reading the head's weights.
            products["head"] = on_first_use(exact, model.head.weight)
        return Prepared(twin, for_listening(model, products), head, Graphs())
