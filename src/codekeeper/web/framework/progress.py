"""This module shows the progress of a form whose work may take many minutes.

The page arrives piece by piece while the work goes on, so no instance has to remember a job for a later request.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from markupsafe import Markup
from starlette.responses import Response, StreamingResponse

from codekeeper.core.records import Progress
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import bug, wording
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.repeats import Repeatable
from codekeeper.web.framework.templating import templates
from codekeeper.web.framework.visit import Visit

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
# Where `progress.html` takes the pieces.
_GAP = b"<!-- steps -->"


class _Work(threading.Thread):
    """This thread does the work, and runs to its end even if the browser leaves."""

    def __init__(self, work: Callable[[Progress], object]) -> None:
        super().__init__(name="work", daemon=True)
        self._work = work
        self.message = "Connecting"
        self.refusal: Refusal | None = None

    def run(self) -> None:
        """Do the work, and record the refusal that ends it, if one does."""
        try:
            self._work(self._report)
        except Refusal as refusal:
            self.refusal = refusal
        except Exception:
            logger.exception("internal_error", extra={"page": "progress"})
            self.refusal = bug()

    def _report(self, message: str) -> None:
        self.message = message


def with_progress(
    visit: Visit, form: Form, work: Callable[[Progress], object], *, title: str, done: str, then: str, back: str
) -> Response:
    """Start some work, and return a page that follows it until it says `done` and leads to `then`.

    Work that ends within a beat gets an ordinary redirect to `then`, or raises its refusal.
    """
    running = _Work(work)
    running.start()
    running.join(BEAT_SECONDS)
    if not running.is_alive():
        if running.refusal:
            raise running.refusal
        return visit.redirect(then, done)

    repeatable = visit.repeatable
    if repeatable:
        repeatable.keep(visit.redirect(back, f"{title} has begun, and goes on without this page."))
        last_reply = visit.redirect(then, done)
        threading.Thread(target=_settle, args=(running, repeatable, last_reply), daemon=True).start()
    page = bytes(visit.render("progress.html", title=title).body)
    again = bytes(visit.render("progress_again.html", form=form, back=back).body)
    pieces = _pieces(page, running, again=Markup(again.decode()), done=done, then=then)
    return StreamingResponse(pieces, media_type="text/html", headers={"X-Accel-Buffering": "no"})


def _settle(running: _Work, repeatable: Repeatable, reply: Response) -> None:
    """Wait for the work to end. Then keep the reply for copies of the form, or after a failure let it be sent anew."""
    running.join()
    if running.refusal:
        repeatable.release()
    else:
        repeatable.keep(reply)


def _pieces(page: bytes, running: _Work, **ending: str) -> Iterator[bytes | str]:
    head, _, tail = page.partition(_GAP)
    step = templates.get_template("progress_step.html")
    started = time.monotonic() - BEAT_SECONDS
    yield head
    while running.is_alive():
        yield step.render(message=running.message, seconds=round(time.monotonic() - started))
        running.join(BEAT_SECONDS)
    problem = None
    if running.refusal:
        problem = wording(running.refusal)
    yield step.render(problem=problem, **ending)
    yield tail
