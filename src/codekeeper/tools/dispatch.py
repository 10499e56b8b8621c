"""The one path of a call: authorise, validate, rate, run, fit, net, record."""

import hashlib
import logging
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from codekeeper.answers.budget import BYTE_BUDGET, Json, cut_reason, encode, refused
from codekeeper.answers.files import GET_FILE
from codekeeper.answers.refusals import refusal_answer
from codekeeper.answers.request import Request
from codekeeper.answers.writes import fit_written, receipt
from codekeeper.auth.caller import LOCAL, Caller
from codekeeper.refusal import Refusal
from codekeeper.services.runtime import Runtime
from codekeeper.store.columns import now
from codekeeper.store.retries import RetryKey, first_answer, keep_answer
from codekeeper.store.usage import Usage
from codekeeper.tools.arguments import Arguments
from codekeeper.tools.tool import Call, Tool

logger = logging.getLogger(__name__)

# The refusals that MCP marks with isError. Any other is an ordinary result.
ERRORS = frozenset({"invalid_arguments", "insufficient_scope", "admin_only", "storage_unavailable", "internal_error"})
SIZE_REFUSALS = frozenset({"answer_too_large", "page_too_large"})
PLAIN_READ = frozenset({"file_name", "file_id", "version", "lines", "max_bytes", "cursor"})


@dataclass(frozen=True)
class Reply:
    answer: Json
    data: bytes
    netted: bool = False

    @property
    def outcome(self) -> str:
        return str(self.answer.get("error", "ok"))

    @property
    def is_error(self) -> bool:
        return self.outcome in ERRORS


def dispatch(runtime: Runtime, caller: Caller, tool: Tool, sent: Mapping[str, Any]) -> Reply:
    """Blocks, and never raises."""
    started = time.perf_counter()
    call = Call(runtime, caller, Request(tool.name, {}, runtime.budget_of(caller)))
    try:
        answer = _run(call, tool, sent)
    except Refusal as refusal:
        answer = refusal_answer(refusal, call.request.budget)
    except Exception as error:  # noqa: BLE001
        # The error's message could quote content, so only its type and place are logged.
        where = "".join(traceback.format_tb(error.__traceback__))
        logger.error("internal_error", extra={"tool": tool.name, "cause": type(error).__name__, "where": where})
        answer = refused("internal_error", "This is a bug in CodeKeeper. The server's log says where.")
    reply = net(answer, call.request.budget, committed=tool.writes and answer.get("ok") is True)
    _record(call, reply, time.perf_counter() - started)
    return reply


def is_brief(runtime: Runtime, caller: Caller, tool: Tool, sent: Mapping[str, Any]) -> bool:
    """Whether the call can neither wait for anything nor search or parse, and so needs no thread of its own."""
    return (
        tool.name == GET_FILE
        and sent.keys() <= PLAIN_READ
        and runtime.store.reads_at_once
        and (not _is_rated(caller) or runtime.rates.is_leased(caller.user.id))
    )


def prepare(call: Call, tool: Tool, sent: Mapping[str, Any]) -> Arguments:
    """Everything that is checked before storage is touched. Sets `call.request`."""
    if not tool.is_for(call.caller):
        lacking = "the write scope" if tool.writes and not call.caller.can_write else "that tool's toolset"
        raise Refusal("insufficient_scope", f"This connection does not have {lacking}.")
    values = tool.arguments.tidy(sent)
    args = tool.arguments.parse(values)
    call.request = Request.parse(tool.name, values, call.request.budget)
    return args


def _run(call: Call, tool: Tool, sent: Mapping[str, Any]) -> Json:
    args = prepare(call, tool, sent)
    if _is_rated(call.caller):
        call.runtime.rates.charge(call.caller.user.id, args.weight)
    if not tool.writes:
        return tool.function(call, args)
    answer = _write(call, tool, args)
    try:
        return fit_written(answer, call.request.budget)
    except ValueError:
        return answer  # It has committed, so what cannot be measured is left to the net and its receipt.


def _is_rated(caller: Caller) -> bool:
    return caller.is_agent and caller.credential != LOCAL


def _write(call: Call, tool: Tool, args: Arguments) -> Json:
    key = _retry_key(call)
    with call.runtime.store.writing(call.caller.author) as writer:
        if key and (first := first_answer(writer, key)):
            return {**from_json(first), "replayed": True}
        answer = tool.function(call, args, writer)
        if key:
            keep_answer(writer, key, encode(answer).decode())
    return answer


def _retry_key(call: Call) -> RetryKey | None:
    arguments = call.request.arguments
    if "request_id" not in arguments or arguments.get("dry_run"):
        return None
    key = hashlib.sha256(arguments["request_id"].encode())
    request = hashlib.sha256(encode([call.request.tool, _in_order(arguments)]))
    return RetryKey(call.caller.user.id, call.caller.credential, key.hexdigest(), request.hexdigest())


def _in_order(value: Any) -> Any:
    """A retry may spell the same arguments in another order."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return [_in_order(item) for item in value] if isinstance(value, list) else value


def net(answer: Json, budget: int, *, committed: bool) -> Reply:
    """The last check on size. Tools fit their own answers, so a catch here is a bug in one."""
    try:
        data = encode(answer)
    except ValueError:
        data = None
    if data is not None and len(data) <= budget:
        return Reply(answer, data)
    hint = "Ask for less at a time."
    answer = receipt(answer) if committed else refused("answer_too_large", hint, bytes=len(data or b""), max=budget)
    return Reply(answer, encode(answer), netted=True)


def _record(call: Call, reply: Reply, seconds: float) -> None:
    request = call.request
    was_cut = reply.outcome in SIZE_REFUSALS or bool(reply.answer.get("truncated") or cut_reason(reply.answer))
    if reply.netted or was_cut:
        facts = {"tool": request.tool, "arguments": sorted(request.arguments), "max": request.budget}
        facts |= {"bytes": len(reply.data), "reason": cut_reason(reply.answer) or BYTE_BUDGET}
        level, message = (logging.WARNING, "answer_size_net") if reply.netted else (logging.INFO, "answer_size_fit")
        logger.log(level, message, extra=facts)
    call.runtime.usage.record(
        Usage(
            at=now(),
            user_id=call.caller.user.id,
            tool=request.tool,
            client=call.caller.via,
            outcome=reply.outcome,
            answer_bytes=len(reply.data),
            microseconds=round(seconds * 1e6),
            read_mode=call.read_mode,
            file_bytes=call.file_bytes,
            cut=was_cut,
            netted=reply.netted,
        )
    )
