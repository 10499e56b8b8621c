"""A corpus is a folder that caches texts for exact search, each one once. Threads and processes share it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.search.pack import FORMAT, Item, Pack, batches, encode
from codekeeper.text.match.query import repaired

Loader = Callable[[bytes], bytes | None]
"""A loader returns a key's text, or None if it is never to be searched. KeyError means that it has gone for now."""

# Compacting is not worth it for less than this.
MIN_WASTE_BYTES = 4 * MIB
# To a file lock, this timeout means none.
_WAIT_FOR_EVER = -1


class Corpus:
    """A corpus maps keys to texts, which lie in one file. A key is up to 255 bytes that name one text for ever.

    Keep one for each folder for as long as the process lives: opening it reads and verifies the whole file. Readers
    take no file lock, since writers only append, or put a new file in the old one's place.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / "corpus"
        self._pack = Pack()
        self._reading = Lock()
        self._reviewed_size = 0

    def current(self) -> Pack:
        """Return the file's contents, after reading whatever any process has added since the last call."""
        with self._reading:
            try:
                with self._path.open("rb", buffering=0) as file:
                    while not self._pack.follow(file.fileno()):
                        self._pack = Pack()
            except FileNotFoundError:
                self._pack = Pack()
            return self._pack

    def fill(self, keys: Iterable[bytes], load: Loader, deadline: float) -> set[bytes]:
        """Load and add the texts that are missing, until the deadline. Return the keys whose texts have gone."""
        gone: set[bytes] = set()
        seconds_left = max(deadline - time.monotonic(), 0)
        # Loading under the lock keeps a text that was read before a purge from arriving after it.
        with _or_unavailable(), suppress(TimeoutError), self._writing(seconds_left):
            known = self.current().blobs
            missing = (key for key in keys if key not in known)
            for batch in batches(_loaded(missing, load, gone, deadline)):
                self._append(batch)
        return gone

    def compact_if_grown(self, live: Iterable[bytes]) -> None:
        """Compact the file if it has doubled since that was last considered. This is cheap enough for every search."""
        if self.current().end >= 2 * self._reviewed_size + MIN_WASTE_BYTES:
            # The search can do without it: another process is writing, or the disk is full.
            with suppress(Refusal):
                self.compact(live, wait=0)

    def compact(self, live: Iterable[bytes], *, wait: float = _WAIT_FOR_EVER) -> bool:
        """Drop all keys but the live ones if that frees a third of the file, and return whether it did.

        Deciding takes one look-up for each key. `wait` is how many seconds to wait for another writer.
        """
        pack = self.current()
        keep = set(live)
        self._reviewed_size = pack.end
        sizes = {key: blob.stop - blob.start + len(key) for key, blob in pack.blobs.copy().items()}
        waste = sum(size for key, size in sizes.items() if key not in keep)
        if waste < max(sum(sizes.values()) // 3, MIN_WASTE_BYTES):
            return False
        with _or_unavailable(), self._writing(wait):
            self._rewrite(keep.__contains__)
        self._reviewed_size = self._pack.end
        return True

    def clear(self) -> None:
        """Remove every text from the folder. Searches fill it again with what their loaders still have."""
        with self._writing():
            _when_closed(lambda: self._path.unlink(missing_ok=True))

    @contextmanager
    def _writing(self, timeout: float = _WAIT_FOR_EVER) -> Iterator[None]:
        """Hold the writers' lock, and delete the copies that a crashed writer has left."""
        from filelock import FileLock

        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._folder / "lock", timeout=timeout, mode=0o600, poll_interval=0.005):
            for abandoned in self._folder.glob("*.new"):
                abandoned.unlink(missing_ok=True)
            # If the folder is deleted meanwhile there is nothing left to do: searches fill it again.
            try:
                yield
            except FileNotFoundError as error:
                if Path(error.filename or "").parent != self._folder:
                    raise

    def _append(self, batch: list[Item]) -> None:
        if self.current().is_torn:
            # Never truncate: another process may have those pages mapped.
            self._rewrite(lambda key: True)
        data, _ = encode(batch, self.current().checksum)
        with open(self._path, "ab", opener=_open_for_owner_only) as file:
            file.write(data)

    def _rewrite(self, keep: Callable[[bytes], bool]) -> None:
        """Replace the file by a copy that has only the keys to keep."""
        pack = self.current()
        blobs = pack.blobs.copy()
        items = ((key, pack.text(blob)) for key, blob in blobs.items() if keep(key))
        new = self._folder / f"{os.urandom(8).hex()}.new"
        seed = FORMAT
        try:
            with open(new, "xb", opener=_open_for_owner_only) as file:
                for batch in batches(items):
                    data, seed = encode(batch, seed)
                    file.write(data)
            _when_closed(lambda: new.replace(self._path))
        finally:
            # A copy that did not fit would hold the last room on the disk, which the store needs.
            new.unlink(missing_ok=True)
        self.current()


@contextmanager
def _or_unavailable() -> Iterator[None]:
    """Turn an error of the disk into a refusal."""
    try:
        yield
    except OSError as error:
        hint = f"The search cache could not be written ({error.strerror}). Read files directly, or try again later."
        raise Refusal("storage_unavailable", hint) from error


def _when_closed(change: Callable[[], object]) -> None:
    """Replace or delete a file, retrying for two seconds: Windows refuses while a reader has it open."""
    for _ in range(100):
        with suppress(PermissionError):
            change()
            return
        time.sleep(0.02)
    change()


def _loaded(keys: Iterable[bytes], load: Loader, gone: set[bytes], deadline: float) -> Iterator[Item]:
    """Yield each key with its text until the deadline, and add to `gone` the keys whose texts have gone."""
    for key in keys:
        if time.monotonic() >= deadline:
            return
        try:
            yield key, repaired(load(key) or b"")
        except KeyError:
            gone.add(key)


def _open_for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
