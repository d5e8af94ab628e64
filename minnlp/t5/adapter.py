"""LoRA adapters in peft's two files, and merging one into a model. finetuning/lora.py trains them.

An adapter holds two thin matrices, A and B, for each weight that it changes. The merged weight is
W + scale × BA, so the result is a plain T5, and decoding, tracing and the fast path need know of no adapter.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from minnlp.data.files import make_folder, read_json, write_json
from minnlp.data.tensors import save_tensors
from minnlp.errors import MinnlpError
from minnlp.t5.checkpoint import EMBEDDING_COPIES, build_model, drop_copies, stored_name
from minnlp.t5.config import Config
from minnlp.t5.hub import ADAPTER, ADAPTER_WEIGHTS, find_model, refuse_adapter
from minnlp.t5.model import T5

PREFIX = "base_model.model."  # of every tensor's name
A, B = ".lora_A.weight", ".lora_B.weight"
COPY = re.compile(r"\.(original_module|modules_to_save)\.")  # peft also stores these under their plain names
# Settings that make peft compute something else. The initialisations not listed change the base weights.
VARIANTS = re.compile(r"use_(?!rslora)\w+|(?!eva_)\w+_config|alora_\w+|layer_replication|target_parameters")
PLAIN_INITIALISATIONS = (True, False, "gaussian", "orthogonal", "eva")
HOW_TO_MERGE = "merge it with peft's merge_and_unload, and save the model"


@dataclass(frozen=True)
class Adapter:
    settings: dict[str, Any]  # adapter_config.json
    tensors: dict[str, Tensor]  # by transformers' names
    folder: Path = Path()  # where it was read

    @classmethod
    def of(
        cls, updates: Mapping[str, tuple[Tensor, Tensor]], config: Config, base: str | None = None
    ) -> Self:
        """From the (A, B) of linear layers, by their names in our model. The scale is 1."""
        modules = {
            stored_name(f"{path}.weight", config).removesuffix(".weight"): pair
            for path, pair in updates.items()
        }
        rank = len(next(iter(updates.values()))[0])
        settings = {
            "peft_type": "LORA",
            "task_type": "SEQ_2_SEQ_LM",
            "base_model_name_or_path": base,
            "r": rank,
            "lora_alpha": rank,
            "target_modules": sorted({module.rpartition(".")[2] for module in modules}),
        }
        tensors = {
            module + ending: matrix.detach()
            for module, pair in modules.items()
            for ending, matrix in zip((A, B), pair, strict=True)
        }
        return cls(settings, tensors)

    @classmethod
    def read(cls, folder: Path) -> Self:
        settings, path = read_json(folder / ADAPTER), folder / ADAPTER_WEIGHTS
        refuse_variants(settings, folder / ADAPTER)
        if not path.exists():
            raise MinnlpError(
                f"{folder}: no {path.name}; save the adapter as safetensors (pickles are never opened)"
            )
        try:
            stored = load_file(path, backend="pread")
        except (SafetensorError, OSError) as error:
            raise MinnlpError(f"{path}: cut off or damaged ({error}); copy it again") from error
        tensors = {
            name.removeprefix(PREFIX).replace(".base_layer.", "."): tensor.float()
            for name, tensor in stored.items()
            if not COPY.search(name)
        }
        return cls(settings, tensors, folder)

    def write(self, folder: Path) -> None:
        make_folder(folder)
        tensors = {PREFIX + name: tensor for name, tensor in self.tensors.items()}
        save_tensors(tensors, folder / ADAPTER_WEIGHTS, {"format": "pt"})
        write_json(folder / ADAPTER, self.settings)

    def find_base(self) -> Path:
        name, revision = self.settings.get("base_model_name_or_path"), self.settings.get("revision")
        place = f"{self.folder / ADAPTER}: base_model_name_or_path"
        if not (name and isinstance(name, str)):
            raise MinnlpError(f"{place} is empty; set it to the model that the adapter was trained on")
        try:
            base = find_model(f"{name}@{revision}" if revision and not Path(name).exists() else name)
            refuse_adapter(base)
        except MinnlpError as error:
            raise MinnlpError(f"{place} leads to {error}") from error
        return base

    @torch.no_grad()
    def merged_into(self, model: T5) -> T5:
        """A new model. It shares the weights that the adapter leaves alone."""
        weights: dict[str, Tensor] = {
            stored_name(name, model.config): weight
            for name, weight in model.named_parameters(remove_duplicate=False)
        }
        # peft stores some weights whole, such as embeddings that were resized.
        whole = {name: tensor for name, tensor in self.tensors.items() if not name.endswith((A, B))}
        if unknown := whole.keys() - {*weights, *EMBEDDING_COPIES}:
            raise MinnlpError(f"{self.folder}: minnlp cannot apply its tensor {min(unknown)}; {HOW_TO_MERGE}")
        if whole.keys() >= set(EMBEDDING_COPIES):
            whole["shared.weight"] = whole[EMBEDDING_COPIES[0]]
        weights |= whole

        for module in {name.removesuffix(A).removesuffix(B) for name in self.tensors.keys() - whole.keys()}:
            try:
                a, b = self.tensors[module + A], self.tensors[module + B]
                weight = weights[f"{module}.weight"]
                weights[f"{module}.weight"] = torch.addmm(
                    weight, b, a, alpha=self._scale(module, rank=len(a))
                )
            except torch.OutOfMemoryError:
                raise
            except (KeyError, RuntimeError, TypeError, re.error) as error:
                raise MinnlpError(
                    f"{self.folder}: the adapter's {module} does not fit the base model; "
                    f"check base_model_name_or_path and lora_alpha in {ADAPTER}"
                ) from error
        drop_copies(weights, self.folder)
        is_tied, vocab_size = "lm_head.weight" not in weights, len(weights["shared.weight"])
        return build_model(
            replace(model.config, tied_head=is_tied, vocab_size=vocab_size), weights, self.folder
        )

    def _scale(self, module: str, rank: int) -> float:
        """alpha / rank, or alpha / √rank for rank-stabilised LoRA. Some modules may have their own alpha."""
        own_alphas = (self.settings.get("alpha_pattern") or {}).items()
        matching = (alpha for pattern, alpha in own_alphas if re.fullmatch(rf"(.*\.)?({pattern})", module))
        alpha = next(matching, self.settings.get("lora_alpha", 8))
        return alpha / (rank**0.5 if self.settings.get("use_rslora") else rank)


def refuse_variants(settings: Mapping[str, Any], path: Path) -> None:
    if (kind := settings.get("peft_type")) != "LORA":
        raise MinnlpError(f"{path}: peft_type is {kind!r}, and minnlp applies only LoRA; {HOW_TO_MERGE}")
    unknown = [key for key, value in settings.items() if value and VARIANTS.fullmatch(key)]
    if settings.get("init_lora_weights", True) not in PLAIN_INITIALISATIONS:
        unknown.append("init_lora_weights")
    if unknown:
        raise MinnlpError(f"{path}: minnlp cannot follow its {unknown[0]}; {HOW_TO_MERGE}")
