"""A file of a repository as answers show it."""

from dataclasses import dataclass
from typing import Any

from codekeeper.answers.budget import Json, size
from codekeeper.answers.document import Document
from codekeeper.answers.request import Request
from codekeeper.git import Entry, Snapshot
from codekeeper.git.paths import abbreviated
from codekeeper.text.content import Content, ContentCache
from codekeeper.text.decoding import Decoded, decode, is_binary

GET_REPO_FILE = "codekeeper_get_repo_file"
DOCS_GET_SECTION = "codekeeper_docs_get_section"
LOSSY_HINT = "Bytes that this encoding cannot read show as U+FFFD. Send the file's own as encoding, such as cp1255."

# A longer path or ref is not repeated in `next`: an abbreviation, or the commit, says as much.
ECHOED_BYTES = 256


class BlobText(Content):
    def __init__(self, decoded: Decoded) -> None:
        super().__init__(decoded.text)
        self.encoding = decoded.encoding
        self.lossy = decoded.lossy


def text_of(contents: ContentCache, snapshot: Snapshot, entry: Entry, encoding: str = "utf-8") -> BlobText | None:
    """None for a binary file. Cached, so that each further piece of a large file costs only that piece."""
    key = ("blob", entry.id, entry.kind, encoding)
    if isinstance(cached := contents.get(key), BlobText):
        return cached
    data = snapshot.read(entry)
    if is_binary(data, encoding):
        return None
    contents.put(key, text := BlobText(decode(data, encoding, strict=False)))
    return text


def short_path(path: str) -> str:
    if size(path) <= ECHOED_BYTES:
        return path
    return abbreviated("/".join(part for part in path.split("/") if part not in ("", ".")))


def short_ref(snapshot: Snapshot) -> str:
    return snapshot.ref if size(snapshot.ref) <= ECHOED_BYTES else snapshot.commit


def revision(snapshot: Snapshot) -> Json:
    return {"ref": short_ref(snapshot), "resolved_commit": snapshot.commit}


def repo_file_meta(snapshot: Snapshot, entry: Entry) -> Json:
    meta = {"path": entry.path} | revision(snapshot) | {"size": snapshot.size(entry)}
    return meta if entry.kind == "file" else meta | {"type": entry.kind}


@dataclass(frozen=True)
class RepoFileEnvelope:
    meta: Json
    lossy: bool
    is_published: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        return self.view("ok") | {"content": content} | ({"range": line_range} if line_range else {})

    def view(self, status: str) -> Json:
        return {"ok": True, "status": status, "file": self.meta} | _lossiness(self.lossy, LOSSY_HINT)

    def too_large(self) -> Json:
        return {"file": self.meta} | ({"read_with": DOCS_GET_SECTION} if self.is_published else {})


@dataclass(frozen=True)
class PageEnvelope:
    """That of a published page, whose keys are all at the top."""

    about: Json
    lossy: bool

    def text(self, content: str, line_range: Json | None = None) -> Json:
        return self.view("ok") | {"content": content, "range": line_range}

    def view(self, status: str) -> Json:
        return {"ok": True} | self.about | _lossiness(self.lossy, "Bytes that are not UTF-8 show as U+FFFD.")

    def too_large(self) -> Json:
        return self.about


class PageDocument(Document):
    def next(self, request: Request, **mode: Any) -> Json:
        """Its tool has no `toc`: that is what it answers when no other mode is sent."""
        return super().next(request, **mode | {"toc": None})


def _lossiness(lossy: bool, hint: str) -> Json:
    return {"lossy": True, "hint": hint} if lossy else {}
