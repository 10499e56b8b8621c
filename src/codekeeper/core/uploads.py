"""This module takes files that are sent over HTTP: from a browser, or by an agent ahead of the call that saves them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from codekeeper import limits
from codekeeper.core import files
from codekeeper.core.access import writing
from codekeeper.core.actors import Actor
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.bookkeeping import SpentUpload
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.plan import Plan
from codekeeper.core.links import LinkView
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.content.requests import find_upload, insert_upload
from codekeeper.store.spaces import Space
from codekeeper.text.ingest import Body, ingest, ingest_piped
from codekeeper.text.links.spelling import markdown_address, place_of
from codekeeper.text.names import as_id, clean_name


@dataclass(frozen=True)
class Upload:
    """This names what `upload` took earlier."""

    id: str


def upload(actor: Actor, data: bytes) -> tuple[Upload, str]:
    """Keep bytes for a few minutes, so that they need not pass through a model to be saved.

    Also return the hash that a file made of them will have.
    """
    if not data:
        raise Refusal("empty_content", "Send the text as the body of the request.")
    sha256 = _checked(data).content.sha256
    with writing(actor, Space(actor.user.id, (), ())) as writer:
        upload_id = insert_upload(writer, data)
    if upload_id is None:
        hint = "Save one of the waiting uploads first, or let it expire."
        raise Refusal("too_many_uploads", hint, max=limits.UPLOADS_PER_USER)
    return Upload(upload_id), sha256


def spend(plan: Plan, waiting: Upload, name: str) -> Body:
    """Return what an upload holds, to be saved under that name. It is used up if the plan is committed."""
    data = None
    if as_id(waiting.id):
        data = find_upload(plan.reader(name), plan.actor.user.id, waiting.id)
    if data is None:
        raise Refusal("upload_not_found", "That upload is unknown, used or expired.", "upload")
    plan.keep(SpentUpload(waiting.id), name)
    return ingest_piped(name, data)


@operation
def save_sent(plan: Plan, sent: Sequence[tuple[str, bytes]], encoding: str, *, may_replace: bool) -> list[File]:
    """Store named files as an import would: all of them, or none. A refusal has the `file_index`."""
    plan.open(*(name for name, _ in sent))
    stored = []
    for index, (name, data) in enumerate(sent):
        with file_steps.blaming_file(index, ""):
            body = ingest(name, data, encoding)
            file = plan.find(name) if may_replace else None
            if file:
                saved = file_steps.overwrite(plan, file, body)
            else:
                saved = file_steps.create(plan, name, body)
            stored.append(saved.file)
    return stored


@operation
def attach(plan: Plan, page: str, name: str, data: bytes) -> tuple[File, bool]:
    """Store a file in `attachments/` beside a page, and tell whether it is new there.

    A name that holds other bytes gets a part of their hash.
    """
    usual = PurePosixPath(clean_name(page)).parent / "attachments" / clean_name(name.rpartition("/")[2])
    body = ingest(usual.name, data)
    sha256 = body.content.sha256
    distinct = usual.with_stem(f"{usual.stem}-{sha256[:8]}")
    plan.open(str(usual), str(distinct))
    holders = [plan.find(str(usual)), plan.find(str(distinct))]
    for file in holders:
        if file and file.sha256 == sha256:
            return file, False
    is_usual_taken = holders[0] is not None
    path = distinct if is_usual_taken else usual
    return file_steps.create(plan, str(path), body).file, True


def bring_attachments(plan: Plan, page: str, text: str, attached: Mapping[str, bool]) -> str:
    """Put beside a new page what was attached while it had another folder, and return its text with links to that.

    `attached` has the keys of those files, each with whether it was stored for this page and so may leave its place.
    """
    page = clean_name(page)
    plan.open(page)
    for key, was_new in attached.items():
        old = files.by_key(plan.actor, key)
        if old is None or old.deleted_at:
            continue
        old_path = f"attachments/{PurePosixPath(old.name).name}"
        old_address = markdown_address("", old_path)
        if old.name == place_of(page, old_path) or old_address not in text:
            continue
        new, _ = attach(plan, page, old.name, files.download(plan.actor, old))
        text = text.replace(old_address, markdown_address(page, new.name))
        view = LinkView(plan.actor, plan.reader(old.name), limits.BULK_SECONDS)
        if was_new and not any(view.graph.into(view.space.stored(old.name), view.source)):
            file_steps.trash(plan, old)
    return text


def _checked(data: bytes) -> Body:
    """Refuse now what could not be saved later, in the terms of the route."""
    # The name is not known yet, and a PDF that is all ASCII is told by its name.
    name = "upload.pdf" if data.startswith(b"%PDF-") else "upload"
    try:
        return ingest_piped(name, data)
    except Refusal as refusal:
        if refusal.code == "undecodable":
            raise Refusal("invalid_utf8", f"{refusal.hint} Convert it to UTF-8 first.", **refusal.details) from None
        if refusal.code == "code_too_large":
            most = refusal.details["max"]
            raise Refusal("body_too_large", f"A text holds at most {most // limits.MIB} MiB.", max_bytes=most) from None
        raise
