"""A plain read of an attachment says what it is, and for a picture also shows the picture."""

import base64
from dataclasses import dataclass

from codekeeper.answers.budget import Json, first_fitting, size
from codekeeper.answers.files import FileEnvelope, file_document, file_meta, identity, leaner
from codekeeper.answers.request import Request
from codekeeper.core import attachments
from codekeeper.core.actors import Actor
from codekeeper.core.records import File
from codekeeper.refusal import Refusal
from codekeeper.text.markup.pages import NO_TEXT_WARNING
from codekeeper.text.media import PDF, is_picture

# Room for the keys that give a picture's sizes.
SIZES_BYTES = 120


@dataclass(frozen=True)
class Image:
    """An image is sent as a block after its answer. The two share one budget."""

    media_type: str
    base64: str


def attachment_answer(actor: Actor, file: File, request: Request, *, with_image: bool) -> tuple[Json, Image | None]:
    """Describe an attachment, and return the image to send with that, if any. One that is unreadable gets a warning."""
    try:
        if file.media_type == PDF:
            return _pdf(actor, file, request), None
        if not is_picture(file.media_type):
            hint = "Its bytes are at GET /api/agent/download, or `codekeeper cat`."
            return _about(file, request, {"hint": hint}), None
        if not with_image:
            return _about(file, request, {"hint": "codekeeper_get_file shows the picture."}), None
        return _picture(actor, file, request)
    except Refusal as refusal:
        if refusal.code != "unreadable":
            raise
        return _about(file, request, {"warning": refusal.hint} | refusal.details), None


def _about(file: File, request: Request, facts: Json) -> Json:
    """Return the file's metadata, in at most a third of the budget, followed by `facts`."""
    meta = file_meta(file)
    forms = (meta, *leaner(meta), identity(meta) | {"media_type": file.media_type})
    return first_fitting(request.budget // 3, (FileEnvelope(form).view("attachment") for form in forms)) | facts


def _picture(actor: Actor, file: File, request: Request) -> tuple[Json, Image]:
    answer = _about(file, request, {})
    room = request.budget - size(answer) - SIZES_BYTES
    # Base64 spells three bytes in four characters.
    picture = attachments.picture(actor, file, room // 4 * 3)
    answer |= {"width": picture.original_width, "height": picture.original_height}
    if (picture.width, picture.height) != (picture.original_width, picture.original_height):
        answer["scaled_to"] = [picture.width, picture.height]
    return answer, Image(picture.media_type, base64.b64encode(picture.data).decode())


def _pdf(actor: Actor, file: File, request: Request) -> Json:
    content = attachments.text(actor, file)
    document = file_document(file, content, actor.runtime.outliner)
    facts: Json = {"page_count": len(document.sections)}
    if content.text.isspace():
        return _about(file, request, facts | {"warning": NO_TEXT_WARNING})
    facts["hint"] = 'Read its text with query, lines or section="Page 1", or follow next for all of it.'
    answer = _about(file, request, facts | {"next": document.next(request, lines=[1, content.line_count])})
    if "lines_count" in answer["file"]:
        answer["file"]["lines_count"] = content.line_count
    return answer
