"""Calls whose arguments are read apart from the SDK: large ones, and those that it would fail on or choke on.

Read here, in a thread and leniently, the arguments reach the tool's validation, which names the one at fault.
"""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic_core import from_json

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.tools.framework.arguments import invalid_arguments

_TOKEN = re.compile(rb'"[^"]*+"|[][{},]')
# The message and its params are the two levels round the arguments.
_ARGUMENTS_DEPTH = 3

# The arguments, or why they were not read.
Sent = dict[str, Any] | Refusal


def is_small(message: bytes) -> bool:
    """Whether it can be parsed on the event loop."""
    return len(message) <= limits.SMALL_TEXT_BYTES


def split_arguments(message: bytes) -> tuple[bytes, Sent | None]:
    """A call of a tool without its arguments, and those. Any other message comes back whole, with None."""
    if span := _excess(message):
        problem = {"loc": [], "msg": f"the arguments {span[2]}"}
        return message[: span[0]] + b"{}" + message[span[1] :], invalid_arguments([problem])
    with suppress(ValueError, RecursionError):
        match decoded := _parsed(message):
            case {"method": "tools/call", "params": {"arguments": dict(arguments)}}:
                del decoded["params"]["arguments"]
                return json.dumps(decoded).encode(), arguments
    return message, None


def _parsed(message: bytes) -> Any:
    try:
        return from_json(message)
    except ValueError:
        return json.loads(message.decode(errors="surrogateescape"))


def _excess(message: bytes) -> tuple[int, int, str] | None:
    """The span of arguments that would take far more memory than their text, and what is wrong with them.

    Only the two ends of such a message are looked at.
    """
    flat = message.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    start, count, deepest = _last_opening(flat, b"[{")
    if count < limits.MESSAGE_TOKENS and deepest <= limits.MESSAGE_DEPTH:
        return None
    too_many = f"hold too many values: over {limits.MESSAGE_TOKENS:,} strings, brackets and commas"
    fault = f"are nested over {limits.MESSAGE_DEPTH} deep" if deepest > limits.MESSAGE_DEPTH else too_many
    return start, len(message) - _last_opening(flat[::-1], b"]}")[0], fault


def _last_opening(flat: bytes, openers: bytes) -> tuple[int, int, int]:
    """Scans up to the limits. Returns where the last value at the arguments' level opened, the tokens and the depth."""
    start = count = depth = 0
    for count, token in enumerate(islice(_TOKEN.finditer(flat), limits.MESSAGE_TOKENS), 1):  # noqa: B007
        if (mark := flat[token.start()]) in openers:
            start = token.start() if (depth := depth + 1) == _ARGUMENTS_DEPTH else start
        elif mark in b"[]{}":
            depth -= 1
        if depth > limits.MESSAGE_DEPTH:
            break
    return start, count, depth
