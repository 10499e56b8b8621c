"""The rate limit. Instances lease a user's calls from the store in blocks, so that most calls write nothing."""

import math
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import bindparam, text, update

from codekeeper.refusal import Refusal
from codekeeper.store.columns import EPOCH, now
from codekeeper.store.database import Store
from codekeeper.store.schema import rate_windows

WINDOW = timedelta(minutes=1)
# A block is this share of what is left, so that little lies unused on one instance when another runs out.
BLOCK_SHARE = 10

# The update changes nothing: it is there to lock the row.
_LOCK = text(
    "INSERT INTO rate_windows (user_id, ends_at, leased) VALUES (:user, 0, 0) "
    "ON CONFLICT (user_id) DO UPDATE SET leased = rate_windows.leased RETURNING ends_at, leased"
).columns(rate_windows.c.ends_at, rate_windows.c.leased)
_UPDATE = update(rate_windows).where(rate_windows.c.user_id == bindparam("user"))


@dataclass
class _Lease:
    ends_at: datetime = EPOCH
    held: int = 0
    # What the store had left when last asked. Within a window that only falls.
    left: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class RateLimit:
    """A user's minute starts with their first call. A limit of 0 is none."""

    def __init__(self, store: Store, per_minute: int) -> None:
        self._store = store
        self._limit = per_minute
        self._leases: dict[str, _Lease] = {}

    def charge(self, user_id: str, weight: int = 1) -> None:
        if not self._limit:
            return
        # A batch that outweighs the limit takes a whole minute's calls, rather than never being served.
        weight = min(max(weight, 1), self._limit)
        lease = self._leases.setdefault(user_id, _Lease())
        with lease.lock:
            if lease.ends_at <= now() or lease.held < weight <= lease.held + lease.left:
                self._renew(user_id, lease, weight)
            if lease.held < weight:
                raise self._refusal(lease)
            lease.held -= weight

    def is_leased(self, user_id: str) -> bool:
        """Whether the next call can be charged without a write to the store."""
        lease = self._leases.get(user_id)
        return not self._limit or bool(lease and lease.held and lease.ends_at > now() and not lease.lock.locked())

    def _renew(self, user_id: str, lease: _Lease, weight: int) -> None:
        with self._store.transaction() as connection:
            ends_at, leased = connection.execute(_LOCK, {"user": user_id}).one()
            if ends_at <= now():
                ends_at, leased = now() + WINDOW, 0
            held = lease.held if ends_at == lease.ends_at else 0
            left = max(self._limit - leased, 0)
            block = max(weight - held, left // BLOCK_SHARE) if weight <= held + left else 0
            connection.execute(_UPDATE, {"user": user_id, "ends_at": ends_at, "leased": leased + block})
        lease.ends_at, lease.held, lease.left = ends_at, held + block, left - block

    def _refusal(self, lease: _Lease) -> Refusal:
        wait = max(math.ceil((lease.ends_at - now()).total_seconds()), 1)
        hint = "Too many calls this minute. Wait retry_after_seconds, then send it again."
        return Refusal("rate_limited", hint, limit_per_minute=self._limit, retry_after_seconds=wait)
