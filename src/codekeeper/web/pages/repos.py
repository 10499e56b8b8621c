"""These pages show and search a repository's folders and files at a ref, with the user's notes on them."""

import posixpath
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, groupby, islice

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import note_edits, notes, repo_files, repo_history, repos, search
from codekeeper.core.note_edits import NoteFields
from codekeeper.core.records import Ref, Repo, Target, TreeEntry
from codekeeper.core.repos import BlobText, RepoRef, Revision
from codekeeper.refusal import Refusal
from codekeeper.text.languages import language_of
from codekeeper.text.match.query import Matcher
from codekeeper.web.framework.errors import status_of, wording
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import visited_repo
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import linked_path, place_url, repo_url
from codekeeper.web.render.code import code_page
from codekeeper.web.render.highlighting import with_matches
from codekeeper.web.render.markdown import Rendered, by_path, render_markdown
from codekeeper.web.render.notes import shown_notes

PICKED_REFS = 200
ROWS_OF_A_FOLDER = 500
LINES_OF_A_PAGE = 100
SHORT_COMMIT_DIGITS = 7

# The status, title and words for each way in which a repository cannot be shown.
_PROBLEMS = {
    "not_found": (404, "Nothing has this path here", "It may be on another branch."),
    "path_denied": (403, "This path is secret", "It matches one of the repository's secret patterns."),
    "ref_not_mirrored": (
        404,
        "No such branch, tag or commit",
        "The repository is empty, or no sync has brought it yet.",
    ),
    "repo_not_mirrored": (404, "The first sync failed", "The list of repositories says why."),
    "sync_in_progress": (503, "The first sync is running", "Reload this page in a moment."),
}

pages = Pages()


@dataclass(frozen=True)
class Browsing:
    """This is a visit to a repository at one resolved ref. Templates know it as `at`."""

    visit: Visit
    repo: Repo
    revision: Revision
    all_refs: tuple[Ref, ...]
    default_branch: str | None

    @property
    def place(self) -> RepoRef:
        """Return where every read for this page takes place, so that all are of one commit."""
        return RepoRef(self.repo, self.revision.ref, self.revision.commit)

    @property
    def ref_name(self) -> str:
        """Return the name of the branch or tag, or the commit's short id if the ref is a commit."""
        if self.revision.ref == self.revision.commit:
            return self.revision.commit[:SHORT_COMMIT_DIGITS]
        return self.revision.ref.removeprefix("refs/tags/")

    def url(self, page: str = "", /, **query: object) -> str:
        """Return the address of another page of this repository, at the same ref."""
        return repo_url(self.repo.name, page, **{"ref": self.visit.query["ref"]} | query)

    def refs(self, kind: str) -> list[tuple[str, str]]:
        """Return the newest branches, with the default one, or the newest tags, for the picker.

        Each comes as its name, and as a spelling for which no namesake of the other kind can stand in.
        """
        names = [ref.name for ref in self.all_refs if ref.kind == kind][:PICKED_REFS]
        if kind == "branch":
            return [(name, name) for name in dict.fromkeys([self.default_branch, *names]) if name]
        return [(name, f"refs/tags/{name}") for name in names]

    def crumbs(self, path: str) -> list[tuple[str, str]]:
        """Return each part of a path, with the path up to and including it."""
        if not path:
            return []
        parts = path.split("/")
        return list(zip(parts, accumulate(parts, "{}/{}".format), strict=True))

    def render(self, template: str, /, *, status: int = 200, **context: object) -> Response:
        """Render a template that extends `repo_base.html`."""
        return self.visit.render(template, status=status, at=self, repo=self.repo, **context)


def browse(visit: Visit, view: Callable[[Browsing], Response], ref: str | None = None) -> Response:
    """Resolve `ref`, or else the one in the query, and show `view` there.

    A refusal is shown as a page of the repository.
    """
    repo = visited_repo(visit)
    try:
        revision = repos.resolve(visit.actor, RepoRef(repo, ref or visit.query["ref"]))
        at = Browsing(visit, repo, revision, *repo_history.refs(visit.actor, repo))
    except Refusal as refusal:
        return _problem_page(visit, repo, refusal, None)
    try:
        return view(at)
    except Refusal as refusal:
        return _problem_page(visit, repo, refusal, at)


def _problem_page(visit: Visit, repo: Repo, refusal: Refusal, at: Browsing | None) -> Response:
    """Say why a page cannot be shown. At a ref that exists, the page still has the picker of refs."""
    status, title, words = _PROBLEMS.get(refusal.code, (status_of(refusal), "That did not work", refusal.hint))
    paths = []
    if refusal.code == "not_found":
        paths = refusal.details.get("suggestions", [])
    return visit.render(
        "repo_problem.html", status=status, repo=repo, at=at, path="", title=title, words=words, paths=paths
    )


@pages.get("/repos")
def overview(visit: Visit) -> Response:
    """List the repositories that the user may read, each with the state of its mirror."""
    return visit.render("repos.html", repos=[(each.repo, each.url, each.status) for each in repos.listed(visit.actor)])


@pages.get("/repos/{repo}")
def view(visit: Visit) -> Response:
    """Show the folder or the file at `path`, or else the top folder."""

    def folder_or_file(at: Browsing) -> Response:
        folder = repo_files.find_folder(visit.actor, at.place, visit.query["path"])
        if folder is None:
            return _file_page(at)
        return _folder_page(at, folder)

    return browse(visit, folder_or_file)


@pages.post("/repos/{repo}")
def add_note(visit: Visit, form: Form) -> Response:
    """Leave a note on the file of a repository that `path` names."""
    name = visited_repo(visit).name
    given = NoteFields(title=form["title"], color=form["color"])
    target = notes.repo_target(visit.actor, name, visit.query["path"], for_new_note=True)
    note = note_edits.create(visit.actor, target, form.text("text"), given)
    return visit.redirect(place_url(note), "Added the note.")


@pages.get("/repos/{repo}/search")
def search_page(visit: Visit) -> Response:
    """Show the search form of a repository, and a page of the lines that match."""
    return browse(visit, _search_page)


def _folder_page(at: Browsing, folder: str) -> Response:
    actor = at.visit.actor
    prefix_chars = len(f"{folder}/") if folder else 0
    # How many files lie below each subfolder, and the files that lie directly in this folder.
    folders: Counter[str] = Counter()
    files = {}
    with repo_files.tree(actor, at.place, folder) as tree:
        for entry in tree.nodes:
            if not isinstance(entry, TreeEntry):
                continue
            name, slash, _ = entry.path[prefix_chars:].partition("/")
            if slash:
                folders[name] += 1
            else:
                files[name] = entry
        page, last_page, skip = at.visit.query.page(len(folders) + len(files), ROWS_OF_A_FOLDER)
        names = [*sorted(folders), *files][skip : skip + ROWS_OF_A_FOLDER]
        sizes = {name: tree.size_of(files[name]).real for name in names if name in files}

    readme = next((entry for name, entry in files.items() if name.lower() == "readme.md"), None)
    rendered = None
    if readme and page == 1:
        text = repo_files.read(actor, at.place, readme.path).text
        if text:
            rendered = _rendered(at, readme, text)
    _, noted_files = notes.in_repo(actor, at.repo.name)
    return at.render(
        "repo_folder.html",
        path=folder,
        rows=[(name, posixpath.join(folder, name), files.get(name), folders[name]) for name in names],
        noted={each.path: each.note_count for each in noted_files},
        sizes=sizes,
        readme=readme,
        rendered=rendered,
        page=page,
        pages=last_page,
    )


def _file_page(at: Browsing) -> Response:
    query = at.visit.query
    file = repo_files.read(at.visit.actor, at.place, query["path"])
    entry = file.entry
    text = file.text
    language = language_of(entry.path)
    is_markdown = language == "markdown" and entry.kind == "file"
    wants_source = query["source"] or query["line"] or query["page"]
    rendered = None
    if text and is_markdown and not wants_source:
        rendered = _rendered(at, entry, text)
    code = None
    if text and text.text and not rendered:
        code = code_page(text, language, page=query.number("page", 1), line=query.number("line"))
    stickies = shown_notes(at.visit.actor, Target(repo_name=at.repo.name, repo_path=entry.path))
    return at.render(
        "repo_file.html",
        path=entry.path,
        stickies=stickies,
        entry=entry,
        file_size=file.size,
        text=text,
        is_markdown=is_markdown,
        rendered=rendered,
        code=code,
    )


def _rendered(at: Browsing, entry: TreeEntry, text: BlobText) -> Rendered | None:
    return render_markdown(text.text, by_path(lambda link: at.url(path=linked_path(entry.path, link))))


def _search_page(at: Browsing) -> Response:
    if not at.visit.query["q"]:
        return at.render("repo_search.html", path="", scan=None)
    try:
        return _results(at)
    except Refusal as refusal:
        return at.render("repo_search.html", status=status_of(refusal), problem=wording(refusal), path="", scan=None)


def _results(at: Browsing) -> Response:
    query = at.visit.query
    matcher = Matcher(
        query["q"], regex="regex" in query, case_sensitive="case" in query, whole_word="word" in query, min_chars=2
    )
    with search.repo_lines(
        at.visit.actor,
        at.place,
        matcher,
        time.monotonic() + limits.DEADLINE_SECONDS,
        file_pattern=query["files"].strip() or None,
        include_vendored="vendored" in query,
    ) as (_, found):
        every = found.scan.hits(index=query.number("file"), line=query.number("line", 1))
        hits = list(islice(every, LINES_OF_A_PAGE + 1))

    files = []
    for path, group in groupby(hits[:LINES_OF_A_PAGE], key=lambda pair: found.paths[pair[0]]):
        lines = [(hit.line, with_matches(hit.snippet, [matcher])) for _, hit in group]
        files.append((path, lines))

    more = None
    if len(hits) > LINES_OF_A_PAGE:
        file_index, next_hit = hits[-1]
        more = at.visit.here(file=file_index, line=next_hit.line)
    elif found.scan.stopped_at:
        file_index, line = found.scan.stopped_at
        more = at.visit.here(file=file_index, line=line)
    return at.render("repo_search.html", path="", scan=found.scan, searched=found.paths, files=files, more=more)
