"""This module records each call, and works out the figures that an admin sees of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from codekeeper import limits
from codekeeper.clock import EPOCH, now
from codekeeper.core.access import require_admin
from codekeeper.core.actors import Actor
from codekeeper.store.admin.usage import Total, Usage

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
# The mode of a read that asked for all of a file.
WHOLE = "full"
# How long a report waits for this process's latest records to be written.
FLUSH_SECONDS = 0.5


@dataclass(frozen=True)
class Period:
    """A period is a row of whole hours or days in UTC, of which the last is the present one."""

    title: str
    step: timedelta
    steps: int

    @property
    def starts(self) -> list[datetime]:
        """Return when each of its steps begins, oldest first."""
        moment = now()
        last = moment - (moment - EPOCH) % self.step
        return [last - back * self.step for back in reversed(range(self.steps))]

    def label(self, start: datetime) -> str:
        """Name a step on a chart: an hour by its time, and a day by its date."""
        if self.step < DAY:
            return f"{start:%H:%M}"
        return f"{start.day} {start:%b}"


PERIODS = {"24h": Period("24 hours", HOUR, 24)} | {
    f"{days}d": Period(f"{days} days", DAY, days) for days in (7, 30, limits.USAGE_DAYS)
}


@dataclass(frozen=True)
class Figures:
    """Figures are the sums for one group of calls, such as those of a tool or of a day."""

    label: str
    calls: int
    refused: int
    answer_bytes: int
    # The whole size of the files that were read, to tell what reading parts of them saved.
    file_bytes: int
    # How many answers their tool shortened to fit.
    cuts: int
    # How many their tool left too large, so that the dispatcher's safety net caught them. Each is a bug.
    netted: int


@dataclass(frozen=True)
class Latency:
    """This is how long a tool's calls took, in milliseconds."""

    median: float
    p95: float


@dataclass(frozen=True)
class UsageReport:
    """A report holds all the figures that the dashboard shows for a period."""

    overall: Figures
    over_time: list[Figures]
    tools: list[Figures]
    latencies: dict[str, Latency]
    # Reads that were answered, by mode; and together, those that asked for a part of a file.
    modes: list[Figures]
    parts: Figures
    refusals: Counter[str]


def record(actor: Actor, call: Usage) -> None:
    """Queue the record of a call, which is written in the background."""
    actor.runtime.usage.record(call)


def report(actor: Actor, period: Period) -> UsageReport:
    """Sum up the calls of all users in a period. Only an admin may."""
    require_admin(actor)
    actor.runtime.usage.flush_within(FLUSH_SECONDS)
    spans = {start: actor.runtime.usage_totals.between(start, start + period.step) for start in period.starts}
    reads = [total for span in spans.values() for total in span if total.read_mode and total.outcome == "ok"]
    spans = {start: [total for total in span if not total.in_batch] for start, span in spans.items()}
    totals = list(chain.from_iterable(spans.values()))
    by_tool = _grouped(totals, lambda total: total.tool.partition("_")[2])
    refused = [total for total in totals if total.outcome != "ok"]
    refusals = _ranked(_grouped(refused, lambda total: total.outcome))
    return UsageReport(
        overall=_figures("", totals),
        over_time=[_figures(period.label(start), span) for start, span in spans.items()],
        tools=_ranked(by_tool),
        latencies={tool: _latency(group) for tool, group in by_tool.items()},
        modes=_ranked(_grouped(reads, lambda total: str(total.read_mode))),
        parts=_figures("", [total for total in reads if total.read_mode != WHOLE and total.file_bytes]),
        refusals=Counter({each.label: each.calls for each in refusals}),
    )


def _grouped(totals: Iterable[Total], key: Callable[[Total], str]) -> dict[str, list[Total]]:
    groups = defaultdict(list)
    for total in totals:
        groups[key(total)].append(total)
    return groups


def _ranked(groups: dict[str, list[Total]]) -> list[Figures]:
    return sorted((_figures(*group) for group in groups.items()), key=lambda each: (-each.calls, each.label))


def _figures(label: str, totals: list[Total]) -> Figures:
    return Figures(
        label,
        calls=sum(total.calls for total in totals),
        refused=sum(total.calls for total in totals if total.outcome != "ok"),
        answer_bytes=sum(total.answer_bytes for total in totals),
        file_bytes=sum(total.file_bytes for total in totals),
        cuts=sum(total.cuts for total in totals),
        netted=sum(total.netted for total in totals),
    )


def _latency(totals: list[Total]) -> Latency:
    """Return the percentiles by nearest rank, so that each figure is the time of a real call."""
    times = sorted(chain.from_iterable(total.microseconds for total in totals))

    def milliseconds_at(percent: int) -> float:
        rank = math.ceil(len(times) * percent / 100)
        return times[rank - 1] / 1000

    return Latency(median=milliseconds_at(50), p95=milliseconds_at(95))
