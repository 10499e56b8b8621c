"""A tool is a typed argument model and a short function. Its docstring is what the agent reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from codekeeper.answers.attachments import Image
from codekeeper.answers.budget import Json
from codekeeper.answers.document import Document, Mode
from codekeeper.answers.request import Request
from codekeeper.core.access import may_use
from codekeeper.core.actors import Actor
from codekeeper.core.changes.plan import Plan
from codekeeper.tools.framework.arguments import Arguments

PREFIX = "codekeeper_"


class WouldBlock(Exception):
    """This is raised when a call that was begun on the event loop has more than a moment's work to do."""


@dataclass
class Call:
    """A call is what a tool's function is given: who asks, what was sent, and what is noted while it runs."""

    actor: Actor
    request: Request
    on_event_loop: bool = False
    is_charged: bool = False
    # Only while a write is being worked out.
    planned: Plan | None = None
    # The commits that the reads of one batch agree on, and the version that this read was of.
    pins: dict[str, str] | None = None
    pin: str | None = None
    # What is sent after the answer.
    image: Image | None = None
    # Noted along the way, for the usage record.
    read_mode: str | None = None
    file_bytes: int | None = None

    @property
    def plan(self) -> Plan:
        """Return the plan that a write adds its steps to."""
        assert self.planned is not None
        return self.planned

    @property
    def pinned(self) -> str | None:
        """Return the version or commit that the cursor says to stay on, or None without a cursor."""
        return self.request.cursor.pin if self.request.cursor else None

    @property
    def is_in_batch(self) -> bool:
        """Tell whether this read is one item of a `read_batch`."""
        return self.pins is not None

    def repeat(self, **arguments: Any) -> None:
        """Set how `next` spells these arguments. None leaves one out."""
        self.request = self.request.changed(**arguments)

    def read(self, mode: Mode, document: Document) -> Json:
        """Read a document in a mode, and note its version, the mode and its size."""
        self.pin = document.pin
        self.read_mode = mode.usage_name
        self.file_bytes = len(document.content.data)
        return mode.read(document, self.request)


@dataclass(frozen=True)
class Tool:
    """A tool is a function that clients can call. `reads` and `writes` make one."""

    function: Callable[..., Json]
    toolsets: frozenset[str]
    writes: bool = False
    # For a write: whether it only adds, and whether sending it twice does no more than once.
    additive: bool = False
    idempotent: bool = False

    @cached_property
    def name(self) -> str:
        """Return the name that clients call it by, which is its function's with the prefix."""
        return PREFIX + self.function.__name__

    @cached_property
    def description(self) -> str:
        """Return its function's docstring, on one line."""
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[Arguments]:
        """Return the model that its function's parameter `args` is annotated with."""
        model: type[Arguments] = get_type_hints(self.function)["args"]
        return model

    @cached_property
    def schema(self) -> Json:
        """Return the JSON Schema of its arguments."""
        return self.arguments.schema_of()

    def is_for(self, actor: Actor) -> bool:
        """Tell whether an actor has one of its toolsets, and may write if it does."""
        return may_use(actor, self.toolsets, to_write=self.writes)

    def declaration(self, budget: int) -> Json:
        """Return its entry in `tools/list`."""
        hints = {"readOnlyHint": not self.writes, "openWorldHint": False}
        if self.writes:
            hints["destructiveHint"] = not self.additive
            if self.idempotent:
                hints["idempotentHint"] = True
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.schema,
            "annotations": hints,
            # A character takes at least a byte, so the budget bounds the characters too.
            "_meta": {"anthropic/maxResultSizeChars": budget},
        }


def reads(*toolsets: str) -> Callable[[Callable[[Call, Any], Json]], Tool]:
    """Declare a read, for whoever has any of these toolsets. Its function fits its own answer to the budget."""
    return lambda function: Tool(function, frozenset(toolsets))


def writes(
    toolset: str, *, additive: bool = False, idempotent: bool = False
) -> Callable[[Callable[[Call, Any], Json]], Tool]:
    """Declare a write. Its function adds to `call.plan` and returns its whole answer, which is fitted later."""
    return lambda function: Tool(function, frozenset({toolset}), writes=True, additive=additive, idempotent=idempotent)
