"""An overlay lays a proposer's pending work over the stored records, for that proposer's reads alone."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from cachetools import LRUCache

from codekeeper.store.content.proposals import Proposal, ProposedStep, from_json, latest_steps, open_proposal
from codekeeper.store.database import Reader

T = TypeVar("T")

# Lists are ordered by the numbers of events. Pending work has none, and is numbered from here up, after every event.
FIRST_PENDING = 10**14
AFTER_ALL_PENDING = 2 * FIRST_PENDING
CACHED_PROPOSALS = 16
CACHED_RECORDS = 20_000


@dataclass(frozen=True)
class Overlay:
    """An overlay has the latest step of each record in an open proposal. Without one it is empty, and false."""

    proposal: Proposal | None = None
    steps: Mapping[tuple[str, str], ProposedStep] = field(default_factory=dict)
    _by_kind: dict[type, dict[str, Any]] = field(default_factory=dict, compare=False)

    def __bool__(self) -> bool:
        return self.proposal is not None

    def records(self, kind: type[T]) -> Mapping[str, T | None]:
        """Return the proposed state of each record of one kind by its id, with the owner's names. None is removed."""
        if kind not in self._by_kind:
            of_kind = (step for step in self.steps.values() if step.kind == kind.__name__)
            self._by_kind[kind] = {step.subject: _decoded(kind, step.after) for step in of_kind}
        return self._by_kind[kind]

    def over(
        self, stored: Iterable[T], kind: type[T], identify: Callable[[T], str], is_wanted: Callable[[T], object]
    ) -> list[T]:
        """Return what a query found, without the records that are proposed anew, and then those of them that match."""
        if not self:
            return list(stored)
        proposed = self.records(kind)
        kept = [record for record in stored if identify(record) not in proposed]
        return kept + [record for record in proposed.values() if record is not None and is_wanted(record)]


NO_OVERLAY = Overlay()

_cache: LRUCache[str, Overlay] = LRUCache(CACHED_PROPOSALS)
_cache_lock = threading.Lock()
_decoded: Any = lru_cache(CACHED_RECORDS)(from_json)


def overlay_of(reader: Reader) -> Overlay:
    """Return the overlay of the reader's space. It is read once, so that all of a reader's queries agree."""
    if not reader.space.proposer:
        return NO_OVERLAY
    if reader.overlay is None:
        reader.overlay = _load(reader)
    return reader.overlay


def forget_overlays() -> None:
    """Empty this process's cache, which may hold names and labels that were purged."""
    with _cache_lock:
        _cache.clear()
    _decoded.cache_clear()


def _load(reader: Reader) -> Overlay:
    proposal = open_proposal(reader.connection, reader.owner_id, reader.space.proposer)
    if proposal is None:
        return NO_OVERLAY
    with _cache_lock:
        known = _cache.get(proposal.id, NO_OVERLAY)
    earlier = known.proposal
    if earlier == proposal:
        return known

    # Until steps are taken out, a proposal only grows, and only what is new has to be read.
    steps = {}
    after = 0
    if earlier and earlier.rewrites == proposal.rewrites and earlier.revision <= proposal.revision:
        steps = dict(known.steps)
        after = earlier.revision
    steps |= {step.record_id: step for step in latest_steps(reader.connection, proposal.id, after)}
    overlay = Overlay(proposal, steps)
    with _cache_lock:
        _cache[proposal.id] = overlay
    return overlay
