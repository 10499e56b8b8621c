"""Saved files and the primer as MCP resources, which a person picks in a client.

A read is a call of the tool that gives the same text, so it has that tool's rights, budget and usage record.
"""

from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from pydantic_core import from_json

from codekeeper.answers.attachments import Image
from codekeeper.answers.budget import Json, encode, most_that_fit, size
from codekeeper.core import files
from codekeeper.core.access import Actor, charge
from codekeeper.core.records import File
from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import is_markdown
from codekeeper.tools.files import get_file, get_primer
from codekeeper.tools.framework.dispatch import dispatch
from codekeeper.tools.framework.tool import Tool

PRIMER = "codekeeper://primer"
FILES = "codekeeper://files/"
FILE_TEMPLATE = FILES + "{+name}"

# A client fetches every page of the list as it starts, so there is one page. Completion finds the other files.
LISTED_FILES = 50
# The most that MCP allows.
COMPLETIONS = 100
# Room for the keys that the protocol puts round a result.
WRAPPING_BYTES = 400

_MARKDOWN = "text/markdown"
_PRIMER = {"uri": PRIMER, "name": "primer", "description": get_primer.description, "mimeType": _MARKDOWN}
_FILE = {"uriTemplate": FILE_TEMPLATE, "name": "file", "description": "A saved file, by any part of its name."}


@dataclass(frozen=True)
class Read:
    """A tool's answer, with the text taken out of it."""

    text: str | None
    facts: Json
    image: Image | None = None


def listed(actor: Actor) -> list[Json]:
    """The primer, and the latest files."""
    charge(actor)
    latest = files.latest(actor, LISTED_FILES).files if get_file.is_for(actor) else []
    rows = [_PRIMER, *map(_row, latest)]
    return rows[: most_that_fit(actor.budget - WRAPPING_BYTES, len(rows), lambda n: {"resources": rows[:n]})]


def templates(actor: Actor) -> list[Json]:
    return [_FILE] if get_file.is_for(actor) else []


def complete(actor: Actor, typed: str) -> Json:
    """Names of saved files."""
    charge(actor)
    names = files.names_like(actor, typed) if get_file.is_for(actor) else []
    count = most_that_fit(actor.budget - WRAPPING_BYTES, min(len(names), COMPLETIONS), lambda n: {"values": names[:n]})
    return {"values": names[:count], "total": len(names), "hasMore": count < len(names)}


def contents(actor: Actor, uri: str) -> list[Json]:
    """The text or the picture, and then what else the tool said: a file's version and hash, and any `next`."""
    actor = leaving_room(actor, 2 * size(uri))
    if uri == PRIMER:
        read, media_type = read_primer(actor), _MARKDOWN
    elif uri.startswith(FILES):
        name = unquote(uri.removeprefix(FILES))
        read, media_type = read_file(actor, name), _text_type(name)
    else:
        raise Refusal("not_found", f"The resources are {PRIMER} and {FILE_TEMPLATE}.")
    parts = []
    if read.text is not None:
        parts.append({"mimeType": media_type, "text": read.text})
    if read.image:
        parts.append({"mimeType": read.image.media_type, "blob": read.image.base64})
    if read.facts:
        parts.append({"mimeType": "application/json", "text": encode(read.facts).decode()})
    return [{"uri": uri} | part for part in parts]


def leaving_room(actor: Actor, room: int) -> Actor:
    """With a budget that leaves room for this much more. A third is enough for the longest name."""
    return replace(actor, max_bytes=actor.budget - min(room + WRAPPING_BYTES, actor.budget // 3))


def read_primer(actor: Actor) -> Read:
    answer = _call(actor, get_primer, {}).facts
    return Read(answer.pop("primer"), answer if "next" in answer else {})


def read_file(actor: Actor, name: str) -> Read:
    """As much of its text as fits."""
    read = _call(actor, get_file, {"file_name": name})
    if read.facts.get("found") is False:
        files.get(actor, name)  # Its refusal says why.
    if "next" in read.facts:
        read = _call(actor, get_file, read.facts["next"]["arguments"])
    return Read(read.facts.get("file", {}).pop("code", None), read.facts, read.image)


def _call(actor: Actor, tool: Tool, arguments: Json) -> Read:
    reply = dispatch(actor, tool, arguments)
    answer = from_json(reply.data)
    if "error" in answer and "next" not in answer:
        raise Refusal(answer["error"], answer["hint"])
    return Read(None, answer, reply.image)


def _row(file: File) -> Json:
    row = {"uri": FILES + quote(file.name), "name": file.name, "size": file.size}
    return row | {"mimeType": file.media_type or _text_type(file.name)}


def _text_type(name: str) -> str:
    return _MARKDOWN if is_markdown(name) else "text/plain"
