"""What is searched in one repository: the corpus of its blobs, and the files that recent searches chose."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass

from cachetools import LRUCache

from codekeeper.git import FilePattern, Snapshot, is_vendored
from codekeeper.refusal import Refusal
from codekeeper.search import Corpus, Loader, Selection
from codekeeper.text.decoding import decode, is_binary

SCOPES = 8


@dataclass(frozen=True)
class Scope:
    """Files by path, and their texts in the same order."""

    paths: list[str]
    blobs: list[bytes]
    selection: Selection


class RepoIndex:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._lock = threading.Lock()
        self._scopes: LRUCache[tuple[Hashable, ...], Scope] = LRUCache(SCOPES)

    def scope(self, snapshot: Snapshot, glob: str | None, include_vendored: bool) -> Scope:
        key = (snapshot.commit, snapshot.secret_patterns, glob, include_vendored)
        with self._lock:
            if known := self._scopes.get(key):
                return known
        pattern = FilePattern(glob) if glob else None
        entries = [
            entry
            for entry in snapshot.files()
            if entry.kind == "file"
            and (include_vendored or not is_vendored(entry.path))
            and (pattern is None or pattern.matches(entry.path))
        ]
        blobs = [bytes.fromhex(entry.id) for entry in entries]
        scope = Scope([entry.path for entry in entries], blobs, Selection(self._corpus, blobs))
        with self._lock:
            self._scopes[key] = scope
        return scope

    def compact(self, default: Snapshot) -> None:
        """Keeps the default branch, and whatever was searched since the last time."""
        with self._lock:
            recent = [blob for scope in self._scopes.values() for blob in scope.blobs]
            for key in [key for key in self._scopes if key[0] != default.commit]:
                del self._scopes[key]
        self._corpus.compact([*recent, *(bytes.fromhex(entry.id) for entry in default.files())])


def loader(snapshot: Snapshot) -> Loader:
    """A blob's text as `get_repo_file` shows it, so that a hit's line is that tool's line."""

    def load(key: bytes) -> bytes | None:
        try:
            data = snapshot.blob(key.hex())
        except Refusal:
            return None  # Too large to serve.
        if is_binary(data):
            return None
        return data if data.isascii() else decode(data, strict=False).text.encode()

    return load
