"""What the server tells an agent once, when it connects. Clients cut it at 2,048 characters."""

from codekeeper.auth.caller import TOOLSETS, Caller

_GENERAL = (
    "CodeKeeper keeps versioned files and notes, and mirrors git repositories. Every answer is JSON and fits your "
    "budget (max_bytes lowers it). Where an answer has `next`, call next.tool with next.arguments unchanged for the "
    "rest. A refusal has ok:false and a hint, and changed nothing."
)
_READING = {
    "files": "Saved files: find with search_code or list_files. Read only what you need with get_file: query finds "
    "lines, toc then section reads Markdown, outline then symbol reads code, and symbol reads a JSON, YAML or TOML "
    "key. list_changes, list_versions and diff_file show who changed what. read_batch makes many reads in one call.",
    "notes": "Notes sit on a file, a board or a repository file: search_notes, list_boards, get_note.",
    "collections": "Collections group saved files: list_collections.",
    "repos": "Repositories are read-only: list_repos, then search_repo, list_repo_tree and get_repo_file, which has "
    "the modes query, lines, outline, symbol, toc and section. docs_get_section reads published docs.",
}
_WRITING = (
    "Never send a whole file to change a part: use edit_file, multi_edit_file (several places, one version), "
    "replace_part or append_file. Pass the content_sha256 that you read as expected_content_sha256, so that another "
    "writer's work is not overwritten; on_conflict=merge joins changes that do not overlap. With a request_id, a retry "
    "is never applied twice. restore_file undoes any change."
)


def instructions_for(caller: Caller | None = None) -> str:
    """Without a caller, for every tool."""
    toolsets = [toolset for toolset in TOOLSETS if caller is None or toolset in caller.toolsets]
    writes = "files" in toolsets and (caller is None or caller.can_write)
    return "\n".join([_GENERAL, *(_READING[toolset] for toolset in toolsets), *([_WRITING] if writes else [])])
