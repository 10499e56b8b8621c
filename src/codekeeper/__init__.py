"""CodeKeeper gives agents versioned files, notes and git mirrors, over MCP.

The names in `__all__` are the public API. Every module below is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from codekeeper.refusal import Refusal

if TYPE_CHECKING:
    from codekeeper.keeper import Keeper
    from codekeeper.server.app import create_app

__all__ = ["Keeper", "Refusal", "create_app"]
__version__ = "0.2.0"

# Imported on use: the MCP SDK alone would take most of every command's start-up.
_HOMES = {"Keeper": "codekeeper.keeper", "create_app": "codekeeper.server.app"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
