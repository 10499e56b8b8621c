"""This module writes the configuration that each MCP client needs, to start a server or to reach one over HTTP."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.settings import ENV_PREFIX

SERVER_NAME = "codekeeper"
TOKEN_PLACEHOLDER = "YOUR_TOKEN"
PASSWORD_PLACEHOLDER = "YOUR_PASSWORD"
BUDGET_VARIABLE = f"{ENV_PREFIX}MAX_ANSWER_BYTES"
# What a sync needs to reach an origin.
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_FOR_GIT = ("SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO", *_PROXIES, *map(str.lower, _PROXIES))

# What a client's file says about one server.
ServerEntry = dict[str, Any]


@dataclass(frozen=True)
class Client:
    """This describes an MCP client: how large an answer it takes, and how its configuration names a server."""

    key: str
    title: str
    # Where the configuration goes, as a sentence.
    place: str
    # The largest answer that reaches the model whole. None where the client takes what a tool declares.
    budget: int | None
    section: str = "mcpServers"
    names_transport: bool = False
    # None where the client can only start programs, and so needs a bridge to HTTP.
    url_key: str | None = "url"
    headers_key: str = "headers"
    stdio_extras: Mapping[str, Any] = field(default_factory=dict)
    syntax: str = "json"

    def stdio_entry(self, command: Sequence[str], environment: Mapping[str, str], budget: int) -> ServerEntry:
        """Return the entry with which the client starts a server by this command."""
        variables = {f"{ENV_PREFIX}ANSWERS": "brief", **environment, BUDGET_VARIABLE: str(budget)}
        entry = {"command": command[0], "args": list(command[1:]), **self.stdio_extras, "env": variables}
        return self._typed("stdio", entry)

    def http_entry(
        self, url: str, token: str | None = None, budget: int | None = None, project: str | None = None
    ) -> ServerEntry:
        """Return the entry with which the client reaches a server over HTTP.

        `url` is the server's address, with or without `/mcp`. The budget is by default the client's own.
        """
        endpoint = _endpoint(url, budget or self.budget, project)
        bearer = f"Bearer {token or TOKEN_PLACEHOLDER}"
        if self.url_key is None:
            return self._typed("stdio", _bridged(endpoint, bearer))
        return self._typed("http", {self.url_key: endpoint, self.headers_key: {"Authorization": bearer}})

    def configuration(self, entry: ServerEntry) -> str:
        """Return the text of a configuration file that holds this entry alone."""
        if self.syntax == "toml":
            return _toml(f"{self.section}.{SERVER_NAME}", entry)
        return json.dumps({self.section: {SERVER_NAME: entry}}, indent=2, ensure_ascii=False)

    def http_configuration(self, url: str, token: str | None = None) -> str:
        """Return the text of a configuration file that reaches the server at this address."""
        return self.configuration(self.http_entry(url, token))

    def budget_within(self, server_budget: int) -> int:
        """Return the largest budget that both this client and the server allow."""
        return min(server_budget, self.budget or limits.MAX_BUDGET_BYTES)

    def _typed(self, transport: str, entry: ServerEntry) -> ServerEntry:
        if self.names_transport:
            return {"type": transport, **entry}
        return entry


CLIENTS = (
    Client("claude-code", "Claude Code", "Merge this into .mcp.json in your project.", None, names_transport=True),
    Client(
        "claude-desktop",
        "Claude Desktop",
        "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), and restart Claude Desktop.",
        140_000,
        url_key=None,
    ),
    Client("cursor", "Cursor", "Merge this into ~/.cursor/mcp.json, or .cursor/mcp.json in your project.", 40_000),
    Client(
        "vscode",
        "VS Code",
        "Merge this into .vscode/mcp.json in your project, or the file that MCP: Open User Configuration opens.",
        limits.MIN_BUDGET_BYTES,
        section="servers",
        names_transport=True,
    ),
    Client(
        "codex",
        "Codex",
        "Add this to ~/.codex/config.toml.",
        # It cuts at 40,000 bytes, and a result that its model prints whole is escaped again, which can double it.
        19_900,
        section="mcp_servers",
        headers_key="http_headers",
        # It starts a turn without a server that takes over a second, unless that is required; and then it waits 10,
        # though a first start also creates the store. It passes on no other variables.
        stdio_extras={"required": True, "startup_timeout_sec": 30, "env_vars": list(_FOR_GIT)},
        syntax="toml",
    ),
    # It wraps an answer in 41 characters, and then cuts it at 40,000.
    Client("gemini", "Gemini CLI", "Merge this into ~/.gemini/settings.json.", 39_900, url_key="httpUrl"),
)


def find_client(name: str) -> Client:
    """Return the client with this key or title, in any case and however it is spaced, or refuse."""
    for client in CLIENTS:
        if _letters(name) in (_letters(client.key), _letters(client.title)):
            return client
    raise Refusal("unknown_client", f"Choose among {', '.join(client.key for client in CLIENTS)}.")


# For a client whose limit is not known.
CAUTIOUS_BYTES = 40_000

# Part of the name that a client gives itself, and the client whose budget suits it. The first match counts.
_KNOWN = {
    "claude code": "claude-code",
    "claude": "claude-desktop",
    "visual studio code": "vscode",
    "vs code": "vscode",
    "codex": "codex",
    "gemini": "gemini",
    "cursor": "cursor",
}


def suggested_budget(client_name: str, server_budget: int) -> int:
    """Return the budget to offer for an OAuth client. Its name is only a hint, and the user has the last word."""
    for part, key in _KNOWN.items():
        if part in client_name.lower():
            return find_client(key).budget_within(server_budget)
    return min(CAUTIOUS_BYTES, server_budget)


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _endpoint(url: str, budget: int | None, project: str | None) -> str:
    try:
        parts = urlsplit(url.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        is_address = False
    if not is_address:
        raise Refusal("invalid_url", "Give the server's address, such as http://127.0.0.1:8765.")
    options = {"max_bytes": budget, "answers": "brief", "toolsets": "auto", "project": project}
    query = {name: str(value) for name, value in options.items() if value} | dict(parse_qsl(parts.query))
    path = parts.path.rstrip("/").removesuffix("/mcp") + "/mcp"
    return parts._replace(path=path, query=urlencode(query, safe=","), fragment="").geturl()


def _bridged(endpoint: str, bearer: str) -> dict[str, Any]:
    """Return an entry that reaches HTTP through `mcp-remote`. The token stays out of the process list."""
    arguments = ["-y", "mcp-remote", endpoint]
    if endpoint.startswith("http:"):
        arguments.append("--allow-http")
    arguments += ["--header", "Authorization:${AUTH_HEADER}"]
    return {"command": "npx", "args": arguments, "env": {"AUTH_HEADER": bearer}}


def _toml(table: str, entry: Mapping[str, Any]) -> str:
    tables = {key: value for key, value in entry.items() if isinstance(value, dict)}
    # JSON's strings, numbers and lists are also TOML's.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items() if key not in tables]
    own = "\n".join([f"[{table}]", *lines])
    return "\n\n".join([own, *(_toml(f"{table}.{key}", value) for key, value in tables.items())])
