"""Saved files and the primer as MCP resources, which a person picks in a client.

A read is a call of the tool that gives the same text, so it has that tool's rights, budget and usage record.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import quote, unquote

from pydantic_core import from_json

from codekeeper.answers.attachments import Image
from codekeeper.answers.budget import Json, encode, most_that_fit, size
from codekeeper.core import files, linked, listings
from codekeeper.core.actors import Actor, charge
from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import is_markdown
from codekeeper.tools.files import get_file, get_primer
from codekeeper.tools.framework.dispatch import dispatch
from codekeeper.tools.framework.tool import Tool

T = TypeVar("T")

PRIMER = "codekeeper://primer"
FILES = "codekeeper://files/"
FILE_TEMPLATE = FILES + "{+name}"

# Clients attach only a file that is listed, but they fetch every page as they start. So there is one long page.
LISTED_FILES = 1_000
# The most that MCP allows.
COMPLETIONS = 100
# Room for the keys that the protocol puts round a result.
WRAPPING_BYTES = 500

_MARKDOWN = "text/markdown"
_PRIMER = {"uri": PRIMER, "name": "primer", "description": get_primer.description, "mimeType": _MARKDOWN}
_FILE = {"uriTemplate": FILE_TEMPLATE, "name": "file", "description": "A saved file, by any part of its name."}


@dataclass(frozen=True)
class ResourceText:
    """A tool's answer, with the text taken out of it."""

    text: str | None
    facts: Json
    image: Image | None = None

    @property
    def as_text(self) -> str:
        return "\n\n".join(filter(None, [self.text, encode(self.facts).decode() if self.facts else None]))


def listed(actor: Actor) -> list[Json]:
    """The primer, and the latest files."""
    charge(actor)
    linked.catch_up(actor.runtime)
    names = listings.latest_names(actor, LISTED_FILES) if get_file.is_for(actor) else []
    return _fitting(actor, [_PRIMER, *({"uri": FILES + escaped(name), "name": name} for name in names)])


def templates(actor: Actor) -> list[Json]:
    return [_FILE] if get_file.is_for(actor) else []


def complete(actor: Actor, typed: str, spelt: Callable[[str], str] = str) -> Json:
    """Names of saved files."""
    charge(actor)
    linked.catch_up(actor.runtime)
    names = listings.names_like(actor, typed) if get_file.is_for(actor) else []
    values = _fitting(actor, list(map(spelt, names[:COMPLETIONS])))
    return {"values": values, "total": len(names), "hasMore": len(values) < len(names)}


def complete_template(actor: Actor, typed: str) -> Json:
    """Clients put a value into the template as it is, and compare the result with the listed addresses."""
    return complete(actor, unquote(typed), escaped)


def escaped(name: str) -> str:
    """Letters of any script stay, as in an IRI: a person and a model both read the address."""
    return re.sub(r"[^\w/.~-]+", lambda found: quote(found[0]), name)


def contents(actor: Actor, uri: str) -> list[Json]:
    """The text or the picture, and then what else the tool said: a file's version and hash, and any `next`."""
    actor = leaving_room(actor, 3 * size(uri))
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
        # Claude Code tells the model that a resource is whole.
        hint = {"hint": "That text is only the start. Follow next for the rest."} if "next" in read.facts else {}
        parts.append({"mimeType": "application/json", "text": encode(read.facts | hint).decode()})
    return [{"uri": uri} | part for part in parts]


def leaving_room(actor: Actor, room: int) -> Actor:
    """With a budget that leaves room for this much more. A third is enough for the longest name."""
    return replace(actor, max_bytes=actor.budget - min(room + WRAPPING_BYTES, actor.budget // 3))


def read_primer(actor: Actor) -> ResourceText:
    answer = _call(actor, get_primer, {}).facts
    return ResourceText(answer.pop("primer"), answer if "next" in answer else {})


def read_file(actor: Actor, name: str) -> ResourceText:
    """As much of its text as fits."""
    read = _call(actor, get_file, {"file_name": name})
    if read.facts.get("found") is False:
        files.get(actor, name)  # Its refusal says why.
    if "next" in read.facts:
        read = _call(actor, get_file, read.facts["next"]["arguments"])
    file = read.facts.setdefault("file", {})
    file.setdefault("file_name", name)
    return ResourceText(file.pop("code", None), read.facts, read.image)


def _call(actor: Actor, tool: Tool, arguments: Json) -> ResourceText:
    reply = dispatch(actor, tool, arguments)
    answer = from_json(reply.data)
    if "error" in answer and "next" not in answer:
        raise Refusal(answer["error"], answer["hint"])
    return ResourceText(None, answer, reply.image)


def _fitting(actor: Actor, rows: list[T]) -> list[T]:
    return rows[: most_that_fit(actor.budget - WRAPPING_BYTES, len(rows), lambda count: {"": rows[:count]})]


def _text_type(name: str) -> str:
    return _MARKDOWN if is_markdown(name) else "text/plain"
