"""Searches cover saved files, notes and the files of a repository. This module puts them behind one interface."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

from codekeeper import limits
from codekeeper.git import Snapshot, TreeEntry, lfs_size
from codekeeper.media import PDF_TEXT_VERSION, Decoder
from codekeeper.refusal import Refusal
from codekeeper.search.passages import digest
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import load_bytes, load_exact
from codekeeper.store.database import Reader
from codekeeper.text.decoding import decode, is_binary
from codekeeper.text.markup.pages import PDF_TEXT
from codekeeper.text.match.query import folded
from codekeeper.text.media import PDF

# Where a kind of document has its text: in the store, or in a commit.
Origin = TypeVar("Origin")


class StoredTexts(NamedTuple):
    """This is the origin of saved files and notes: a reader of the store, and the decoder that reads PDFs."""

    reader: Reader
    decoder: Decoder


class Searchable(ABC, Generic[Origin]):
    """A searchable document is one version of a text, with its labels."""

    @property
    @abstractmethod
    def id(self) -> int:
        """Return a number that stands for this text with these labels, for ever."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Return the name that a file pattern is matched against."""

    @abstractmethod
    def read(self, origin: Origin) -> bytes | None:
        """Return the text that searches see, as UTF-8, or None if it has been purged."""

    @property
    def own_name(self) -> str:
        """Return the name whose words count as the document's own."""
        return self.name

    @property
    def format_name(self) -> str:
        """Return a name whose suffix tells the format of the text."""
        return self.name

    @property
    def about(self) -> str:
        """Return what people have said about the document, such as a description."""
        return ""

    @property
    def age_rank(self) -> int:
        """Return a number that is higher for newer documents, which are indexed first."""
        return 0


class SavedDocument(Searchable[StoredTexts]):
    """A saved document is one that the store keeps, with versions."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """Return the key or id under which its versions are stored."""

    @property
    @abstractmethod
    def version(self) -> int:
        """Return the number of its version."""

    @property
    @abstractmethod
    def updated_at(self) -> datetime:
        """Return when its text or labels last changed."""


@dataclass(frozen=True)
class SavedFile(SavedDocument):
    """A saved file is searched by its text, name, description and tags. Of attachments, only a PDF has a text."""

    file: File
    # The key of its text in a corpus.
    blob: bytes
    folded_name: str
    # The name, the description and the tags.
    folded_labels: str

    @classmethod
    def of(cls, file: File) -> Self:
        """Make the document of a file."""
        blob = bytes.fromhex(file.sha256)
        if file.media_type:
            # The same bytes can be a text under one name and an attachment under another.
            blob = hashlib.sha256(blob + f"{file.media_type}{_extraction_version(file)}".encode()).digest()
        labels = "\n".join((file.name, *file.label_texts))
        return cls(file, blob, folded(file.name), folded(labels))

    def under(self, mount: str) -> Self:
        """Return the document as a guest names it. The mount stays out of its labels, or every name would match it."""
        if not mount:
            return self
        return replace(self, file=replace(self.file, name=mount + self.file.name))

    @cached_property
    def id(self) -> int:
        file = self.file
        return digest(file.key, file.sha256 + _extraction_version(file), file.name, *file.label_texts)

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def format_name(self) -> str:
        if self.file.media_type:
            return PDF_TEXT
        return self.file.name

    @property
    def about(self) -> str:
        return "\n".join(filter(None, self.file.label_texts))

    @property
    def age_rank(self) -> int:
        return self.file.last_event

    @property
    def subject(self) -> str:
        return self.file.key

    @property
    def version(self) -> int:
        return self.file.version

    @property
    def updated_at(self) -> datetime:
        return self.file.updated_at

    def read(self, origin: StoredTexts) -> bytes | None:
        """Return the file's text, a PDF's extracted text, or nothing for any other attachment."""
        file = self.file
        if file.media_type and file.media_type != PDF:
            return b""
        # Not through the store's cache, which may still hold a purged text, and which this would flood.
        data = load_exact(origin.reader, file.key, file.version, file.sha256)
        if data is None or not file.media_type:
            return data
        try:
            return origin.decoder.pdf_text(file.sha256, lambda: data).data
        except Refusal as refusal:
            # An index would keep the empty text.
            if refusal.details["reason"] == "busy":
                raise Refusal("timeout", "PDFs are being read for the search. Try again shortly.") from None
            return b""


@dataclass(frozen=True)
class SavedNote(SavedDocument):
    """A note is searched by its text and title. A file pattern selects it with the file that it is on."""

    note: Note

    @cached_property
    def id(self) -> int:
        return digest(self.note.id, self.note.sha256, self.about)

    @property
    def name(self) -> str:
        """Return the name of the file that the note is on, if it is on one."""
        return self.note.file_name or self.note.repo_path or ""

    @property
    def own_name(self) -> str:
        """Return nothing, since the name of its file says nothing about a note."""
        return ""

    @property
    def format_name(self) -> str:
        """Return a Markdown name, since every note is Markdown."""
        return "note.md"

    @property
    def about(self) -> str:
        return self.note.title or ""

    @property
    def age_rank(self) -> int:
        return self.note.number

    @property
    def subject(self) -> str:
        return self.note.id

    @property
    def version(self) -> int:
        return self.note.version

    @property
    def updated_at(self) -> datetime:
        return self.note.updated_at

    def read(self, origin: StoredTexts) -> bytes | None:
        return load_bytes(origin.reader, self.note.id, self.note.version)


@dataclass(frozen=True)
class RepoFile(Searchable[Snapshot]):
    """A repository's file is searched by its text and path. One that is binary or very large has no text."""

    entry: TreeEntry

    @property
    def id(self) -> int:
        return digest(self.entry.path, self.entry.id)

    @property
    def name(self) -> str:
        return self.entry.path

    @property
    def blob(self) -> bytes:
        """Return the key of its text in a corpus."""
        return bytes.fromhex(self.entry.id)

    def read(self, origin: Snapshot) -> bytes:
        if origin.size(self.entry) > limits.FILE_BYTES:
            return b""
        return blob_text(origin, self.blob) or b""


def blob_text(snapshot: Snapshot, blob: bytes) -> bytes | None:
    """Return a blob's text as `get_repo_file` shows it, so that a hit's line is that tool's line; None if binary."""
    try:
        data = snapshot.blob(blob.hex())
    except Refusal:
        return None  # It is too large to serve.
    if is_binary(data) or lfs_size(data) is not None:
        return None
    if data.isascii():
        return data
    return decode(data, strict=False).text.encode()


def _extraction_version(file: File) -> str:
    """Return what tells today's text of a PDF from one that an earlier release extracted and indexed."""
    if file.media_type == PDF:
        return f" {PDF_TEXT_VERSION}"
    return ""
