"""Listing repositories, and reading their files."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, first_fitting, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.paging import Item, fill, page
from codekeeper.answers.repo_files import (
    GET_REPO_FILE,
    RepoFileEnvelope,
    repo_file_meta,
    revision,
    short_path,
    text_of,
)
from codekeeper.git import Entry, FilePattern, Snapshot, SyncStatus, without_credentials
from codekeeper.git.caching import RowCache
from codekeeper.services.mirrors import mirror_of
from codekeeper.store.repos import Repo, readable_repos
from codekeeper.text.decoding import decode, is_binary
from codekeeper.tools import tool
from codekeeper.tools.arguments import Page, ReadArguments, clamped
from codekeeper.tools.docs import is_published
from codekeeper.tools.modes import ModeArguments
from codekeeper.tools.repo_access import note_path, opened_at, readable_repo
from codekeeper.tools.tool import Call

RefName = Annotated[str | None, Field(description="Branch, tag or commit")]
Glob = Annotated[str | None, Field(description="Glob, such as *.py")]

# A row of a tree: a file, or a folder with the number of files in it.
_Node = Entry | tuple[str, int]
_trees = RowCache[_Node](max_rows=250_000)


class ListRepos(ReadArguments):
    limit: Annotated[int, clamped(1, 200)] = 50


@tool.reads("repos")
def list_repos(call: Call, args: ListRepos) -> Json:
    """List the git repositories that you can read, and how their last sync went."""
    (first,) = call.request.place(str) or ("",)
    with call.runtime.store.connect() as connection:
        listed = readable_repos(connection, call.caller.user)
    items = (_repo_item(repo, mirror_of(call.runtime, repo).status()) for repo in listed if repo.name >= first)
    return fill(call.request, items, lambda rows, _: {"ok": True, "count": len(rows), "repos": rows}, limit=args.limit)


def repo_row(repo: Repo, status: SyncStatus) -> Json:
    row = {
        "repo_name": repo.name,
        "repo_url": without_credentials(repo.url),
        "default_branch": status.default_branch,
        "last_sync_time": status.synced_at and timestamp(status.synced_at),
        "last_synced_sha": status.head,
        "total_files": status.total_files,
        "sync_status": status.state,
    }
    docs = {} if repo.docs_folder is None else {"docs_folder": repo.docs_folder or "."}
    return row | docs | ({"sync_error": status.error} if status.error else {})


def _repo_item(repo: Repo, status: SyncStatus) -> Item:
    row = repo_row(repo, status)

    def smaller() -> Iterator[Json]:
        yield {key: clip(value, 1_000) if isinstance(value, str) else value for key, value in row.items()} | cut()

    return Item(row, (repo.name,), smaller)


class ListRepoTree(ReadArguments):
    repo: str
    path: str = Field("", description="A folder")
    ref: RefName = None
    depth: Annotated[int, clamped(0, limits.REPO_PATH_CHARS)] = Field(0, description="Deeper folders show as name/")
    file_pattern: Glob = None
    include_stats: bool = False
    page: Page = 1
    per_page: Annotated[int, clamped(1, 1_000)] = 200


@tool.reads("repos")
def list_repo_tree(call: Call, args: ListRepoTree) -> Json:
    """List a repository's files, recursively. In a large one start with depth=1, or give file_pattern."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    pattern = FilePattern(args.file_pattern) if args.file_pattern else None
    repo = readable_repo(call, args.repo)
    (first,) = call.request.place(int) or ((args.page - 1) * args.per_page,)
    with opened_at(call, repo, args.ref) as snapshot:
        folder = snapshot.real(args.path)
        note_path(call, folder)
        key = (snapshot.commit, repo.secret_patterns, folder, args.file_pattern, args.depth)
        nodes = _trees.get(key, lambda: _nodes(snapshot.files(args.path), folder, pattern, args.depth))
        about = {"ok": True, "repo": repo.name} | revision(snapshot) | {"path": short_path(folder)}
        counts = {"total": len(nodes), "page": first // args.per_page + 1, "per_page": args.per_page}

        def shape(rows: list[Any], more: bool) -> Json:
            listed = (
                {"paths": [row["path"] for row in rows], "entries": rows} if args.include_stats else {"paths": rows}
            )
            return about | counts | listed | {"truncated": False}

        def item(index: int) -> Item:
            node = nodes[index]
            path = node.path if isinstance(node, Entry) else node[0]
            short = short_path(path.removesuffix("/")) + "/" * path.endswith("/")
            if not args.include_stats:
                return Item(path, (index,), lambda: [short])
            stats = _stats(snapshot, node, deadline)
            return Item({"path": path} | stats, (index,), lambda: [{"path": short} | stats])

        items = map(item, range(first, len(nodes)))
        return page(call.request, items, shape, per_page=args.per_page, pin=snapshot.commit)


def _nodes(files: tuple[Entry, ...], folder: str, pattern: FilePattern | None, depth: int) -> tuple[_Node, ...]:
    if pattern:
        files = tuple(entry for entry in files if pattern.matches(entry.path))
    if not depth:
        return files
    depth += len(folder.split("/")) if folder else 0

    def shown(entry: Entry) -> Entry | str:
        parts = entry.path.split("/", depth)
        return entry if len(parts) <= depth else "/".join(parts[:depth]) + "/"

    return tuple(node if isinstance(node, Entry) else (node, n) for node, n in Counter(map(shown, files)).items())


def _stats(snapshot: Snapshot, node: _Node, deadline: float) -> Json:
    if not isinstance(node, Entry):
        return {"size": None, "lines": None, "files": node[1]}
    size, lines = snapshot.size(node), None
    if size <= limits.REPO_FILE_BYTES and time.monotonic() < deadline and not is_binary(data := snapshot.read(node)):
        text = decode(data, strict=False).text
        lines = text.count("\n") + bool(text)
    return {"size": size, "lines": lines} | ({} if node.kind == "file" else {"type": node.kind})


class GetRepoFile(ModeArguments):
    repo: str
    path: str
    ref: RefName = None
    encoding: str = Field("utf-8", max_length=40)


@tool.reads("repos")
def get_repo_file(call: Call, args: GetRepoFile) -> Json:
    """Read a repository's file, whole or by one mode: lines, query, toc, section, outline or symbol. Prefer a mode. If
    the answer has `next`, send that for the rest."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    repo = readable_repo(call, args.repo)
    with opened_at(call, repo, args.ref) as snapshot:
        entry = snapshot.entry(args.path)
        meta = repo_file_meta(snapshot, entry)
        if meta["size"] > limits.REPO_FILE_BYTES:
            hint = "This file is too large to serve. Read it in a checkout."
            return _unserved(call, "too_large", meta, max=limits.REPO_FILE_BYTES, hint=hint)
        text = text_of(call.runtime.store.contents, snapshot, entry, args.encoding)
    if text is None:
        return _unserved(call, "binary", meta)
    note_path(call, entry.path)
    meta |= {"lines": text.lines.count, "encoding": text.encoding}
    published = is_published(repo, entry.path)
    forms = [meta] if short_path(entry.path) == entry.path else [meta, meta | {"path": short_path(entry.path)}]
    envelopes = [RepoFileEnvelope(form, text.lossy, published) for form in forms]
    bare = RepoFileEnvelope({"resolved_commit": snapshot.commit}, text.lossy, published)
    locator = {name: call.request.arguments.get(name) for name in ("repo", "path", "ref", "encoding")}
    outliner = call.runtime.outliner
    return call.read(
        mode, Document(entry.path, text, envelopes, bare, GET_REPO_FILE, locator, snapshot.commit, outliner)
    )


def _unserved(call: Call, status: str, meta: Json, **more: Any) -> Json:
    forms = (meta, meta | {"path": short_path(meta["path"])})
    return first_fitting(call.request.budget, ({"ok": True, "status": status, "file": form} | more for form in forms))
