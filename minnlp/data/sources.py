"""From the name that a user gives to files on this machine."""

import glob
from pathlib import Path
from typing import Any

from minnlp.errors import MinnlpError

HUB_PREFIX = "hf://datasets/"


def resolve(name: str | Path) -> list[Path]:
    """The files that a path, a glob, or an `hf://datasets/OWNER/NAME/...` path or glob names, sorted."""
    if str(name).startswith("hf:/"):  # Path turns the two slashes into one
        return download("hf://" + str(name).removeprefix("hf:").lstrip("/"))
    if "://" in str(name):
        raise MinnlpError(
            f"{name}: cannot read web addresses; download the file, or give an {HUB_PREFIX} path"
        )
    path = Path(name).expanduser()
    if path.is_dir():
        raise MinnlpError(f"{name}: is a folder; give a file in it, or a pattern such as '{path / '*.csv'}'")
    if path.exists():  # even if its name looks like a pattern
        return [path]
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207 (it may be absolute)
    if files := [match for match in matches if not match.is_dir()]:
        return files
    raise MinnlpError(f"{name}: no such file; check the name and the folder")


def download(name: str) -> list[Path]:
    """Fetch the matching files into huggingface-hub's cache, unless they are there already."""
    from huggingface_hub import HfFileSystem, hf_hub_download

    if not name.startswith(HUB_PREFIX) or name.rstrip("/").count("/") < HUB_PREFIX.count("/") + 2:
        raise MinnlpError(f"{name}: name files in a dataset, as in {HUB_PREFIX}wmt/wmt16/ro-en/train-*")
    hub = HfFileSystem(skip_instance_cache=True)
    paths = []
    try:
        hub.resolve_path(name)  # glob would hide why a dataset cannot be opened
        matches: Any = hub.glob(name, detail=True)
        for match in sorted(match for match in matches if matches[match]["type"] == "file"):
            file: Any = hub.resolve_path(match)
            path = hf_hub_download(
                file.repo_id, file.path_in_repo, repo_type="dataset", revision=file.revision
            )
            paths.append(Path(path))
    except Exception as error:  # network errors belong to an HTTP client that changes between releases
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise MinnlpError(
            f"{name}: cannot download ({reason}); check the name and the network, "
            "and run `hf auth login` for a private dataset"
        ) from error
    if not paths:
        raise MinnlpError(f"{name}: no such file in the dataset; give a file, or a pattern such as train-*")
    return paths
