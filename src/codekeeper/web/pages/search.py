"""The search box: files and notes in one list, best first."""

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
    query = visit.query["q"].strip()
    if not query:
        return visit.redirect("/files")
    since = visit.query["since"].strip()
    author = visit.query["author"].strip()
    found = ranking.saved(visit.actor, query, RESULTS, since=since, author=author)
    rows = [
        (result, isinstance(result.document, SavedNote), _url(result), painted([("", result.snippet)], result.marks))
        for result in found.results
    ]
    return visit.render("search.html", query=query, since=since, author=author, rows=rows, missing=found.missing)


def _url(result: RankedResult) -> str:
    first, last = result.passage.first_line, result.passage.last_line
    if isinstance(result.document, SavedNote):
        return place_url(result.document.note)
    assert isinstance(result.document, SavedFile)
    return f"{file_url(result.document.file)}?line={first}#L{first}-L{last}"
