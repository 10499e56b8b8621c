"""A client runs `codekeeper hook` before and after its own tools, so that their changes join its run.

It runs at every edit and shell command, so it imports next to nothing until a linked folder has no watcher. It stores
no prompt and no command, prints nothing, and never fails.
"""

import hashlib
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from codekeeper.client_hooks import HOOKS, ToolPhase
from codekeeper.transfer.linked.registry import LinkedFolder, linked_folders
from codekeeper.transfer.linked.tool_uses import ToolUse, ToolUses, run_of_client
from codekeeper.transfer.linked.troubles import read_trouble, trouble_file

Event = dict[str, Any]


def main(arguments: Sequence[str]) -> None:
    """Take in the event on stdin. The arguments are the client, its process's id, and perhaps the data folder."""
    # Whatever goes wrong, the client's work must go on.
    with suppress(Exception):
        event = json.loads(sys.stdin.buffer.read())
        client, pid, *given = arguments
        home = Path(given[0]) if given else _usual_home()
        for link in linked_folders(home):
            with suppress(Exception):
                process_id = int(pid) if os.name == "posix" else 0
                _tell(link, client, process_id, event)


def _usual_home() -> Path:
    if os.environ.get("CODEKEEPER_HOME"):
        return Path(os.environ["CODEKEEPER_HOME"]).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("codekeeper", appauthor=False)


def _tell(link: LinkedFolder, client: str, pid: int, event: Event) -> None:
    """Record for one linked folder that a client's tool begins, waits or ends. At its end, sync what it changed."""
    uses = ToolUses(link)
    moment = HOOKS[client].moments[event["hook_event_name"]]
    # Sub-agents work side by side, and one's pause says nothing of another's tools.
    agent = _digest(client, event.get("session_id"), event.get("agent_id"))
    if moment is ToolPhase.PAUSE:
        for key, use in uses.by_key().items():
            if key.startswith(agent) and use.phase == "running":
                uses.put(key, use._replace(phase="waiting"))
        return

    key = agent + _digest(event.get("tool_use_id") or event["tool_input"])[:6]
    if moment is ToolPhase.BEFORE:
        _begin(link, key, client, pid, event)
        return
    begun = uses.by_key().get(key)
    if begun:
        try:
            uses.put(key, begun._replace(phase="ended", since=time.time()))
            _sync(link)
        finally:
            uses.drop(key)


def _begin(link: LinkedFolder, key: str, client: str, pid: int, event: Event) -> None:
    """Record a tool that may change the folder, once all that the person did before is in the store."""
    arguments = event["tool_input"]
    directory = Path(os.path.realpath(Path(event["cwd"], arguments.get("dir_path") or "")))
    name = None
    if event["tool_name"] in HOOKS[client].shell_tools:
        if not _may_reach(link.path, directory, arguments["command"]):
            return
    else:
        from unicodedata import normalize

        named = Path(arguments.get("file_path") or arguments["notebook_path"]).expanduser()
        path = Path(os.path.realpath(directory / named))
        if not path.is_relative_to(link.path):
            return
        name = normalize("NFC", path.relative_to(link.path).as_posix())

    uses = ToolUses(link)
    uses.drop(key)
    # Asking the watcher of a stopped folder would only hold the client up.
    if _is_stopped(link) and uses.presence.exists():
        return
    if _sync(link) and not _is_stopped(link):
        run = run_of_client(link.home, pid) or _digest(client, event.get("session_id"))
        uses.put(key, ToolUse(client, pid, run, name, time.time()))


def _may_reach(folder: Path, directory: Path, command: str) -> bool:
    """Tell whether a shell command runs in or above a folder, or spells out a way to it."""
    if directory.is_relative_to(folder) or folder.is_relative_to(directory):
        return True
    spellings = [str(folder), folder.as_posix()]
    # On Windows no relative path leads to another drive.
    with suppress(ValueError):
        spellings.append(os.path.relpath(folder, directory))
    home = Path(os.path.realpath(Path.home()))
    if folder.is_relative_to(home):
        spellings += [f"{start}/{folder.relative_to(home).as_posix()}" for start in ("~", "$HOME", "${HOME}")]
    unquoted = command.replace("\\ ", " ").replace('"', "").replace("'", "")
    return any(spelling in command or spelling in unquoted for spelling in spellings)


def _sync(link: LinkedFolder) -> bool:
    """Have the folder synced by its watcher, or else do it here. Tell whether either could."""
    if ToolUses(link).ask_watcher():
        return True
    from codekeeper.core.linked import sync_alone
    from codekeeper.logs import start_logging

    start_logging("CRITICAL")
    return sync_alone(link)


def _is_stopped(link: LinkedFolder) -> bool:
    return bool(read_trouble(trouble_file(link)).code)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
