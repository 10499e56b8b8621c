"""The usage dashboard."""

from starlette.responses import Response

from codekeeper.web.pages import Pages
from codekeeper.web.usage_report import PERIODS, usage_report
from codekeeper.web.visit import Visit

DEFAULT_PERIOD = "7d"

pages = Pages("admins")


@pages.get("/admin/mcp")
def dashboard(visit: Visit) -> Response:
    chosen = visit.query["period"] if visit.query["period"] in PERIODS else DEFAULT_PERIOD
    visit.runtime.usage.flush()
    report = usage_report(visit.runtime.usage_totals, PERIODS[chosen])
    top = _axis_top(max(span.calls for span in report.over_time))
    return visit.render("dashboard.html", periods=PERIODS, chosen=chosen, report=report, top=top)


def _axis_top(most: int) -> int:
    """A round number whose half is whole too."""
    power: int = 10 ** (len(str(most)) - 1)
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= most)
