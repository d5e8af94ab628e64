"""`minnlp.load`, and the object that it returns."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, overload

import torch
from torch import Tensor

from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.outputs import Output, Progress, Token
from minnlp.decoding.search import Hypothesis, Search
from minnlp.decoding.settings import MAX_TOKENS, Settings
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, UsageError
from minnlp.fast.engine import Engine
from minnlp.internals import tracing
from minnlp.internals.edits import Edit, editing
from minnlp.t5.batch import shift_right
from minnlp.t5.checkpoint import page_releaser
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.folder import read_folder, write_folder
from minnlp.t5.hub import find_model
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import WORD_START, Tokenizer
from minnlp.translation import translate_file, translate_texts


class Pipeline:
    """A T5 with its tokenizer, ready to translate, generate and trace."""

    def __init__(self, engine: Engine, tokenizer: Tokenizer, task: TextTask | None = None) -> None:
        self._engine, self.tokenizer = engine, tokenizer
        self.task = task  # what it was fine-tuned for

    @property
    def model(self) -> T5:
        """The plain nn.Module. Changes to it, and hooks on it, take effect from the next call."""
        return self._engine.share_model()

    @overload
    def translate(self, texts: str, to: str | None = None, **options: Any) -> str: ...
    @overload
    def translate(self, texts: Iterable[str], to: str | None = None, **options: Any) -> list[str]: ...
    def translate(self, texts: str | Iterable[str], to: str | None = None, **options: Any) -> str | list[str]:
        """One translation per text. Whatever could not be translated is reported as a MinnlpWarning."""
        if isinstance(texts, str):
            return translate_texts(self, [texts], to, **options)[0]
        return translate_texts(self, list(texts), to, **options)

    def translate_file(
        self, path: str | Path, output: str | Path, to: str | None = None, **options: Any
    ) -> None:
        """Translate the prose of a document, and write it to `output` in the same format."""
        translate_file(self, path, output, to, **options)

    @overload
    def generate(self, prompts: str, **settings: Any) -> Output: ...
    @overload
    def generate(self, prompts: Iterable[str], **settings: Any) -> list[Output]: ...
    def generate(self, prompts: str | Iterable[str], **settings: Any) -> Output | list[Output]:
        """One result per prompt. The keywords are the fields of `decoding.settings.Settings`."""
        if isinstance(prompts, str):
            return self.generate([prompts], **settings)[0]
        return self.complete(self.encode_all(prompts), self.settings(**settings))

    def settings(self, **keywords: Any) -> Settings:
        """The decoding settings that these keywords give with this model."""
        return Settings(**keywords)

    def complete(
        self,
        sources: Sequence[Sequence[int]],
        settings: Settings,
        numbers: Sequence[int] | None = None,
        progress: Progress | None = None,
        run: Callable[[list[Search]], Iterable[list[Search]]] | None = None,
    ) -> list[Output]:
        """`generate` for ids. `numbers` are the inputs' places in a longer run, which seed their samples."""
        kind = BeamSearch if settings.beams > 1 else Search
        numbered = zip(sources, range(len(sources)) if numbers is None else numbers, strict=True)
        searches = [kind(source, settings, END, number) for source, number in numbered]
        total = sum(map(len, sources))
        for ended in (run or self._engine.run)(searches):
            if progress and ended:
                progress(sum(len(search.source) for search in ended) / total)
        return [self._output(search, *search.finished[: settings.n_best]) for search in searches]

    def complete_with_attention(
        self,
        sources: Sequence[Sequence[int]],
        settings: Settings,
        heads: Sequence[tuple[int, int]],
        numbers: Sequence[int] | None = None,
        progress: Progress | None = None,
    ) -> list[tuple[Output, Tensor]]:
        """`complete`, with the cross-attention [heads, output, source] of some (layer, head) pairs."""
        outputs = self.complete(sources, settings, numbers, progress)
        patterns = self.cross_attention(sources, [output.ids for output in outputs], heads)
        return list(zip(outputs, patterns, strict=True))

    def cross_attention(
        self,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        heads: Sequence[tuple[int, int]],
    ) -> list[Tensor]:
        """Where some (layer, head) pairs look while each target is read: [heads, target, source]."""
        return self._engine.cross_attention(sources, targets, heads)

    def stream(self, prompt: str, **settings: Any) -> Iterator[Token]:
        """Yield each token as soon as it is chosen, greedily or by sampling."""
        search = Search(self.encode(prompt, "the prompt"), self.settings(**settings), END)
        if search.settings.beams > 1:
            raise UsageError("beam search cannot stream: it knows its first token only at the end")
        return self._stream(search, self.read_only_model.hook.function)

    def _stream(self, search: Search, hook: object) -> Iterator[Token]:
        steps, so_far = self._engine.run([search]), 0.0
        while search.live:
            if self.read_only_model.hook.function is not hook:
                raise UsageError(
                    "the edits in force have changed; begin and read a stream in one `with` block"
                )
            next(steps)
            ids, total = (search.live or search.finished)[0]
            yield self._token(ids[-1], len(ids) - 1, total - so_far)
            so_far = total

    @torch.no_grad()
    def force(self, prompt: str, target: str | Sequence[int]) -> list[Token]:
        """How likely the model finds each token of a given output."""
        ids = self.encode(target, "the target")
        source_ids = torch.tensor([self.encode(prompt, "the prompt")], device=self.device)
        target_ids = source_ids.new_tensor([ids])
        logits = self.read_only_model(source_ids, shift_right(target_ids), torch.ones_like(source_ids))
        chosen = logits.log_softmax(-1).gather(2, target_ids[..., None]).flatten().tolist()
        return [self._token(id, position, chosen[position]) for position, id in enumerate(ids)]

    def encode(self, text: str | Sequence[int], place: str) -> list[int]:
        """The ids of a text, or the ids that were given in its stead, once checked."""
        if isinstance(text, str):
            ids = self.tokenizer.encode(text)
        else:
            ids, size = (
                [-1 if isinstance(id, str) else int(id) for id in text],
                self.read_only_model.config.vocab_size,
            )
            if not ids or not all(0 <= id < size for id in ids):
                raise UsageError(f"{place}: give a text, or one or more ids from 0 to {size - 1}")
        if len(ids) > MAX_TOKENS:
            raise MinnlpError(
                f"{place}: {len(ids):,} tokens, over the limit of {MAX_TOKENS:,}; shorten or split it"
            )
        return ids

    def encode_all(self, prompts: Iterable[str]) -> list[list[int]]:
        return [self.encode(prompt, f"prompt {number}") for number, prompt in enumerate(prompts, start=1)]

    def decode(self, ids: Iterable[int]) -> str:
        shown = [id for id in ids if id not in (PAD, END, UNKNOWN)]  # sentinels stay: they mark the answers
        return self.tokenizer.decode(shown, keep_special=True, clean_up=self.tokenizer.files.cleans_up)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The tokens as the vocabulary spells them. Its last few ids have no spelling."""
        return [self.tokenizer.pieces.get(id, f"<{id}>") for id in ids]

    def _token(self, id: int, position: int, log_probability: float) -> Token:
        text = "" if id in (PAD, END, UNKNOWN) else self.tokenizer.pieces.get(id, "").replace(WORD_START, " ")
        return Token(id, text if position else text.removeprefix(" "), log_probability)

    def _output(self, search: Search, best: Hypothesis, *others: Hypothesis) -> Output:
        score = None if math.isnan(best.log_probability) else search.score(best)
        alternatives = tuple(self._output(search, other) for other in others)
        return Output(self.decode(best.ids), list(best.ids), score, best.ids[-1] == END, alternatives)

    @property
    def prefix(self) -> str:
        """The start of every prompt that the model was fine-tuned with."""
        return self.task.prefix if self.task else ""

    @property
    def device(self) -> torch.device:
        return self._engine.device

    @property
    def read_only_model(self) -> T5:
        """`model`, for callers that change nothing in it. The fast path then keeps its prepared weights."""
        return self._engine.model

    def hooked_model(self, tokens: int) -> T5:
        """The quickest model that skips no hook, for a job of so many tokens without gradients."""
        return self._engine.hooked_model(tokens)

    def differentiable_model(self) -> T5:
        """Like `hooked_model`, with gradients for the inputs."""
        return self._engine.differentiable_model()

    trace = tracing.trace

    def edit(self, *edits: Edit) -> AbstractContextManager[None]:
        """Inside the `with` block, all that this thread computes with the model has these edits."""
        return editing(self.read_only_model, *edits)

    def save(self, folder: str | Path) -> None:
        """Write a folder that both `load` and transformers read."""
        write_folder(Path(folder), self.read_only_model, self.tokenizer, self.task)


def load(
    name: str | Path = "t5-small", device: str | torch.device | None = None, precision: str = "fp32"
) -> Pipeline:
    """`name` is a folder, a name under weights/, or a name on the Hugging Face hub."""
    device = choose_device(device)
    folder = find_model(name)
    model, tokenizer, task = read_folder(folder)
    engine = Engine(model.to(device), precision, private=True)
    engine.after_packing = page_releaser(model, folder)
    return Pipeline(engine, tokenizer, task)


def from_model(module: T5, tokenizer: Tokenizer, task: TextTask | None = None) -> Pipeline:
    """Wrap a T5 that was built or changed by hand."""
    return Pipeline(Engine(module), tokenizer, task)
