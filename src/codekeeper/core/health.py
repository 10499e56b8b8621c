"""This module checks what an installation depends on. A check returns what it found, or refuses with the fault."""

import shutil

from codekeeper import limits
from codekeeper.core.access import require_admin
from codekeeper.core.actors import Actor
from codekeeper.core.admin import cautions
from codekeeper.git.command import GitFailure
from codekeeper.git.fetching import git_version
from codekeeper.refusal import Refusal
from codekeeper.search.meaning.model import Model, has_libraries
from codekeeper.settings import Settings
from codekeeper.store.admin.schema import database_version
from codekeeper.store.database import store_exists

# Room for a write of the largest size, and for its log.
LEAST_FREE_BYTES = 4 * limits.ATTACHMENT_BYTES


def has_store(settings: Settings) -> bool:
    """Tell whether there is a store, without making one."""
    return store_exists(settings)


def database(actor: Actor) -> str:
    """Return the database's kind and version. Refuses if its setup puts the store at risk.

    One that is too old needs no check here, since it does not open.
    """
    faults = cautions(actor)
    if faults:
        raise Refusal("store_at_risk", " ".join(faults))
    return database_version(actor.runtime.store)


def free_bytes(actor: Actor) -> int:
    """Return the free space on the disk of the data folder. Refuses if it is too little for a large write."""
    require_admin(actor)
    free = shutil.disk_usage(actor.runtime.settings.home).free
    if free < LEAST_FREE_BYTES:
        raise Refusal("disk_full", f"The data folder's disk has {free // limits.MIB} MiB left.")
    return free


def git() -> str:
    """Return the version of the installed git. Refuses if it cannot be used."""
    try:
        return git_version()
    except GitFailure as failure:
        raise Refusal("no_git", str(failure)) from None


def model(actor: Actor) -> Model | None:
    """Return the search model once it has loaded and embedded a word, or None if none is installed."""
    require_admin(actor)
    folder = actor.runtime.meaning.models
    installed = folder.installed()
    if installed is None:
        return None
    if not has_libraries():
        raise Refusal("missing_extra", f"{installed.name} needs this package's extra `meaning`.")
    try:
        from codekeeper.search.meaning.encoder import Encoder

        Encoder(folder.path / installed.id, installed).query("check")
    except Exception as error:  # noqa: BLE001 - the libraries have no class of error in common
        raise Refusal("broken_model", f"{installed.name} does not load: {error}") from None
    return installed
