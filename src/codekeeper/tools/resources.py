"""This module offers saved files and the primer as MCP resources, which a person picks in a client.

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
    """This is a tool's answer in two parts: the text that it read, and the rest of its keys as `facts`."""

    text: str | None
    facts: Json
    image: Image | None = None

    @property
    def as_text(self) -> str:
        """Return the text, and below it the facts as JSON."""
        parts = []
        if self.text:
            parts.append(self.text)
        if self.facts:
            parts.append(encode(self.facts).decode())
        return "\n\n".join(parts)


def listed(actor: Actor) -> list[Json]:
    """Return the entries of `resources/list`: the primer, and the latest files."""
    charge(actor)
    linked.catch_up(actor.runtime)
    names = []
    if get_file.is_for(actor):
        names = listings.latest_names(actor, LISTED_FILES)
    return _fitting(actor, [_PRIMER, *({"uri": FILES + escaped(name), "name": name} for name in names)])


def templates(actor: Actor) -> list[Json]:
    """Return the template of a saved file's address, if the actor may read files."""
    return [_FILE] if get_file.is_for(actor) else []


def complete(actor: Actor, typed: str, spelt: Callable[[str], str] = str) -> Json:
    """Return the names of saved files that are like what was typed, each written by `spelt`."""
    charge(actor)
    linked.catch_up(actor.runtime)
    names = []
    if get_file.is_for(actor):
        names = listings.names_like(actor, typed)
    values = _fitting(actor, list(map(spelt, names[:COMPLETIONS])))
    return {"values": values, "total": len(names), "hasMore": len(values) < len(names)}


def complete_template(actor: Actor, typed: str) -> Json:
    """Complete a name in a file's address, escaped as the listed addresses are.

    Clients put a value into the template as it is, and compare the result with those.
    """
    return complete(actor, unquote(typed), escaped)


def escaped(name: str) -> str:
    """Escape a name for an address. Letters of any script stay, as in an IRI: a person and a model both read it."""
    return re.sub(r"[^\w/.~-]+", lambda found: quote(found[0]), name)


def contents(actor: Actor, uri: str) -> list[Json]:
    """Read a resource, and return its text or its picture, and then what else the tool said.

    That is a file's version and hash, and any `next`.
    """
    # Each of up to three parts repeats the address.
    actor = leaving_room(actor, 3 * size(uri))
    if uri == PRIMER:
        read = read_primer(actor)
        media_type = _MARKDOWN
    elif uri.startswith(FILES):
        name = unquote(uri.removeprefix(FILES))
        read = read_file(actor, name)
        media_type = _text_type(name)
    else:
        raise Refusal("not_found", f"The resources are {PRIMER} and {FILE_TEMPLATE}.")
    parts = []
    if read.text is not None:
        parts.append({"mimeType": media_type, "text": read.text})
    if read.image:
        parts.append({"mimeType": read.image.media_type, "blob": read.image.base64})
    if read.facts:
        facts = dict(read.facts)
        if "next" in facts:
            # Claude Code tells the model that a resource is whole.
            facts["hint"] = "That text is only the start. Follow next for the rest."
        parts.append({"mimeType": "application/json", "text": encode(facts).decode()})
    return [{"uri": uri} | part for part in parts]


def leaving_room(actor: Actor, room: int) -> Actor:
    """Return the actor with a budget that leaves room for this much more.

    It gives up at most a third, which is enough for the longest name.
    """
    return replace(actor, max_bytes=actor.budget - min(room + WRAPPING_BYTES, actor.budget // 3))


def read_primer(actor: Actor) -> ResourceText:
    """Return as much of the primer as fits. It has facts only if there is more to read."""
    answer = _call(actor, get_primer, {}).facts
    text = answer.pop("primer")
    if "next" in answer:
        return ResourceText(text, answer)
    return ResourceText(text, {})


def read_file(actor: Actor, name: str) -> ResourceText:
    """Return as much of a saved file's text as fits, or its picture."""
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
