"""A folder that caches the text of unique blobs, shared by threads and processes."""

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
"""The content of a key. None means that it is never to be searched, and KeyError that it has gone for now."""

MIN_WASTE_BYTES = 4 * MIB


class Corpus:
    """Keep one for each folder for as long as the process lives: opening it reads and verifies the whole file.

    A key is up to 255 bytes that name one content for ever. Readers take no file lock: writers only append, or put a
    new file in the old one's place.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / "corpus"
        self._pack = Pack()
        self._reading = Lock()
        self._reviewed_size = 0

    def current(self) -> Pack:
        """The file as it is now."""
        with self._reading:
            try:
                with self._path.open("rb", buffering=0) as file:
                    while not self._pack.follow(file.fileno()):
                        self._pack = Pack()
            except FileNotFoundError:
                self._pack = Pack()
            return self._pack

    def fill(self, keys: Iterable[bytes], load: Loader, deadline: float) -> set[bytes]:
        """Add those of the keys that are missing, until the deadline. Returns the ones that have gone."""
        gone: set[bytes] = set()
        # Loading under the lock keeps a text that was read before a purge from arriving after it.
        with _or_unavailable(), suppress(TimeoutError), self._writing(max(deadline - time.monotonic(), 0)):
            known = self.current().blobs
            for batch in batches(_loaded((key for key in keys if key not in known), load, gone, deadline)):
                self._append(batch)
        return gone

    def compact_if_grown(self, live: Iterable[bytes]) -> None:
        """`compact`, once the file has doubled since that was last considered. Cheap enough for every search."""
        if self.current().end >= 2 * self._reviewed_size + MIN_WASTE_BYTES:
            # The search can do without it: another process is writing, or the disk is full.
            with suppress(Refusal):
                self.compact(live, wait=0)

    def compact(self, live: Iterable[bytes], *, wait: float = -1) -> bool:
        """Drop every other key, if that frees a third of the file. Deciding takes one look-up for each key."""
        pack, keep = self.current(), set(live)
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
    def _writing(self, timeout: float = -1) -> Iterator[None]:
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
        with open(self._path, "ab", opener=_private) as file:
            file.write(data)

    def _rewrite(self, keep: Callable[[bytes], bool]) -> None:
        pack = self.current()
        blobs = pack.blobs.copy()
        items = ((key, bytes(pack.view[blob.start : blob.end])) for key, blob in blobs.items() if keep(key))
        new, seed = self._folder / f"{os.urandom(8).hex()}.new", FORMAT
        try:
            with open(new, "xb", opener=_private) as file:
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
    try:
        yield
    except OSError as error:
        hint = f"The search cache could not be written ({error.strerror}). Read files directly, or try again later."
        raise Refusal("storage_unavailable", hint) from error


def _when_closed(change: Callable[[], object]) -> None:
    """Windows refuses to replace or delete a file for the moment that a reader has it open."""
    for _ in range(100):
        with suppress(PermissionError):
            change()
            return
        time.sleep(0.02)
    change()


def _loaded(keys: Iterable[bytes], load: Loader, gone: set[bytes], deadline: float) -> Iterator[Item]:
    for key in keys:
        if time.monotonic() >= deadline:
            return
        try:
            yield key, repaired(load(key) or b"")
        except KeyError:
            gone.add(key)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
