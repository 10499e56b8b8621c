"""Syncing whenever either side changes."""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.rules import Exclusion, part_exclusion, steers_git
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.report import Action, Outcome

POLL_SECONDS = 0.5
# A network disk tells of no changes, and what failed may work now.
RESCAN_SECONDS = 60
RETRY_SECONDS = 3
# A burst of changes is over after this pause, or after the longer time.
QUIET_MS, BURST_MS = 100, 500

_PASSING = (
    "server_unreachable",
    "storage_unavailable",
    "state_unavailable",
    "rate_limited",
    "invalid_answer",
    "batch_closed",
)


def watch(
    sync: Sync, report: Callable[[Outcome], object], warn: Callable[[Refusal | OSError], object], *, force: bool
) -> None:
    """Goes on through outages, and ends only with a refusal that needs a person. `force` holds for the first sync."""
    failures: set[Outcome] = set()

    def run(paths: set[str] | None, *, force: bool) -> None:
        """A failure is told once."""
        told = failures.copy()
        if paths is None:
            failures.clear()

        def tell(outcome: Outcome) -> None:
            if outcome.action is Action.FAILED:
                failures.add(outcome)
            if outcome not in told:
                report(outcome)

        sync.run(tell, paths=paths, force=force)

    outage: Refusal | OSError | None = None
    walk_at = 0.0
    polled_at = 0.0
    for paths in chain([None], _disk_changes(sync)):
        now = time.monotonic()
        try:
            # After an outage, the paths that changed during it are not known.
            if paths is None or now >= walk_at or (outage and paths):
                run(None, force=force)
                force = False
                outage = None
                walk_at = time.monotonic() + RESCAN_SECONDS
            elif paths:
                run(paths, force=False)
            elif not outage and now >= polled_at + POLL_SECONDS / 2:
                polled_at = now
                if sync.is_behind():
                    run(paths, force=False)
        except (Refusal, OSError) as error:
            if isinstance(error, BrokenPipeError) or (isinstance(error, Refusal) and error.code not in _PASSING):
                raise
            if not outage:
                warn(error)
            outage = error
            walk_at = time.monotonic() + RETRY_SECONDS


def _matters(parts: tuple[str, ...], has_includes: bool) -> bool:
    """Tell whether a change to this path can give a sync anything to do."""
    exclusions = {part_exclusion(part, depth == len(parts)) for depth, part in enumerate(parts, 1)}
    if has_includes or parts[-1:] == (".gitignore",):
        exclusions.discard(Exclusion.DOT)
    return exclusions <= {None, Exclusion.SECRET}


def _disk_changes(sync: Sync) -> Iterator[set[str] | None]:
    """Yield the changed paths that sync cares for, or None if any may have, at least once in each period of polling."""
    import watchfiles

    root = sync.folder.root
    # The first is None, for what changed before the watching began.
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
            changed = (Path(path).parts[len(root.parts) :] for _, path in changes)
            paths = {"/".join(parts) for parts in changed if _matters(parts, has_includes)}
            if is_first or "" in paths or any(map(steers_git, paths)):
                yield None
            else:
                yield paths
            is_first = False
    except (OSError, RuntimeError):
        # The system's limit on watches is reached, or a name is not Unicode. Scanning finds the changes too.
        while True:
            yield None
            time.sleep(POLL_SECONDS)
