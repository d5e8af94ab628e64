"""The files that describe a tokenizer, read as transformers reads them.

The vocabulary is in tokenizer.json or, if that is absent, in sentencepiece's spiece.model. The other
files add tokens to it. Here `pipeline` is the content of tokenizer.json, which lists the steps from text to
ids. A tokenizer that cuts text in another way than T5's is refused, unless it has `SPACE_KEEPING_STEPS`.
"""

import base64
import re
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

from minnlp.data.files import atomic_path, make_folder, read_json
from minnlp.errors import MinnlpError
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.hub import TOKENIZER_FILES

WORD_START = "▁"
SPACED_WORD = re.compile(f"{WORD_START}+[^{WORD_START}]*")
# What tokenizer.json lists in place of T5's steps if white space is kept. new_tokenizer.py writes them.
SPACE_KEEPING_STEPS: dict[str, list[dict[str, Any]]] = {
    "normalizer": [
        {"type": "Prepend", "prepend": WORD_START},
        {"type": "Replace", "pattern": {"String": " "}, "content": WORD_START},
    ],
    "pre_tokenizer": [
        {"type": "Split", "pattern": {"Regex": SPACED_WORD.pattern}, "behavior": "Isolated", "invert": False}
    ],
    "decoder": [
        {"type": "Replace", "pattern": {"String": WORD_START}, "content": " "},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}
MAX_SENTINELS = 100_000
T5_NAMES = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
T5_CLASSES = ("T5Tokenizer", "T5TokenizerFast")
# These take their steps from tokenizer.json. transformers 5 has no mT5 class, and uses a general one for it.
GENERAL_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend", "MT5Tokenizer", "MT5TokenizerFast")
# transformers gives ids in this order to named tokens that have none yet.
NAME_ORDER = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class AddedToken(NamedTuple):
    """A token that is found in the text before the rest is cut into pieces."""

    content: str
    special: bool = False  # left out when decoding
    normalized: bool = False  # looked for after normalisation, and not before
    single_word: bool = False  # not found inside a word
    lstrip: bool = False  # takes with it the white space on its left
    rstrip: bool = False

    @classmethod
    def read(cls, stored: str | dict[str, Any]) -> "AddedToken":
        if isinstance(stored, str):
            stored = {"content": stored, "special": True}
        fields = {key: stored[key] for key in cls._fields if key in stored}
        fields.setdefault("normalized", not stored.get("special"))
        token = cls(**fields)
        if not (token.content and isinstance(token.content, str)):
            raise ValueError(f"{stored!r} is no token")
        return token


class TokenizerFiles:
    """Also holds the files' bytes, so that saving gives transformers exactly the tokenizer that we read."""

    vocabulary: list[tuple[str, float]]  # each piece with its log-probability, in the order of their ids
    charsmap: bytes  # sentencepiece's table for normalising characters
    added_tokens: dict[int, AddedToken]
    keeps_spaces: bool  # and line breaks, and tabs
    rare_characters: frozenset[str]  # added by minnlp, and too rare in training for the model to learn them
    settings: dict[str, Any]  # tokenizer_config.json, with T5's defaults

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        present = [name for name in TOKENIZER_FILES if (folder / name).is_file()]
        self._bytes = {name: (folder / name).read_bytes() for name in present}
        try:
            self._read()
            self.normalizer()
        except (DecodeError, RuntimeError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise MinnlpError(
                f"{folder}: the tokenizer files are damaged or not T5's; copy them again"
            ) from error

    def save(self, folder: Path) -> None:
        make_folder(folder)
        for name, content in self._bytes.items():
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(content)
        for name in TOKENIZER_FILES - self._bytes.keys():  # left by another model, it would be read with ours
            (folder / name).unlink(missing_ok=True)

    def normalizer(self) -> SentencePieceNormalizer:
        """One that only rewrites characters, and leaves the spaces alone."""
        model = ModelProto(normalizer_spec={"precompiled_charsmap": self.charsmap})
        return SentencePieceNormalizer(
            model_proto=model.SerializeToString(),
            add_dummy_prefix=False,
            escape_whitespaces=False,
            remove_extra_whitespaces=False,
        )

    def _read(self) -> None:
        settings, pipeline = self._json("tokenizer_config.json"), self._json("tokenizer.json")
        self.cleans_up = bool(settings.get("clean_up_tokenization_spaces"))
        self.rare_characters = frozenset(settings.get("rare_characters") or "")
        self.splits_special_tokens = bool(settings.get("split_special_tokens"))
        kind = settings.get("tokenizer_class") or self._json("config.json").get("tokenizer_class")
        is_t5_class = kind is None or kind in T5_CLASSES
        # Any other class has steps of its own built in, whatever tokenizer.json says.
        self.keeps_spaces = kind in GENERAL_CLASSES and spells_out_space_keeping_steps(pipeline)
        if not (
            is_t5_class or self.keeps_spaces or (kind in GENERAL_CLASSES and spells_out_t5_steps(pipeline))
        ):
            raise self._refusal(f"is a {kind}", "if it is T5's after all, set tokenizer_class to T5Tokenizer")
        count = min(settings.get("extra_ids", 100), MAX_SENTINELS) if is_t5_class else 0
        sentinels = [f"<extra_id_{number}>" for number in range(count)]

        if pipeline:
            self._read_json_vocabulary(pipeline)
        elif "spiece.model" in self._bytes:
            self._read_sentencepiece_vocabulary()
            self.vocabulary += [(sentinel, 0.0) for sentinel in reversed(sentinels)]
        else:
            raise MinnlpError(
                f"{self._folder}: no spiece.model or tokenizer.json; save the tokenizer there too"
            )
        if "added_tokens_decoder" not in settings:  # the older layout
            older = self._json("special_tokens_map.json")
            settings = older | settings | {key: older[key] for key in older if key.endswith("_token")}
        self.settings = settings = T5_NAMES | settings
        self._number_tokens(self._listed_tokens(settings, pipeline), special_tokens(settings, sentinels))
        self._check_special_ids(settings)
        if self.keeps_spaces and any(token.normalized for token in self.added_tokens.values()):
            raise self._refusal("keeps spaces and has a normalized token", "add it with normalized=False")

    def _json(self, name: str) -> dict[str, Any]:
        return read_json(self._folder / name) if (self._folder / name).is_file() else {}

    def _refusal(self, fact: str, how_to_fix: str = "run this model with transformers") -> MinnlpError:
        return MinnlpError(f"{self._folder}: the tokenizer {fact}, and minnlp has only T5's; {how_to_fix}")

    def _read_json_vocabulary(self, pipeline: dict[str, Any]) -> None:
        model = pipeline["model"]
        if model.get("type", "Unigram") != "Unigram":
            raise self._refusal(f"is a {model['type']} model")
        if model.get("byte_fallback"):
            raise self._refusal("has byte_fallback")
        if model["unk_id"] != UNKNOWN:
            raise self._refusal(f"has unk_id {model['unk_id']}, not {UNKNOWN}")
        self.vocabulary = [(piece, float(score)) for piece, score in model["vocab"]]
        self.charsmap = b""
        for step in steps(pipeline, "normalizer") + steps(pipeline, "pre_tokenizer"):
            if step["type"] == "Precompiled" and not self.charsmap:
                self.charsmap = base64.b64decode(step["precompiled_charsmap"] or "")
            elif not (self.keeps_spaces or only_handles_spaces(step)):
                raise self._refusal(f"has a {step['type']} step")

    def _read_sentencepiece_vocabulary(self) -> None:
        model = ModelProto.FromString(self._bytes["spiece.model"])
        if (kind := model.trainer_spec.model_type) != TrainerSpec.UNIGRAM:
            raise self._refusal(f"is a {TrainerSpec.ModelType.Name(kind)} model")
        if not model.HasField("normalizer_spec"):  # it comes last in the file
            raise ValueError("spiece.model is cut off")
        self.vocabulary = [(each.piece, each.score) for each in model.pieces]
        self.charsmap = model.normalizer_spec.precompiled_charsmap

    def _listed_tokens(self, settings: dict[str, Any], pipeline: dict[str, Any]) -> dict[int, AddedToken]:
        """The added tokens whose ids the files state."""
        if "added_tokens_decoder" in settings:
            return {int(id): AddedToken.read(each) for id, each in settings["added_tokens_decoder"].items()}
        special_texts = {token.content for token in special_tokens(settings, sentinels=[])}
        plain = {
            id: AddedToken.read({"content": text, "special": text in special_texts})
            for text, id in self._json("added_tokens.json").items()
        }
        return plain | {each["id"]: AddedToken.read(each) for each in pipeline.get("added_tokens", [])}

    def _number_tokens(self, listed: dict[int, AddedToken], special: list[AddedToken]) -> None:
        """A token has its id in the vocabulary, or else the next free one."""
        ids = {piece: id for id, (piece, _) in enumerate(self.vocabulary)}
        self.added_tokens, next_free = {}, len(self.vocabulary)
        for stated, token in [*sorted(listed.items()), *((None, token) for token in special)]:
            if token.content not in ids:
                ids[token.content], next_free = next_free, next_free + 1
            id = ids[token.content]
            if stated not in (None, id):
                raise MinnlpError(
                    f"{self._folder}: the tokenizer lists {token.content!r} as {stated}, but its place in "
                    f"the vocabulary is {id}; save the tokenizer again with transformers"
                )
            self.added_tokens.setdefault(id, token)

    def _check_special_ids(self, settings: dict[str, Any]) -> None:
        ids = {token.content: id for id, token in self.added_tokens.items()}
        # Padding is always masked, so the end token may serve for it, as it does in many folders.
        for name, allowed in {"eos_token": [END], "unk_token": [UNKNOWN], "pad_token": [PAD, END]}.items():
            text = AddedToken.read(settings[name] or T5_NAMES[name]).content
            if ids.get(text) not in allowed:
                raise self._refusal(f"has its {name} {text} at id {ids.get(text)}, not {allowed[0]}")


def special_tokens(settings: dict[str, Any], sentinels: list[str]) -> list[AddedToken]:
    """Those that have a name, such as `sep_token`, and then those that only stand in a list."""
    extra = settings.get("extra_special_tokens") or settings.get("additional_special_tokens")
    named = {name: settings.get(name) for name in NAME_ORDER}
    named |= {key: value for key, value in settings.items() if key.endswith("_token")}
    if isinstance(extra, dict):
        named, extra = named | extra, None
    stored = [value for value in named.values() if isinstance(value, str | dict)]
    stored += sentinels if extra is None else extra
    return [AddedToken.read(each)._replace(special=True) for each in stored]


def steps(pipeline: dict[str, Any], stage: str) -> list[dict[str, Any]]:
    """tokenizer.json gives each stage as nothing, as one step, or as a Sequence of steps."""
    step = pipeline.get(stage)
    if step is None:
        return []
    return step.get("normalizers", step.get("pretokenizers", step.get("decoders", [step])))


def only_handles_spaces(step: dict[str, Any]) -> bool:
    """Versions of transformers have written T5's splitting at spaces in several ways."""
    if step["type"] == "Replace":
        return step["pattern"] == {"Regex": " {2,}"} and step["content"] in (" ", WORD_START)
    if step["type"] == "Metaspace":
        return step["replacement"] == WORD_START
    return step["type"] in ("Strip", "WhitespaceSplit")


def spells_out_t5_steps(pipeline: dict[str, Any]) -> bool:
    """Whether tokenizer.json holds exactly the steps that transformers' T5Tokenizer has built in."""
    found = steps(pipeline, "normalizer") + steps(pipeline, "pre_tokenizer") + steps(pipeline, "decoder")
    kinds = [step["type"] for step in found if step["type"] != "Precompiled"]
    marks_every_word = all(
        step.get("prepend_scheme", "always") == "always" and step.get("add_prefix_space", True)
        for step in found
    )
    has_t5s_kinds = kinds == ["WhitespaceSplit", "Metaspace", "Metaspace"]
    return has_t5s_kinds and marks_every_word and adds_only_the_end(pipeline)


def spells_out_space_keeping_steps(pipeline: dict[str, Any]) -> bool:
    found = {stage: steps(pipeline, stage) for stage in SPACE_KEEPING_STEPS}
    if found["normalizer"] and found["normalizer"][0]["type"] == "Precompiled":
        found["normalizer"] = found["normalizer"][1:]
    return found == SPACE_KEEPING_STEPS and adds_only_the_end(pipeline)


def adds_only_the_end(pipeline: dict[str, Any]) -> bool:
    template = (pipeline.get("post_processor") or {}).get("single", [])
    return [kind["id"] for part in template for kind in part.values()] == ["A", "</s>"]
