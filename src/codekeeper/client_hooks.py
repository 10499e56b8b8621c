"""This module describes the hooks through which Claude Code and Gemini CLI tell of their own tools."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

TIMEOUT_SECONDS = 30


class ToolPhase(Enum):
    """A phase is what a client's event says about a tool."""

    BEFORE = auto()
    AFTER = auto()
    # The client waits for the person, or its turn is over. A tool that was announced may now never run.
    PAUSE = auto()


class ClientHooks(NamedTuple):
    """This has one client's names for its events and tools."""

    moments: Mapping[str, ToolPhase]
    edit_tools: tuple[str, ...]
    shell_tools: tuple[str, ...]
    # In the client's unit.
    timeout: int

    def groups(self, command: str) -> dict[str, dict[str, Any]]:
        """Return, for each event, the item that its list in the client's settings gets."""
        hooks = [{"type": "command", "command": command, "timeout": self.timeout}]
        matcher = f"^({'|'.join((*self.edit_tools, *self.shell_tools))})$"
        groups: dict[str, dict[str, Any]] = {}
        for event, phase in self.moments.items():
            if phase is ToolPhase.PAUSE:
                groups[event] = {"hooks": hooks}
            else:
                groups[event] = {"matcher": matcher, "hooks": hooks}
        return groups


HOOKS = {
    "claude-code": ClientHooks(
        {
            "PreToolUse": ToolPhase.BEFORE,
            "PostToolUse": ToolPhase.AFTER,
            "PostToolUseFailure": ToolPhase.AFTER,
            "PermissionRequest": ToolPhase.PAUSE,
            "UserPromptSubmit": ToolPhase.PAUSE,
            "Stop": ToolPhase.PAUSE,
        },
        edit_tools=("Edit", "MultiEdit", "NotebookEdit", "Write"),
        shell_tools=("Bash", "PowerShell"),
        timeout=TIMEOUT_SECONDS,
    ),
    "gemini": ClientHooks(
        {
            "BeforeTool": ToolPhase.BEFORE,
            "AfterTool": ToolPhase.AFTER,
            "Notification": ToolPhase.PAUSE,
            "BeforeAgent": ToolPhase.PAUSE,
            "AfterAgent": ToolPhase.PAUSE,
        },
        edit_tools=("replace", "write_file"),
        shell_tools=("run_shell_command",),
        timeout=TIMEOUT_SECONDS * 1_000,
    ),
}
