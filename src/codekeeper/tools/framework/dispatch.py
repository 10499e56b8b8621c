"""Every call takes this one path: authorise, validate, rate, run, fit, check the size, record."""

import logging
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import from_json

from codekeeper.answers.attachments import Image
from codekeeper.answers.brief import brief
from codekeeper.answers.budget import BYTE_BUDGET, Json, cut_reason, encode, refused
from codekeeper.answers.files import GET_FILE
from codekeeper.answers.refusals import refusal_answer
from codekeeper.answers.request import Format, Request, in_full
from codekeeper.answers.writes import dry_run_answer, fit_written, receipt, with_link_warning, with_outcome
from codekeeper.clock import now
from codekeeper.core import usage
from codekeeper.core.access import require_toolsets
from codekeeper.core.actors import Actor, can_read_at_once, charge
from codekeeper.core.changes.commit import commit, commit_once, rehearse
from codekeeper.core.changes.plan import Plan
from codekeeper.core.records import Usage
from codekeeper.refusal import Refusal
from codekeeper.tools.framework import freshness
from codekeeper.tools.framework.arguments import Arguments
from codekeeper.tools.framework.short_list import with_listed_hints
from codekeeper.tools.framework.tool import Call, Tool, WouldBlock

logger = logging.getLogger(__name__)

# The refusals that MCP marks with isError. Any other is an ordinary result.
ERRORS = frozenset({"invalid_arguments", "insufficient_scope", "admin_only", "storage_unavailable", "internal_error"})
SIZE_REFUSALS = frozenset({"answer_too_large", "page_too_large"})
PLAIN_READ = frozenset({"file_name", "file_id", "version", "lines", "max_bytes", "cursor"})
# An answer that ends at one of these is what the caller asked for, and is not counted as a cut.
CALLERS_LIMITS = ("max_results", "max_chars")


@dataclass(frozen=True)
class ToolReply:
    """A reply is a tool's answer, with the bytes and any image that are sent for it."""

    # In full, and as it is sent.
    answer: Json
    data: bytes
    # Whether the last check had to replace an answer that its tool failed to fit.
    overflowed: bool = False
    image: Image | None = None

    @property
    def outcome(self) -> str:
        """Return how the call ended, for the usage record: a refusal's code, `not_found` or `ok`."""
        if "error" in self.answer:
            return str(self.answer["error"])
        if self.answer.get("found") is False:
            return "not_found"
        return "ok"

    @property
    def is_error(self) -> bool:
        """Tell whether MCP is to mark the result with `isError`."""
        return self.outcome in ERRORS


def dispatch(actor: Actor, tool: Tool, sent: Mapping[str, Any] | Refusal) -> ToolReply:
    """Run a call and return its reply. This blocks, and never raises.

    `sent` is a refusal where the transport could not read the arguments.
    """
    return _reply(_new_call(actor, tool), tool, sent)


def dispatch_at_once(actor: Actor, tool: Tool, sent: Mapping[str, Any]) -> ToolReply | Callable[[], ToolReply]:
    """Reply at once to a plain read of a small file, which never blocks.

    For any other call, return the function that gives its reply, and that may block.
    """
    call = _new_call(actor, tool)
    if tool.name == GET_FILE and sent.keys() <= PLAIN_READ and can_read_at_once(actor):
        call.on_event_loop = True
        with suppress(WouldBlock):
            return _reply(call, tool, sent)
        call.on_event_loop = False
    return partial(_reply, call, tool, sent)


def prepare(call: Call, tool: Tool, sent: Mapping[str, Any]) -> Arguments:
    """Check all that can be checked before storage is touched, set `call.request`, and return the arguments."""
    require_toolsets(call.actor, tool.toolsets, to_write=tool.writes)
    values = tool.arguments.tidy(sent)
    args = tool.arguments.parse(values)
    call.request = Request.parse(tool.name, values, call.request.budget, _format(call.actor, tool, values))
    return args


def record_usage(call: Call, reply: ToolReply, seconds: float, *, in_batch: bool = False) -> None:
    """Record a call for the dashboard, and log an answer that was cut."""
    request = call.request
    reason = cut_reason(reply.answer)
    was_cut = reply.outcome in SIZE_REFUSALS or bool(reply.answer.get("truncated") or reason)
    if (reply.overflowed or was_cut) and not in_batch:
        facts = {"tool": request.tool, "arguments": sorted(request.arguments), "max": request.budget}
        facts |= {"bytes": len(reply.data), "reason": reason or BYTE_BUDGET}
        if reply.overflowed:
            logger.warning("answer_size_net", extra=facts)
        else:
            logger.info("answer_size_fit", extra=facts)
    image_bytes = len(reply.image.base64) if reply.image else 0
    record = Usage(
        at=now(),
        user_id=call.actor.user.id,
        tool=request.tool,
        client=call.actor.via,
        outcome=reply.outcome,
        answer_bytes=len(reply.data) + image_bytes,
        microseconds=round(seconds * 1e6),
        read_mode=call.read_mode,
        file_bytes=call.file_bytes,
        cut=was_cut and reason not in CALLERS_LIMITS,
        netted=reply.overflowed,
        in_batch=in_batch,
    )
    usage.record(call.actor, record)


def _reply(call: Call, tool: Tool, sent: Mapping[str, Any] | Refusal) -> ToolReply:
    started = time.perf_counter()
    try:
        if isinstance(sent, Refusal):
            raise sent
        answer = _run(call, tool, sent)
    except Refusal as refusal:
        answer = refusal_answer(refusal, call.request.budget)
    except WouldBlock:
        raise
    except Exception as error:  # noqa: BLE001
        # The error's message could quote content, so only its type and place are logged.
        where = "".join(traceback.format_tb(error.__traceback__))
        logger.error("internal_error", extra={"tool": tool.name, "cause": type(error).__name__, "where": where})
        answer = refused("internal_error", "This is a bug in CodeKeeper. The server's log says where.")
    if call.actor.has_short_list:
        answer = with_listed_hints(call.actor, answer)
    reply = _within_budget(answer, call.request, committed=tool.writes and answer.get("ok") is True)
    if call.image:
        reply = replace(reply, image=call.image)
    record_usage(call, reply, time.perf_counter() - started)
    return reply


def _new_call(actor: Actor, tool: Tool) -> Call:
    """Return a call whose request has no arguments yet, and so can word the refusal of any."""
    return Call(actor, Request(tool.name, {}, actor.budget, as_sent=_format(actor, tool, {})))


def _format(actor: Actor, tool: Tool, sent: Json) -> Format:
    """Return the function that gives an answer the form in which this connection gets it."""
    if actor.is_brief:
        return partial(brief, sent=sent, wrote=tool.writes)
    return in_full


def _run(call: Call, tool: Tool, sent: Mapping[str, Any]) -> Json:
    args = prepare(call, tool, sent)
    if not call.is_charged:
        charge(call.actor, args.weight)
        call.is_charged = True
    freshness.before(call, tool)
    if not tool.writes:
        return freshness.read_with_warning(call, tool, args)
    answer = freshness.after_write(call, tool, _write(call, tool, args))
    try:
        return fit_written(answer, call.request.budget)
    except ValueError:
        return answer  # It has committed, so what cannot be measured is left to the last check and its receipt.


def _write(call: Call, tool: Tool, args: Arguments) -> Json:
    """Run a write on a plan, and show or commit that. The tool's function runs again if the plan goes stale."""

    def answer_of(plan: Plan) -> Json:
        return with_link_warning(tool.function(replace(call, planned=plan), args), plan)

    def written(plan: Plan) -> Json:
        return with_outcome(answer_of(plan), plan)

    arguments = call.request.arguments
    if arguments.get("dry_run"):
        return rehearse(call.actor, lambda plan: dry_run_answer(answer_of(plan), plan), refuses_secrets=True)
    if "request_id" not in arguments:
        return commit(call.actor, written, refuses_secrets=True)
    request = encode([tool.name, _in_order(arguments)])
    kept, is_replay = commit_once(
        call.actor, arguments["request_id"], request, lambda plan: encode(written(plan)).decode(), refuses_secrets=True
    )
    answer: Json = from_json(kept)
    if is_replay:
        answer["replayed"] = True
    return answer


def _in_order(value: Any) -> Any:
    """Sort the keys at every depth, since a retry may spell the same arguments in another order."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_in_order(item) for item in value]
    return value


def _within_budget(answer: Json, request: Request, *, committed: bool) -> ToolReply:
    """Encode an answer, or replace one that is too large. Tools fit their own, so a catch here is a bug in one."""
    budget = request.budget
    try:
        data = encode(request.as_sent(answer))
    except ValueError:
        data = None
    if data is not None and len(data) <= budget:
        return ToolReply(answer, data)
    if committed:
        answer = receipt(answer)
    else:
        answer = refused("answer_too_large", "Ask for less at a time.", bytes=len(data or b""), max=budget)
    return ToolReply(answer, encode(request.as_sent(answer)), overflowed=True)
