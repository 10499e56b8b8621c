"""A repository's commits, and what one of them changed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.records import Change
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN, language_of
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.repos import Browsing, browse
from codekeeper.web.render.code import PROSE_LANGUAGES
from codekeeper.web.render.diffs import DiffPage, diff_page

# Past either, the other files of a page are a click away.
DIFF_SECONDS = 2.0
DIFF_ROWS = 3_000
# Colours cost a process for each file.
COLOURED_FILES = 3

pages = Pages()


@dataclass(frozen=True)
class FileDiff:
    change: Change
    diff: DiffPage | None = None
    # Why there is no diff, unless it was only put off.
    reason: str = ""


@pages.get("/repos/{repo}/commits")
def log(visit: Visit) -> Response:
    def log_page(at: Browsing) -> Response:
        page, path = visit.query.number("page", 1), at.snapshot.real(visit.query["path"])
        commits = at.snapshot.log(path, skip=(page - 1) * limits.PAGE_ROWS, limit=limits.PAGE_ROWS + 1)
        has_more = len(commits) > limits.PAGE_ROWS
        return at.render("repo_log.html", path=path, commits=commits[: limits.PAGE_ROWS], page=page, has_more=has_more)

    return browse(visit, log_page)


@pages.get("/repos/{repo}/commits/{commit}")
def commit(visit: Visit) -> Response:
    return browse(visit, _commit_page, visit.path["commit"])


def _commit_page(at: Browsing) -> Response:
    """Against the first parent. With `path`, that file alone, and then the pages are those of its diff."""
    query = at.visit.query
    (shown,) = at.snapshot.log(limit=1)
    every = repos.changes_of(at.repository, at.snapshot, shown)
    if alone := [change for change in every if change.path == query["path"]]:
        files = [_file_diff(at, change, coloured=True, page=query.number("page", 1)) for change in alone]
        page, last_page = max(((each.diff.number, each.diff.pages) for each in files if each.diff), default=(1, 1))
    else:
        page, last_page, skip = query.page(len(every))
        files = list(_within_bounds(at, every[skip : skip + limits.PAGE_ROWS]))
    return at.render(
        "repo_commit.html",
        commit=shown,
        files=files,
        total=len(every),
        is_alone=bool(alone),
        path="",
        page=page,
        pages=last_page,
    )


def _within_bounds(at: Browsing, changes: Sequence[Change]) -> Iterator[FileDiff]:
    deadline, rows = time.monotonic() + DIFF_SECONDS, 0
    for change in changes:
        has_room = rows < DIFF_ROWS and time.monotonic() < deadline
        shown = _file_diff(at, change, coloured=len(changes) <= COLOURED_FILES) if has_room else FileDiff(change)
        rows += len(shown.diff.rows) if shown.diff else 0
        yield shown


def _file_diff(at: Browsing, change: Change, *, coloured: bool, page: int = 1) -> FileDiff:
    sides = change.old, change.new
    if any(at.snapshot.size(entry) > limits.PATCH_FILE_BYTES for entry in sides if entry):
        return FileDiff(change, reason="This file is too large to compare.")
    old, new = (repos.text(at.visit.actor, at.snapshot, entry) if entry else Content("") for entry in sides)
    if old is None or new is None:
        return FileDiff(change, reason="This is a binary file.")
    if old.text == new.text:
        return FileDiff(change, reason="No line of its text changed.")
    language = language_of(change.path)
    diff = diff_page(old, new, language if coloured else PLAIN, page)
    return FileDiff(change, replace(diff, is_prose=language in PROSE_LANGUAGES))
