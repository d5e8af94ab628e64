"""`minnlp.load`, and the one object that it returns.

This file is the way in. Each method checks its input and hands the work on: text becomes ids in
t5/tokenizer.py, decoding/ chooses the output tokens, and fast/engine.py runs t5/model.py for them.
Translation and the study of internals are imported on first use, so that loading stays quick.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import torch
from torch import Tensor

from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.outputs import Output, Progress, Token
from minnlp.decoding.search import Hypothesis, Search
from minnlp.decoding.settings import FROM_TRANSFORMERS, MAX_TOKENS, Settings, SettingsKeywords
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, UsageError, expect, require
from minnlp.fast.engine import CACHED_TOKENS, Engine, Fact
from minnlp.fast.recording import AttentionRecorder
from minnlp.keywords import check_keywords
from minnlp.t5.checkpoint import page_releaser
from minnlp.t5.config import END, PAD
from minnlp.t5.folder import ModelFolder, check_vocabulary
from minnlp.t5.generation_config import GenerationConfig
from minnlp.t5.hub import find_model
from minnlp.t5.model import T5
from minnlp.t5.pieces import one_span, split_words
from minnlp.t5.prefixes import TextTask
from minnlp.t5.prompts import Prompt, is_one_prompt
from minnlp.t5.tokenizer import Tokenizer, without_unfinished_ending

if TYPE_CHECKING:
    from minnlp.internals.edits import Edit
    from minnlp.internals.trace import Trace


class TranslationKeywords(SettingsKeywords, total=False):
    """What `translate` and `translate_file` take besides the decoding settings."""

    source: str | None
    format: str | None
    columns: Sequence[str]


def load(
    name: str | Path = "t5-small", device: str | torch.device | None = None, precision: str = "fp32"
) -> "Pipeline":
    """Load a T5 or mT5 with its tokenizer.

    Args:
        name: A folder, a name under `weights/`, or a name on the Hugging Face hub, which may end in
            `@revision`.
        device: Such as `"cpu"` or `"cuda:1"`. The default is a GPU if there is one.
        precision: `"fp32"` is exact. `"bf16"` and `"int8"` are not, and are faster for large batches on
            hardware that has them.
    """
    device, path = choose_device(device), find_model(name)
    folder = ModelFolder.read(path)
    # Nobody else holds this model yet, so the engine may keep faster copies of its weights. Once it has made
    # them, the memory that reading the file took can be given back.
    engine = Engine(folder.model.to(device), precision, private=True)
    engine.after_packing = page_releaser(folder.model, path)
    return Pipeline(engine, folder.tokenizer, folder.task, folder.generation_config, folder.other_config)


def from_model(
    module: T5,
    tokenizer: Tokenizer | None = None,
    task: TextTask | None = None,
    *,
    cached_tokens: int = CACHED_TOKENS,
) -> "Pipeline":
    """Wrap a T5 that you built or changed by hand. It is put in evaluation mode, and is not copied.

    Args:
        module: A `minnlp.t5.model.T5` of any size. Id 0 starts an output, and id 1 ends it.
        tokenizer: Such as `minnlp.load().tokenizer`. Without one, prompts are lists of ids.
        task: The prefix and the languages that the model was trained with.
        cached_tokens: How many tokens the key/value cache may hold on a CPU.
    """
    expect(module, T5, "build one with minnlp.t5.model.T5, or save it to a folder and call minnlp.load")
    if tokenizer is not None:
        expect(tokenizer, Tokenizer, "take the one of a loaded model, such as minnlp.load().tokenizer")
        check_vocabulary(module, tokenizer, "from_model")
    return Pipeline(Engine(module.eval(), cached_tokens=cached_tokens), tokenizer, task)


class Pipeline:
    """A T5 with its tokenizer, ready to translate, generate and trace. `load` and `from_model` make one.

    Attributes:
        task: The prefix and the languages that minnlp fine-tuned the model for, or None.
        generation_config: The decoding defaults from the model's folder, as a dict with transformers'
            names. You may change it, and `save` writes it.
    """

    def __init__(
        self,
        engine: Engine,
        tokenizer: Tokenizer | None = None,
        task: TextTask | None = None,
        generation_config: GenerationConfig | None = None,
        other_config: dict[str, Any] | None = None,
    ) -> None:
        self._engine, self._tokenizer, self.task = engine, tokenizer, task
        self.generation_config = generation_config or GenerationConfig()
        self._other_config = other_config or {}

    @property
    def model(self) -> T5:
        """The plain nn.Module. Changes to it, and hooks on it, take effect from the next call."""
        return self._engine.share_model()

    @property
    def tokenizer(self) -> Tokenizer:
        """Turns text into token ids and back."""
        if self._tokenizer is None:
            raise UsageError("this needs a tokenizer; pass one to from_model, or give ids in place of text")
        return self._tokenizer

    @property
    def device(self) -> torch.device:
        """Where the model's weights are."""
        return self._engine.device

    # --- Translating

    @overload
    def translate(self, texts: str, to: str | None = None, **options: Unpack[TranslationKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(
        self, texts: Iterable[str], to: str | None = None, **options: Unpack[TranslationKeywords]
    ) -> list[str]: ...
    def translate(
        self, texts: str | Iterable[str], to: str | None = None, **options: Unpack[TranslationKeywords]
    ) -> str | list[str]:
        """Translate a text, or each text of a list.

        Whatever could not be translated is reported as a `MinnlpWarning`.

        Args:
            texts: One text gives one string, and a list gives a list.
            to: The target language, such as `"de"`. The default is what the model was fine-tuned for,
                or else Romanian.
            **options: `source` is the language of the texts, and `format` is their markup, such as
                `"markdown"`. `raw=True` gives the model each text whole, as transformers does, and
                repairs nothing. The rest are the fields of `Settings`, such as `beams=4`.
        """
        from minnlp.translation.jobs import translate_texts

        check_keywords(options, ["to", *TranslationKeywords.__annotations__], FROM_TRANSFORMERS)
        if isinstance(texts, str):
            return translate_texts(self, [texts], to, **options)[0]
        return translate_texts(self, list(texts), to, **options)

    def translate_file(
        self,
        path: str | Path,
        output: str | Path,
        to: str | None = None,
        **options: Unpack[TranslationKeywords],
    ) -> None:
        """Translate the prose of a document, and write it to `output` in the same format.

        The keywords are those of `translate`. By default the file's name decides its `format`.
        In a table, `columns` names the columns to translate.
        """
        from minnlp.translation.jobs import translate_file

        check_keywords(options, ["to", *TranslationKeywords.__annotations__], FROM_TRANSFORMERS)
        translate_file(self, path, output, to, **options)

    # --- Generating

    @overload
    def generate(self, prompts: Prompt, **settings: Unpack[SettingsKeywords]) -> Output: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompts: Iterable[Prompt], **settings: Unpack[SettingsKeywords]) -> list[Output]: ...
    def generate(self, prompts: Any, **settings: Unpack[SettingsKeywords]) -> Output | list[Output]:
        """Run the model on a prompt, or on each prompt of a list. The ids are those that transformers gives.

        Args:
            prompts: A prompt is a text or a list of token ids. One gives an `Output`, and a list gives
                a list.
            **settings: The fields of `Settings`, such as `beams=4`. They override `generation_config`.
        """
        if is_one_prompt(prompts):
            return self.complete(self.encode_all([prompts]), self.settings(**settings))[0]
        return self.complete(self.encode_all(prompts), self.settings(**settings))

    def stream(self, prompt: Prompt, **settings: Unpack[SettingsKeywords]) -> Iterator[Token]:
        """Like `generate` for one prompt, but yield each token as soon as it is chosen.

        Beam search cannot stream, since it knows its first token only at the end.
        """
        search = Search(self.encode(prompt, "the prompt"), self.settings(**settings), END)
        if search.settings.beams > 1:
            raise UsageError("beam search knows its first token only at the end; stream with beams=1")
        return self._stream(search, self.read_only_model.hook.function)

    @overload
    def force(self, prompt: Prompt, target: Prompt) -> list[Token]: ...  # type: ignore[overload-overlap]
    @overload
    def force(self, prompt: Iterable[Prompt], target: Iterable[Prompt]) -> list[list[Token]]: ...
    def force(self, prompt: Any, target: Any) -> list[Token] | list[list[Token]]:
        """How likely the model finds each token of an output that you give (teacher forcing).

        A list of prompts takes a list of targets, and is much faster than one pair at a time.
        """
        if is_one_prompt(prompt):
            sources, targets = [self.encode(prompt, "the prompt")], [self.encode(target, "the target")]
        else:
            sources = self.encode_all(prompt)
            targets = self.encode_targets(target, len(sources))
        results = list(map(self._tokens, targets, self._engine.force(sources, targets)))
        return results[0] if is_one_prompt(prompt) else results

    # --- Embedding

    @overload
    def embed(self, texts: str | Iterable[str]) -> Tensor: ...
    @overload
    def embed(self, texts: Iterable[list[str]]) -> list[Tensor]: ...
    def embed(self, texts: Any) -> Tensor | list[Tensor]:
        """Vectors for texts or for words: the mean of the encoder's outputs over their tokens.

        A text of more than 512 tokens is read in overlapping windows, and every token counts once.

        Args:
            texts: One text gives a tensor `[d_model]`, and a list of texts gives `[texts, d_model]`.
                A list of sentences, each a list of words, gives `[words, d_model]` for each sentence.
        """
        if isinstance(texts, str):
            return self.embed([texts])[0]
        texts = list(texts)
        if all(isinstance(text, str) for text in texts):
            return self._engine.span_vectors([one_span(self.tokenizer.encode(text)) for text in texts])
        if not all(map(is_list_of_words, texts)):
            raise UsageError("give a text, a list of texts, or a list of sentences that are lists of words")
        vectors = self._engine.span_vectors([split_words(self.tokenizer, words) for words in texts])
        return list(vectors.split(list(map(len, texts))))

    # --- Looking inside

    @overload
    def trace(  # type: ignore[overload-overlap]
        self,
        prompts: Prompt,
        names: str | Iterable[str] = "*",
        target: Prompt | None = None,
        **settings: Unpack[SettingsKeywords],
    ) -> "Trace": ...
    @overload
    def trace(
        self,
        prompts: Iterable[Prompt],
        names: str | Iterable[str] = "*",
        target: Sequence[Prompt] | None = None,
        **settings: Unpack[SettingsKeywords],
    ) -> "list[Trace]": ...
    def trace(
        self, prompts: Any, names: Any = "*", target: Any = None, **settings: Unpack[SettingsKeywords]
    ) -> "Trace | list[Trace]":
        """Like `generate`, but record the model's activations as it decodes.

        Args:
            prompts: One prompt gives a `Trace`, and a list gives a list.
            names: Globs that choose what to record, such as `"decoder.*.cross_attention.pattern"`.
            target: An output to read in place of generating one. A list of prompts needs a list.
            **settings: The fields of `Settings`.
        """
        from minnlp.internals.tracing import trace

        if is_one_prompt(prompts):
            return trace(self, [prompts], names, None if target is None else [target], **settings)[0]
        return trace(self, prompts, names, target, **settings)

    def edit(self, *edits: "Edit") -> AbstractContextManager[None]:
        """Change activations inside a `with` block, in all that this thread computes with the model."""
        from minnlp.internals.edits import editing

        return editing(self.read_only_model, *edits, pieces=self.pieces)

    # --- Saving

    def save(self, folder: str | Path) -> None:
        """Write the model, its tokenizer and its settings to a folder that `load` and transformers read."""
        model, defaults = self.read_only_model, self.generation_config
        ModelFolder(model, self.tokenizer, self.task, defaults, self._other_config).write(Path(folder))

    # --- The steps of `generate`, which translation and tracing also take one by one

    def settings(self, **keywords: Any) -> Settings:
        """The decoding settings that these keywords give, on top of `generation_config`."""
        settings = self.generation_config.settings(keywords)
        if (highest := max(settings.end_ids, default=END)) >= self.read_only_model.config.vocab_size:
            raise UsageError(f"the end token {highest} is not in the vocabulary; give other end_ids")
        return settings

    def encode(self, prompt: Prompt, place: str) -> list[int]:
        """The checked ids of a prompt. `place` names it in an error."""
        if isinstance(prompt, str):
            ids = self.tokenizer.encode(prompt)
        else:
            ids = checked_ids(prompt, self.read_only_model.config.vocab_size, place)
        if len(ids) > MAX_TOKENS:
            raise MinnlpError(
                f"{place}: {len(ids):,} tokens, over the limit of {MAX_TOKENS:,}; shorten or split it"
            )
        return ids

    def encode_all(self, prompts: Iterable[Prompt]) -> list[list[int]]:
        """`encode` for each prompt."""
        sources = [self.encode(prompt, f"prompt {number}") for number, prompt in enumerate(prompts, start=1)]
        # Padding would be attended to. A tensor of ids, or ids from a tokenizer, that end in 0 are padded.
        # In a plain list for a toy model, 0 is a token like any other.
        if (self.has_tokenizer or hasattr(prompts, "shape")) and any(ids[-1] == PAD for ids in sources):
            raise UsageError("the prompts are padded; give each one as a list of ids without its padding")
        return sources

    def encode_targets(self, targets: Iterable[Prompt], count: int) -> list[list[int]]:
        """`encode` for the target of each of `count` prompts."""
        given = [] if is_one_prompt(targets) else list(targets)
        require({f"give a list of {count} targets, one per prompt": len(given) == count})
        return [self.encode(target, f"target {number}") for number, target in enumerate(given, start=1)]

    def complete(
        self,
        sources: Sequence[Sequence[int]],
        settings: Settings,
        numbers: Sequence[int] | None = None,
        progress: Progress | None = None,
        run: Callable[[list[Search]], Iterable[list[Search]]] | None = None,
    ) -> list[Output]:
        """Search for each source's output. `numbers` are their places in a longer job, to seed samples."""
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
        recorder = AttentionRecorder(heads)
        run = partial(self._engine.run, recorder=recorder)
        outputs = self.complete(sources, settings, numbers, progress, run)
        return list(zip(outputs, recorder.patterns, strict=True))

    def cross_attention(
        self,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        heads: Sequence[tuple[int, int]],
    ) -> list[Tensor]:
        """Where some (layer, head) pairs look while each target is read: [heads, target, source]."""
        return self._engine.cross_attention(sources, targets, heads)

    def decode(self, ids: Iterable[int], raw: bool = False) -> str:
        """An output's text. Sentinels and `<unk>` show in it, unless `raw` asks for transformers' text."""
        shown = [id for id in ids if id not in (PAD, END)]
        if not self.has_tokenizer:
            return " ".join(map(str, shown))
        if raw:
            return self.tokenizer.decode(shown, clean_up=self.tokenizer.files.cleans_up)
        return self.tokenizer.decode(shown, keep_special=True)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The tokens as the vocabulary spells them. One with no spelling shows its id, as in `<32127>`."""
        spellings = self.tokenizer.pieces if self.has_tokenizer else {}
        return [spellings.get(id, f"<{id}>") for id in ids]

    def is_end(self, id: int, settings: Settings) -> bool:
        """Whether this token finishes an output."""
        return id in (settings.end_ids or [END])

    def _output(self, search: Search, best: Hypothesis, *others: Hypothesis) -> Output:
        settings = search.settings
        if math.isnan(best.log_probability) and settings.scores and not settings.constrained:
            raise MinnlpError(
                "the model's logits are NaN; check its weights, and any edits that are in force"
            )
        return Output(
            text=self.decode(best.ids, settings.raw),
            ids=list(best.ids),
            score=None if math.isnan(best.log_probability) else search.score(best),
            finished=self.is_end(best.ids[-1], settings),
            alternatives=tuple(self._output(search, other) for other in others),
        )

    def _tokens(self, ids: list[int], log_probabilities: list[float]) -> list[Token]:
        tokens: list[Token] = []
        opening_ids: list[int] = []
        opening = ""  # a token's text depends only on whether any text comes before it
        for id, log_probability in zip(ids, log_probabilities, strict=True):
            text = self.decode([*opening_ids, id])
            tokens.append(Token(id, text[len(opening) :], log_probability))
            if not opening:
                opening_ids, opening = [*opening_ids, id], text
        return tokens

    def _stream(self, search: Search, edits_at_start: object) -> Iterator[Token]:
        steps, shown, so_far = self._engine.run([search]), "", 0.0
        while search.live:
            if self.read_only_model.hook.function is not edits_at_start:
                raise UsageError(
                    "the edits in force have changed; begin and read a stream in one `with` block"
                )
            next(steps)
            ids, log_probability = (search.live or search.finished)[0]
            text = self.decode(ids, search.settings.raw)
            if search.settings.raw and search.live:
                text = without_unfinished_ending(text)
            yield Token(ids[-1], text[len(shown) :], log_probability - so_far)
            shown, so_far = max(shown, text, key=len), log_probability

    # --- For the rest of minnlp

    @property
    def has_tokenizer(self) -> bool:
        """False if `from_model` was given none."""
        return self._tokenizer is not None

    @property
    def prefix(self) -> str:
        """The start of every prompt that the model was fine-tuned with."""
        return self.task.prefix if self.task else ""

    @property
    def read_only_model(self) -> T5:
        """`model`, for callers that change nothing in it. The fast path then keeps its prepared weights."""
        return self._engine.model

    def remember(self, key: Hashable, compute: Callable[[], Fact]) -> Fact:
        """Something that depends only on the model. It is computed once, if the model cannot change."""
        return self._engine.remember(key, compute)

    def hooked_model(self, tokens: int) -> T5:
        """For traces and edits: a copy with fast matrix products that still calls every hook point.

        It has no gradients. `tokens`, the size of the job, decides whether repacking weights is worth it.
        """
        return self._engine.hooked_model(tokens)

    def differentiable_model(self) -> T5:
        """Like `hooked_model`, with gradients for the inputs."""
        return self._engine.differentiable_model()


def is_list_of_words(sentence: object) -> bool:
    return isinstance(sentence, list | tuple) and all(isinstance(word, str) for word in sentence)


def checked_ids(given: Iterable[Any], vocab_size: int, place: str) -> list[int]:
    try:
        ids = [index(id) for id in given]
    except TypeError:
        ids = []
    if not ids or not all(0 <= id < vocab_size for id in ids):
        raise UsageError(f"{place}: give a text, or one or more ids from 0 to {vocab_size - 1}")
    return ids
