"""A checkpoint is step-N.safetensors (weights and optimiser state) and step-N.json (progress).

The JSON file is written last and removed first, so a checkpoint that has one is complete.
"""

import shutil
import warnings
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from minnlp.data.files import read_json, write_json
from minnlp.data.tensors import save_tensors
from minnlp.errors import MinnlpError, MinnlpWarning
from minnlp.training.folder import CHECKPOINTS, FORMAT_VERSION, check_version
from minnlp.training.history import Progress


class Checkpoints:
    def __init__(self, run_folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.folder = run_folder / CHECKPOINTS
        self.model, self.optimizer = model, optimizer

    def steps(self) -> list[int]:
        numbers = (path.stem.removeprefix("step-") for path in self.folder.glob("step-*.json"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def save(self, progress: Progress) -> None:
        tensors = self._model_tensors()
        for name, weight in self.model.named_parameters():
            state = self.optimizer.state.get(weight, {})
            tensors |= {f"optimizer/{name}/{key}": value for key, value in state.items() if value is not None}
        self.folder.mkdir(exist_ok=True)
        save_tensors(tensors, self._tensor_path(progress.step))  # straight from the live tensors' memory
        write_json(self._json_path(progress.step), {"version": FORMAT_VERSION, "progress": asdict(progress)})

    def prune(self, keep: int) -> None:
        """Leave the newest checkpoints, and the best model that each of them knows of."""
        newest = self.steps()[-keep:]
        wanted = {*newest, *(self._progress(step).best_step for step in newest)}
        for step in set(self.steps()) - wanted:
            self._json_path(step).unlink()
        for path in self.folder.glob("step-*.safetensors"):
            if not path.with_suffix(".json").exists():
                path.unlink()

    def remove_all(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def latest_step(self) -> int:
        """Of the checkpoints that can be read, or 0. A crash damages none, but a bad copy can."""
        steps = self.steps()
        for step in reversed(steps):
            try:
                self._progress(step)
                self._names(step)
                return step
            except MinnlpError as error:
                if step == steps[0]:
                    raise
                warnings.warn(f"{error}. Resuming from an earlier checkpoint", MinnlpWarning, stacklevel=2)
                self._json_path(step).unlink()
        return 0

    def load(self, step: int) -> Progress:
        self.load_weights(step)
        weights = dict(self.model.named_parameters())
        for name in self._names(step):
            if name.startswith("optimizer/"):
                owner, key = name.removeprefix("optimizer/").rsplit("/", 1)
                weight, stored = weights[owner], self._read(step, name)
                if key != "step":
                    value = torch.empty_like(weight).copy_(stored)
                else:  # torch counts steps on the CPU, except in its fused kernels
                    value = stored.to(
                        weight.device if self.optimizer.defaults.get("fused") else "cpu", copy=True
                    )
                self.optimizer.state[weight][key] = value
        return self._progress(step)

    @torch.no_grad()
    def load_weights(self, step: int) -> None:
        tensors = self._model_tensors()
        if not tensors.keys() <= set(self._names(step)):
            raise MinnlpError(f"{self._tensor_path(step)}: holds another model; train into a new folder")
        for name, tensor in tensors.items():
            tensor.copy_(self._read(step, name))

    def _model_tensors(self) -> dict[str, Tensor]:
        """A tied weight has several names, and is stored under one."""
        names = {tensor: name for name, tensor in self.model.state_dict(keep_vars=True).items()}
        return {f"model/{name}": tensor for tensor, name in names.items()}

    def _read(self, step: int, name: str) -> Tensor:
        """The file is mapped anew for each tensor, so that no more than one is ever in memory twice."""
        with safe_open(self._tensor_path(step), "pt") as file:
            return file.get_tensor(name)

    def _names(self, step: int) -> list[str]:
        try:
            with safe_open(self._tensor_path(step), "pt") as file:
                return list(file.keys())
        except (SafetensorError, OSError) as error:
            raise MinnlpError(f"{self._tensor_path(step)}: damaged ({error}); copy it again") from error

    def _progress(self, step: int) -> Progress:
        path = self._json_path(step)
        stored = read_json(path)
        check_version(stored, path)
        return Progress(**stored["progress"])

    def _tensor_path(self, step: int) -> Path:
        return self.folder / f"step-{step}.safetensors"

    def _json_path(self, step: int) -> Path:
        return self.folder / f"step-{step}.json"
