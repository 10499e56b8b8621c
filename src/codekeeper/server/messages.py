"""A call whose arguments are not Unicode text.

The SDK's parser fails on such a message with a bare "Parse error". Read leniently, the arguments reach the tool's
validation, which names the one at fault.
"""

import json
from typing import Any


def split_arguments(message: bytes) -> tuple[bytes, dict[str, Any]] | None:
    """The call without its arguments, and those. None if the message is no call of a tool."""
    try:
        match decoded := json.loads(message.decode(errors="surrogateescape")):
            case {"method": "tools/call", "params": {"arguments": dict(arguments)}}:
                del decoded["params"]["arguments"]
                return json.dumps(decoded).encode(), arguments
    except (ValueError, RecursionError):
        pass
    return None
