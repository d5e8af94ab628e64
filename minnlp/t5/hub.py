"""From a model's name to a folder: a path, then weights/, then the hub's cache, then the hub."""

import errno
import filecmp
import re
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

from minnlp.data.files import atomic_path, make_folder, read_json
from minnlp.errors import MinnlpError, MinnlpWarning

SHORT_NAMES = {f"t5-{size}": f"google-t5/t5-{size}" for size in ("small", "base", "large", "3b", "11b")} | {
    f"flan-t5-{size}": f"google/flan-t5-{size}" for size in ("small", "base", "large", "xl", "xxl")
}
CHECKOUT_WEIGHTS = Path(__file__).resolve().parents[2] / "weights"
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
TASK_FILE = "minnlp.json"
ADAPTER, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
CONFIGS = ("config.json", ADAPTER)  # a model has at least one of them
TOKENIZER_FILES = (
    "spiece.model",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
# A model may lack any of these. But each one that it has changes its results.
OPTIONAL_FILES = (*TOKENIZER_FILES, "generation_config.json", TASK_FILE, ADAPTER)
# Only these matter for the models with short names. An interrupted download can lack any of them.
WELL_KNOWN_FILES = ("spiece.model", "tokenizer.json", "tokenizer_config.json", "generation_config.json")
# In the order of copying.
FILES = [ADAPTER_WEIGHTS, *OPTIONAL_FILES, "model*.safetensors", SHARD_INDEX, "config.json"]


def find_model(name: str | Path) -> Path:
    name = str(name)
    for folder in (Path(name), Path("weights", local_name(name)), CHECKOUT_WEIGHTS / local_name(name)):
        if any((folder / config).is_file() for config in CONFIGS):
            return folder
    if Path(name).exists() and name not in SHORT_NAMES:
        raise MinnlpError(f"{name}: no config.json there; give the folder that holds the model")
    return fetch(name)


def hub_name_of(name: str | Path) -> str | None:
    """The model's full name on the hub, or None for a folder."""
    return None if Path(name).exists() else SHORT_NAMES.get(str(name), str(name))


def local_name(name: str) -> str:
    """The model's folder under weights/. Only the well-known models go without their owner."""
    return name.partition("/")[2] if name.partition("@")[0] in SHORT_NAMES.values() else name


def weight_files(folder: Path) -> list[Path]:
    """The one file of weights, or else the shards that an index names."""
    if (folder / WEIGHTS).exists() or not (folder / SHARD_INDEX).exists():
        return [folder / WEIGHTS]
    shards = read_json(folder / SHARD_INDEX).get("weight_map")
    if not (shards and isinstance(shards, dict) and all(isinstance(name, str) for name in shards.values())):
        raise MinnlpError(f"{folder / SHARD_INDEX}: its weight_map is damaged; copy it again")
    return sorted({folder / Path(name).name for name in shards.values()})


def refuse_adapter(folder: Path) -> None:
    """transformers applies an adapter that lies beside the weights, so without it we would differ."""
    if (folder / ADAPTER).exists():
        raise MinnlpError(
            f"{folder / ADAPTER}: this adapter would change the weights beside it; "
            "use a folder without one, into which minnlp.load(...).save can merge it"
        )


def fetch(name: str, update: bool = False) -> Path:
    """The model's folder in the hub's cache, which transformers shares.

    A model that is all there is used without the network, unless `update` is true or the name ends in
    `@branch`. If the newest version cannot be had, `update` fails, and `@branch` warns and uses the cache.
    """
    import huggingface_hub as hub

    repository, _, revision = name.partition("@")
    repository = SHORT_NAMES.get(repository, repository)
    is_commit = re.fullmatch("[0-9a-f]{40}", revision)  # which never changes
    wants_newest = bool(update or revision) and not is_commit
    cached = None
    try:
        for file in CONFIGS:
            config = hub.try_to_load_from_cache(repository, file, revision=revision or None)
            if isinstance(config, str) and not what_is_missing(Path(config).parent):
                cached = Path(config).parent
        if cached and not (update or wants_newest or never_fetched(cached, repository)):
            return cached
        # snapshot_download falls back on the cache without a word, so the hub is asked first.
        newest = hub.repo_info(repository, revision=revision or None).sha if wants_newest else None
        folder = Path(hub.snapshot_download(repository, revision=revision or None, allow_patterns=FILES))
        if newest and folder.name != newest:
            raise ConnectionError("it did not send the newest version")
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's
        if not cached:
            raise MinnlpError(f"{name}: {explain(error)}") from error
        if wants_newest and update and not hub.constants.HF_HUB_OFFLINE:
            raise MinnlpError(
                f"{name}: {explain(error)}. To copy the cached version instead, set HF_HUB_OFFLINE=1"
            ) from error
        if wants_newest:
            doubt = f"{name}: using the cached version, which may be old ({explain(error)})"
            warnings.warn(doubt, MinnlpWarning, stacklevel=4)
        folder = cached
    if missing := what_is_missing(folder):
        raise MinnlpError(f"{name}: {missing}")
    if never_fetched(folder, repository):
        settle_absent_files(folder, repository)
    return folder


def what_is_missing(folder: Path) -> str | None:
    """A repository can lack a part of the model, and so can a download that was interrupted."""
    if (folder / ADAPTER).exists() and not (folder / ADAPTER_WEIGHTS).exists():
        return (
            f"it has no {ADAPTER_WEIGHTS}, and minnlp never opens pickles; save the adapter again with peft"
        )
    if is_adapter_alone(folder):
        return None
    if not (folder / "config.json").exists():
        return "it has no config.json; name a model that transformers saved"
    if not all(path.exists() for path in weight_files(folder)):
        return (
            "it has no safetensors weights, and minnlp never opens pickles such as pytorch_model.bin; "
            "load it with transformers, and give minnlp the folder that save_pretrained writes"
        )
    if not has_tokenizer(folder):
        return "it has no spiece.model or tokenizer.json; save it to a folder together with its tokenizer"
    return None


def is_adapter_alone(folder: Path) -> bool:
    """Such a folder names its base model, and does not hold it."""
    return (folder / ADAPTER).exists() and not (
        (folder / "config.json").exists() and weight_files(folder)[0].exists()
    )


def has_tokenizer(folder: Path) -> bool:
    return (folder / "spiece.model").exists() or (folder / "tokenizer.json").exists()


def absence_marker(folder: Path, file: str) -> Path:
    """The empty file by which the hub's cache remembers that a commit has no such file."""
    return folder.parents[1] / ".no_exist" / folder.name / file


def never_fetched(folder: Path, repository: str) -> list[str]:
    """The files that are neither in the cache nor known to be absent. transformers fetches only some."""
    files = WELL_KNOWN_FILES if repository in SHORT_NAMES.values() else OPTIONAL_FILES
    return [file for file in files if not ((folder / file).exists() or absence_marker(folder, file).exists())]


def settle_absent_files(folder: Path, repository: str) -> None:
    """Ask the hub which files the model has, and note the others, so that the next load needs no network."""
    import huggingface_hub as hub

    in_doubt = never_fetched(folder, repository)
    with suppress(Exception):  # offline, the doubt remains
        listed = hub.list_repo_files(repository, revision=folder.name)
        absent = [file for file in in_doubt if file not in listed]
        in_doubt = [file for file in in_doubt if file in listed]
        for file in absent:
            absence_marker(folder, file).parent.mkdir(parents=True, exist_ok=True)
            absence_marker(folder, file).touch()
    if not in_doubt:
        return
    doubt = f"{repository}: the hub cannot be asked for {', '.join(in_doubt)}, which the cache never fetched"
    config = {} if is_adapter_alone(folder) else read_json(folder / "config.json")
    saved_by_minnlp = "scale_decoder_outputs" in config and "transformers_version" not in config
    if saved_by_minnlp and TASK_FILE in in_doubt:  # without that file, it would get the wrong prefix
        raise MinnlpError(f"{doubt}; load it once with the network on, or load the folder {folder} as it is")
    warnings.warn(f"{doubt}; load it once with the network on", MinnlpWarning, stacklevel=5)


def explain(error: BaseException) -> str:
    """Why a download failed, and how to fix it."""
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__  # the client tried its cache last, and the first failure says more
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.HFValidationError):
        return "no such folder, and not a name of the form owner/model; check the path"
    if isinstance(error, errors.GatedRepoError):
        return "this model is gated; accept its terms on huggingface.co, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the model has no such revision; after the @, give a branch, a tag or a commit"
    if status in (401, 403, 404):
        return (
            "not a folder, and not a public model on huggingface.co; "
            "check the name, or run `hf auth login` if the model is private"
        )
    if status == 429:
        return "huggingface.co is limiting your rate of requests; wait a few minutes, or run `hf auth login`"
    if status:
        return f"huggingface.co answered with error {status}; try again later"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
        return "the disk that holds the hub's cache is full; free some space, or set HF_HOME to another disk"
    if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS):
        return "the hub's cache cannot be written to; set HF_HOME to a folder of your own"
    cause = str(error).partition("\n")[0][:100] or type(error).__name__
    return (
        f"not a folder, and huggingface.co cannot be reached ({cause}); "
        "check the name and the network, or copy in a folder made by `minnlp download`"
    )


def download(name: str, destination: Path | None = None) -> Path:
    """Copy a model's newest files from the hub into a plain folder, by default the one under weights/."""
    from minnlp.t5.config_file import read_config  # late, as it imports torch

    source = fetch(name, update=True)
    if not is_adapter_alone(source):
        read_config(source / "config.json")  # refuses what is no T5
    folder = destination or Path("weights", local_name(name))
    for existing in model_files(folder):
        new = source / existing.name
        if not (new.exists() and filecmp.cmp(new, existing, shallow=False)):
            raise MinnlpError(
                f"{folder}: holds another {existing.name}; choose another folder, or remove this one"
            )
    make_folder(folder)
    for file in model_files(source):
        if not (folder / file.name).exists():
            with atomic_path(folder / file.name) as scratch:
                shutil.copyfile(file, scratch)
    return folder


def model_files(folder: Path) -> list[Path]:
    """config.json comes last, so that a folder is taken for a model only once it is whole."""
    return [file for pattern in FILES for file in folder.glob(pattern)]
