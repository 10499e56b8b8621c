"""This module puts the ASGI application together: MCP, the routes for programs, and the web app."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from codekeeper.core import linked
from codekeeper.core.runtime import Runtime
from codekeeper.jobs.scheduler import Scheduler
from codekeeper.refusal import Refusal
from codekeeper.server import oauth
from codekeeper.server.http import KnownHosts, McpEndpoint, session_manager
from codekeeper.server.routes import AGENT_ROUTES, refusal_response
from codekeeper.server.sync import SYNC_ROUTES
from codekeeper.settings import load_settings
from codekeeper.telegram import running_bot
from codekeeper.web.routes import not_found_page, web_routes


def create_app(home: str | os.PathLike[str] | None = None, **settings: Any) -> Starlette:
    """Return the application that `codekeeper serve` serves. The store is opened by the application's lifespan.

    `settings` are those of the `CODEKEEPER_*` variables, in lower case, and win over them.
    """
    loaded = load_settings(home=home, **settings)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with closing(Runtime(loaded)) as runtime, closing(Scheduler(linked.with_watching(runtime))) as scheduler:
            scheduler.start()
            app.state.runtime = runtime
            app.state.mcp = session_manager(runtime)
            with running_bot(runtime):
                async with app.state.mcp.run():
                    yield

    app = Starlette(
        routes=[
            Route("/mcp", McpEndpoint()),
            # Several clients drop the Authorization header when they follow a redirect.
            Route("/mcp/", McpEndpoint()),
            Route("/healthz", health),
            *AGENT_ROUTES,
            *SYNC_ROUTES,
            *oauth.ROUTES,
            *web_routes(),
        ],
        middleware=[Middleware(KnownHosts, loaded), Middleware(oauth.CrossOrigin)],
        exception_handlers={Refusal: refusal_response},
        lifespan=lifespan,
    )
    app.router.default = not_found_page
    return app


def health(request: Request) -> Response:
    """Tell a load balancer whether this instance can reach its store."""
    try:
        request.app.state.runtime.check_health()
    except Refusal as refusal:
        return JSONResponse({"status": refusal.code}, 503)
    return JSONResponse({"status": "ok"})
