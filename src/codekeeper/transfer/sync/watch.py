"""Syncing whenever either side changes."""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.rules import Exclusion, part_exclusion
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.report import Action, Outcome

POLL_SECONDS = 0.5
# A network disk tells of no changes, and what failed may work now.
RESCAN_SECONDS = 60
RETRY_SECONDS = 3
# A burst of changes is over after this pause, or after the longer time.
QUIET_MS, BURST_MS = 100, 500

_PASSING = ("server_unreachable", "storage_unavailable", "state_unavailable", "rate_limited", "invalid_answer")


def watch(
    sync: Sync, report: Callable[[Outcome], object], warn: Callable[[Refusal | OSError], object], *, force: bool
) -> None:
    """Goes on through outages, and ends only with a refusal that needs a person. `force` holds for the first sync."""
    failures: set[Outcome] = set()

    def run(*, force: bool) -> None:
        """A failure is told once."""
        told = failures.copy()
        failures.clear()

        def tell(outcome: Outcome) -> None:
            if outcome.action is Action.FAILED:
                failures.add(outcome)
            if outcome not in told:
                report(outcome)

        sync.run(tell, force=force)

    outage, due, polled = None, 0.0, 0.0
    for has_changed in chain([True], _disk_changes(sync)):
        now = time.monotonic()
        try:
            if not (has_changed or now >= due):
                if outage or now < polled + POLL_SECONDS / 2:
                    continue
                polled = now
                if not sync.is_behind():
                    continue
            run(force=force)
            force, outage, due = False, None, time.monotonic() + RESCAN_SECONDS
        except (Refusal, OSError) as error:
            if isinstance(error, BrokenPipeError) or (isinstance(error, Refusal) and error.code not in _PASSING):
                raise
            if not outage:
                warn(error)
            outage, due = error, time.monotonic() + RETRY_SECONDS


def _matters(parts: tuple[str, ...], has_includes: bool) -> bool:
    """Tell whether a change to this path can give a sync anything to do."""
    exclusions = {part_exclusion(part, depth == len(parts)) for depth, part in enumerate(parts, 1)}
    if has_includes or parts[-1:] == (".gitignore",):
        exclusions.discard(Exclusion.DOT)
    return exclusions <= {None, Exclusion.SECRET}


def _disk_changes(sync: Sync) -> Iterator[bool]:
    """Whether anything changed that sync cares for, at least once in each period of polling."""
    import watchfiles

    root = sync.folder.root
    # The first says yes, for what changed before the watching began.
    is_first = True
    try:
        for changes in watchfiles.watch(
            root,
            watch_filter=None,
            step=QUIET_MS,
            debounce=BURST_MS,
            rust_timeout=int(POLL_SECONDS * 1_000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            has_includes = bool(sync.includes().globs)
            yield is_first or any(_matters(Path(path).parts[len(root.parts) :], has_includes) for _, path in changes)
            is_first = False
    except (OSError, RuntimeError):
        # The system's limit on watches is reached, or a name is not Unicode. Scanning finds the changes too.
        while True:
            yield True
            time.sleep(POLL_SECONDS)
