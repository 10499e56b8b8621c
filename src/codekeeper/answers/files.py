"""A saved file as answers show it, and the primer, which lists the latest."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields

from codekeeper import limits
from codekeeper.answers.budget import Json, cut, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.paging import Item
from codekeeper.answers.request import Place, Request
from codekeeper.core import accounts, linked, listings, shares
from codekeeper.core.access import Actor
from codekeeper.core.files import Labels
from codekeeper.core.records import File
from codekeeper.outline import Outliner
from codekeeper.text.content import Content
from codekeeper.text.markup.pages import PDF_TEXT
from codekeeper.text.names import as_label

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


def file_document(file: File, content: Content, outliner: Outliner) -> Document:
    """Of an attachment, `content` is the text that was read from it."""
    meta = file_meta(file) | {"lines_count": content.lines.count}
    return _document(file, PDF_TEXT if file.media_type else file.name, content, meta, {"file_id": file.id}, outliner)


def description_document(file: File, outliner: Outliner) -> Document:
    """The description in place of the text, read as Markdown."""
    meta = {key: value for key, value in file_meta(file).items() if key != "description"}
    locator = {"file_id": file.id, "part": "description"}
    return _document(file, "description.md", Content(file.description), meta, locator, outliner)


def _document(file: File, name: str, content: Content, meta: Json, locator: Json, outliner: Outliner) -> Document:
    envelopes = [FileEnvelope(form) for form in (meta, *leaner(meta))]
    return Document(name, content, envelopes, FileEnvelope(identity(meta)), GET_FILE, locator, file.id, outliner)


LATEST_FILES = 20
DESCRIPTION_CHARS = 120


def primer_for(actor: Actor) -> str:
    """The instructions always fit whole; files follow for as long as they do."""
    instructions = accounts.instructions(actor)
    latest = listings.latest(actor, LATEST_FILES)
    text = "# CodeKeeper\n\n"
    if instructions:
        text += f"## Standing instructions\n\n{instructions}\n\n"
    if actor.confinement:
        text += f"This connection reaches only {actor.confinement}.\n\n"
    text += _linked_folders(actor, limits.PRIMER_BYTES - len(text.encode()))
    text += _shared_folders(actor, limits.PRIMER_BYTES - len(text.encode()))
    if not latest.total:
        return text + "No files are saved yet. codekeeper_save_file saves one.\n"
    text += f"## Latest files\n\nOf {latest.total} in all. Read one with codekeeper_get_file.\n\n"
    for file in latest.files:
        longer = text + _line(file)
        if len(longer.encode()) > limits.PRIMER_BYTES:
            break
        text = longer
    return text


def _linked_folders(actor: Actor, room: int) -> str:
    """Say what is wrong with any linked folder, and to a caller on this machine where each one is."""
    lines = [linked.warning_for(actor)]
    for link in linked.links_in_sight(actor):
        path = as_label(os.fsencode(link.path).decode(errors="replace"), limits.NAME_BYTES)
        lines.append(f"- {link.prefix or 'The store'} is kept the same as {path} on this machine.")
    heading = "## Linked folders\n\n"
    text = ""
    for line in filter(None, lines):
        if len(f"{heading}{text}{line}".encode()) < room // 2:
            text += f"{line}\n"
    return text and f"{heading}{text}\n"


def _shared_folders(actor: Actor, room: int) -> str:
    if not (folders := shares.received(actor)):
        return ""
    text = "## Shared with you\n\nLists and searches include these folders.\n\n"
    for folder, can_write in folders.items():
        longer = f"{text}- {folder}{'' if can_write else ' (read only)'}\n"
        if len(longer.encode()) > room // 2:
            break
        text = longer
    return text + "\n"


def _line(file: File) -> str:
    line = f"- {file.name} (version {file.version}, {file.size} bytes, {file.updated_at:%Y-%m-%d %H:%M} UTC)"
    description = as_label(" ".join(file.description[:DESCRIPTION_CHARS].split()), DESCRIPTION_CHARS)
    return f"{line}: {description}\n" if description else f"{line}\n"
