"""The model and the vocabulary that a run starts from."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from minnlp.finetuning.embeddings import with_new_rows
from minnlp.finetuning.recipes import DEFAULT_MODEL, T5Recipe
from minnlp.finetuning.vocabulary import Texts, grow_vocabulary, train_vocabulary
from minnlp.finetuning.weights import weights_digest
from minnlp.t5.folder import ModelFolder
from minnlp.t5.hub import ADAPTER, SHORT_NAMES, find_model
from minnlp.t5.model import T5
from minnlp.t5.tokenizer import Tokenizer
from minnlp.training.folder import stored_fingerprint


@dataclass(frozen=True)
class Start:
    folder: ModelFolder  # it is saved again whole, with its weights trained
    weights_digest: str  # from before any rows were added
    vocabulary: str | None = None  # how it was made; None if it was kept as it is
    first_new_row: int | None = None  # of the pieces that were added to a pretrained model
    hub_name: str | None = None
    same_as: str | None = None  # the hub name or the path of a model that has exactly these weights


def choose_start(name: str | Path | None, recipe: T5Recipe, texts: Texts, run: Path | None = None) -> Start:
    """`run` is the output folder. A run that resumes reads its vocabulary there, as it was first made."""
    is_trained = name is None and recipe.new_model and not recipe.keep_vocabulary
    name = str(name or DEFAULT_MODEL)
    path = None if is_trained else find_model(name)
    pretrained = ModelFolder.read(path) if path else None

    vocabulary: str | None = f"trained, of size {recipe.vocabulary_size}" if is_trained else "grown"
    if pretrained and recipe.keep_vocabulary:
        tokenizer, vocabulary = pretrained.tokenizer, None
    elif run and (stored_fingerprint(run) or {}).get("vocabulary"):
        tokenizer = Tokenizer(run)
    else:
        tokenizer = pretrained.tokenizer if pretrained else train_vocabulary(texts, recipe.vocabulary_size)
        tokenizer = grow_vocabulary(tokenizer, texts)

    torch.manual_seed(recipe.training.seed)
    if recipe.new_model:
        rows = max(len(tokenizer), pretrained.model.config.vocab_size if pretrained else 0)
        model = T5(replace(recipe.new_model, vocab_size=rows))
        return Start(ModelFolder(model, tokenizer), weights_digest(model), vocabulary)

    assert path and pretrained
    hub_name = None if Path(name).exists() else SHORT_NAMES.get(name, name)
    start = Start(
        replace(pretrained, tokenizer=tokenizer),
        weights_digest(pretrained.model),
        vocabulary,
        hub_name=hub_name,
    )
    if len(tokenizer) > len(pretrained.tokenizer):
        model = with_new_rows(pretrained.model, pretrained.tokenizer, tokenizer, recipe.training.seed)
        return replace(
            start, folder=replace(start.folder, model=model), first_new_row=len(pretrained.tokenizer)
        )
    is_on_hub = name in SHORT_NAMES or path.parent.name == "snapshots"
    same_as = hub_name if hub_name and is_on_hub else str(path.resolve())
    return replace(start, same_as=None if (path / ADAPTER).exists() else same_as)
