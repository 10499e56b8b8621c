"""Moving in from the original CodeKeeper's personal backup. `archive` and `backup` read it, `importing` stores it."""

from codekeeper.moving_in.importing import import_backup
from codekeeper.moving_in.report import Left, Report

__all__ = ["Left", "Report", "import_backup"]
