"""The queues in which a write waits within its process. They save wasted work and memory; they never make it safe."""

from collections.abc import Iterable
from contextlib import ExitStack

from codekeeper.core.runtime import Runtime
from codekeeper.store.spaces import Space


class WriteQueues:
    """A write keeps its places until `held` is closed, however often it is planned."""

    def __init__(self, runtime: Runtime, held: ExitStack) -> None:
        self._runtime = runtime
        self._held = held
        self._has_turns = False
        self._has_room = False

    def take_turns(self, files: Iterable[tuple[Space, str]]) -> None:
        """Wait until no other write is at these files. They are taken once and in one order, so none can deadlock."""
        if self._has_turns or self._has_room:
            return
        self._has_turns = True
        for key in sorted({f"{space.owner_id}/{space.stored(name)}" for space, name in files}):
            self._held.enter_context(self._runtime.file_turns[key])

    def wait_for_room(self) -> None:
        """Wait until the process may work on one more large text."""
        if not self._has_room:
            self._held.enter_context(self._runtime.large_writes)
            self._has_room = True
