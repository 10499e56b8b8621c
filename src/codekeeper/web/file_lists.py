"""Lists of saved files: all of them, those that a search finds, and the trash."""

from itertools import islice

from starlette.responses import Response

from codekeeper import limits
from codekeeper.services.file_search import Position, search_files
from codekeeper.store import listing
from codekeeper.text.match.query import Words
from codekeeper.web.highlighting import with_matches
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

RESULTS = 20

pages = Pages()


@pages.get("/files")
def live(visit: Visit) -> Response:
    return _found(visit) if visit.query["q"].strip() else _listed(visit, trashed=False)


@pages.get("/files/trash")
def trash(visit: Visit) -> Response:
    return _listed(visit, trashed=True)


def _listed(visit: Visit, *, trashed: bool) -> Response:
    query = visit.query
    wanted = listing.FileFilter(query["prefix"] or None, query["language"] or None, query["tag"] or None, trashed)
    with visit.reading() as reader:
        as_of, total = listing.start_listing(reader, wanted)
        page, last_page, skip = query.page(total)
        listed = listing.list_files(reader, wanted, as_of=as_of, start=as_of, limit=limits.PAGE_ROWS, skip=skip)
    rows = [(entry.file, ()) for entry in listed]
    return visit.render("files.html", rows=rows, total=total, trashed=trashed, query="", page=page, pages=last_page)


def _found(visit: Visit) -> Response:
    query = visit.query
    words = Words(query["q"])
    start = Position(*map(query.number, Position._fields)) if query.number("as_of") else None
    with visit.reading() as reader:
        results = search_files(visit.runtime, reader, words, language=query["language"], start=start)
        found = list(islice(results.found, RESULTS + 1))
    rows = [
        (each.file, [(hit.line, with_matches(hit.snippet, words.matchers)) for hit in each.matches])
        for each in found[:RESULTS]
    ]
    more = len(found) > RESULTS and visit.here(**found[-1].position._asdict())
    return visit.render("files.html", rows=rows, total=results.total, trashed=False, query=query["q"], more=more)
