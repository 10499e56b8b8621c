"""A form that is sent twice acts once, and each copy gets the same reply."""

import hashlib
import json
from typing import Self

import anyio
import anyio.to_thread
from starlette.responses import Response

from codekeeper.core.sent_forms import SentForm
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.visit import SENT, SESSION, VISITOR, Visit

POLL_SECONDS = 0.05


class Repeatable:
    """Two sends are the same if one browser sent the same values, `once` among them, to one address."""

    def __init__(self, visit: Visit, form: Form, browser: str) -> None:
        self._visit = visit
        # The CSRF token changes with the session, and a draft outlives that.
        fields = [field for field in form.fields if field[0] not in ("csrf", "back")]
        uploads = [(each.name, hashlib.sha256(each.data).hexdigest()) for each in form.uploads]
        sent = json.dumps([browser, visit.here(), fields, uploads])
        self._sent = SentForm(visit.runtime, hashlib.sha256(sent.encode()).digest())

    @classmethod
    def of(cls, visit: Visit, form: Form) -> Self | None:
        browser = VISITOR.read(visit.request) or SESSION.read(visit.request)
        return cls(visit, form, browser) if form.once and browser else None

    async def first_reply(self) -> Response | None:
        """Waits while an earlier send is being acted on."""
        while (reply := await anyio.to_thread.run_sync(self._sent.reply)) == b"":
            await anyio.sleep(POLL_SECONDS)
        if reply is None:
            return None
        holder, status, headers, body = json.loads(reply)
        # A page with a token on it is not for whoever has the browser next.
        if holder not in (None, self._holder):
            return None
        response = Response(body, status)
        response.raw_headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        return response

    def claim(self) -> bool:
        return self._sent.claim()

    def keep(self, response: Response) -> None:
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers]
        holder = None if SESSION.is_written(self._visit.request, response) else self._holder
        self._sent.settle(json.dumps([holder, response.status_code, headers, bytes(response.body).decode()]).encode())

    def release(self) -> None:
        self._sent.settle(None)

    @property
    def _holder(self) -> str:
        return self._visit.signed_in.user.id if self._visit.signed_in else ""


def confirmed(visit: Visit, form: Form, response: Response) -> Response:
    """Has the next page tell `drafts.js` that this form's draft is saved."""
    if form.once and "location" in response.headers:
        SENT.write(visit.request, response, form.once)
    return response
