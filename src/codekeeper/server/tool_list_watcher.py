"""This module tells a client over stdio when its short list of tools has changed."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

import anyio
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types import SubscriptionsListenRequestParams

from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.server.threads import in_thread
from codekeeper.tools.framework.short_list import listed_names

POLL_SECONDS = 2
# From this version of the protocol on, a client asks for notifications with `subscriptions/listen`.
FIRST_WITH_SUBSCRIPTIONS = "2026-07-28"

Context = ServerRequestContext[Any, Any]


class ToolListWatcher:
    """This polls, since a repository or a first note may come from any process."""

    def __init__(self, server: Server[Any], actor: Actor) -> None:
        self._actor = actor
        self._shown: frozenset[str] | None = None
        self._older_session: ServerSession | None = None
        self._subscriptions = InMemorySubscriptionBus()
        listen = ListenHandler(self._subscriptions)
        server.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, listen)
        server.middleware.append(self._note_listing)

    async def run(self) -> NoReturn:
        """Notify the client once of each change, until cancelled."""
        while True:
            await anyio.sleep(POLL_SECONDS)
            with suppress(Refusal):
                await self._check()

    async def _check(self) -> None:
        if self._shown is None:
            return
        names = await in_thread(listed_names, self._actor)
        if names == self._shown:
            return
        self._shown = names
        await self._subscriptions.publish(ToolsListChanged())
        if self._older_session:
            await self._older_session.send_tool_list_changed()

    async def _note_listing(self, ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        if ctx.method == "tools/list":
            # Taken before the list is, so that a change between the two is announced and not missed.
            with suppress(Refusal):
                self._shown = await in_thread(listed_names, self._actor)
            if ctx.protocol_version < FIRST_WITH_SUBSCRIPTIONS:
                self._older_session = ctx.session
        return await call_next(ctx)
