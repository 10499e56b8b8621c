"""These are the routes through which `codekeeper sync --server` reaches the store."""

from typing import Any

from anyio.to_thread import run_sync
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from codekeeper import limits
from codekeeper.core import linked
from codekeeper.core.sync import SyncedStore
from codekeeper.refusal import Refusal
from codekeeper.server.routes import INERT, admit, bearer_actor
from codekeeper.transfer.sync.protocol import (
    Batch,
    Changes,
    EditingClient,
    FoundVersion,
    Receipt,
    StepResult,
    SyncStep,
    Wanted,
    from_json,
    pack,
    to_json,
    unpack,
)
from codekeeper.web.framework.forms import read_body


async def changes(request: Request) -> Response:
    """Tell a folder what has changed under its prefix since its cursor."""
    store = SyncedStore(await bearer_actor(request))
    cursor = request.query_params.get("cursor")
    # A watcher asks every second. While there is no news, that is neither logged nor counted as a call.
    found = await run_sync(store.no_changes, _prefix(request), cursor)
    if found is None:
        store = SyncedStore(await admit(request))
        found = await run_sync(store.changes, _prefix(request), cursor)
    return Response(await run_sync(to_json, Changes, found), headers=INERT, media_type="application/json")


async def read(request: Request) -> Response:
    """Send a folder the bytes of the versions that it asks for, as far as they fit in one batch."""
    store = SyncedStore(await admit(request))
    wanted = [each for each, _ in await _parts(request, Wanted, limits.MIB)]
    body = await run_sync(lambda: pack(FoundVersion | None, store.read(_prefix(request), wanted)))
    return Response(body, headers=INERT, media_type="application/octet-stream")


async def write(request: Request) -> Response:
    """Store a batch of a folder's changes, and send what came of each."""
    store = SyncedStore(await admit(request, writes=True))
    steps = await _parts(request, SyncStep, limits.BODY_BYTES)
    done = await run_sync(store.write, _prefix(request), steps, _batch(request))
    await run_sync(linked.write_through, store.actor.runtime)
    return Response(to_json(list[StepResult], done), headers=INERT, media_type="application/json")


async def recall(request: Request) -> Response:
    """Tell a folder what came of a write whose answer it never got."""
    store = SyncedStore(await admit(request, writes=True))
    receipt = await run_sync(store.recall, _prefix(request), request.query_params.get("batch", ""))
    return Response(to_json(Receipt, receipt), headers=INERT, media_type="application/json")


async def roots(request: Request) -> Response:
    """Record a synced folder, and the vaults in it, as roots."""
    store = SyncedStore(await bearer_actor(request))
    try:
        found = from_json(dict[str, bool], await read_body(request, 64 * limits.KIB))
    except ValueError:
        raise Refusal("invalid_arguments", "The body is not one that `codekeeper sync` sends.") from None
    # Every sync sends this, so only news is counted as a call.
    if not await run_sync(store.knows_roots, _prefix(request), found):
        store = SyncedStore(await admit(request, writes=True))
        await run_sync(store.declare_roots, _prefix(request), found)
    return Response(b"{}", headers=INERT, media_type="application/json")


SYNC_ROUTES = [
    Route("/api/sync/changes", changes),
    Route("/api/sync/read", read, methods=["POST"]),
    Route("/api/sync/write", write, methods=["POST"]),
    Route("/api/sync/recall", recall, methods=["POST"]),
    Route("/api/sync/roots", roots, methods=["POST"]),
]


def _prefix(request: Request) -> str:
    return request.query_params.get("prefix", "")


def _batch(request: Request) -> Batch | None:
    query = request.query_params
    if "batch" not in query:
        return None
    editor = None
    if "client" in query:
        editor = EditingClient(query["client"], query.get("run", ""), in_shell=bool(query.get("in_shell")))
    return Batch(query["batch"], query.get("previous", ""), editor)


async def _parts(request: Request, kind: type, max_bytes: int) -> list[tuple[Any, bytes]]:
    body = await read_body(request, max_bytes)
    try:
        return await run_sync(unpack, kind, body)
    except ValueError:
        raise Refusal("invalid_arguments", "The body is not one that `codekeeper sync` sends.") from None
