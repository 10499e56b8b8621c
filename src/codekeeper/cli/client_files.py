"""A client's configuration file: where it is, our entry in it, and adding that without changing another byte."""

import json
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from platformdirs import user_config_path

from codekeeper.clients import SERVER_NAME, Client, Entry
from codekeeper.refusal import Refusal
from codekeeper.settings import ENV_PREFIX
from codekeeper.text.data import json_format, toml_format
from codekeeper.text.data.syntax import Fault
from codekeeper.text.data.tree import Malformed
from codekeeper.text.data.values import set_value
from codekeeper.text.decoding import Decoded, decode, encode
from codekeeper.transfer.disk import replace_file

COMMAND_SECONDS = 60
PRIVATE = 0o600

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


@dataclass(frozen=True)
class ClientFile:
    client: Client
    path: Path
    # Claude Code's program. While it runs it rewrites its own file, and only its command takes turns with it.
    claude: str | None = None

    @classmethod
    def of_user(cls, client: Client) -> Self:
        """The one that holds in every project."""
        home, applications = Path.home(), user_config_path(roaming=True)
        paths = {
            "claude-code": Path(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json"),
            "claude-desktop": applications / "Claude/claude_desktop_config.json",
            "cursor": home / ".cursor/mcp.json",
            "vscode": applications / "Code/User/mcp.json",
            "codex": Path(os.environ.get("CODEX_HOME") or home / ".codex", "config.toml"),
            "gemini": Path(os.environ.get("GEMINI_CLI_HOME") or home, ".gemini/settings.json"),
        }
        return cls(client, paths[client.key], shutil.which("claude") if client.key == "claude-code" else None)

    @classmethod
    def of_project(cls, client: Client, folder: Path) -> Self | None:
        return cls(client, folder / _IN_PROJECT[client.key]) if client.key in _IN_PROJECT else None

    def entry(self) -> Entry | None:
        return self._entry_in(self._read().text)

    def install(self, entry: Entry, *, force: bool, private: bool) -> bool:
        """Returns whether anything changed. A `private` file is closed to other accounts."""
        decoded = self._read()
        old = self._entry_in(decoded.text)
        new = _merged(old or {}, entry)
        if old == new:
            return False
        if old is not None and not force:
            # It may be confined, or only read, and that must not end unnoticed.
            keys = ", ".join(".".join(path) for path, _ in _differences(old, new))
            raise Refusal("entry_exists", f"{self.path} has an entry that differs in {keys}. --force replaces it.")
        if self.claude:
            _replace_in_claude(self.claude, old, new)
            if private:
                self.path.chmod(PRIVATE)
        else:
            self._write(encode(self._edited(decoded.text, old, new), decoded.encoding, decoded.bom), private=private)
        return True

    def _read(self) -> Decoded:
        try:
            return decode(self.path.read_bytes() if self.path.exists() else b"", strict=True)
        except Refusal as refusal:
            raise Refusal("invalid_configuration", f"{self.path} is not UTF-8. {refusal.hint}") from None

    def _entry_in(self, text: str) -> Entry | None:
        is_toml = self.client.syntax == "toml"
        try:
            data = toml_format.load(text) if is_toml else json_format.load(text)
        except Malformed as error:
            fault = Fault.of("TOML" if is_toml else "JSON", text, error)
            raise Refusal("invalid_configuration", f"{self.path} is invalid {fault}.") from None
        match data:
            case {self.client.section: {"codekeeper": dict(entry)}}:
                return entry
        return None

    def _edited(self, text: str, old: Entry | None, new: Entry) -> str:
        if not text:
            return f"{self.client.configuration(new)}\n"
        for path, value in [((), new)] if old is None else _differences(old, new):
            key = ".".join(map(json.dumps, (self.client.section, SERVER_NAME, *path)))
            try:
                text = set_value(f".{self.client.syntax}", text, key, None if value is None else json.dumps(value)).text
            except Refusal as refusal:
                raise Refusal("invalid_configuration", f"{self.path} cannot take the entry. {refusal.hint}") from None
        return text

    def _write(self, data: bytes, *, private: bool) -> None:
        # It may be a link into a folder of dotfiles.
        target = Path(os.path.realpath(self.path))
        if target.exists() and not os.access(target, os.W_OK):
            raise Refusal("read_only", f"{target} is read-only. Without --install, the entry is printed.")
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, data, PRIVATE if private or not target.exists() else stat.S_IMODE(target.stat().st_mode))


def _merged(old: Entry, new: Entry) -> Entry:
    """The new entry, with the keys, variables and headers that the user added to the old one."""
    merged = {key: value for key, value in old.items() if key not in _TRANSPORT} | new
    for key, ours in new.items():
        if isinstance(ours, dict) and isinstance(theirs := old.get(key), dict):
            merged[key] = {name: value for name, value in theirs.items() if not name.startswith(ENV_PREFIX)} | ours
    return merged


def _differences(old: Entry, new: Entry, within: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path of each key that differs, with its new value or None."""
    for key in new | old:
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _differences(old[key], new[key], (*within, key))
        elif old.get(key) != new.get(key):
            yield (*within, key), new.get(key)


def _replace_in_claude(program: str, old: Entry | None, new: Entry) -> None:
    def run(verb: str, entry: Entry | None = None) -> None:
        # On stdin, a token stays out of the list of processes.
        command = [program, "mcp", verb, "--scope", "user", SERVER_NAME, *(["-"] if entry else [])]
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
    try:
        run("add-json", new)
    except Refusal:
        if old is not None:
            with suppress(Refusal):
                run("add-json", old)
        raise
