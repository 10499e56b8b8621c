"""The short list shows a client only the tools that its user has a use for. Every other tool can still be called."""

import re
from collections.abc import Collection

from codekeeper.answers.budget import Json
from codekeeper.core import holdings
from codekeeper.core.actors import Actor
from codekeeper.core.holdings import Holding
from codekeeper.tools.framework.tool import PREFIX

_EVERYDAY = (
    *("get_primer", "get_file", "list_files", "grep_files", "search", "list_links", "list_changes", "diff_file"),
    *("save_file", "edit_file", "append_file", "replace_part", "replace_in_files", "set_value"),
    *("rename_file", "delete_file", "undo_changes", "create_note"),
)
_WITH_HOLDING: dict[Holding, tuple[str, ...]] = {
    "repos": (
        *("list_repos", "list_repo_tree", "get_repo_file", "search_repo", "find_symbol", "read_batch"),
        *("repo_log", "repo_diff", "repo_blame"),
    ),
    "docs": ("docs_get_section",),
    "notes": ("list_notes", "get_note", "search_notes", "update_note", "delete_note"),
    "repo_notes": ("list_repo_note_paths", "list_repo_notes", "create_repo_note"),
    "boards": ("list_boards", "list_board_notes", "create_board", "create_board_note"),
    "collections": (
        *("list_collections", "get_collection_items", "create_collection"),
        *("add_to_collection", "remove_from_collection"),
    ),
}
EVERYDAY = frozenset(PREFIX + name for name in _EVERYDAY)

# These arguments only repeat another. `cursor` and `max_results` page, `lines` reads a part, and text is sent as text.
_REPEATING = frozenset({"max_bytes", "page", "per_page", "offset", "max_chars", "upload_id", "language", "anchor_text"})

# MCP takes these for granted.
_DEFAULT_ANNOTATIONS = (("readOnlyHint", False), ("destructiveHint", True))

# What is said in place of a sentence that names an unlisted tool. Any other such sentence is left out.
_OTHER_WAYS = {
    "restore_file": "codekeeper_undo_changes takes that back.",
    "restore_note": "codekeeper_undo_changes takes that back.",
}
_TOOL_NAME = re.compile(rf"\b{PREFIX}[a-z_]+")
_AFTER_SENTENCE = re.compile(r"(?<=\.) ")


def listed_names(actor: Actor) -> frozenset[str]:
    """Return the names on the actor's short list, whether or not its rights admit each."""
    added = (name for holding in holdings.of(actor) for name in _WITH_HOLDING[holding])
    return EVERYDAY | {PREFIX + name for name in added}


def short_declaration(declaration: Json, listed: Collection[str]) -> Json:
    """Return a tool's entry as the short list has it."""
    schema = declaration["inputSchema"]
    properties = {name: each for name, each in schema["properties"].items() if name not in _REPEATING}
    description = naming_only(listed, declaration["description"])
    annotations = dict(each for each in declaration["annotations"].items() if each not in _DEFAULT_ANNOTATIONS)
    shortened = {"description": description, "inputSchema": schema | {"properties": properties}}
    return declaration | shortened | {"annotations": annotations}


def naming_only(listed: Collection[str], text: str) -> str:
    """Return a text without its sentences about unlisted tools."""
    sentences = []
    for sentence in _AFTER_SENTENCE.split(text):
        unlisted = [name for name in _TOOL_NAME.findall(sentence) if name not in listed]
        if unlisted:
            sentence = _OTHER_WAYS.get(unlisted[0].removeprefix(PREFIX), "")
        sentences.append(sentence)
    return " ".join(filter(None, sentences))


def with_listed_hints(actor: Actor, answer: Json) -> Json:
    """Return an answer whose hint, and those of a batch's results, name only tools that the client was shown."""
    hint = answer.get("hint")
    if isinstance(hint, str) and not EVERYDAY.issuperset(_TOOL_NAME.findall(hint)):
        answer = answer | {"hint": naming_only(listed_names(actor), hint) or hint}
    items = answer.get("items", ())
    if items and all("result" in item for item in items):
        answer = answer | {"items": [item | {"result": with_listed_hints(actor, item["result"])} for item in items]}
    return answer
