"""The pages under a repository's docs folder, which every user may read."""

from pathlib import PurePosixPath

from pydantic import Field

from codekeeper.answers.budget import Json
from codekeeper.answers.document import Mode
from codekeeper.answers.modes.lines import LineRange
from codekeeper.answers.modes.section import DEFAULT_MAX_CHARS, OneSection
from codekeeper.answers.modes.toc import Toc
from codekeeper.answers.repo_files import DOCS_GET_SECTION, PageDocument, PageEnvelope, revision, short_path, text_of
from codekeeper.git import Entry, Snapshot
from codekeeper.git.paths import is_under, similar
from codekeeper.refusal import Refusal
from codekeeper.store import repos
from codekeeper.store.repos import Repo
from codekeeper.text.markup.sections import has_sections
from codekeeper.tools import tool
from codekeeper.tools.arguments import Lines, ReadArguments
from codekeeper.tools.modes import MaxChars, Offset, Title, check_modes
from codekeeper.tools.repo_access import note_path, opened_at
from codekeeper.tools.tool import Call

# What a bare page name may stand for, in the order in which they are tried.
ENDINGS = (".md", ".rst", ".markdown", "/index.md", "/index.rst", "/README.md")
NAMED_REPOS = 10


class DocsGetSection(ReadArguments):
    path: str = Field(description="A page's name or path")
    section: Title | None = Field(None, description="A heading, or Parent > Child")
    include_subsections: bool = True
    max_chars: MaxChars = DEFAULT_MAX_CHARS
    offset: Offset = 0
    lines: Lines | None = None
    repo: str | None = None
    ref: str | None = None

    def mode(self) -> Mode:
        check_modes(self.model_fields_set)
        if self.section is not None:
            return OneSection(self.section, self.offset, self.max_chars, self.include_subsections)
        return Toc() if self.lines is None else LineRange.parse(self.lines, self.offset)


@tool.reads("repos")
def docs_get_section(call: Call, args: DocsGetSection) -> Json:
    """Read one section of a published Markdown or RST docs page. Without section, its table of contents."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    repo, is_shared = _published_repo(call, args.repo)
    with opened_at(call, repo, args.ref, default_branch_only=not is_shared) as snapshot:
        entry = _page(snapshot, repo.docs_folder or "", args.path)
        text = text_of(call.runtime.store.contents, snapshot, entry)
    if text is None:
        raise Refusal("not_markdown", "This file is binary, whatever its name says. Read another page.")
    note_path(call, entry.path)
    about = {"repo": repo.name, "path": short_path(entry.path)} | revision(snapshot)
    envelope = PageEnvelope(about, text.lossy)
    bare = PageEnvelope({"resolved_commit": snapshot.commit}, lossy=False)
    locator = {name: call.request.arguments.get(name) for name in ("repo", "path", "ref")}
    document = PageDocument(
        entry.path, text, [envelope], bare, DOCS_GET_SECTION, locator, snapshot.commit, call.runtime.outliner
    )
    return call.read(mode, document)


def is_published(repo: Repo, path: str) -> bool:
    return repo.docs_folder is not None and _is_page(path, repo.docs_folder)


def _is_page(path: str, root: str) -> bool:
    return is_under(path, root) and has_sections(path)


def _published_repo(call: Call, name: str | None) -> tuple[Repo, bool]:
    """The repository, and whether the caller may read the rest of it too."""
    with call.runtime.store.connect() as connection:
        published = repos.published_repos(connection)
        repo = repos.find_repo(connection, name) if name else next(iter(published), None)
        if repo and repo.docs_folder is not None:
            return repo, repos.may_read(connection, call.caller.user, repo)
    hint = "Name one of the repositories in `allowed`." if published else "No repository publishes docs on this server."
    raise Refusal("repo_not_allowed", hint, allowed=[each.name for each in published[:NAMED_REPOS]])


def _page(snapshot: Snapshot, root: str, path: str) -> Entry:
    """Looks nowhere but under `root`, so that no refusal tells what is outside it."""
    if is_under(full := snapshot.spelt_out(path), root):
        path = full
    parts = [part for part in path.strip().split("/") if part not in ("", ".")]
    if not parts:
        raise Refusal("missing_path", "Give a page's name, or its path.")
    if ".." in parts:
        raise _outside(root)
    path = "/".join(parts)
    stems = [path] * is_under(path, root) + [f"{root}/{path}"] * bool(root)
    for candidate in (stem + ending for stem in stems for ending in ([""] if has_sections(path) else ENDINGS)):
        if entry := snapshot.find(candidate):
            return entry
    if len(parts) > 1 and not is_under(path, root) and snapshot.folder(f"{root}/{parts[0]}") is None:
        raise _outside(root)
    if PurePosixPath(path).suffix and not has_sections(path):
        raise Refusal("suffix_not_allowed", "Only Markdown and reStructuredText pages are published.")
    wanted = stems[0] if has_sections(path) else stems[0] + ENDINGS[0]
    pages = [entry.path for entry in snapshot.files() if _is_page(entry.path, root)]
    raise Refusal(
        "not_found", "There is no such page. Try a suggestion.", suggestions=similar(wanted, pages) or pages[:5]
    )


def _outside(root: str) -> Refusal:
    return Refusal("path_outside_root", "Only the pages under `root` are published.", root=root or ".")
