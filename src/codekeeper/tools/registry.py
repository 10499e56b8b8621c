"""Every tool, in the order in which clients list them."""

import difflib

from codekeeper.auth.caller import Caller
from codekeeper.refusal import Refusal
from codekeeper.tools import (
    batch,
    boards,
    collections,
    docs,
    edits,
    file_notes,
    files,
    history,
    note_edits,
    notes,
    repo_history,
    repo_notes,
    repos,
    search,
)
from codekeeper.tools.tool import PREFIX, Tool

FAMILIES = (
    files,
    edits,
    history,
    notes,
    file_notes,
    boards,
    repo_notes,
    note_edits,
    collections,
    search,
    batch,
    repos,
    docs,
    repo_history,
)

TOOLS = {tool.name: tool for family in FAMILIES for tool in vars(family).values() if isinstance(tool, Tool)}


def tools_for(caller: Caller) -> list[Tool]:
    return [tool for tool in TOOLS.values() if tool.is_for(caller)]


def find_tool(name: str) -> Tool:
    """By its name, with or without the prefix."""
    short = name.removeprefix(PREFIX)
    if tool := TOOLS.get(PREFIX + short):
        return tool
    (nearest,) = difflib.get_close_matches(short[:64], [known.removeprefix(PREFIX) for known in TOOLS], n=1, cutoff=0)
    raise Refusal("unknown_tool", f"There is no such tool. Did you mean {PREFIX}{nearest}?")
