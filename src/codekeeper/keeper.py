"""This module lets a Python program call the tools, with no server between."""

import os
from collections.abc import Mapping
from typing import Any, Self

from pydantic_core import from_json

from codekeeper.core.actors import local_actor
from codekeeper.core.records import OWNER
from codekeeper.core.runtime import Runtime
from codekeeper.settings import load_settings
from codekeeper.tools.framework.dispatch import dispatch
from codekeeper.tools.registry import declarations_for, find_tool


class Keeper:
    """A keeper is a store, opened as one user. It is safe to share between threads, and beside running servers.

    `settings` are those of the `CODEKEEPER_*` variables, in lower case, and win over them.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, user: str = OWNER, **settings: Any) -> None:
        self._runtime = Runtime(load_settings(home=home, **settings))
        try:
            self._actor = local_actor(self._runtime, user, via="python")
        except BaseException:
            self.close()
            raise

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> dict[str, Any]:
        """Call a tool, and return the answer that an MCP client would get, also when that is a refusal.

        The prefix of the tool's name is optional. Arguments can be a mapping, keywords or both.
        """
        reply = dispatch(self._actor, find_tool(tool), {**(arguments or {}), **more})
        answer: dict[str, Any] = from_json(reply.data)
        return answer

    def tools(self) -> list[dict[str, Any]]:
        """Return the tools' declarations, as `tools/list` gives them."""
        return declarations_for(self._actor)

    def close(self) -> None:
        """Close the store. Leaving a `with` block does this too."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
