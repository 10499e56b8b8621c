"""This module keeps what is wrong with a linked folder, as the last sync in any process left it."""

import json
from pathlib import Path
from typing import NamedTuple

from codekeeper.transfer.linked.registry import LinkedFolder, write_private

# These pass by themselves, so a watcher soon tries again.
TRANSIENT_CODES = frozenset(
    {
        "batch_closed",
        "folder_busy",
        "invalid_answer",
        "io_error",
        "rate_limited",
        "server_unreachable",
        "state_unavailable",
        "storage_unavailable",
    }
)


class Trouble(NamedTuple):
    """This lists the faults of one folder. Names are relative to it."""

    # The refusal that stopped the last sync, if one did.
    code: str = ""
    hint: str = ""
    # The conflict copies that are still there.
    conflicts: tuple[str, ...] = ()
    # The files that could not be carried, each with the reason.
    failed: tuple[tuple[str, str], ...] = ()

    @property
    def state(self) -> str:
        """Return the worst of it in a word or two."""
        if self.code == "missing_folder":
            return "missing"
        if self.code:
            return "paused"
        if self.conflicts:
            return "in conflict"
        if self.failed:
            return "incomplete"
        return "current"


NO_TROUBLE = Trouble()


def trouble_file(link: LinkedFolder) -> Path:
    """Return the file that is there only while something is wrong."""
    return link.own / "trouble.json"


def read_trouble(path: Path) -> Trouble:
    """Return what a trouble file says."""
    try:
        code, hint, conflicts, failed = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return NO_TROUBLE
    return Trouble(code, hint, tuple(conflicts), tuple((name, reason) for name, reason in failed))


def record_trouble(path: Path, trouble: Trouble) -> None:
    """Let every process know what a sync found."""
    if trouble == NO_TROUBLE:
        path.unlink(missing_ok=True)
    elif trouble != read_trouble(path):
        write_private(path, json.dumps(trouble))
