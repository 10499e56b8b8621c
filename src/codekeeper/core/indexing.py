"""Installing a model, and bringing every search index up to date. No tool leads here."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from codekeeper.core.access import Actor, require_admin
from codekeeper.core.catalogs import State
from codekeeper.core.ranked_indexes import Source
from codekeeper.refusal import Refusal
from codekeeper.search.meaning.client import Meaning
from codekeeper.search.meaning.model import DEFAULT_MODEL, Model

POLL_SECONDS = 0.2
# A worker that has embedded nothing for this long is stuck, as on a full disk.
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Step:
    # A user's or a repository's.
    name: str
    is_repo: bool
    # Words count documents, and vectors passages.
    stage: Literal["words", "vectors"]
    done: int
    total: int


def install_model(actor: Actor, name: str | None) -> Model:
    from codekeeper.search.meaning.install import install

    require_admin(actor)
    return install(actor.runtime.ranked.meaning.models, name or DEFAULT_MODEL)


def remove_model(actor: Actor) -> Model | None:
    """With its vectors."""
    require_admin(actor)
    model = actor.runtime.ranked.meaning.models.remove()
    actor.runtime.indexes.drop_vectors()
    return model


def index_all(actor: Actor) -> Iterator[Step]:
    """Of every user and synced repository: first the words of all, then with a model their vectors."""
    require_admin(actor)
    ranked, indexed = actor.runtime.ranked, list[tuple[Source, State]]()
    for source in ranked.sources():
        state = None
        for state in source.steps(math.inf):
            yield Step(source.name, source.is_repo, "words", len(state.things) - state.missing, len(state.things))
        if state and ranked.meaning.is_on:
            indexed.append((source, state))
    for source, state in indexed:
        for counts in _embedding(ranked.meaning, source):
            yield Step(source.name, source.is_repo, "vectors", *counts)
        ranked.mark_embedded(source, state)


def _embedding(meaning: Meaning, source: Source) -> Iterator[tuple[int, int]]:
    last, give_up_at = None, time.monotonic() + PATIENCE_SECONDS
    while last is None or last[0] < last[1]:
        counts = meaning.follow(source.folder, give_up_at)
        if counts and counts != last:
            yield counts
            last, give_up_at = counts, time.monotonic() + PATIENCE_SECONDS
        elif meaning.has_failed or not meaning.is_on or time.monotonic() > give_up_at:
            hint = "The words are indexed, but the model does not run. Install it again, or free some disk."
            raise Refusal("model_failed", hint)
        else:
            time.sleep(POLL_SECONDS)
