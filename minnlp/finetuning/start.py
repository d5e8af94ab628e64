"""The model and the vocabulary that a run starts from."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from minnlp.finetuning.embeddings import with_new_rows
from minnlp.finetuning.recipes import DEFAULT_MODEL, T5Recipe
from minnlp.finetuning.vocabulary import Texts, grow_vocabulary, train_vocabulary
from minnlp.finetuning.weights import weights_digest
from minnlp.t5.config import Config
from minnlp.t5.folder import ModelFolder
from minnlp.t5.hub import ADAPTER, SHORT_NAMES, find_model, hub_name_of
from minnlp.t5.model import T5
from minnlp.t5.tokenizer import Tokenizer
from minnlp.training.folder import stored_fingerprint


@dataclass(frozen=True)
class Start:
    folder: ModelFolder  # it is saved again whole, with its weights trained
    weights_digest: str  # from before any rows were added
    vocabulary: str | None = None  # how it was made; None if it was kept as it is
    hub_name: str | None = None
    first_new_row: int | None = None  # of the pieces that were added to a pretrained model
    same_as: str | None = None  # the hub name or the path of a model that has exactly these weights


def choose_start(name: str | Path | None, recipe: T5Recipe, texts: Texts, run: Path | None = None) -> Start:
    """`run` is the output folder. A run that resumes reads its vocabulary there, as it was first made."""
    resumes = run and (stored_fingerprint(run) or {}).get("vocabulary")
    stored = Tokenizer(run) if run and resumes else None
    if recipe.new_model and name is None and not recipe.keep_vocabulary:
        tokenizer = stored or grow_vocabulary(train_vocabulary(texts, recipe.vocabulary_size), texts)
        config = replace(recipe.new_model, vocab_size=len(tokenizer))
        return from_scratch(config, tokenizer, f"trained, of size {recipe.vocabulary_size}", recipe)

    name = str(name or DEFAULT_MODEL)
    path = find_model(name)
    folder = ModelFolder.read(path)
    old = folder.tokenizer
    tokenizer = old if recipe.keep_vocabulary else stored or grow_vocabulary(old, texts)
    vocabulary = None if recipe.keep_vocabulary else "grown"
    if recipe.new_model:
        config = replace(recipe.new_model, vocab_size=max(len(tokenizer), folder.model.config.vocab_size))
        return from_scratch(config, tokenizer, vocabulary, recipe)

    hub_name = hub_name_of(name)
    start = Start(replace(folder, tokenizer=tokenizer), weights_digest(folder.model), vocabulary, hub_name)
    if len(tokenizer) > len(old):
        model = with_new_rows(folder.model, old, tokenizer, recipe.training.seed)
        return replace(start, folder=replace(start.folder, model=model), first_new_row=len(old))
    return replace(start, same_as=name_for_peft(name, path))


def from_scratch(config: Config, tokenizer: Tokenizer, vocabulary: str | None, recipe: T5Recipe) -> Start:
    torch.manual_seed(recipe.training.seed)
    model = T5(config)
    return Start(ModelFolder(model, tokenizer), weights_digest(model), vocabulary)


def name_for_peft(name: str, path: Path) -> str | None:
    """What leads peft to the weights that we read at the path. Nothing does if we merged an adapter in."""
    if (path / ADAPTER).exists():
        return None
    is_from_hub = path.parent.name == "snapshots" and "@" not in name
    return SHORT_NAMES.get(name, name) if is_from_hub else str(path.resolve())
