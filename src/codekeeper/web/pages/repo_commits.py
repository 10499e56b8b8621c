"""A repository's commits, what one or a range of them changed, and blame."""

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
from codekeeper.web.framework.pages import Pages, visited_repo
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.repos import Browsing, browse
from codekeeper.web.render.code import code_page
from codekeeper.web.render.diffs import DiffPage, DiffRoom

_RANGE = re.compile(r"\.{2,3}")

pages = Pages()


@dataclass(frozen=True)
class FileDiff:
    change: FileChange
    diff: DiffPage | None = None
    # Why there is no diff, unless it was only put off.
    reason: str = ""


@pages.get("/repos/{repo}/commits")
def log(visit: Visit) -> Response:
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
    problem = " ".join(filter(None, (_fault_of(visit, repo, ref) for ref in (*_RANGE.split(base), head) if ref)))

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

    return browse(visit, form_page, "HEAD") if problem else browse(visit, compare_page)


@pages.get("/repos/{repo}/blame")
def blame(visit: Visit) -> Response:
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
            near = [f" Did you mean `{each}`?" for each in refusal.details.get("suggestions", [])[:1]]
            return f"No branch, tag or commit is named `{as_label(ref)}`.{''.join(near)}"
    return ""


def _changes_page(at: Browsing, template: str, compared: RefComparison, **context: Any) -> Response:
    """With `path`, that file alone, and then the pages are those of its diff."""
    query, every = at.visit.query, compared.changes
    if alone := [change for change in every if change.path == query["path"]]:
        files = [_file_diff(compared, change, DiffRoom(1), query.number("page", 1)) for change in alone]
        page, last_page = max(((each.diff.number, each.diff.pages) for each in files if each.diff), default=(1, 1))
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
    room = DiffRoom(len(changes))
    return (_file_diff(compared, change, room) if room.is_left else FileDiff(change) for change in changes)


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
