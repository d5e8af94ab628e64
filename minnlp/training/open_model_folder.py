"""Opening the folder of a finished model, with one line for each way in which that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from minnlp.data.files import read_json
from minnlp.errors import MinnlpError


@contextmanager
def stored_config(path: Path, version: int, command: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON file that `minnlp COMMAND train` wrote. The block builds the model from it."""
    if not path.is_file():
        raise MinnlpError(
            f"{path.parent}: has no {path.name}; give the folder of a finished `minnlp {command} train`"
        )
    config = read_json(path)
    if config.get("version") != version:
        raise MinnlpError(f"{path}: has format version {config.get('version')}; upgrade minnlp")
    try:
        yield config
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise MinnlpError(
            f"{path.parent}: the model is damaged ({reason}); copy the whole folder again"
        ) from error
