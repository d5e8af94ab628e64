"""Chooses, from the model, the machine and the size of the job, how searches are run."""

import threading
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from minnlp.decoding import scheduler, speculative
from minnlp.decoding.model_interface import Decoder
from minnlp.decoding.search import Search
from minnlp.devices import free_memory
from minnlp.errors import MinnlpError
from minnlp.fast import encoding, recording
from minnlp.fast.eligibility import fused_modules_agree, is_standard
from minnlp.fast.forcing import force_batches
from minnlp.fast.graphs import GraphDecoder, Shape
from minnlp.fast.kernels import has_global_hooks
from minnlp.fast.linear import frozen
from minnlp.fast.paged_decoder import PagedDecoder
from minnlp.fast.precision import usable_precision, without_autocast
from minnlp.fast.prepared import Prepared, linear_weights
from minnlp.fast.recording import AttentionRecorder, Heads, PatternHooks
from minnlp.fast.single_decoder import SingleDecoder
from minnlp.fast.swapping import for_hooks, with_pattern_hooks
from minnlp.fast.threads import in_threads
from minnlp.t5.cached_decoder import PlainDecoder, cache_bytes_per_token
from minnlp.t5.model import T5
from minnlp.t5.pieces import Pieces

CACHED_TOKENS = 15_000  # on a CPU: 350 MiB for t5-small
CPU_ROWS, GPU_ROWS = 128, 8192
MOST_THREADS, ROWS_WORTH_A_THREAD = 4, 8  # more threads would queue for the GIL
TOKENS_WORTH_PACKING = 150  # below this many source tokens, preparing the weights takes longer than it saves

Fact = TypeVar("Fact")
Steps = Iterator[list[Search]]  # after each step, the searches that just ended


class Engine:
    def __init__(
        self, model: T5, precision: str = "fp32", private: bool = False, cached_tokens: int = CACHED_TOKENS
    ) -> None:
        """While `private` is true, nobody else holds the model, so weights that are prepared can be kept.

        Otherwise nothing made from the weights outlives a call, and so nothing can be stale.
        """
        self._model, self.private, self.cached_tokens = model, private, cached_tokens
        self._lock = threading.Lock()
        self._threads: set[int] = set()  # that have ever asked for the model
        self.precision = usable_precision(precision, self.device)
        self.after_packing: Callable[[], None] = lambda: None
        self._tokens_seen = 0
        self._kept: Prepared | None = None
        self._facts: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle takes the model and the settings, and prepares its own weights."""
        return Engine, (self.model, self.precision, self.private, self.cached_tokens)

    @property
    def model(self) -> T5:
        if threading.get_ident() not in self._threads:
            with self._lock:
                self._threads.add(threading.get_ident())
        return self._model

    def share_model(self) -> T5:
        """The model, for someone who may change it."""
        with self._lock:
            self.private, self._kept = False, None
        return self.model

    @property
    def device(self) -> torch.device:
        return self.model.embedding.weight.device

    def run(self, searches: Sequence[Search], recorder: AttentionRecorder | None = None) -> Steps:
        """Finish the searches, yielding after each step those that just ended."""
        if recorder:
            recording.check_heads(recorder.heads, self.model.config)
        steps = self._run_within_memory(searches, recorder)
        try:
            while True:
                with without_autocast():  # for each step alone, as the caller's code runs in between
                    ended = next(steps, None)
                if ended is None:
                    break
                yield ended
        finally:
            steps.close()
        if recorder:
            self._complete_recording(searches, recorder)

    def _run_within_memory(
        self, searches: Sequence[Search], recorder: AttentionRecorder | None
    ) -> Generator[list[Search], None, None]:
        max_rows = GPU_ROWS if self.device.type == "cuda" else CPU_ROWS
        may_use_graphs = True
        while unfinished := [search for search in searches if search.live]:
            try:
                yield from in_threads(self._start(unfinished, max_rows, may_use_graphs, recorder))
            except torch.OutOfMemoryError:
                # What has ended is kept. The rest starts again, with no graphs and batches half the size.
                beams = unfinished[0].settings.beams
                is_streaming = len(searches) == 1 and searches[0].live[0].ids  # its tokens may be out
                if max_rows == beams or is_streaming:
                    raise MinnlpError(f"{self.device} has no memory for one input; use fewer beams") from None
                max_rows = max(beams, min(max_rows, len(unfinished) * beams) // 2)
                may_use_graphs = False
                if kept := self._kept:
                    kept.graphs.clear()
                for search in unfinished:
                    if search.live:
                        search.restart()

    def _start(
        self, searches: list[Search], max_rows: int, may_use_graphs: bool, recorder: AttentionRecorder | None
    ) -> list[Steps]:
        """One run for each worker thread, which between them finish the searches."""
        memory, tokens = self._memory(), sum(len(search.source) for search in searches)
        if self._needs_own_modules():
            return [scheduler.run(PlainDecoder(self.hooked_model(tokens), memory, max_rows), searches)]
        prepared, on_cpu = self._prepare(tokens), self.device.type == "cpu"
        wants_graph = may_use_graphs and self.device.type == "cuda" and len(searches) == 1
        if wants_graph and (step := prepared.graphs.take(Shape.fitting(searches[0]))):
            return [scheduler.run(GraphDecoder(prepared.graphs, step), searches)]

        rows = len(searches) * searches[0].settings.beams
        paged = on_cpu and rows > 1  # one row has no padding to skip, so pages would only add operations
        most = min(MOST_THREADS, torch.get_num_threads(), len(searches), rows // ROWS_WORTH_A_THREAD)
        threads = max(1, most) if paged else 1

        def start(share: list[Search]) -> Steps:
            if on_cpu and not paged and not recorder:
                return speculative.run(SingleDecoder(prepared.optimised, memory, 1, prepared.head), share[0])
            model, hooks = prepared.optimised, PatternHooks(recorder.heads if recorder else ())
            decoder: Decoder
            if paged:
                own_memory = memory // min(threads, 2)
                decoder = PagedDecoder(
                    model, prepared.head, share, own_memory, max_rows, hooks.by_layer, prepared.is_lossy
                )
            else:
                model = with_pattern_hooks(model, hooks.by_layer)
                decoder = PlainDecoder(model, memory, max_rows, prepared.head if on_cpu else None)
            if recorder:
                return recording.run_recording(decoder, share, hooks, recorder.found)
            return scheduler.run(decoder, share)

        by_length = sorted(searches, key=lambda search: len(search.source))
        return [start(by_length[thread::threads]) for thread in range(threads)]

    def _complete_recording(self, searches: Sequence[Search], recorder: AttentionRecorder) -> None:
        """CUDA graphs and hooked models record nothing while they decode, so read their outputs again."""
        recorder.searches = searches
        if missing := [search for search in searches if search not in recorder.found]:
            sources, targets = [each.source for each in missing], [each.finished[0].ids for each in missing]
            recorder.found |= zip(
                missing, self.cross_attention(sources, targets, recorder.heads), strict=True
            )

    @without_autocast()
    def cross_attention(
        self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]], heads: Heads
    ) -> list[Tensor]:
        """Where the heads look as each target is read, with the edits in force: [heads, target, source]."""
        recording.check_heads(heads, self.model.config)
        points = recording.cross_attention_points(self.model, heads)
        return recording.forced_cross_attention(self.hooked_model(0), points, sources, targets, heads)

    @without_autocast()
    def force(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[list[float]]:
        """The log-probability of each token of each target."""
        batches, tokens = list(recording.pair_batches(sources, targets)), sum(map(len, sources))
        if self._needs_own_modules() or self.device.type != "cpu":
            runs = [force_batches(self.hooked_model(tokens), None, sources, targets, batches)]
        else:
            prepared = self._prepare(tokens)
            threads = min(MOST_THREADS, torch.get_num_threads(), len(batches))
            shares = [batches[thread::threads] for thread in range(threads)]
            runs = [
                force_batches(prepared.optimised, prepared.head, sources, targets, share) for share in shares
            ]
        found = dict(in_threads(runs))
        return [found[number] for number in range(len(sources))]

    def span_vectors(self, batch: Sequence[Pieces]) -> Tensor:
        """[spans, d_model]: the mean of the encoder's states over each word or text."""
        tokens = sum(len(pieces.ids) for pieces in batch)
        if self._needs_own_modules():
            return encoding.span_vectors(self.hooked_model(tokens), batch)
        threads = min(MOST_THREADS, torch.get_num_threads()) if self.device.type == "cpu" else 1
        return encoding.span_vectors(self._prepare(tokens).optimised, batch, threads)

    def remember(self, key: Hashable, compute: Callable[[], Fact]) -> Fact:
        """`compute()`, which is kept for as long as prepared weights are."""
        if not self.private or self._needs_own_modules():
            return compute()
        if key not in self._facts:
            self._facts[key] = compute()
        return self._facts[key]

    def hooked_model(self, tokens: int) -> T5:
        """The quickest model that skips no hook, for a job of so many tokens without gradients."""
        return self._prepare(tokens).hooked if self._is_standard() else self.model

    def differentiable_model(self) -> T5:
        """Like `hooked_model`, with gradients for the inputs."""
        if self.device.type != "cpu" or not self._is_standard():
            return self.model
        products = {path: frozen(weight) for path, weight in linear_weights(self.model).items()}
        return for_hooks(self.model, products)

    def _needs_own_modules(self) -> bool:
        return (
            bool(self.model.hook.function) or not self._is_standard() or not fused_modules_agree(self.model)
        )

    def _is_standard(self) -> bool:
        return not has_global_hooks() and (self.private or is_standard(self.model))

    def _memory(self) -> int:
        """Bytes for the key/value caches."""
        if self.device.type != "cuda":
            return self.cached_tokens * cache_bytes_per_token(self.model.config)
        return free_memory(self.device) // 2

    def _prepare(self, tokens: int) -> Prepared:
        model, is_lossy = self.model, self.precision != "fp32"
        with self._lock:
            if self.private:
                self._tokens_seen += tokens
                pack = is_lossy or self._tokens_seen >= TOKENS_WORTH_PACKING
                if self._kept is None or self._kept.pack != pack:
                    self._kept = Prepared(model, self.precision, pack)
                    if pack and len(self._threads) == 1:  # it unmaps what other threads may be reading
                        self.after_packing()
                return self._kept
        precision = usable_precision(self.precision, self.device)  # the model may have moved
        return Prepared(model, precision, is_lossy or tokens >= TOKENS_WORTH_PACKING)
