"""This is plain HTTP for programs: bearer tokens, refusals, and routes that move text without a model seeing it."""

import re
from urllib.parse import quote

from anyio.to_thread import run_sync
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from codekeeper import limits
from codekeeper.answers.budget import encode
from codekeeper.answers.primer import primer_for
from codekeeper.answers.refusals import refusal_answer
from codekeeper.core import files, linked, uploads
from codekeeper.core.access import require_writer
from codekeeper.core.actors import Actor, charge, token_actor
from codekeeper.core.records import File
from codekeeper.core.runtime import Runtime
from codekeeper.logs import calls
from codekeeper.refusal import Refusal
from codekeeper.server.threads import in_thread
from codekeeper.tools.framework.arguments import invalid_arguments
from codekeeper.web.framework.forms import read_body
from codekeeper.web.framework.visit import issuer_of

MCP_PATHS = ("/mcp", "/mcp/")
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"

STATUSES = {
    "missing_bearer_token": 401,
    "invalid_token": 401,
    "insufficient_scope": 403,
    "outside_prefix": 403,
    "read_only": 403,
    "not_found": 404,
    "version_not_found": 404,
    "too_many_uploads": 409,
    "body_too_large": 413,
    "rate_limited": 429,
    "storage_unavailable": 503,
}


async def bearer_actor(request: Request) -> Actor:
    """Return the actor of a request's bearer token. Only headers are read, so no stranger's body is."""
    runtime: Runtime = request.app.state.runtime
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal("missing_bearer_token", "Send Authorization: Bearer with a token from `codekeeper token create`.")
    actor = await in_thread(token_actor, runtime, secret.strip(), unless=runtime.reads_at_once)
    if actor is None:
        raise Refusal("invalid_token", "The token is unknown, expired or revoked.")
    return actor


async def refusal_response(request: Request, refusal: Exception) -> Response:
    """Send a refusal as JSON, with the status and the headers that its code calls for."""
    assert isinstance(refusal, Refusal)
    status = STATUSES.get(refusal.code, 400)
    body = encode(refusal_answer(refusal, limits.MIN_BUDGET_BYTES))
    headers = {}
    if status == 401 or refusal.code == "insufficient_scope":
        headers["WWW-Authenticate"] = _challenge(request, refusal)
    if status == 429:
        headers["Retry-After"] = str(refusal.details["retry_after_seconds"])
    return Response(body, status, headers, media_type="application/json")


def _challenge(request: Request, refusal: Refusal) -> str:
    """Return the WWW-Authenticate header, which tells an OAuth client where to start."""
    error = ""
    if refusal.code in ("invalid_token", "insufficient_scope"):
        error = f'error="{refusal.code}", '
    metadata = issuer_of(request) + RESOURCE_METADATA + resource_path(request.scope["path"], request)
    return f'Bearer {error}resource_metadata="{metadata}", scope="read write"'


# Whatever the text holds, no browser runs it and no cache keeps it.
INERT = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}
DOWNLOAD_PARAMETERS = ("file_name", "file_id", "version")


async def primer(request: Request) -> Response:
    """Send as plain text what an agent is told before it starts."""
    return PlainTextResponse(await run_sync(primer_for, await admit(request)), headers=INERT)


async def download(request: Request) -> Response:
    """Send a version of a saved file, as the bytes that its hash is of."""
    return await run_sync(_download, await admit(request), request.query_params)


async def upload(request: Request) -> Response:
    """Keep the body for a few minutes, and send the id under which a tool can save it."""
    actor = await admit(request, writes=True)
    return await run_sync(_upload, actor, await read_body(request, limits.ATTACHMENT_BYTES))


AGENT_ROUTES = [
    Route("/api/agent/primer", primer),
    Route("/api/agent/download", download),
    Route("/api/agent/upload", upload, methods=["PUT"]),
]


async def admit(request: Request, *, writes: bool = False) -> Actor:
    """Identify the caller, log the call and count it against the rate limit. Then catch up on linked folders."""
    actor = await bearer_actor(request)
    calls.info("route", extra={"path": request.scope["path"], "user_id": actor.user.id, "client": actor.via})
    if writes:
        require_writer(actor)
    await run_sync(charge, actor)
    await run_sync(linked.catch_up, actor.runtime)
    return actor


def _download(actor: Actor, query: QueryParams) -> Response:
    file = _wanted(actor, query)
    headers = {
        "Content-Disposition": _attachment(file.name.rpartition("/")[2]),
        "X-Content-SHA256": file.sha256,
        "X-File-Version": str(file.version),
    }
    return Response(
        files.stored_bytes(actor, file), headers=INERT | headers, media_type=file.media_type or "text/plain"
    )


def _wanted(actor: Actor, query: QueryParams) -> File:
    # A misspelt version must not quietly mean the newest.
    if not set(query).issubset(DOWNLOAD_PARAMETERS):
        raise invalid_arguments([{"loc": [], "msg": f"the parameters are {', '.join(DOWNLOAD_PARAMETERS)}"}])
    version = query.get("version", "")
    if not re.fullmatch(r"[0-9]{0,10}", version):
        raise invalid_arguments([{"loc": ["version"], "msg": "must be a whole number"}])
    file_id = query.get("file_id")
    if file_id:
        file = files.by_id(actor, file_id)
        if file is None or file.deleted_at:
            raise files.missing_id()
    else:
        file = files.get(actor, query.get("file_name", ""))
    newest = files.by_key(actor, file.key) or file
    # Version 0 means the same as none.
    number = int(version or 0) or file.version
    return files.at_version(actor, newest, number)


def _attachment(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"


def _upload(actor: Actor, data: bytes) -> Response:
    waiting, sha256 = uploads.upload(actor, data)
    facts = {"upload_id": waiting.id, "bytes": len(data), "content_sha256": sha256}
    return JSONResponse(facts | {"expires_in_seconds": limits.UPLOAD_SECONDS}, 201)


def resource_path(path: str, request: Request) -> str:
    """Return the path of the MCP endpoint as the client spelled it, with its query.

    A client refuses metadata for any other URL (RFC 9728).
    """
    if path not in MCP_PATHS:
        return "/mcp"
    query = quote(request.scope["query_string"], safe="=&,+%")
    return f"{path}?{query}" if query else path
