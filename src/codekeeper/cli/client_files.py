"""This module finds a client's configuration file, and adds our entry to it without changing another byte."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from codekeeper.cli.config_files import PRIVATE, Additions, ConfigFile
from codekeeper.clients import SERVER_NAME, Client, ServerEntry
from codekeeper.refusal import Refusal
from codekeeper.settings import ENV_PREFIX

COMMAND_SECONDS = 60

# The keys of an entry that say how to reach the server. Any other, such as a list of allowed tools, is the user's.
_TRANSPORT = frozenset(
    {"type", "url", "httpUrl", "headers", "http_headers"}
    | {"command", "args", "env", "env_vars", "required", "startup_timeout_sec"}
)
_IN_PROJECT = {
    "claude-code": ".mcp.json",
    "cursor": ".cursor/mcp.json",
    "vscode": ".vscode/mcp.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
}


# The program whose presence shows that a client is installed, though it may never have been started.
_PROGRAMS = {"claude-code": "claude", "cursor": "cursor", "vscode": "code", "codex": "codex", "gemini": "gemini"}


@dataclass(frozen=True)
class ClientFile:
    """This is a file in which a client lists its servers."""

    client: Client
    path: Path
    # Claude Code's program. While it runs it rewrites its own file, and only its command takes turns with it.
    claude: str | None = None

    @classmethod
    def of_user(cls, client: Client) -> Self:
        """Return the file that holds in every project."""
        home = Path.home()
        paths = {
            "claude-code": Path(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json"),
            "claude-desktop": _claude_desktop_folder() / "claude_desktop_config.json",
            "cursor": home / ".cursor/mcp.json",
            "vscode": _applications_folder() / "Code/User/mcp.json",
            "codex": Path(os.environ.get("CODEX_HOME") or home / ".codex", "config.toml"),
            "gemini": Path(os.environ.get("GEMINI_CLI_HOME") or home, ".gemini/settings.json"),
        }
        if client.key == "claude-code":
            return cls(client, paths[client.key], claude=shutil.which("claude"))
        return cls(client, paths[client.key])

    @classmethod
    def of_project(cls, client: Client, folder: Path) -> Self | None:
        """Return a project's file, or None for a client that has none."""
        if client.key not in _IN_PROJECT:
            return None
        return cls(client, folder / _IN_PROJECT[client.key])

    @property
    def config(self) -> ConfigFile:
        """Return the file as plain settings."""
        return ConfigFile(self.path, self.client.syntax)

    def entry(self) -> ServerEntry | None:
        """Return our entry, if it has one."""
        found = self.config.get(self._keys)
        return found if isinstance(found, dict) else None

    def install(self, entry: ServerEntry, additions: Additions, *, force: bool, private: bool) -> bool:
        """Add our entry, and return whether anything changed. A `private` file is closed to other accounts."""
        old = self.entry()
        new = _merged(old or {}, entry)
        if old == new:
            return False
        if old is not None and not force:
            # It may be confined, or only read, and that must not end unnoticed.
            keys = ", ".join(".".join(path) for path, _ in _differences(old, new))
            raise Refusal("entry_exists", f"{self.path} has an entry that differs in {keys}. --force replaces it.")
        made = []
        if not self.claude:
            made = self.config.missing_above(self._keys)
        if self.claude:
            _replace_in_claude(self.claude, old, new)
            if private:
                self.path.chmod(PRIVATE)
        elif self.config.is_blank():
            self.config.write(f"{self.client.configuration(new)}\n".encode(), private=private)
        elif old is None:
            self.config.edit([(self._keys, new)], private=private)
        else:
            edits = [((*self._keys, *path), value) for path, value in _differences(old, new)]
            self.config.edit(edits, private=private)
        additions.add(self.path, made)
        return True

    def remove(self) -> bool:
        """Take our entry out, and return whether there was one."""
        old = self.entry()
        if old is not None and self.claude:
            _replace_in_claude(self.claude, old, None)
        elif old is not None:
            self.config.edit([(self._keys, None)])
        return old is not None

    @property
    def _keys(self) -> tuple[str, str]:
        return self.client.section, SERVER_NAME


def is_installed(client: Client) -> bool:
    """Tell whether this account seems to have a client: its program, or the settings that it has made."""
    path = ClientFile.of_user(client).path
    made = path.parent
    if client.key == "claude-code":
        # Its file lies in the home folder, which is there in any case.
        made = path
    return made.exists() or (client.key in _PROGRAMS and shutil.which(_PROGRAMS[client.key]) is not None)


def _applications_folder() -> Path:
    """Return where Electron keeps a program's settings. On a Mac, it pays no heed to XDG_CONFIG_HOME."""
    if _system() == "darwin":
        return Path.home() / "Library/Application Support"
    if _system() == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _claude_desktop_folder() -> Path:
    """Return the folder that Claude Desktop reads. Windows gives its Store build a folder within its package."""
    usual = _applications_folder() / "Claude"
    if _system() != "win32":
        return usual
    local = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    packaged = [package / "LocalCache/Roaming/Claude" for package in sorted(local.glob("Packages/Claude_*"))]
    # Where the package has no folder of its own, Windows lets it use one that an earlier installation left.
    candidates = [*packaged, usual]
    return next((folder for folder in candidates if folder.exists()), candidates[0])


def _system() -> str:
    return sys.platform


def _merged(old: ServerEntry, new: ServerEntry) -> ServerEntry:
    """Return the new entry, with the keys, variables and headers that the user added to the old one."""
    merged = {key: value for key, value in old.items() if key not in _TRANSPORT} | new
    for key, ours in new.items():
        theirs = old.get(key)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = {name: value for name, value in theirs.items() if not name.startswith(ENV_PREFIX)} | ours
    return merged


def _differences(
    old: ServerEntry, new: ServerEntry, within: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path of each key that differs, with its new value or None."""
    for key in new | old:
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _differences(old[key], new[key], (*within, key))
        elif old.get(key) != new.get(key):
            yield (*within, key), new.get(key)


def _replace_in_claude(program: str, old: ServerEntry | None, new: ServerEntry | None) -> None:
    """Change our entry through `claude mcp`. If the new one is refused, try to put the old one back."""

    def run(verb: str, entry: ServerEntry | None = None) -> None:
        command = [program, "mcp", verb, "--scope", "user", SERVER_NAME]
        if entry:
            # On stdin, a token stays out of the list of processes.
            command.append("-")
        try:
            subprocess.run(
                command, input=json.dumps(entry).encode(), capture_output=True, timeout=COMMAND_SECONDS, check=True
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"It gave no reason.").decode(errors="replace").strip()
            hint = f"`claude mcp {verb}` failed: {said} Update Claude Code, or name its file with --file."
            raise Refusal("client_failed", hint) from None

    if old is not None:
        run("remove")
    if new is None:
        return
    try:
        run("add-json", new)
    except Refusal:
        if old is not None:
            with suppress(Refusal):
                run("add-json", old)
        raise
