"""This module adds our hooks to a client's settings, beside the user's own, and takes them out again."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from codekeeper.cli.client_files import ClientFile
from codekeeper.cli.config_files import Additions, ConfigFile, Edit
from codekeeper.client_hooks import HOOKS
from codekeeper.clients import Client


@dataclass(frozen=True)
class HookFile:
    """This is the user's own settings file of a client that has hooks."""

    client: Client
    path: Path

    @classmethod
    def of_user(cls, client: Client) -> Self | None:
        """Return the file that holds in every project, or None for a client without hooks."""
        if client.key not in HOOKS:
            return None
        if client.key == "claude-code":
            return cls(client, Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json"))
        return cls(client, ClientFile.of_user(client).path)

    def commands(self) -> set[str]:
        """Return the commands of our hooks that it has."""
        return {hook["command"] for _, _, _, hook in self._ours()}

    def has(self, command: str) -> bool:
        """Tell whether each event has this command, and no other of ours."""
        found = sorted((event, hook["command"]) for event, _, _, hook in self._ours())
        return found == sorted((event, command) for event in HOOKS[self.client.key].moments)

    def install(self, command: str, additions: Additions) -> bool:
        """Add the hooks, in place of any of ours. Return whether anything changed."""
        if self.has(command):
            return False
        self.remove()
        file = ConfigFile(self.path)
        edits: list[Edit] = []
        made = []
        for event, group in HOOKS[self.client.key].groups(command).items():
            keys = ("hooks", event, len(file.get(("hooks", event)) or ()))
            made += file.missing_above(keys)
            edits.append((keys, group))
        file.edit(edits)
        additions.add(self.path, made)
        return True

    def remove(self) -> bool:
        """Take our hooks out, and each group that held nothing else. Return whether there were any."""
        file = ConfigFile(self.path)
        edits: list[Edit] = []
        # From the last, so that no index shifts.
        for event, group_index, index, _ in reversed(list(self._ours())):
            keys = ("hooks", event, group_index)
            is_alone = len(file.get(("hooks", event))[group_index]["hooks"]) == 1
            if is_alone:
                edits.append((keys, None))
            else:
                edits.append(((*keys, "hooks", index), None))
        if edits:
            file.edit(edits)
        return bool(edits)

    def _ours(self) -> Iterator[tuple[str, int, int, dict[str, Any]]]:
        """Yield each hook of ours, with its event, its group's index and its own."""
        is_ours = re.compile(rf"codekeeper\S* hook {self.client.key} ").search
        events = ConfigFile(self.path).get(("hooks",))
        if not isinstance(events, dict):
            return
        for event, groups in events.items():
            for group_index, group in _objects_in(groups):
                for index, hook in _objects_in(group.get("hooks")):
                    if is_ours(str(hook.get("command"))):
                        yield event, group_index, index, hook


def hook_command(client: Client, program: Sequence[str], home: Path) -> str:
    """Return the line that a client's shell runs. It succeeds even once the program has been removed."""
    # The shell's parent is the client, which is how a hook finds the run of that client's server.
    pid = "$PPID" if os.name == "posix" else "0"
    command = f"{shlex.join(program)} hook {client.key} {pid} {shlex.quote(str(home))}; exit 0"
    # On Windows, Gemini CLI runs it in PowerShell, and Claude Code in Git Bash.
    if os.name == "nt" and client.key == "gemini":
        return f"& {command}"
    return command


def _objects_in(items: object) -> Iterator[tuple[int, dict[str, Any]]]:
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, dict))
