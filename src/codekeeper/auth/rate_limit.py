"""This module limits how often each user may call over HTTP, on all instances together."""

import math

from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.database import KeyedLock, Store
from codekeeper.store.identity.rates import Lease, RateWindows


class RateLimit:
    """This limits each user's calls in a minute, which starts with their first call. A limit of 0 is none.

    A process leases calls from the store several at a time, so most calls are charged in memory.
    """

    def __init__(self, store: Store, per_minute: int) -> None:
        self._windows = RateWindows(store)
        self._limit = per_minute
        self._leases: dict[str, Lease] = {}
        self._turns = KeyedLock()

    def close(self) -> None:
        """Close the file in which SQLite's leases are kept."""
        self._windows.close()

    def charge(self, user_id: str, weight: int = 1) -> None:
        """Count a call, or a batch of `weight` calls, or refuse with `rate_limited`."""
        if not self._limit:
            return
        # A batch that outweighs the limit takes a whole minute's calls, rather than never being served.
        weight = min(max(weight, 1), self._limit)
        with self._turns[user_id]:
            lease = self._leases.pop(user_id, Lease())
            try:
                can_get_enough = lease.held < weight <= lease.held + lease.left
                if lease.ends_at <= now() or can_get_enough:
                    lease = self._windows.renewed(user_id, lease, needed=weight, limit=self._limit)
                if lease.held < weight:
                    wait = max(math.ceil((lease.ends_at - now()).total_seconds()), 1)
                    hint = "Too many calls this minute. Wait retry_after_seconds, then send it again."
                    raise Refusal("rate_limited", hint, limit_per_minute=self._limit, retry_after_seconds=wait)
                lease = Lease(lease.ends_at, lease.held - weight, lease.left)
            finally:
                self._leases[user_id] = lease

    def is_leased(self, user_id: str) -> bool:
        """Tell whether the user's next call can be charged without asking the store."""
        if not self._limit:
            return True
        # A lease that is being renewed is not in the table.
        lease = self._leases.get(user_id)
        return lease is not None and lease.held > 0 and lease.ends_at > now()
