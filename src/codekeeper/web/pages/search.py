"""The search box: files and notes in one list, best first."""

from starlette.responses import Response

from codekeeper.core import ranking
from codekeeper.core.ranking import Result
from codekeeper.core.records import File, Note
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
    found = ranking.saved(visit.actor, query, RESULTS)
    rows = [
        (result, isinstance(result.thing, Note), _url(result), painted([("", result.snippet)], result.marks))
        for result in found.results
    ]
    return visit.render("search.html", query=query, rows=rows, missing=found.missing)


def _url(result: Result) -> str:
    first, last = result.passage.first_line, result.passage.last_line
    if isinstance(result.thing, Note):
        return place_url(result.thing)
    assert isinstance(result.thing, File)
    return f"{file_url(result.thing)}?line={first}#L{first}-L{last}"
