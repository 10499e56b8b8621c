"""This module reaches a team's server over HTTP, as the other side of a sync."""

import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import TypeVar

import httpx2

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.transfer.sync.protocol import (
    Batch,
    Changes,
    FoundVersion,
    Receipt,
    StepResult,
    SyncStep,
    Wanted,
    from_json,
    pack,
    unpack,
)

T = TypeVar("T")
# A write may wait half a minute for the store's lock.
TIMEOUT = httpx2.Timeout(90, connect=10)
RATE_LIMIT_WAITS = 5
LONGEST_WAIT_SECONDS = 60


class RemoteServer:
    """This is a `Remote` over HTTP. Its token is asked for, and its connection made, at the first request."""

    def __init__(self, url: str, token: Callable[[], str]) -> None:
        self._origin = origin_of(url)
        self._token = token
        self._opened: httpx2.Client | None = None

    @property
    def _client(self) -> httpx2.Client:
        if self._opened is None:
            token = self._token()
            if not re.fullmatch(r"[!-~]+", token):
                hint = "Put a token from `codekeeper token create --write` in CODEKEEPER_TOKEN."
                raise Refusal("missing_token", hint)
            headers = {"Authorization": f"Bearer {token}"}
            self._opened = httpx2.Client(base_url=f"{self._origin}/api/sync/", headers=headers, timeout=TIMEOUT)
        return self._opened

    def close(self) -> None:
        """Close the connection, if one was made."""
        if self._opened:
            self._opened.close()

    def changes(self, prefix: str, cursor: str | None) -> Changes:
        return self._ask("changes", None, partial(from_json, Changes), prefix=prefix, cursor=cursor or "")

    def read(self, prefix: str, wanted: Sequence[Wanted]) -> list[tuple[FoundVersion | None, bytes]]:
        body = pack(Wanted, [(each, b"") for each in wanted])
        found = self._ask("read", body, partial(unpack, FoundVersion | None), prefix=prefix)
        if not 0 < len(found) <= len(wanted):
            raise _not_understood()
        return found

    def write(self, prefix: str, steps: Sequence[tuple[SyncStep, bytes]], batch: Batch | None) -> list[StepResult]:
        named = {}
        if batch:
            named = {"batch": batch.id, "previous": batch.previous}
        if batch and batch.editor:
            editor = batch.editor
            named |= {"client": editor.client, "run": editor.run, "in_shell": "1" if editor.in_shell else ""}
        done = self._ask("write", pack(SyncStep, steps), partial(from_json, list[StepResult]), prefix=prefix, **named)
        if len(done) != len(steps):
            raise _not_understood()
        return done

    def recall(self, prefix: str, batch_id: str) -> Receipt:
        return self._ask("recall", b"", partial(from_json, Receipt), prefix=prefix, batch=batch_id)

    def declare_roots(self, prefix: str, roots: dict[str, bool]) -> None:
        self._ask("roots", json.dumps(roots).encode(), json.loads, prefix=prefix)

    def _ask(self, route: str, body: bytes | None, parse: Callable[[bytes], T], **query: str) -> T:
        """Send one request, again after a wait if it is rate-limited, and return its parsed answer."""
        method = "GET" if body is None else "POST"
        send = partial(self._client.request, method, route, params=query, content=body)
        try:
            answer = send()
            for _ in range(RATE_LIMIT_WAITS):
                wait = answer.headers.get("retry-after", "")
                if answer.status_code != HTTPStatus.TOO_MANY_REQUESTS or not wait.isdecimal():
                    break
                # Python refuses to read a number of very many digits.
                time.sleep(min(int(wait[:9]), LONGEST_WAIT_SECONDS))
                answer = send()
        except httpx2.RequestError as error:
            raise _unreachable(str(error).rstrip(".") or type(error).__name__) from None
        if not answer.is_success:
            raise _refusal(answer)
        try:
            return parse(answer.content)
        except ValueError:
            raise _not_understood() from None


def origin_of(url: str) -> str:
    """Return the address of a server's top. The address that an MCP client was given works too."""
    with suppress(httpx2.InvalidURL):
        parts = httpx2.URL(url)
        if parts.scheme in ("http", "https") and parts.host and not parts.userinfo:
            return f"{parts.scheme}://{parts.netloc.decode()}{parts.path.rstrip('/').removesuffix('/mcp')}"
    raise Refusal("invalid_url", "Give the server's address, such as https://keeper.example.com.")


def _refusal(answer: httpx2.Response) -> Refusal:
    with suppress(ValueError, KeyError, TypeError):
        said = json.loads(answer.content)
        return Refusal.relayed(str(said["error"])[: limits.LABEL_CHARS], str(said["hint"])[: limits.SNIPPET_BYTES])
    if answer.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return Refusal("body_too_large", "A proxy before the server refused a request of that size.")
    if answer.is_server_error:
        return _unreachable(f"HTTP {answer.status_code}")
    return _not_understood(f" (HTTP {answer.status_code})")


def _unreachable(cause: str) -> Refusal:
    return Refusal("server_unreachable", f"The server did not answer: {cause}. Sync again to go on.")


def _not_understood(detail: str = "") -> Refusal:
    return Refusal("invalid_answer", f"That address did not answer as a CodeKeeper server with sync does{detail}.")
