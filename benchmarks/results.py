"""Timing, and one row of the report."""

import math
import statistics
import time
from dataclasses import dataclass

HEADER = "| Work | CodeKeeper | Beside | Theirs | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Result:
    work: str
    ours: float
    beside: str
    theirs: float
    unit: str = "ms"
    # Bounds on ours / theirs.
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self):
        return self.ours / self.theirs if self.theirs else math.inf

    @property
    def missed(self):
        return self.ratio > (self.at_most or self.ratio) or self.ratio < (self.at_least or self.ratio)

    def row(self):
        target = f"≤ {_ratio(self.at_most)}" if self.at_most else f"≥ {_ratio(self.at_least)}" if self.at_least else ""
        met = target and ("**no**" if self.missed else "yes")
        cells = [self.work, self._amount(self.ours), self.beside, self._amount(self.theirs), _ratio(self.ratio)]
        return f"| {' | '.join([*cells, target, met])} |"

    def _amount(self, value):
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}".rstrip()


def _ratio(value):
    return f"1/{1 / value:.3g}" if 0.001 < value <= 0.25 else f"{value:.2f}"


def milliseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1_000


def medians(*actions, rounds, warm_up=0, burst=1):
    """The median time of each action. They take turns, so that a busy moment of the machine touches all alike."""
    for action in actions:
        for _ in range(warm_up):
            action()
    times = [[] for _ in actions]
    for _ in range(rounds // burst):
        for action, taken in zip(actions, times, strict=True):
            taken += [milliseconds(action) for _ in range(burst)]
    return [statistics.median(taken) for taken in times]
