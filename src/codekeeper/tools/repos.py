"""These tools list repositories, and read their files and the pages that they publish."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, first_fitting
from codekeeper.answers.document import Document, Mode
from codekeeper.answers.modes.sections import DEFAULT_MAX_CHARS, OneSection, Toc
from codekeeper.answers.modes.text import LineRange, WholeInPieces
from codekeeper.answers.paging import Item, fill, page
from codekeeper.answers.repos import (
    DOCS_GET_SECTION,
    GET_REPO_FILE,
    NO_FILE_HINT,
    PageDocument,
    PageEnvelope,
    RepoFileEnvelope,
    repo_file_meta,
    repo_row,
    revision,
    short_path,
    short_ref,
)
from codekeeper.core import repo_files, repos
from codekeeper.core.records import Repo, TreeEntry
from codekeeper.core.repo_files import Node, RepoTree
from codekeeper.core.repos import RepoRef, Revision
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Glob, Lines, PageNumber, ReadArguments, clamped, invalid_arguments
from codekeeper.tools.framework.modes import MaxChars, ModeArguments, Offset, Title, check_modes
from codekeeper.tools.framework.tool import Call

CLIPPED_VALUE_BYTES = 1_000

RefName = Annotated[str | None, Field(description="Branch, tag or commit")]


def place_of(call: Call, repo: Repo, ref: str | None) -> RepoRef:
    """Return where a call reads: at the commit that its cursor pins, or else at the one that `ref` means."""
    return _pinned_in_batch(call, RepoRef(repo, ref, call.pinned))


def _pinned_in_batch(call: Call, place: RepoRef) -> RepoRef:
    """Hold an item of a batch at the commit that its ref meant for the first item, even if that one was refused."""
    if call.pins is None or place.commit is not None:
        return place
    pin = repos.pin(call.actor, place, call.pins)
    call.pins[pin.key] = pin.commit
    return replace(place, commit=pin.commit)


def repeat_place(call: Call, place: RepoRef, at: Revision) -> None:
    """Make `next` carry the repository's name, and the short ref if the call gave one."""
    ref = short_ref(at) if place.ref else None
    call.repeat(repo=place.repo.name, ref=ref)


def repeat_path(call: Call, path: str) -> None:
    """Make `next` carry the path, as the repository spells it, and shortened if it is long."""
    call.repeat(path=short_path(path) or None)


class ListRepos(ReadArguments):
    """These arguments limit how many repositories one answer lists."""

    limit: Annotated[int, clamped(1, 200)] = 50


@tool.reads("repos")
def list_repos(call: Call, args: ListRepos) -> Json:
    """List the git repositories that you can read, and how their last sync went."""
    (first,) = call.request.place(str) or ("",)
    items = (_repo_item(each) for each in repos.listed(call.actor) if each.repo.name >= first)
    return fill(call.request, items, lambda rows, _: {"ok": True, "count": len(rows), "repos": rows}, limit=args.limit)


def _repo_item(mirrored: repos.Mirrored) -> Item:
    row = repo_row(mirrored)

    def smaller() -> Iterator[Json]:
        clipped = {key: clip(value, CLIPPED_VALUE_BYTES) for key, value in row.items() if isinstance(value, str)}
        yield row | clipped | cut()

    return Item(row, (mirrored.repo.name,), smaller)


class ListRepoTree(ReadArguments):
    """These arguments name a folder of a repository, and which of its files to list in how much detail."""

    repo: str
    path: str = Field("", description="A folder")
    ref: RefName = None
    depth: Annotated[int, clamped(0, limits.REPO_PATH_CHARS)] = Field(0, description="Deeper folders show as name/")
    file_pattern: Glob = None
    include_stats: bool = Field(False, description="Sizes and lines")
    page: PageNumber = 1
    per_page: Annotated[int, clamped(1, 1_000)] = 200


@tool.reads("repos")
def list_repo_tree(call: Call, args: ListRepoTree) -> Json:
    """List a repository's files, recursively. In a large one start with depth=1, or give file_pattern."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    repo = repos.get(call.actor, args.repo)
    (first,) = call.request.place(int) or ((args.page - 1) * args.per_page,)
    place = place_of(call, repo, args.ref)
    with repo_files.tree(call.actor, place, args.path, file_pattern=args.file_pattern, depth=args.depth) as tree:
        repeat_place(call, place, tree.revision)
        repeat_path(call, tree.folder)
        nodes = tree.nodes
        about = {"ok": True, "repo": repo.name} | revision(tree.revision) | {"path": short_path(tree.folder)}
        about |= {"total": len(nodes), "page": first // args.per_page + 1, "per_page": args.per_page}
        if args.file_pattern and not nodes:
            about["hint"] = NO_FILE_HINT

        def shape(rows: list[Any], more: bool) -> Json:
            if args.include_stats:
                return about | {"paths": [row["path"] for row in rows], "entries": rows, "truncated": False}
            return about | {"paths": rows, "truncated": False}

        def item(index: int) -> Item:
            node = nodes[index]
            path = node.path if isinstance(node, TreeEntry) else node[0]
            short = short_path(path.removesuffix("/"))
            if path.endswith("/"):
                short += "/"
            if not args.include_stats:
                return Item(path, (index,), lambda: [short])
            stats = _stats(tree, node, deadline)
            return Item({"path": path} | stats, (index,), lambda: [{"path": short} | stats])

        items = map(item, range(first, len(nodes)))
        return page(call.request, items, shape, per_page=args.per_page, pin=tree.revision.commit)


def _stats(tree: RepoTree, node: Node, deadline: float) -> Json:
    """Return a file's size and, while there is time, its lines; or for a folded folder how many files it holds."""
    if not isinstance(node, TreeEntry):
        return {"size": None, "lines": None, "files": node[1]}
    size = tree.size_of(node)
    stats: Json = {"size": size.real, "lines": None}
    if size.is_in_lfs:
        return stats | {"type": "lfs"}
    if time.monotonic() < deadline:
        stats["lines"] = tree.lines_of(node)
    if node.kind != "file":
        stats["type"] = node.kind
    return stats


class GetRepoFile(ModeArguments):
    """These arguments name a repository's file at a ref, its encoding, and the mode to read it in."""

    repo: str
    path: str
    ref: RefName = None
    encoding: str = Field("utf-8", max_length=40)


@tool.reads("repos")
def get_repo_file(call: Call, args: GetRepoFile) -> Json:
    """Read a repository's file, whole or by one mode: lines, query, toc, section, outline or symbol. Prefer a mode."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    repo = repos.get(call.actor, args.repo)
    place = place_of(call, repo, args.ref)
    file = repo_files.read(call.actor, place, args.path, args.encoding)
    repeat_place(call, place, file.revision)
    entry = file.entry
    text = file.text
    meta = repo_file_meta(file)
    if file.is_too_large:
        hint = "This file is too large to serve. Read it in a checkout."
        return _unserved(call, "too_large", meta, max=limits.REPO_FILE_BYTES, hint=hint)
    if file.size.is_in_lfs:
        hint = "This file is kept in Git LFS, and the mirror has only a pointer to it. Read it in a checkout."
        return _unserved(call, "lfs", meta, hint=hint)
    if text is None:
        return _unserved(call, "binary", meta)
    repeat_path(call, entry.path)
    meta |= {"lines": text.lines.count, "encoding": text.encoding}
    published = repos.is_published(repo, entry.path)
    forms = [meta]
    if short_path(entry.path) != entry.path:
        forms.append(meta | {"path": short_path(entry.path)})
    envelopes = [RepoFileEnvelope(form, text.lossy, published) for form in forms]
    bare = RepoFileEnvelope({"resolved_commit": file.revision.commit}, text.lossy, published)
    locator = {name: call.request.arguments.get(name) for name in ("repo", "path", "ref", "encoding")}
    outliner = call.actor.runtime.outliner
    return call.read(
        mode, Document(entry.path, text, envelopes, bare, GET_REPO_FILE, locator, file.revision.commit, outliner)
    )


def _unserved(call: Call, status: str, meta: Json, **more: Any) -> Json:
    """Describe a file whose text is not served. `status` says why."""
    forms = (meta, meta | {"path": short_path(meta["path"])})
    return first_fitting(call.request.budget, ({"ok": True, "status": status, "file": form} | more for form in forms))


class DocsGetSection(ReadArguments):
    """These arguments name a published page, and the part of it to read."""

    path: str = Field(description="A page's name or path")
    section: Title | None = Field(None, description="A heading, or Parent > Child")
    include_subsections: bool = True
    max_chars: MaxChars = DEFAULT_MAX_CHARS
    offset: Offset = 0
    lines: Lines | None = None
    whole_document: bool = False
    repo: str | None = None
    ref: str | None = None

    def mode(self) -> Mode:
        """Return the read that the arguments ask for."""
        if self.whole_document and (self.section is not None or self.lines):
            raise invalid_arguments([{"loc": ["whole_document"], "msg": "goes with neither section nor lines"}])
        if self.whole_document:
            if "max_chars" in self.model_fields_set:
                return WholeInPieces(self.offset, self.max_chars)
            return WholeInPieces(self.offset, None)
        check_modes(self.model_fields_set)
        if self.section is not None:
            return OneSection(self.section, self.offset, self.max_chars, self.include_subsections)
        if self.lines is not None:
            return LineRange.parse(self.lines, self.offset)
        return Toc()


@tool.reads("repos")
def docs_get_section(call: Call, args: DocsGetSection) -> Json:
    """Read one section of a published Markdown or RST docs page. Without section, its table of contents."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    place = repos.docs_place(call.actor, args.repo, args.ref, call.pinned)
    found = repos.page(call.actor, _pinned_in_batch(call, place), args.path)
    commit = found.revision.commit
    outliner = call.actor.runtime.outliner
    about = {"repo": found.repo.name, "path": short_path(found.path)}
    call.repeat(**about)
    if args.ref:
        call.repeat(ref=short_ref(found.revision))
    envelope = PageEnvelope(about | revision(found.revision), found.text.lossy)
    bare = PageEnvelope({"resolved_commit": commit}, lossy=False)
    locator = {name: call.request.arguments.get(name) for name in ("repo", "path", "ref")}
    return call.read(
        mode, PageDocument(found.path, found.text, [envelope], bare, DOCS_GET_SECTION, locator, commit, outliner)
    )
