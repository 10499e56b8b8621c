"""The lines of a repository that match a query."""

import time
from itertools import groupby, islice

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.services.line_search import search_snapshot
from codekeeper.text.match.query import Matcher
from codekeeper.web.browsing import Browsing, browse
from codekeeper.web.errors import status_of, wording
from codekeeper.web.highlighting import with_matches
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

LINES_OF_A_PAGE = 100

pages = Pages()


@pages.get("/repos/{repo}/search")
def search(visit: Visit) -> Response:
    return browse(visit, _search_page)


def _search_page(at: Browsing) -> Response:
    try:
        return _results(at) if at.visit.query["q"] else at.render("repo_search.html", path="", scan=None)
    except Refusal as refusal:
        return at.render("repo_search.html", status=status_of(refusal), problem=wording(refusal), path="", scan=None)


def _results(at: Browsing) -> Response:
    query = at.visit.query
    matcher = Matcher(query["q"], regex="regex" in query, case_sensitive="case" in query, min_chars=2)
    found = search_snapshot(
        at.visit.runtime,
        at.repo,
        at.snapshot,
        matcher,
        time.monotonic() + limits.DEADLINE_SECONDS,
        file_pattern=query["files"].strip() or None,
        include_vendored="vendored" in query,
    )
    every = found.scan.hits(index=query.number("file"), line=query.number("line", 1))
    hits = list(islice(every, LINES_OF_A_PAGE + 1))
    rest = (hits[-1][0], hits[-1][1].line) if len(hits) > LINES_OF_A_PAGE else found.scan.stopped_at
    files = [
        (path, [(hit.line, with_matches(hit.snippet, [matcher])) for _, hit in group])
        for path, group in groupby(hits[:LINES_OF_A_PAGE], key=lambda pair: found.paths[pair[0]])
    ]
    more = rest and at.visit.here(file=rest[0], line=rest[1])
    return at.render("repo_search.html", path="", scan=found.scan, files=files, more=more)
