"""The pages of runs and of proposals share this module, which chooses a page's records and shows their cards."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from codekeeper import limits
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.reviews import Card, ReviewWindow


def window_of(query: Form, total: int) -> ReviewWindow:
    """Return the page that is asked for, or with `only` the one record at that position."""
    position = min(query.number("only"), total)
    if position:
        return ReviewWindow(total, position - 1, 1, query.number("page", 1), None)
    page, last_page, skip = query.page(total)
    return ReviewWindow(total, skip, limits.PAGE_ROWS, page, last_page)


def render_review(
    visit: Visit, template: str, window: ReviewWindow, cards: Sequence[Card], pin: dict[str, object], **context: Any
) -> Response:
    """Render a template that extends `review.html`. `pin` has the parameters that keep its links to the same work."""
    diff_pages = (part.diff.pages for card in cards for part in card.parts if part.diff)
    last_page = window.last_page or max(diff_pages, default=1)
    return visit.render(
        template,
        window=window,
        cards=cards,
        page=min(window.page, last_page),
        last_page=last_page,
        link=lambda **changes: visit.here(**pin | changes),
        latest=visit.here(**dict.fromkeys([*pin, "page", "only"])),
        **context,
    )
