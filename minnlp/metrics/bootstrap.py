"""The paired bootstrap (Koehn, 2004): would two systems still differ on another test set like this one?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from minnlp.errors import MinnlpError, UsageError
from minnlp.metrics.bleu_score import Bleu
from minnlp.metrics.chrf_score import Chrf
from minnlp.metrics.corpus import Line, Metric, References, Result, align, count_lines

METRICS: dict[str, Metric] = {"bleu": Bleu(), "chrf": Chrf()}
MIN_LINES = 10  # resamples of fewer lines vary so little that any difference looks real
MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Comparison:
    """Whether two systems differ by more than the choice of test sentences explains.

    Attributes:
        system: The system's result on the whole test set.
        baseline: The baseline's result on it.
        interval: The range that holds the difference in 95% of the resamples.
        p_value: How often chance alone gives a difference this large, in either direction.
    """

    system: Result
    baseline: Result
    interval: tuple[float, float]
    p_value: float
    resamples: int
    seed: int

    @property
    def difference(self) -> float:
        """The system's score minus the baseline's."""
        return self.system.score - self.baseline.score

    def __str__(self) -> str:
        low, high = self.interval
        verdict = "significant" if self.p_value < 0.05 else "not significant"
        return (
            f"{self.system.name} {self.system.score:.2f} against {self.baseline.score:.2f}: "
            f"{self.difference:+.2f}, 95% interval {low:+.2f} to {high:+.2f}, "
            f"p = {self.p_value:.3g} ({verdict} at 0.05)  "
            f"bs:{self.resamples}|seed:{self.seed}|{self.system.signature}"
        )


def paired_bootstrap(
    hypotheses: Iterable[str],
    baseline: Iterable[str],
    references: References,
    metric: str | Metric = "bleu",
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Compare two systems' outputs by "bleu", "chrf", or settings such as `Bleu(lowercase=True)`."""
    if isinstance(metric, str):
        if metric.lower() not in METRICS:
            raise UsageError(f"no metric {metric!r}; choose from {', '.join(METRICS)}")
        metric = METRICS[metric.lower()]
    return compare_lines([metric], align([hypotheses, baseline], references), resamples, seed)[0]


def compare_lines(
    metrics: Sequence[Metric], lines: Iterable[Line], resamples: int, seed: int
) -> list[Comparison]:
    """Each line holds the system's hypothesis, the baseline's, and the references."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise UsageError(f"{resamples} resamples; give from 1 to {MAX_RESAMPLES:,}")
    if seed < 0:
        raise UsageError(f"the seed is {seed}; give 0 or more")
    counts = count_lines(metrics, lines, systems=2, summed=False)
    if (size := counts.tables[0].shape[1]) < MIN_LINES:
        raise MinnlpError(f"too few lines ({size}) to compare two systems; give at least {MIN_LINES}")
    comparisons = []
    for metric, table in zip(metrics, counts.tables, strict=True):
        system, baseline = (metric.result(total, counts.references) for total in table.sum(axis=1))
        differences = resampled_differences(metric, table, resamples, seed)
        low, high = np.percentile(differences, [2.5, 97.5]).tolist()
        chance = p_value(differences, system.score - baseline.score)
        comparisons.append(Comparison(system, baseline, (low, high), chance, resamples, seed))
    return comparisons


def resampled_differences(metric: Metric, table: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """Draw test sets of the same size, with replacement, and score both systems on each."""
    random, lines = np.random.default_rng(seed), table.shape[1]
    table = table.astype(np.float64)  # still exact, and multiplied far faster than integers
    differences = np.empty(resamples)
    for resample in range(resamples):
        times_drawn = np.bincount(random.integers(lines, size=lines), minlength=lines)
        system, baseline = (metric.result(total, "").score for total in times_drawn @ table)
        differences[resample] = system - baseline
    return differences


def p_value(differences: np.ndarray, observed: float) -> float:
    """Centred on 0, the differences show what two equally good systems would give."""
    as_large = np.abs(differences - observed) >= abs(observed)  # with >, a system would differ from itself
    return (int(as_large.sum()) + 1) / (len(differences) + 1)
