"""This module installs a search model, and brings every search index up to date. No tool leads here."""

from collections.abc import Iterator

from codekeeper.core.access import require_admin
from codekeeper.core.actors import Actor
from codekeeper.search.meaning.model import DEFAULT_MODEL, Model
from codekeeper.search.upkeep import IndexProgress


def install_model(actor: Actor, name: str | None) -> Model:
    """Install a model from Hugging Face or from a folder, in place of any other."""
    from codekeeper.search.meaning.install import install

    require_admin(actor)
    return install(actor.runtime.meaning.models, name or DEFAULT_MODEL)


def remove_model(actor: Actor) -> Model | None:
    """Remove the search model and every vector that it computed."""
    require_admin(actor)
    model = actor.runtime.meaning.models.remove()
    actor.runtime.indexes.drop_vectors()
    return model


def index_all(actor: Actor) -> Iterator[IndexProgress]:
    """Bring the ranked index of every user and synced repository up to date, and report the progress."""
    require_admin(actor)
    return actor.runtime.index_upkeep.index_all()
