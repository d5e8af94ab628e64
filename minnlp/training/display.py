"""Progress on standard error: a bar in a terminal, and an occasional line in a log file."""

import sys
import time

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 30


class Display:
    def __init__(self, start: int, steps: int, shown: bool) -> None:
        self.start, self.steps, self.shown = start, steps, shown
        hidden = not (shown and sys.stderr.isatty())
        self.bar = tqdm(total=steps, initial=start, unit="step", leave=False, smoothing=0.05, disable=hidden)
        self.started_at = self.logged_at = time.monotonic()

    def advance(self, step: int, loss: float, rate: float) -> None:
        status = f"loss {loss:.4f}, rate {rate:.2g}"
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        now = time.monotonic()
        if self.bar.disable and now - self.logged_at > SECONDS_BETWEEN_LINES:
            left = tqdm.format_interval((now - self.started_at) / (step - self.start) * (self.steps - step))
            self.log(f"step {step:,} of {self.steps:,}: {status}, {left} left")

    def log(self, message: str) -> None:
        self.logged_at = time.monotonic()
        if self.shown:
            tqdm.write(message, file=sys.stderr)

    def close(self) -> None:
        self.bar.close()
