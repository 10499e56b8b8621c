"""This is the page behind the search box, which ranks files and notes in one list."""

from starlette.responses import Response

from codekeeper.core import ranking
from codekeeper.search.documents import SavedFile, SavedNote
from codekeeper.search.results import RankedResult
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url, place_url
from codekeeper.web.render.highlighting import painted

RESULTS = 20

pages = Pages()


@pages.get("/search")
def search(visit: Visit) -> Response:
    """Show the files and notes that best answer a query, each with its best passage."""
    query = visit.query["q"].strip()
    if not query:
        return visit.redirect("/files")
    since = visit.query["since"].strip()
    author = visit.query["author"].strip()
    found = ranking.saved(visit.actor, query, RESULTS, since=since, author=author)
    rows = []
    for result in found.results:
        is_note = isinstance(result.document, SavedNote)
        snippet = painted([("", result.snippet)], result.marks)
        rows.append((result, is_note, _url(result), snippet))
    return visit.render("search.html", query=query, since=since, author=author, rows=rows, missing=found.missing)


def _url(result: RankedResult) -> str:
    if isinstance(result.document, SavedNote):
        return place_url(result.document.note)
    assert isinstance(result.document, SavedFile)
    first = result.passage.first_line
    last = result.passage.last_line
    return f"{file_url(result.document.file)}?line={first}#L{first}-L{last}"
