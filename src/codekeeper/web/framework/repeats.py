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
_BEING_ACTED_ON = b""


class Repeatable:
    """A repeatable is a sent form whose reply is kept for its copies.

    Two forms are copies if one browser sent the same values, `once` among them, to one address.
    """

    def __init__(self, visit: Visit, form: Form, browser: str) -> None:
        self._visit = visit
        # The CSRF token changes with the session, and a draft outlives that.
        fields = [field for field in form.fields if field[0] not in ("csrf", "back")]
        uploads = [(each.name, hashlib.sha256(each.data).hexdigest()) for each in form.uploads]
        sent = json.dumps([browser, visit.here(), fields, uploads])
        self._sent = SentForm(visit.runtime, hashlib.sha256(sent.encode()).digest())

    @classmethod
    def of(cls, visit: Visit, form: Form) -> Self | None:
        """Return the repeatable for a form, or None if it lacks the `once` or the cookie by which copies are known."""
        browser = VISITOR.read(visit.request) or SESSION.read(visit.request)
        if not form.once or not browser:
            return None
        return cls(visit, form, browser)

    async def first_reply(self) -> Response | None:
        """Return the reply that an earlier copy got, if any. Wait while one is being acted on."""
        reply = await anyio.to_thread.run_sync(self._sent.reply)
        while reply == _BEING_ACTED_ON:
            await anyio.sleep(POLL_SECONDS)
            reply = await anyio.to_thread.run_sync(self._sent.reply)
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
        """Take the right to act on the form, and tell whether this copy was the first to ask."""
        return self._sent.claim()

    def keep(self, response: Response) -> None:
        """Store the reply for later copies. It is for the same user alone, unless it begins or ends a session."""
        holder: str | None = self._holder
        if SESSION.is_written(self._visit.request, response):
            holder = None
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers]
        reply = [holder, response.status_code, headers, bytes(response.body).decode()]
        self._sent.settle(json.dumps(reply).encode())

    def release(self) -> None:
        """Give up the claim with no reply, so that the form may be sent anew."""
        self._sent.settle(None)

    @property
    def _holder(self) -> str:
        if self._visit.signed_in is None:
            return ""
        return self._visit.signed_in.user.id


def confirmed(visit: Visit, form: Form, response: Response) -> Response:
    """Return the response, with a cookie by which the next page tells `drafts.js` that this draft is saved."""
    if form.once and "location" in response.headers:
        SENT.write(visit.request, response, form.once)
    return response
