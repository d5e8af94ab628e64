"""What happens between steps, in the main process: logging, evaluating, saving, and deciding to stop."""

import math
import time
from typing import NoReturn

import torch

from minnlp.data.files import read_json, write_text
from minnlp.errors import MinnlpError
from minnlp.training.card import render_card
from minnlp.training.checkpoints import Checkpoints
from minnlp.training.display import Display
from minnlp.training.folder import CARD, CURVES, HISTORY, RUN, Result
from minnlp.training.history import VALID, Progress, Record, append_record, write_history
from minnlp.training.plots import plot_curves
from minnlp.training.schedule import Schedule
from minnlp.training.signals import StopRequest, TrainingInterrupted

RECORDS_PER_RUN = 100


class Callbacks:
    def __init__(
        self,
        schedule: Schedule,
        progress: Progress,
        checkpoints: Checkpoints,
        stop: StopRequest,
        is_main: bool,
    ) -> None:
        self.schedule, self.task, self.settings = schedule, schedule.task, schedule.settings
        self.progress, self.checkpoints, self.stop = progress, checkpoints, stop
        self.folder = checkpoints.folder.parent
        self.display = Display(progress.step, schedule.steps, shown=is_main and self.settings.progress_bar)
        self.log_every = self.settings.log_every or math.ceil(schedule.steps / RECORDS_PER_RUN)
        self.saved_at = time.monotonic()
        self.started_at = self.saved_at - progress.seconds

    def on_train_begin(self) -> bool:
        """A checkpoint may have been saved before its evaluation ended. Returns whether to go on."""
        write_history(self.folder / HISTORY, self.progress.history)
        if self.progress.step:
            self.display.log(f"resuming from step {self.progress.step:,} of {self.schedule.steps:,}")
        else:
            self.task.begin(self.folder, self.display.log)
            if self.task.evaluates_start and (scores := self._scores()):
                self._log_scores(scores)
        return self._evaluate_and_save(save=False)

    def on_step_end(self, loss: float, count: float) -> bool:
        """Returns whether to go on."""
        self.progress.step += 1
        self._log_loss(loss, count)
        overdue = time.monotonic() - self.saved_at > 60 * self.settings.save_minutes
        return self._evaluate_and_save(
            save=overdue or self.schedule.is_due(self.progress.step, self.settings.save_every)
        )

    def on_divergence(self) -> NoReturn:
        """The bad gradient was never applied. Older checkpoints stay too, since the trouble began earlier."""
        if self.progress.step and all(t.isfinite().all() for t in self.task.model.state_dict().values()):
            self.checkpoints.save(self.progress)
        kept = f"; the last good state is in {self.checkpoints.folder}" if self.checkpoints.steps() else ""
        raise MinnlpError(
            f"step {self.progress.step + 1}: the loss or its gradient is not finite{kept}; "
            "train into a new folder with a lower learning rate"
        )

    def on_train_end(self) -> Result:
        progress = self.progress
        step, scores = progress.step, progress.last_scores
        if self.settings.keep_best and progress.best_step and progress.best_step != step:
            step, scores = progress.best_step, progress.best_scores
            self.checkpoints.load_weights(step)
        self.task.model.eval()
        self.task.save(self.folder)
        plot_curves(progress.history, self.task.metric, self.folder / CURVES)
        settings = read_json(self.folder / RUN)["settings"]
        write_text(self.folder / CARD, render_card(self.task.card(), scores, settings))
        result = Result(scores, step, progress.step, progress.step < self.schedule.steps, self._seconds())
        result.write(self.folder)
        self.checkpoints.remove_all()
        return result

    def _evaluate_and_save(self, save: bool) -> bool:
        """Whichever of the two is due. Returns whether to go on."""
        if self._evaluation_pending() and not self.stop.requested:
            self._evaluate()
            save |= self.settings.keep_best and self.progress.best_step == self.progress.step
        out_of_patience = self.progress.evaluations_since_best == self.settings.patience
        if (out_of_patience or self.progress.step == self.schedule.steps) and not self._evaluation_pending():
            return False
        if self.progress.step and (save or self.stop.requested):
            self._save()
        if self.stop.requested:
            raise TrainingInterrupted(
                f"stopped and saved at step {self.progress.step:,} of {self.schedule.steps:,}; "
                "run the same command to resume"
            )
        return True

    def _evaluation_pending(self) -> bool:
        step = self.progress.step
        return step > self.progress.evaluated_step and self.schedule.is_due(
            step, self.settings.evaluate_every
        )

    def _scores(self) -> dict[str, float] | None:
        """None if the evaluation was interrupted."""
        scores = None
        self.task.model.eval()
        with self.stop.interruptible(), torch.no_grad():
            scores = {name: float(value) for name, value in self.task.evaluate().items()}
        self.task.model.train()
        return scores

    def _evaluate(self) -> None:
        if (scores := self._scores()) is None:
            return
        if not all(map(math.isfinite, scores.values())):
            raise MinnlpError(
                f"step {self.progress.step}: a validation score is not finite; "
                "train into a new folder with a lower learning rate"
            )
        self.progress.evaluated_step = self.progress.step
        if scores:
            self._log_scores(scores)
            self._compare_with_best(scores)

    def _compare_with_best(self, scores: dict[str, float]) -> None:
        """Of equal scores the later wins, or a metric stuck at 0 would choose the least trained model."""
        progress, metric = self.progress, self.task.metric
        sign = 1 if self.task.higher_is_better else -1
        gain = sign * (scores[metric] - progress.best_scores[metric]) if progress.best_step else math.inf
        progress.last_scores = scores
        progress.evaluations_since_best = 0 if gain > 0 else progress.evaluations_since_best + 1
        if gain >= 0:
            progress.best_step, progress.best_scores = progress.step, scores

    def _save(self) -> None:
        self.progress.seconds = self._seconds()
        self.checkpoints.save(self.progress)
        self.checkpoints.prune(self.settings.keep)
        self.saved_at = time.monotonic()

    def _log_loss(self, loss: float, count: float) -> None:
        progress = self.progress
        progress.unlogged_loss += loss
        progress.unlogged_count += count
        mean = progress.unlogged_loss / max(progress.unlogged_count, 1)
        rate = self.settings.learning_rate * self.schedule.rate(progress.step - 1)
        self.display.advance(progress.step, mean, rate)
        if self.schedule.is_due(progress.step, self.log_every):
            self._record({"loss": mean, "learning_rate": rate})
            progress.unlogged_loss = progress.unlogged_count = 0.0

    def _log_scores(self, scores: dict[str, float]) -> None:
        self._record({VALID + name: value for name, value in scores.items()})
        listed = ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
        self.display.log(f"epoch {self._epoch():.3g}, step {self.progress.step:,}: validation {listed}")

    def _record(self, values: Record) -> None:
        record = {"step": self.progress.step, "epoch": self._epoch(), **values}
        self.progress.history.append(record)
        append_record(self.folder / HISTORY, record)

    def _epoch(self) -> float:
        return self.progress.step / self.schedule.steps_per_epoch

    def _seconds(self) -> float:
        return round(time.monotonic() - self.started_at, 2)
