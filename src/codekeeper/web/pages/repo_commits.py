"""These pages show a repository's commits, what one or a range of them changed, and blame."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import repo_diffs, repo_files, repo_history, repos
from codekeeper.core.records import FileChange, LogQuery, Repo
from codekeeper.core.repo_diffs import RefComparison
from codekeeper.core.repos import RepoRef
from codekeeper.refusal import Refusal
from codekeeper.text.languages import language_of
from codekeeper.text.names import as_label
from codekeeper.web.framework.lookups import visited_repo
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.repos import Browsing, browse
from codekeeper.web.render.code import code_page
from codekeeper.web.render.diffs import DiffPage, DiffRoom

_RANGE = re.compile(r"\.{2,3}")

pages = Pages()


@dataclass(frozen=True)
class FileDiff:
    """This is one changed file of a commit or a comparison, with its diff if the page shows that."""

    change: FileChange
    diff: DiffPage | None = None
    # Why there is no diff, unless it was only put off.
    reason: str = ""


@pages.get("/repos/{repo}/commits")
def log(visit: Visit) -> Response:
    """Show a page of the commits that lead to a ref, or of those that changed a path."""

    def log_page(at: Browsing) -> Response:
        page = visit.query.number("page", 1)
        query = LogQuery(visit.query["path"])
        with repo_history.log(visit.actor, at.place, query, skip=(page - 1) * limits.PAGE_ROWS) as opened:
            path = opened.path
            commits = list(islice(opened.commits, limits.PAGE_ROWS + 1))
        has_more = len(commits) > limits.PAGE_ROWS
        return at.render("repo_log.html", path=path, commits=commits[: limits.PAGE_ROWS], page=page, has_more=has_more)

    return browse(visit, log_page)


@pages.get("/repos/{repo}/commits/{commit}")
def commit(visit: Visit) -> Response:
    """Show one commit, and the diff of each file that it changed."""

    def commit_page(at: Browsing) -> Response:
        (newest,) = repo_history.commits(visit.actor, at.place, LogQuery(), limit=1)
        with repo_diffs.compare(visit.actor, at.repo, commit=at.revision.commit) as compared:
            return _changes_page(at, "repo_commit.html", compared, commit=newest)

    return browse(visit, commit_page, visit.path["commit"])


@pages.get("/repos/{repo}/compare")
def compare(visit: Visit) -> Response:
    """Compare two refs. A mistyped one is named above the form, which keeps what was typed."""
    base = visit.query["base"].strip()
    head = visit.query["ref"].strip()
    repo = visited_repo(visit)
    typed_refs = [*_RANGE.split(base), head]
    faults = [_fault_of(visit, repo, ref) for ref in typed_refs if ref]
    problem = " ".join(filter(None, faults))

    def form_page(at: Browsing) -> Response:
        return at.render("repo_compare.html", status=404, problem=problem, path="", compared=None)

    def compare_page(at: Browsing) -> Response:
        with repo_diffs.compare(visit.actor, at.repo, base, head, merge_base="direct" not in visit.query) as compared:
            query = LogQuery(base=compared.base.commit if compared.base else None)
            end = RepoRef(at.repo, commit=compared.head.commit)
            skip = (visit.query.number("commits", 1) - 1) * limits.PAGE_ROWS
            commits = repo_history.commits(visit.actor, end, query, skip=skip, limit=limits.PAGE_ROWS + 1)
            listed = {"commits": commits[: limits.PAGE_ROWS], "has_more": len(commits) > limits.PAGE_ROWS}
            return _changes_page(at, "repo_compare.html", compared, earlier_commits=skip, **listed)

    if problem:
        return browse(visit, form_page, "HEAD")
    return browse(visit, compare_page)


@pages.get("/repos/{repo}/blame")
def blame(visit: Visit) -> Response:
    """Show a page of a file's lines, each range beside the commit that last changed it."""

    def blame_page(at: Browsing) -> Response:
        if not visit.query["path"]:
            return visit.redirect(at.url())
        file = repo_files.read(visit.actor, at.place, visit.query["path"])
        entry = file.entry
        text = file.text
        if not text or not text.text:
            return at.render("repo_blame.html", path=entry.path, ranges=[], code=None)
        code = code_page(text, language_of(entry.path), page=visit.query.number("page", 1))
        shown_lines = (code.line_numbers[0], code.line_numbers[-1])
        blamed = repo_history.blame(visit.actor, at.place, entry.path, shown_lines).blame
        ranges = []
        for first, last, commit_id in blamed.ranges:
            lines = code.lines[first - code.first_line : last - code.first_line + 1]
            is_cut = code.is_cut and last == code.line_numbers[-1]
            ranges.append((blamed.commits[commit_id], replace(code, first_line=first, lines=lines, is_cut=is_cut)))
        return at.render("repo_blame.html", path=entry.path, ranges=ranges, code=code)

    return browse(visit, blame_page)


def _fault_of(visit: Visit, repo: Repo, ref: str) -> str:
    """Say that a typed ref names nothing, if so. Any other problem is left for the page to meet."""
    try:
        repos.resolve(visit.actor, RepoRef(repo, ref))
    except Refusal as refusal:
        if refusal.code in ("ref_not_mirrored", "invalid_ref"):
            fault = f"No branch, tag or commit is named `{as_label(ref)}`."
            suggestions = refusal.details.get("suggestions")
            if suggestions:
                fault += f" Did you mean `{suggestions[0]}`?"
            return fault
    return ""


def _changes_page(at: Browsing, template: str, compared: RefComparison, **context: Any) -> Response:
    """Render a page of changed files. With `path` it shows that file alone, and the pages are those of its diff."""
    query = at.visit.query
    every = compared.changes
    alone = [change for change in every if change.path == query["path"]]
    if alone:
        files = [_file_diff(compared, change, DiffRoom(1), query.number("page", 1)) for change in alone]
        positions = [(each.diff.number, each.diff.pages) for each in files if each.diff]
        page, last_page = max(positions, default=(1, 1))
    else:
        page, last_page, skip = query.page(len(every))
        files = list(_within_bounds(compared, every[skip : skip + limits.PAGE_ROWS]))
    return at.render(
        template,
        compared=compared,
        files=files,
        total=len(every),
        is_alone=bool(alone),
        path="",
        page=page,
        pages=last_page,
        **context,
    )


def _within_bounds(compared: RefComparison, changes: Sequence[FileChange]) -> Iterator[FileDiff]:
    """Yield each changed file, with its diff for as long as the page has time and rows left."""
    room = DiffRoom(len(changes))
    for change in changes:
        if room.is_left:
            yield _file_diff(compared, change, room)
        else:
            yield FileDiff(change)


def _file_diff(compared: RefComparison, change: FileChange, room: DiffRoom, page: int = 1) -> FileDiff:
    texts = compared.texts_of(change)
    if texts is None:
        return FileDiff(change, reason="This file is too large to compare.")
    old, new = texts
    if old is None or new is None:
        return FileDiff(change, reason="This is a binary file.")
    if old.text == new.text:
        return FileDiff(change, reason="No line of its text changed.")
    return FileDiff(change, room.diff(old, new, language_of(change.path), page))
