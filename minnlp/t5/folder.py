"""Everything in a model's folder, so that what was read is also written again."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from minnlp.errors import MinnlpError
from minnlp.t5.adapter import Adapter
from minnlp.t5.checkpoint import read_model, save_model
from minnlp.t5.config_file import read_other_config
from minnlp.t5.generation_config import GenerationConfig
from minnlp.t5.hub import ADAPTER, TASK_FILE, has_tokenizer, is_adapter_alone
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import Tokenizer


@dataclass(frozen=True)
class ModelFolder:
    model: T5
    tokenizer: Tokenizer
    task: TextTask | None = None  # what minnlp fine-tuned it for
    generation_config: GenerationConfig = field(default_factory=GenerationConfig)
    other_config: dict[str, Any] = field(default_factory=dict)  # the rest of config.json

    @classmethod
    def read(cls, folder: Path) -> Self:
        """An adapter is merged into the weights. What its folder lacks comes from its base model's."""
        adapter = Adapter.read(folder) if (folder / ADAPTER).exists() else None
        base = adapter.find_base() if adapter and is_adapter_alone(folder) else folder
        model = adapter.merged_into(read_model(base)) if adapter else read_model(base)
        tokenizer = Tokenizer(folder if has_tokenizer(folder) else base)
        check_vocabulary(model, tokenizer, folder)
        task = TextTask.read(folder) or TextTask.read(base)
        return cls(
            model, tokenizer, task, GenerationConfig.read(base), read_other_config(base / "config.json")
        )

    def write(self, folder: Path) -> None:
        save_model(self.model, folder, self.other_config)
        self.tokenizer.save(folder)
        self.generation_config.write(folder)
        if self.task:
            self.task.save(folder)
        else:
            (folder / TASK_FILE).unlink(missing_ok=True)


def check_vocabulary(model: T5, tokenizer: Tokenizer, place: object) -> None:
    if len(tokenizer) > model.config.vocab_size:
        raise MinnlpError(
            f"{place}: the tokenizer has {len(tokenizer):,} tokens and the model only "
            f"{model.config.vocab_size:,}; resize the embeddings, or use the matching tokenizer"
        )
