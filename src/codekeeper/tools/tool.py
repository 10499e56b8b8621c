"""A tool is a typed argument model and a short function. Its docstring is what the agent reads."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from codekeeper.answers.budget import Json
from codekeeper.answers.document import Document, Mode
from codekeeper.answers.request import Request
from codekeeper.auth.caller import Caller
from codekeeper.services.runtime import Runtime
from codekeeper.store.database import Reader, Writer
from codekeeper.tools.arguments import Arguments

PREFIX = "codekeeper_"


@dataclass
class Call:
    runtime: Runtime
    caller: Caller
    request: Request
    # Noted along the way, for the usage record.
    read_mode: str | None = None
    file_bytes: int | None = None

    def reading(self) -> AbstractContextManager[Reader]:
        return self.runtime.store.reading(self.caller.user.id)

    def read(self, mode: Mode, document: Document) -> Json:
        self.read_mode, self.file_bytes = mode.usage_name, len(document.content.data)
        return mode.read(document, self.request)


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Json]
    toolsets: frozenset[str]
    writes: bool = False
    # For a write: whether it takes something out of sight, and whether sending it twice does no more than once.
    removes: bool = False
    idempotent: bool = False

    @cached_property
    def name(self) -> str:
        return PREFIX + self.function.__name__

    @cached_property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[Arguments]:
        model: type[Arguments] = get_type_hints(self.function)["args"]
        return model

    @cached_property
    def schema(self) -> Json:
        return self.arguments.schema_of()

    def is_for(self, caller: Caller) -> bool:
        return (caller.can_write or not self.writes) and not self.toolsets.isdisjoint(caller.toolsets)

    def declaration(self, budget: int) -> Json:
        """Its entry in `tools/list`."""
        hints = {"readOnlyHint": not self.writes, "openWorldHint": False}
        if self.writes:
            hints |= {"destructiveHint": self.removes} | ({"idempotentHint": True} if self.idempotent else {})
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.schema,
            "annotations": hints,
            # A character takes at least a byte, so the budget bounds the characters too.
            "_meta": {"anthropic/maxResultSizeChars": budget},
        }


def reads(*toolsets: str) -> Callable[[Callable[[Call, Any], Json]], Tool]:
    """The function fits its own answer to `call.request.budget`."""
    return lambda function: Tool(function, frozenset(toolsets))


def writes(
    toolset: str, *, removes: bool = False, idempotent: bool = False
) -> Callable[[Callable[[Call, Any, Writer], Json]], Tool]:
    """The function runs in one transaction and returns its whole answer, which is fitted after the commit."""
    return lambda function: Tool(function, frozenset({toolset}), True, removes, idempotent)
