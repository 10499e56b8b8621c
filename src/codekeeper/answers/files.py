"""A saved file as answers show it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

from codekeeper.answers.budget import Json, cut, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.paging import Item
from codekeeper.answers.request import Place, Request
from codekeeper.core.files import Labels
from codekeeper.core.records import File
from codekeeper.outline import Outliner
from codekeeper.text.content import Content
from codekeeper.text.markup.pages import PDF_TEXT

GET_FILE = "codekeeper_get_file"
SHED_HINT = (
    "The description was left out to make room. Read it with part=description, "
    "or shorten it with codekeeper_update_file_description."
)


def file_row(file: File) -> Json:
    row = {
        "id": file.id,
        "file_name": file.name,
        "language": file.language,
        "programming_language": file.language,
        **{label.name: getattr(file, label.name) for label in fields(Labels)},
        "tags": list(file.tags),
        "version": file.version,
        "file_size": file.size,
        "updated_at": timestamp(file.updated_at),
    }
    if file.media_type:
        row["media_type"] = file.media_type
    return row | {"deleted_at": timestamp(file.deleted_at)} if file.deleted_at else row


def file_meta(file: File) -> Json:
    meta = file_row(file)
    meta |= {"lines_count": file.lines, "created_at": timestamp(file.created_at), "content_sha256": file.sha256}
    if file.description and file.version >= file.described_at_version:
        meta["description_age_versions"] = file.version - file.described_at_version
    return meta


def leaner(meta: Json) -> Iterator[Json]:
    """Without the tags, then also without the description."""
    if meta.get("tags"):
        meta = meta | {"tags": [], "tags_truncated": True}
        yield meta
    if description := meta.get("description"):
        meta = {key: value for key, value in meta.items() if key != "description"}
        yield meta | {"description_bytes": len(description.encode())}


def leanest(meta: Json) -> Json:
    return [meta, *leaner(meta)][-1]


def identity(meta: Json) -> Json:
    return {key: meta[key] for key in ("id", "version", "content_sha256") if key in meta}


def file_item(request: Request, file: File, row: Json, place: Place) -> Item:
    """A row of a list of files. What it gives up is one read away."""

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, part="description")}
        yield from (form | rest for form in leaner(row))
        yield {"id": file.id, "file_name": file.name} | rest
        yield {"id": file.id} | rest

    return Item(row, place, smaller)


@dataclass(frozen=True)
class FileEnvelope:
    meta: Json

    def text(self, content: str, line_range: Json | None = None) -> Json:
        file = self.meta | {"code": content} | ({"range": line_range} if line_range else {})
        return {"found": True, "file": file} | self._hint()

    def view(self, status: str) -> Json:
        ok = {} if status == "query" else {"ok": True}
        return {"found": True} | ok | {"status": status, "file": self.meta} | self._hint()

    def too_large(self) -> Json:
        return {"file": self.meta}

    def _hint(self) -> Json:
        if "description_bytes" in self.meta:
            return {"hint": SHED_HINT}
        return {"hint": "The tags were left out to make room."} if "tags_truncated" in self.meta else {}


def file_document(file: File, content: Content, outliner: Outliner, note_count: int = 0) -> Document:
    """Make the document of a file. Of an attachment, `content` is the text that was read from it."""
    meta = file_meta(file) | {"lines_count": content.lines.count}
    if note_count:
        meta["note_count"] = note_count
    return _document(file, PDF_TEXT if file.media_type else file.name, content, meta, {"file_id": file.id}, outliner)


def description_document(file: File, outliner: Outliner) -> Document:
    """The description in place of the text, read as Markdown."""
    meta = {key: value for key, value in file_meta(file).items() if key != "description"}
    locator = {"file_id": file.id, "part": "description"}
    return _document(file, "description.md", Content(file.description), meta, locator, outliner)


def _document(file: File, name: str, content: Content, meta: Json, locator: Json, outliner: Outliner) -> Document:
    envelopes = [FileEnvelope(form) for form in (meta, *leaner(meta))]
    return Document(name, content, envelopes, FileEnvelope(identity(meta)), GET_FILE, locator, file.id, outliner)
