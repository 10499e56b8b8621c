"""Every tool, in the order in which clients list them, and what the server tells an agent about them."""

import difflib

from codekeeper.core import accounts
from codekeeper.core.access import TOOLSETS, Actor
from codekeeper.refusal import Refusal
from codekeeper.tools import (
    batch,
    changes,
    collections,
    edits,
    files,
    history,
    links,
    note_places,
    notes,
    ranked,
    repo_history,
    repos,
    search,
    symbols,
)
from codekeeper.tools.framework.tool import PREFIX, Tool

FAMILIES = (
    files,
    edits,
    history,
    changes,
    links,
    notes,
    note_places,
    collections,
    ranked,
    search,
    symbols,
    batch,
    repos,
    repo_history,
)

TOOLS = {tool.name: tool for family in FAMILIES for tool in vars(family).values() if isinstance(tool, Tool)}

# Claude Code cuts them here.
INSTRUCTIONS_CHARS = 2_048
_SEE_PRIMER = "Call codekeeper_get_primer first, for the user's standing instructions."
_GENERAL = (
    "CodeKeeper keeps versioned files and notes, and mirrors git repositories. Every answer is JSON and fits your "
    "budget (max_bytes lowers it). Where an answer has `next`, call next.tool with next.arguments unchanged for the "
    "rest. A refusal has ok:false and a hint, and changed nothing."
)
_READING = {
    "files": "Saved files: grep_files is rg (output=files only counts), list_files with names_only or depth is ls, and "
    "search answers a question. Read only what you need with get_file: lines, query, section (toc lists them) "
    "or symbol (outline lists them), which is also a JSON, YAML or TOML key. find_symbol finds a definition, here "
    "or in a repository. list_changes, list_versions and diff_file show who changed what. "
    "list_links has backlinks. read_batch makes many reads in one call.",
    "notes": "Notes sit on a file, a board or a repository file: search_notes, list_boards, get_note.",
    "collections": "Collections group saved files: list_collections.",
    "repos": "Repositories are read-only: list_repos, then search_repo, list_repo_tree and get_repo_file, which has "
    "get_file's modes. Start history with repo_log(oneline) and repo_diff(output=stat); for one function, repo_log or "
    "repo_blame with symbol. docs_get_section reads published docs.",
}
_WRITING = (
    "Never send a whole file to change a part: use edit_file, multi_edit_file, set_value, replace_part or append_file, "
    "and across files replace_in_files or edit_files. A name that ends in / moves, deletes or restores a folder. Pass "
    "the content_sha256 that you read as expected_content_sha256, so that another writer's work is not overwritten; "
    "on_conflict=merge joins changes that do not overlap. With a unique request_id (16+ characters), a retry is never "
    "applied twice. undo_changes takes back a change_id or a run."
)


def tools_for(actor: Actor) -> list[Tool]:
    return [tool for tool in TOOLS.values() if tool.is_for(actor)]


def find_tool(name: str) -> Tool:
    """By its name, with or without the prefix."""
    short = name.removeprefix(PREFIX)
    if tool := TOOLS.get(PREFIX + short):
        return tool
    (nearest,) = difflib.get_close_matches(short[:64], [known.removeprefix(PREFIX) for known in TOOLS], n=1, cutoff=0)
    raise Refusal("unknown_tool", f"There is no such tool. Did you mean {PREFIX}{nearest}?")


def instructions_for(actor: Actor) -> str:
    """They open with the user's standing instructions, or where those do not fit, with the way to them."""
    reading = [_READING[toolset] for toolset in TOOLSETS if toolset in actor.toolsets]
    ours = "\n".join([_GENERAL, *reading, *([_WRITING] if "files" in actor.toolsets and actor.can_write else [])])
    try:
        standing = accounts.instructions(actor)
    except Refusal:
        return f"{_SEE_PRIMER}\n{ours}"
    whole = f"The user's standing instructions:\n{standing}\n\n{ours}" if standing else ours
    # Clients count as JavaScript does.
    return whole if len(whole.encode("utf-16-le")) <= 2 * INSTRUCTIONS_CHARS else f"{_SEE_PRIMER}\n{ours}"
