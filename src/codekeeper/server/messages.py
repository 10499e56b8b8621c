"""This module reads a call's arguments apart from the SDK, where they are large or it would fail or choke on them.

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

# A token is a string, a bracket or a comma.
_TOKEN = re.compile(rb'"[^"]*+"|[][{},]')
# The message and its params are the two levels round the arguments.
_ARGUMENTS_DEPTH = 3

# The arguments, or why they were not read.
Sent = dict[str, Any] | Refusal


def is_small(message: bytes) -> bool:
    """Tell whether a message is small enough to be parsed on the event loop."""
    return len(message) <= limits.SMALL_TEXT_BYTES


def split_arguments(message: bytes) -> tuple[bytes, Sent | None]:
    """Return a call of a tool without its arguments, and those. Any other message comes back whole, with None."""
    excess = _excess(message)
    if excess:
        start, end, fault = excess
        problem = {"loc": [], "msg": f"the arguments {fault}"}
        return message[:start] + b"{}" + message[end:], invalid_arguments([problem])
    with suppress(ValueError, RecursionError):
        decoded = _parsed(message)
        match decoded:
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
    """Return the span of arguments that would take far more memory than their text, and what is wrong with them.

    Only the two ends of such a message are looked at.
    """
    # Without its escapes, a string ends at the next quote. Every byte keeps its place.
    flat = message.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    start, count, deepest = _last_opening(flat, b"[{")
    if count < limits.MESSAGE_TOKENS and deepest <= limits.MESSAGE_DEPTH:
        return None
    if deepest > limits.MESSAGE_DEPTH:
        fault = f"are nested over {limits.MESSAGE_DEPTH} deep"
    else:
        fault = f"hold too many values: over {limits.MESSAGE_TOKENS:,} strings, brackets and commas"
    from_end, _, _ = _last_opening(flat[::-1], b"]}")
    return start, len(message) - from_end, fault


def _last_opening(flat: bytes, openers: bytes) -> tuple[int, int, int]:
    """Scan a message up to the limits on tokens and depth.

    Return where the last value at the arguments' level opened, how many tokens were read, and the depth reached.
    """
    start = count = depth = 0
    for count, token in enumerate(islice(_TOKEN.finditer(flat), limits.MESSAGE_TOKENS), 1):  # noqa: B007
        mark = flat[token.start()]
        if mark in openers:
            depth += 1
            if depth == _ARGUMENTS_DEPTH:
                start = token.start()
        elif mark in b"[]{}":
            depth -= 1
        if depth > limits.MESSAGE_DEPTH:
            break
    return start, count, depth
