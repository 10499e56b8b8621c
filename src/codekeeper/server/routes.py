"""Plain HTTP for an agent's shell and hooks: text goes in and out without passing through the model."""

import hashlib
import re
from urllib.parse import quote

from anyio.to_thread import run_sync
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from codekeeper import limits
from codekeeper.auth.caller import Caller
from codekeeper.logs import calls
from codekeeper.refusal import Refusal
from codekeeper.server.access import bearer_caller
from codekeeper.server.primer import primer_for
from codekeeper.server.responses import read_body
from codekeeper.services.runtime import Runtime
from codekeeper.store import files
from codekeeper.store.database import Reader, Store
from codekeeper.store.files import File
from codekeeper.store.uploads import add_upload
from codekeeper.tools.arguments import invalid_arguments

# Whatever the text holds, no browser runs it and no cache keeps it.
INERT = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}
DOWNLOAD_PARAMETERS = ("file_name", "file_id", "version")


async def primer(request: Request) -> Response:
    return await run_sync(_primer, *await _admit(request))


async def download(request: Request) -> Response:
    return await run_sync(_download, *await _admit(request), request.query_params)


async def upload(request: Request) -> Response:
    store, caller = await _admit(request, writes=True)
    return await run_sync(_upload, store, caller, await read_body(request, limits.FILE_BYTES))


AGENT_ROUTES = [
    Route("/api/agent/primer", primer),
    Route("/api/agent/download", download),
    Route("/api/agent/upload", upload, methods=["PUT"]),
]


async def _admit(request: Request, *, writes: bool = False) -> tuple[Store, Caller]:
    runtime: Runtime = request.app.state.runtime
    caller = await bearer_caller(request)
    calls.info("route", extra={"path": request.scope["path"], "user_id": caller.user.id, "client": caller.via})
    if writes and not caller.can_write:
        raise Refusal("insufficient_scope", "This token does not have the write scope.")
    await run_sync(runtime.rates.charge, caller.user.id)
    return runtime.store, caller


def _primer(store: Store, caller: Caller) -> Response:
    with store.reading(caller.user.id) as reader:
        return PlainTextResponse(primer_for(reader), headers=INERT)


def _download(store: Store, caller: Caller, query: QueryParams) -> Response:
    with store.reading(caller.user.id) as reader:
        file = _wanted(reader, query)
        content = files.content_of(reader, file)
    headers = {
        "Content-Disposition": _attachment(file.name.rpartition("/")[2]),
        "X-Content-SHA256": file.sha256,
        "X-File-Version": str(file.version),
    }
    return PlainTextResponse(content.data, headers=INERT | headers)


def _wanted(reader: Reader, query: QueryParams) -> File:
    # A misspelt version must not quietly mean the newest.
    if not set(query).issubset(DOWNLOAD_PARAMETERS):
        raise invalid_arguments([{"loc": [], "msg": f"the parameters are {', '.join(DOWNLOAD_PARAMETERS)}"}])
    version = query.get("version", "")
    if not re.fullmatch(r"[0-9]{0,10}", version):
        raise invalid_arguments([{"loc": ["version"], "msg": "must be a whole number"}])
    if file_id := query.get("file_id"):
        file = files.find_by_id(reader, file_id)
        if file is None or file.deleted_at:
            raise Refusal("not_found", "No saved file has that id. codekeeper_list_files shows them.")
    else:
        file = files.require_file(reader, query.get("file_name", ""))
    newest = files.find_by_key(reader, file.key) or file
    return files.require_version(reader, newest, int(version or 0) or file.version)


def _attachment(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"


def _upload(store: Store, caller: Caller, data: bytes) -> Response:
    with store.writing(caller.author) as writer:
        upload_id = add_upload(writer, data)
    facts = {"upload_id": upload_id, "bytes": len(data), "content_sha256": hashlib.sha256(data).hexdigest()}
    return JSONResponse(facts | {"expires_in_seconds": limits.UPLOAD_SECONDS}, 201)
