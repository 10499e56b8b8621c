"""Checks of what an installation depends on. Each returns what it found, or refuses with what is wrong."""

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
    """Its kind and version. One that is too old does not open."""
    if faults := cautions(actor):
        raise Refusal("store_at_risk", " ".join(faults))
    return database_version(actor.runtime.store)


def free_bytes(actor: Actor) -> int:
    """On the disk of the data folder."""
    require_admin(actor)
    if (free := shutil.disk_usage(actor.runtime.settings.home).free) < LEAST_FREE_BYTES:
        raise Refusal("disk_full", f"The data folder's disk has {free // limits.MIB} MiB left.")
    return free


def git() -> str:
    try:
        return git_version()
    except GitFailure as failure:
        raise Refusal("no_git", str(failure)) from None


def model(actor: Actor) -> Model | None:
    """The search model, once it has loaded and embedded a word."""
    require_admin(actor)
    folder = actor.runtime.meaning.models
    if (installed := folder.installed()) is None:
        return None
    if not has_libraries():
        raise Refusal("missing_extra", f"{installed.name} needs this package's extra `meaning`.")
    try:
        from codekeeper.search.meaning.encoder import Encoder

        Encoder(folder.path / installed.id, installed).query("check")
    except Exception as error:  # noqa: BLE001 - the libraries have no class of error in common
        raise Refusal("broken_model", f"{installed.name} does not load: {error}") from None
    return installed
