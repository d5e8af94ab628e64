"""T5 as the trainer sees it, whatever its examples are. pairs_task.py and spans_task.py supply them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from minnlp.finetuning.lora import Lora
from minnlp.finetuning.memory import TYPICAL_PAIR, tokens_at_once, with_activation_checkpointing
from minnlp.finetuning.packing import Ids, decode_packed, pack
from minnlp.finetuning.recipes import T5Recipe
from minnlp.finetuning.sparse_relu import with_sparse_relu
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.finetuning.start import Start
from minnlp.finetuning.weights import relative_rate_groups
from minnlp.t5.model import T5
from minnlp.training.task import Batch, Task
from minnlp.training.trainer import reporting_out_of_memory

LONG = 1024  # tokens; beyond that, attention takes most of the memory
PIECES_NAMED = 8
ADAPTER_FOLDER, BASE_FOLDER = "adapter", "base"


class T5Task(Task):
    def __init__(self, start: Start, recipe: T5Recipe, device: torch.device) -> None:
        self.start, self.recipe, self.device = start, recipe, device
        with reporting_out_of_memory(device):
            self.t5 = t5 = start.folder.model.to(device)
        self.dropout = t5.config.dropout if recipe.dropout is None else recipe.dropout
        for module in t5.modules():  # but not the config, which is saved and sets later runs' rate
            if isinstance(module, nn.Dropout):
                module.p = self.dropout
        torch.manual_seed(recipe.training.seed)
        self.lora = Lora(t5, recipe.lora, start.first_new_row) if recipe.lora else None
        self.model = self.lora or t5
        dense = self.lora.attached_to(for_training(t5)) if self.lora else for_training(t5)
        self.training_model = with_sparse_relu(dense)
        self.checkpointed_model = with_activation_checkpointing(self.training_model)
        self.tokens_at_once = tokens_at_once(t5)

    @abstractmethod
    def example(self, number: int) -> tuple[Ids, Ids]:
        """The source and the target that a number in a batch stands for."""

    def split(self, batch: Batch) -> list[Batch]:
        """Longest first, so that a long example, whose attention is large, has few companions."""
        tokens = {number: sum(map(len, self.example(number))) for number in batch}
        parts: list[Batch] = []
        room = 0
        for number in sorted(batch, key=lambda number: -tokens[number]):
            if tokens[number] > room:
                parts.append([])
                room = self.tokens_at_once * min(tokens[number], TYPICAL_PAIR) // tokens[number]
            parts[-1].append(number)
            room -= tokens[number]
        return parts

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        examples = [self.example(number) for number in batch]
        is_long = any(len(side) > LONG for example in examples for side in example)
        model = self.checkpointed_model if is_long else self.training_model
        hidden, targets = decode_packed(model, pack(examples, self.device))
        trained_rows = self.lora.head.rows if self.lora and self.lora.head else None
        return SummedCrossEntropy.apply(hidden, self.t5.head.weight, targets, trained_rows), len(targets)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        if not self.recipe.relative_rates:
            return super().parameter_groups(learning_rate)
        sized_like = self.lora.frozen_by_b() if self.lora else None
        return relative_rate_groups(self.model.parameters(), learning_rate, sized_like)

    def trained_model(self) -> T5:
        """A plain T5 with all that has been learned so far."""
        return self.lora.adapter().merged_into(self.t5) if self.lora else self.t5

    def fingerprint(self) -> dict[str, Any]:
        """A setting that release 0.2.0 lacked is None where it works as it did then, so its runs resume."""
        return {
            "starting_weights": self.start.weights_digest,
            "vocabulary": self.start.vocabulary,
            "lora": self.recipe.lora,
            "batch_size": self.recipe.batch_size,
            "dropout": self.dropout,
            "relative_rates": self.recipe.relative_rates,
        }

    def begin(self, folder: Path, log: Callable[[str], None]) -> None:
        tokenizer, first = self.start.folder.tokenizer, self.start.first_new_row
        tokenizer.save(folder)
        if first is not None:
            examples = ", ".join(
                repr(tokenizer.pieces[id]) for id in range(first, len(tokenizer))[:PIECES_NAMED]
            )
            log(f"pieces added to the vocabulary: {len(tokenizer) - first:,}, starting with {examples}")

    def save(self, folder: Path) -> None:
        replace(self.start.folder, model=self.trained_model()).write(folder)
        if not self.lora:
            return
        base = self.start.same_as
        if base is None:  # peft cannot grow every T5's tables, so it gets a base model with the new rows
            self.start.folder.write(folder / BASE_FOLDER)
            base = str((folder / BASE_FOLDER).resolve())
        self.start.folder.tokenizer.save(folder / ADAPTER_FOLDER)
        if self.start.folder.task:
            self.start.folder.task.save(folder / ADAPTER_FOLDER)
        self.lora.adapter(base).write(folder / ADAPTER_FOLDER)

    def hub_metadata(self) -> dict[str, Any]:
        """For the model card."""
        base = {"base_model": self.start.hub_name} if self.start.hub_name else {}
        return {"library_name": "transformers", **base}
