"""Chooses, from the model, the machine and the size of the job, how searches are run."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import torch
from torch import Tensor

from minnlp.decoding import scheduler
from minnlp.decoding.decoder import Decoder
from minnlp.decoding.search import Search
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.fast import kernels, linear, watch
from minnlp.fast.graphs import GraphDecoder, Graphs
from minnlp.fast.head import FastHead
from minnlp.fast.lanes import side_by_side
from minnlp.fast.leaves import for_inference
from minnlp.fast.plain import PlainDecoder, cache_bytes_per_token
from minnlp.fast.ragged import RaggedDecoder
from minnlp.t5.model import T5

PRECISIONS = ("fp32", "bf16", "int8")
CACHED_TOKENS = 19_000  # on a CPU: 445 MiB for t5-small
CPU_ROWS, GPU_ROWS = 128, 8192
MOST_LANES, ROWS_WORTH_A_LANE = 4, 8  # more lanes would queue for the GIL
TOKENS_WORTH_PACKING = 150  # below this many source tokens, preparing the weights takes longer than it saves


def usable_precision(precision: str, device: torch.device) -> str:
    if precision in ("fp16", "float16", "half"):
        raise UsageError("float16 is too narrow for T5's activations, which overflow it; use bf16")
    if precision not in PRECISIONS:
        raise UsageError(f"unknown precision {precision!r}; choose {', '.join(PRECISIONS)}")
    on_cpu = device.type == "cpu"
    if precision == "bf16" and not (kernels.has_bf16() if on_cpu else device.type == "cuda"):
        missing = "bf16"
    elif precision == "int8" and not (on_cpu and kernels.has_int8()):
        missing = "int8"
    else:
        return precision
    warnings.warn(f"no fast {missing} kernel for this {device.type}; using fp32", MinnlpWarning, stacklevel=2)
    return "fp32"


class Engine:
    def __init__(self, model: T5, precision: str = "fp32", private: bool = False) -> None:
        """While `private` is true, nobody else holds the model, so it need not be checked for changes."""
        self.model, self.private = model, private
        self.precision = usable_precision(precision, self.device)
        self.cached_tokens = CACHED_TOKENS
        self.after_packing: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._tokens_seen = 0
        self._prepared_for: object = None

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
        memory = self._memory()
        if not (self.private or watch.is_stock(self.model)):
            return [(PlainDecoder(self.model, memory, max_rows), searches)]
        with self._lock:
            self._tokens_seen += sum(len(search.source) for search in searches)
            self._prepare(pack=self._tokens_seen >= TOKENS_WORTH_PACKING or self.precision != "fp32")
            twin, head, graphs = self._twin, self._head, self._graphs
        if self.device.type == "cuda" and len(searches) == 1:
            return [(GraphDecoder(twin, graphs), searches)]
        if self.device.type != "cpu":
            return [(PlainDecoder(twin, memory, max_rows), searches)]
        rows = len(searches) * searches[0].settings.beams
        count = max(1, min(MOST_LANES, torch.get_num_threads(), len(searches), rows // ROWS_WORTH_A_LANE))
        by_length = sorted(searches, key=lambda search: len(search.source))
        shares = [by_length[lane::count] for lane in range(count)]
        return [
            (RaggedDecoder(twin, head, share, memory // min(count, 2), max_rows), share) for share in shares
        ]

    def _memory(self) -> int:
        """Bytes for the key/value caches."""
        if self.device.type != "cuda":
            return self.cached_tokens * cache_bytes_per_token(self.model.config)
        unused = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return (torch.cuda.mem_get_info(self.device)[0] + unused) // 2

    @torch.inference_mode(False)  # what is prepared outlives the caller's mode
    @torch.no_grad()
    def _prepare(self, pack: bool) -> None:
        wanted = (pack, None if self.private else watch.fingerprint(self.model))
        if wanted == self._prepared_for:
            return
        self._twin = for_inference(self.model, partial(self._product, pack=pack))
        self._head = FastHead(self.model.head.weight, self._twin.head)
        self._graphs = Graphs()
        self._prepared_for = wanted
        if pack and self.private:
            self.after_packing()

    def _product(self, path: str, weight: Tensor, pack: bool) -> kernels.Product:
        config = self.model.config
        if not weight.is_cpu:
            return (
                linear.bf16(weight)
                if self.precision == "bf16"
                else partial(torch.nn.functional.linear, weight=weight)
            )
        if not pack:
            return linear.unpacked(weight)
        if path == "head":  # prepared on first use: screened greedy decoding may never need it
            lossy = self.precision != "fp32" and kernels.has_bf16()
            product = cache(partial(linear.bf16 if lossy else linear.packed, weight))
            return lambda hidden: product()(hidden)
        if path.endswith("down") and config.activation == "relu":
            return linear.sparse(weight)
        return {"fp32": linear.exact, "bf16": linear.bf16, "int8": linear.int8}[self.precision](weight)
