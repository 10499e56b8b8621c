"""Taking purged text out of this host's caches. Servers follow the store, so a purge on any host reaches them all."""

from codekeeper.services.runtime import Runtime
from codekeeper.store.purging import last_purges


class Forgetting:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._followed: dict[str, int] = {}

    def follow_purges(self) -> None:
        with self._runtime.store.connect() as connection:
            purges = last_purges(connection)
        for user_id, number in purges.items() - self._followed.items():
            self._runtime.store.contents.clear()
            self._runtime.outliner.forget()
            self._runtime.indexes.drop_user(user_id, purge=number)
        self._followed = purges
