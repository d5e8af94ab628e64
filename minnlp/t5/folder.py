"""A whole model folder: the weights, the tokenizer, and the task that they were fine-tuned for."""

from pathlib import Path

from minnlp.errors import MinnlpError
from minnlp.t5.checkpoint import load_model, save_model
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TASK_FILE, TextTask
from minnlp.t5.tokenizer import Tokenizer


def read_folder(folder: Path) -> tuple[T5, Tokenizer, TextTask | None]:
    model, tokenizer = load_model(folder), Tokenizer(folder)
    if len(tokenizer) > model.config.vocab_size:
        raise MinnlpError(
            f"{folder}: the tokenizer has {len(tokenizer):,} tokens and the model only "
            f"{model.config.vocab_size:,}; resize the embeddings, or save the matching tokenizer"
        )
    return model, tokenizer, TextTask.read(folder)


def write_folder(folder: Path, model: T5, tokenizer: Tokenizer, task: TextTask | None) -> None:
    save_model(model, folder)
    tokenizer.save(folder)
    if task:
        task.save(folder)
    else:
        (folder / TASK_FILE).unlink(missing_ok=True)
