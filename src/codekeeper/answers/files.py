"""These functions show a saved file in answers, and leave out its labels where room is short."""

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
_LABELS = [label.name for label in fields(Labels)]


def file_row(file: File) -> Json:
    """Return a file as lists show it."""
    row = {
        "id": file.id,
        "file_name": file.name,
        "language": file.language,
        "programming_language": file.language,
        **{label: getattr(file, label) for label in _LABELS},
        "tags": list(file.tags),
        "version": file.version,
        "file_size": file.size,
        "updated_at": timestamp(file.updated_at),
    }
    if file.media_type:
        row["media_type"] = file.media_type
    if file.deleted_at:
        row["deleted_at"] = timestamp(file.deleted_at)
    return row


def file_meta(file: File) -> Json:
    """Return a file as a read or a write shows it: its row, with its hash, its line count and its age."""
    meta = file_row(file)
    meta |= {"lines_count": file.lines, "created_at": timestamp(file.created_at), "content_sha256": file.sha256}
    if file.description and file.version >= file.described_at_version:
        meta["description_age_versions"] = file.version - file.described_at_version
    return meta


def leaner(meta: Json) -> Iterator[Json]:
    """Yield ever smaller metadata: without the tags, then also without the description."""
    if meta.get("tags"):
        meta = meta | {"tags": [], "tags_truncated": True}
        yield meta
    description = meta.get("description")
    if description:
        meta = {key: value for key, value in meta.items() if key != "description"}
        yield meta | {"description_bytes": len(description.encode())}


def leanest(meta: Json) -> Json:
    """Return the metadata without its tags and its description."""
    return [meta, *leaner(meta)][-1]


def identity(meta: Json) -> Json:
    """Return only the id, version and hash of a file or a note."""
    return {key: meta[key] for key in ("id", "version", "content_sha256") if key in meta}


def file_item(request: Request, file: File, row: Json, place: Place) -> Item:
    """Return an item for a list of files. What its smaller forms give up is one read away."""

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, part="description")}
        yield from (form | rest for form in leaner(row))
        yield {"id": file.id, "file_name": file.name} | rest
        yield {"id": file.id} | rest

    return Item(row, place, smaller)


@dataclass(frozen=True)
class FileEnvelope:
    """This is the envelope of a saved file. Its text goes inside `file`, as `code`."""

    meta: Json

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """Return the file with its text, and with the range of lines if that is only a part."""
        file = self.meta | {"code": content}
        if line_range:
            file["range"] = line_range
        return {"found": True, "file": file} | self._hint()

    def view(self, status: str) -> Json:
        """Return the status and the file without its text. The answer to a query has no `ok`."""
        view: Json = {"found": True}
        if status != "query":
            view["ok"] = True
        return view | {"status": status, "file": self.meta} | self._hint()

    def too_large(self) -> Json:
        """Return the file without its text."""
        return {"file": self.meta}

    def _hint(self) -> Json:
        if "description_bytes" in self.meta:
            return {"hint": SHED_HINT}
        if "tags_truncated" in self.meta:
            return {"hint": "The tags were left out to make room."}
        return {}


def file_document(file: File, content: Content, outliner: Outliner, note_count: int = 0) -> Document:
    """Make the document of a file. Of an attachment, `content` is the text that was read from it."""
    meta = file_meta(file) | {"lines_count": content.line_count}
    if note_count:
        meta["note_count"] = note_count
    name = PDF_TEXT if file.media_type else file.name
    return _document(file, name, content, meta, {"file_id": file.id}, outliner)


def description_document(file: File, outliner: Outliner) -> Document:
    """Make a document of a file's description, which is read as Markdown."""
    meta = {key: value for key, value in file_meta(file).items() if key != "description"}
    locator = {"file_id": file.id, "part": "description"}
    return _document(file, "description.md", Content(file.description), meta, locator, outliner)


def _document(file: File, name: str, content: Content, meta: Json, locator: Json, outliner: Outliner) -> Document:
    envelopes = [FileEnvelope(form) for form in (meta, *leaner(meta))]
    return Document(name, content, envelopes, FileEnvelope(identity(meta)), GET_FILE, locator, file.id, outliner)
