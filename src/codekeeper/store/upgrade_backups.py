"""This module keeps the copy of a SQLite store that is made before each upgrade of its format."""

import os
from pathlib import Path

from sqlalchemy import exc

from codekeeper.refusal import Refusal
from codekeeper.store.database import Store

_INFIX = "-backup-format-"


def make_upgrade_backup(store: Store, home: Path, revision: str) -> None:
    """Copy the store into the data folder. The caller holds the write lock, so the copy lacks no write."""
    path = home / f"{_stem(store)}{_INFIX}{revision}.sqlite"
    draft = path.with_suffix(".partial")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with store.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except (OSError, exc.OperationalError) as error:
        cause = getattr(error, "orig", error)
        hint = f"The store must be copied to {path} before its upgrade, and that failed: {cause}. Nothing was changed."
        raise Refusal("backup_failed", hint) from None
    finally:
        if draft.is_file():
            draft.unlink()


def upgrade_backups(store: Store, home: Path) -> list[Path]:
    """Return the copies of this store that the data folder holds."""
    start = _stem(store) + _INFIX
    return sorted(path for path in home.iterdir() if path.name.startswith(start))


def remove_upgrade_backups(store: Store, home: Path) -> None:
    """Delete the copies, which would keep whatever is about to be purged or redacted."""
    for path in upgrade_backups(store, home):
        path.unlink(missing_ok=True)


def _stem(store: Store) -> str:
    # A store that has moved to PostgreSQL leaves the copies of its SQLite days behind, under the usual name.
    return store.sqlite_file.stem if store.sqlite_file else "store"
