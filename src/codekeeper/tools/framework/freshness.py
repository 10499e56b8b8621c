"""This keeps linked folders current round each call, and adds what is wrong with one to the answers that touch it."""

from contextlib import suppress
from dataclasses import replace

from codekeeper.answers.budget import Json, size
from codekeeper.answers.files import GET_FILE
from codekeeper.core import linked
from codekeeper.refusal import Refusal
from codekeeper.tools.framework.arguments import Arguments
from codekeeper.tools.framework.tool import PREFIX, Call, Tool, WouldBlock

# Its own text has the warning.
_PRIMER = f"{PREFIX}get_primer"


def before(call: Call, tool: Tool) -> None:
    """Have the store catch up with the disk, as far as this call can tell the difference."""
    runtime = call.actor.runtime
    if call.on_event_loop:
        if not linked.is_caught_up(runtime):
            raise WouldBlock
    elif tool.name == GET_FILE:
        linked.catch_up(runtime, only=call.request.arguments.get("file_name"))
    elif tool.toolsets != {"repos"}:
        linked.catch_up(runtime)


def read_with_warning(call: Call, tool: Tool, args: Arguments) -> Json:
    """Run a read, with as much of its budget as a warning leaves."""
    warning = _warning(call, tool)
    if not warning:
        return tool.function(call, args)
    budget = call.request.budget
    call.request = replace(call.request, budget=budget - size(warning))
    try:
        return tool.function(call, args) | warning
    finally:
        call.request = replace(call.request, budget=budget)


def after_write(call: Call, tool: Tool, answer: Json) -> Json:
    """Put a write on the disk, and return its answer with any warning."""
    # It has committed, so nothing that goes wrong now may turn its answer into a refusal.
    with suppress(Refusal, OSError):
        linked.write_through(call.actor.runtime)
        return answer | _off_disk_warning(call, answer) | _warning(call, tool)
    return answer


def _off_disk_warning(call: Call, answer: Json) -> Json:
    if "change_id" not in answer:
        return {}
    written = [answer["file"]] if "file" in answer else answer.get("files", ())
    for file in written:
        if "deleted_at" in file:
            continue
        warning = linked.off_disk_warning(call.actor, file["file_name"])
        if warning:
            return {"folder_warning": warning}
    return {}


def _warning(call: Call, tool: Tool) -> Json:
    arguments = call.request.arguments
    starts = [arguments[key] for key in ("file_name", "new_name", "prefix") if isinstance(arguments.get(key), str)]
    if tool.name == _PRIMER or not (starts or "files" in tool.toolsets):
        return {}
    warning = linked.warning_for(call.actor, starts or [""])
    return {"folder_warning": warning} if warning else {}
