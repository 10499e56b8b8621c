"""The registry holds every tool, in the order in which clients list them, and what an agent is told about them."""

import difflib
import re

from codekeeper.answers.budget import Json
from codekeeper.core import accounts
from codekeeper.core.actors import Actor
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
from codekeeper.tools.framework.short_list import listed_names, short_declaration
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
_GUIDE = (
    (
        "Saved files: grep_files is rg, list_files with names_only or depth is ls, and search answers a question.",
        "Read only what you need with get_file: lines, query, section (toc lists them) or symbol (outline lists "
        "them), which is also a JSON, YAML or TOML key.",
        "list_changes and diff_file show who changed what. list_links has backlinks.",
        "find_symbol finds a definition.",
        "read_batch makes many reads in one call.",
    ),
    ("Notes sit on a file, a board or a repository file: search_notes, get_note.", "See list_boards."),
    ("Collections group saved files: list_collections.",),
    (
        "Repositories are read-only: list_repos, then search_repo, list_repo_tree and get_repo_file.",
        "Start history with repo_log(oneline) and repo_diff(output=stat); for one function, send symbol.",
        "docs_get_section reads published docs.",
    ),
    (
        "Never send a whole file to change a part: use edit_file, set_value, replace_part or append_file, and "
        "across files replace_in_files.",
        "multi_edit_file and edit_files make many edits at once.",
        "To copy, send from_file in place of a text.",
        "A name that ends in / means a folder.",
        "Pass the content_sha256 that you read as expected_content_sha256, so that another writer's work is not "
        "overwritten; on_conflict=merge joins changes that do not overlap.",
        "undo_changes takes back a change_id or a run.",
        "Record a decision with save_file, as a page with status: accepted in its front matter.",
        "To supersede one, set_value its superseded_by to the new page's name.",
    ),
)


def declarations_for(actor: Actor) -> list[Json]:
    """Return the entries of the actor's `tools/list`."""
    allowed = [tool.declaration(actor.budget) for tool in TOOLS.values() if tool.is_for(actor)]
    if not actor.has_short_list:
        return allowed
    listed = listed_names(actor)
    return [short_declaration(each, listed) for each in allowed if each["name"] in listed]


def find_tool(name: str) -> Tool:
    """Return the tool of this name, with or without the prefix, or refuse with the nearest name."""
    short = name.removeprefix(PREFIX)
    if PREFIX + short in TOOLS:
        return TOOLS[PREFIX + short]
    (nearest,) = difflib.get_close_matches(short[:64], [known.removeprefix(PREFIX) for known in TOOLS], n=1, cutoff=0)
    raise Refusal("unknown_tool", f"There is no such tool. Did you mean {PREFIX}{nearest}?")


def instructions_for(actor: Actor) -> str:
    """Write the server's instructions. They open with the user's own, or where those do not fit, the way to them."""
    try:
        ours = _guide(actor)
        theirs = _users_instructions(actor)
    except Refusal:
        return f"{_SEE_PRIMER}\n{_GENERAL}"
    # Clients count as JavaScript does.
    if len((theirs + ours).encode("utf-16-le")) <= 2 * INSTRUCTIONS_CHARS:
        return theirs + ours
    return f"{_SEE_PRIMER}\n{ours}"


def _users_instructions(actor: Actor) -> str:
    text = ""
    if actor.project:
        text += f"You work in the project {actor.project}: get_primer has its handover and latest changes.\n"
        of_project = accounts.instructions(actor, actor.project)
        if of_project:
            text += f"The project's instructions:\n{of_project}\n\n"
    standing = accounts.instructions(actor)
    if standing:
        text += f"The user's standing instructions:\n{standing}\n\n"
    return text


def _guide(actor: Actor) -> str:
    """Return those sentences of the guide whose tools are all listed."""
    listed = {each["name"].removeprefix(PREFIX) for each in declarations_for(actor)}
    unlisted = {name.removeprefix(PREFIX) for name in TOOLS} - listed
    paragraphs = [_GENERAL]
    for sentences in _GUIDE:
        kept = [each for each in sentences if unlisted.isdisjoint(re.findall(r"\w+", each))]
        # A paragraph's first sentence says what the others are about.
        if kept[:1] == [sentences[0]]:
            paragraphs.append(" ".join(kept))
    return "\n".join(paragraphs)
