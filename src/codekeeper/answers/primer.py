"""The primer is the short text that an agent starts from: its instructions, its project, and the latest files."""

import os
from collections.abc import Iterable

from codekeeper import limits
from codekeeper.answers.proposals import news_lines
from codekeeper.core import accounts, files, linked, listings, shares
from codekeeper.core.actors import Actor
from codekeeper.core.records import File, FileFilter
from codekeeper.text.names import as_label

HANDOVER = "handover.md"
LATEST_FILES = 20
LATEST_OF_PROJECT = 10
DESCRIPTION_CHARS = 120
HANDOVER_BYTES = 3_000
_RIGHTS = {"read": " (read only)", "propose": " (your writes there are proposals)", "write": ""}


def primer_for(actor: Actor) -> str:
    """Write the primer. Instructions always stand whole, and lists follow for as long as they fit."""
    text = "# CodeKeeper\n\n"
    if actor.project:
        text += _project(actor)
    instructions = accounts.instructions(actor)
    if instructions:
        text += f"## Standing instructions\n\n{instructions}\n\n"
    if actor.confinement:
        text += f"This connection reaches only {actor.confinement}.\n\n"
    if actor.proposes:
        text += "Your writes wait as a proposal until a person accepts them. Your own reads show them already.\n\n"
    text += _section("## Your proposals", news_lines(actor), limits.PRIMER_BYTES)
    text += _linked_folders(actor, _room_after(text) // 2)
    text += _shared_folders(actor, _room_after(text) // 2)
    return text + _latest_files(actor, _room_after(text))


def handover_name(actor: Actor) -> str:
    """Return the name of the file in which this connection's work is handed over."""
    return (actor.project or actor.confinement.home) + HANDOVER


def _project(actor: Actor) -> str:
    text = f"You work in the project {actor.project}\n\n"
    handover = files.find(actor, handover_name(actor))
    if handover and not handover.media_type:
        whole = files.text(actor, handover).data
        shown = whole[:HANDOVER_BYTES].decode(errors="ignore").strip()
        text += f"## Handover, from {handover.name}\n\n{shown}\n\n"
        if len(whole) > HANDOVER_BYTES:
            text += "That is only its start. Read the rest with codekeeper_get_file.\n\n"
    instructions = accounts.instructions(actor, actor.project)
    if instructions:
        text += f"## Instructions for this project\n\n{instructions}\n\n"
    latest = listings.latest(actor, LATEST_OF_PROJECT, FileFilter(actor.project))
    return text + _section("## Latest changes in this project", map(_line, latest.files), limits.PRIMER_BYTES // 4)


def _linked_folders(actor: Actor, room: int) -> str:
    """Say what is wrong with any linked folder, and to a caller on this machine where each one is."""
    lines = [linked.warning_for(actor)]
    for link in linked.visible_links(actor):
        path = as_label(os.fsencode(link.path).decode(errors="replace"), limits.NAME_BYTES)
        lines.append(f"- {link.prefix or 'The store'} is kept the same as {path} on this machine.")
    return _section("## Linked folders", (f"{line}\n" for line in lines if line), room)


def _shared_folders(actor: Actor, room: int) -> str:
    lines = (f"- {folder}{_RIGHTS[right]}\n" for folder, right in shares.received(actor).items())
    return _section("## Shared with you\n\nLists and searches include these folders.", lines, room)


def _latest_files(actor: Actor, room: int) -> str:
    latest = listings.latest(actor, LATEST_FILES)
    if not latest.total and actor.confinement.readable:
        return "This connection's folders are empty. If you expected files, tell the user: a folder may have moved.\n"
    if not latest.total:
        return "No files are saved yet. codekeeper_save_file saves one.\n"
    heading = f"## Latest files\n\nOf {latest.total} in all. Read one with codekeeper_get_file."
    others = [file for file in latest.files if not (actor.project and file.name.startswith(actor.project))]
    return _section(heading, map(_line, others), room).removesuffix("\n")


def _section(heading: str, lines: Iterable[str], room: int) -> str:
    """Return a heading with as many of its lines as fit, or nothing if none does."""
    body = ""
    for line in lines:
        if len(f"{heading}\n\n{body}{line}\n".encode()) > room:
            break
        body += line
    if not body:
        return ""
    return f"{heading}\n\n{body}\n"


def _room_after(text: str) -> int:
    return limits.PRIMER_BYTES - len(text.encode())


def _line(file: File) -> str:
    line = f"- {file.name} (version {file.version}, {file.size} bytes, {file.updated_at:%Y-%m-%d %H:%M} UTC)"
    description = as_label(" ".join(file.description[:DESCRIPTION_CHARS].split()), DESCRIPTION_CHARS)
    if description:
        line += f": {description}"
    return f"{line}\n"
