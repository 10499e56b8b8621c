"""The search indexes that a process has open. A user or a repository has a corpus of its own, shared with no other."""

import hashlib
import shutil
import threading
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cachetools import LRUCache

from codekeeper import limits
from codekeeper.git import Snapshot, lfs_size
from codekeeper.media import Decoder
from codekeeper.refusal import Refusal
from codekeeper.search import Corpus, Loader, Selection
from codekeeper.search.pages import PageIndex
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.files import File, FileFilter, files_by_name, files_changed_after
from codekeeper.store.content.versions import load_bytes
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space
from codekeeper.text.decoding import decode, is_binary
from codekeeper.text.match.globs import FilePattern, is_vendored
from codekeeper.text.match.query import folded
from codekeeper.text.media import PDF

OPEN_INDEXES = 32

SCOPES = 8
# Within a user's folder.
PAGES = "pages"


@dataclass(frozen=True, slots=True)
class Indexed:
    file: File
    blob: bytes
    # Folded. The labels are the name, the description and the tags.
    name: str
    labels: str

    @classmethod
    def of(cls, file: File) -> Self:
        labels = folded("\n".join((file.name, file.description, *file.tags)))
        digest = bytes.fromhex(file.sha256)
        # The same bytes can be a text under one name and an attachment under another.
        blob = hashlib.sha256(digest + file.media_type.encode()).digest() if file.media_type else digest
        return cls(file, blob, folded(file.name), labels)


class FileSet:
    """Some files, and their texts in the same order."""

    def __init__(self, corpus: Corpus, entries: Iterable[Indexed]) -> None:
        self.corpus = corpus
        self.entries = list(entries)
        self.selection = Selection(corpus, [entry.blob for entry in self.entries])

    def loader(self, reader: Reader, decoder: Decoder) -> Loader:
        by_blob: dict[bytes, File] = {}

        def load(blob: bytes) -> bytes:
            if not by_blob:
                by_blob.update((entry.blob, entry.file) for entry in self.entries)
            if (text := searched_text(reader, decoder, by_blob[blob])) is None:
                raise KeyError(blob)
            return text

        return load


def searched_text(reader: Reader, decoder: Decoder, file: File) -> bytes | None:
    """What searches see of a file, or None if it was purged. Of attachments, only a sound PDF has any."""
    # Not through the cache, which may still hold a purged text, and which this would flood.
    if not file.media_type:
        return load_bytes(reader, file.key, file.version)
    if file.media_type != PDF:
        return b""
    if (data := load_bytes(reader, file.key, file.version)) is None:
        return None
    try:
        return decoder.pdf_text(file.sha256, lambda: data).data
    except Refusal as refusal:
        # An index would keep the empty text.
        if refusal.details["reason"] == "busy":
            raise Refusal("timeout", "PDFs are being read for the search. Try again shortly.") from None
        return b""


class FileIndex:
    def __init__(self, corpus: Corpus, pages: PageIndex) -> None:
        self.pages = pages
        self._corpus = corpus
        self._lock = threading.Lock()
        self._as_of: int | None = None
        self._entries: dict[str, Indexed] = {}
        self._files = FileSet(corpus, ())
        self._parts: LRUCache[Space, FileSet] = LRUCache(SCOPES)

    def current(self, reader: Reader) -> tuple[int, FileSet]:
        """The owner's last event, and the space's live files as of that or later. Costs a row unless one changed."""
        with self._lock:
            as_of, count = owner_totals(reader)
            if (as_of, count) != (self._as_of, len(self._entries)):
                self._follow(reader.unbounded(), as_of, count)
            return as_of, self._files if reader.space.is_whole else self._part(reader.space)

    def compact(self, reader: Reader) -> None:
        live = [entry.blob for entry in self.current(reader)[1].entries]
        self._corpus.compact(live)
        self.pages.compact(live)

    def _part(self, space: Space) -> FileSet:
        if space not in self._parts:
            held = (entry for entry in self._files.entries if entry.file.name.startswith(space.folders))
            # Words are not looked for in the mount, which every name would match.
            named = (replace(each, file=replace(each.file, name=space.mount + each.file.name)) for each in held)
            self._parts[space] = FileSet(self._corpus, named if space.mount else held)
        return self._parts[space]

    def _follow(self, reader: Reader, as_of: int, count: int) -> None:
        changed = self._as_of is not None and self._as_of < as_of and self._apply(reader, self._as_of)
        # The events tell nothing of a store that was restored from a backup, or of a file that was purged.
        is_off = len(self._entries) != count and owner_totals(reader) == (as_of, count)
        if self._as_of is None or as_of < self._as_of or is_off:
            self._entries = {file.key: Indexed.of(file) for file in files_by_name(reader, FileFilter())}
            changed = True
        if changed:
            self._files = FileSet(self._corpus, self._entries.values())
            self._parts.clear()
            self._corpus.compact_if_grown(entry.blob for entry in self._files.entries)
        self._as_of = as_of

    def _apply(self, reader: Reader, after_event: int) -> bool:
        changes = files_changed_after(reader, after_event)
        for file in changes:
            if file.deleted_at:
                self._entries.pop(file.key, None)
            else:
                self._entries[file.key] = Indexed.of(file)
        return bool(changes)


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
        key = (snapshot.key, glob, include_vendored)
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

    def prepare(self, snapshot: Snapshot) -> None:
        """Loads what a plain search reads, as far as time allows."""
        deadline = time.monotonic() + limits.PREPARE_SEARCH_SECONDS
        self.scope(snapshot, None, False).selection.load(blob_loader(snapshot), deadline)

    def compact(self, default: Snapshot) -> None:
        """Keeps the default branch, and whatever was searched since the last time."""
        with self._lock:
            recent = [blob for scope in self._scopes.values() for blob in scope.blobs]
            for key in [key for key in self._scopes if key[0] != default.key]:
                del self._scopes[key]
        self._corpus.compact([*recent, *(bytes.fromhex(entry.id) for entry in default.files())])


def blob_loader(snapshot: Snapshot) -> Loader:
    """A blob's text as `get_repo_file` shows it, so that a hit's line is that tool's line."""

    def load(key: bytes) -> bytes | None:
        try:
            data = snapshot.blob(key.hex())
        except Refusal:
            return None  # Too large to serve.
        if is_binary(data) or lfs_size(data) is not None:
            return None
        return data if data.isascii() else decode(data, strict=False).text.encode()

    return load


class Indexes:
    def __init__(self, folder: Path) -> None:
        self._user_folder, self._repo_folder = folder / "users", folder / "repos"
        self._lock = threading.Lock()
        self._users: LRUCache[str, FileIndex] = LRUCache(OPEN_INDEXES)
        self._repos: LRUCache[str, RepoIndex] = LRUCache(OPEN_INDEXES)

    def of_user(self, user_id: str) -> FileIndex:
        with self._lock:
            if user_id not in self._users:
                folder = self._user_folder / user_id
                self._users[user_id] = FileIndex(Corpus(folder), PageIndex(folder / PAGES))
            return self._users[user_id]

    def of_repo(self, repo_id: str) -> RepoIndex:
        with self._lock:
            return self._repos.setdefault(repo_id, RepoIndex(Corpus(self._repo_folder / repo_id)))

    def words_of_user(self, user_id: str) -> Path:
        """The folder of their word index."""
        return self._user_folder / user_id / "ranked"

    def words_of_repo(self, repo_id: str) -> Path:
        return self._repo_folder / repo_id / "ranked"

    def open_now(self) -> tuple[dict[str, FileIndex], dict[str, RepoIndex]]:
        with self._lock:
            return dict(self._users), dict(self._repos)

    def repo_ids(self) -> set[str]:
        """Of those that have an index here or on disk."""
        return {folder.name for folder in self._repo_folder.glob("*")} | set(self.open_now()[1])

    def drop_user(self, user_id: str, *, purge: int) -> None:
        """Empty their corpus and word index, unless another process on this host already did for that purge."""
        with self._lock:
            self._users.pop(user_id, None)
        folder = self._user_folder / user_id
        if not (done := folder / f"purge-{purge}").exists():
            Corpus(folder).clear()
            Corpus(folder / PAGES).clear()
            if (words := self.words_of_user(user_id)).exists():
                from codekeeper.search.word_index import WordIndex

                WordIndex(words).clear()
            for earlier in folder.glob("purge-*"):
                earlier.unlink(missing_ok=True)
            done.touch(mode=0o600)

    def drop_vectors(self) -> None:
        for folder in (self._user_folder, self._repo_folder):
            for path in folder.glob("*/ranked/*/vectors-*"):
                path.unlink(missing_ok=True)

    def drop_repo(self, repo_id: str) -> None:
        with self._lock:
            self._repos.pop(repo_id, None)
        shutil.rmtree(self._repo_folder / repo_id, ignore_errors=True)
