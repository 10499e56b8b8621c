"""Refusals and request bodies over plain HTTP."""

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from codekeeper import limits
from codekeeper.answers.budget import encode
from codekeeper.answers.refusals import refusal_answer
from codekeeper.refusal import Refusal
from codekeeper.web.issuer import issuer_of, resource_path

RESOURCE_METADATA = "/.well-known/oauth-protected-resource"

STATUSES = {
    "missing_bearer_token": 401,
    "invalid_token": 401,
    "insufficient_scope": 403,
    "not_found": 404,
    "version_not_found": 404,
    "too_many_uploads": 409,
    "body_too_large": 413,
    "rate_limited": 429,
    "storage_unavailable": 503,
}


async def refusal_response(request: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, Refusal)
    status = STATUSES.get(refusal.code, 400)
    body = encode(refusal_answer(refusal, limits.MIN_BUDGET_BYTES))
    is_challenged = status == 401 or refusal.code == "insufficient_scope"
    headers = {"WWW-Authenticate": _challenge(request, refusal)} if is_challenged else {}
    if status == 429:
        headers["Retry-After"] = str(refusal.details["retry_after_seconds"])
    return Response(body, status, headers, media_type="application/json")


def _challenge(request: Request, refusal: Refusal) -> str:
    """Tells an OAuth client where to start."""
    error = f'error="{refusal.code}", ' if refusal.code in ("invalid_token", "insufficient_scope") else ""
    metadata = issuer_of(request) + RESOURCE_METADATA + resource_path(request.scope["path"], request)
    return f'Bearer {error}resource_metadata="{metadata}", scope="read write"'


async def read_body(request: Request, max_bytes: int = limits.BODY_BYTES) -> bytes:
    too_large = Refusal("body_too_large", "Send less in one request.", max_bytes=max_bytes)
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    chunks, received = [], 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > max_bytes:
                raise too_large
            chunks.append(chunk)
    except ClientDisconnect:
        raise Refusal("body_incomplete", "The connection ended before the body did. Send it again.") from None
    return b"".join(chunks)
