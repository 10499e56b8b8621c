"""Ranked search: the files, notes or repository files that best answer a question, each at its best passage."""

import time
from typing import Any, Literal

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.access import Actor, visibility
from codekeeper.core.reach import readers
from codekeeper.refusal import Refusal
from codekeeper.search.documents import SavedFile, SavedNote, Searchable, StoredTexts
from codekeeper.search.ranked_index import Documents, LiveDocuments
from codekeeper.search.ranker import Ranking, SearchedIndex, rank
from codekeeper.store.content.notes import notes_in_sight
from codekeeper.store.database import Reader
from codekeeper.text.match.globs import FilePattern

Scope = Literal["files", "notes", "both"]

# Of a call's time, so much is for catching up. A model that has to start may take the rest.
INDEXING_SECONDS = 0.6 * limits.DEADLINE_SECONDS
MEANING_SECONDS = 0.3 * limits.DEADLINE_SECONDS


def saved(
    actor: Actor,
    query: str,
    limit: int,
    *,
    scope: Scope = "both",
    file_pattern: str | None = None,
    seconds: float | None = None,
) -> Ranking:
    """Rank files and notes, those of shared folders too. A pattern selects files, and the notes on them."""
    _check_query(query)
    pattern = FilePattern(file_pattern) if file_pattern else None
    deadline = time.monotonic() + (seconds or INDEXING_SECONDS)
    searched = []
    with readers(actor) as logs:
        for reader in logs.values():
            index = actor.runtime.indexes.ranked_of_user(reader.owner_id)
            state = index.caught_up(StoredTexts(reader.unbounded(), actor.runtime.decoder), deadline)
            documents = _in_reach(actor, reader, state.live, scope)
            searched.append(SearchedIndex(state, _matching(documents, pattern)))
    return rank(searched, query, limit, actor.runtime.meaning, _model_deadline(deadline))


def in_repo(
    actor: Actor, name: str, query: str, limit: int, *, file_pattern: str | None = None, seconds: float | None = None
) -> Ranking:
    """Rank the files of a repository's default branch."""
    _check_query(query)
    pattern = FilePattern(file_pattern) if file_pattern else None
    deadline = time.monotonic() + (seconds or INDEXING_SECONDS)
    repo = repos.get(actor, name)
    with repos.at(actor, repo, None) as snapshot:
        state = actor.runtime.indexes.ranked_of_repo(repo.id).caught_up(snapshot, deadline)
    searched = SearchedIndex(state, _matching(state.live.by_id, pattern))
    return rank([searched], query, limit, actor.runtime.meaning, _model_deadline(deadline))


def _check_query(query: str) -> None:
    if not query.strip():
        raise Refusal("query_too_short", "Send a question, or one or more words.")
    if len(query) > limits.QUERY_CHARS:
        raise Refusal("query_too_long", "Ask in fewer words.", max=limits.QUERY_CHARS)


def _in_reach(actor: Actor, reader: Reader, live: LiveDocuments, scope: Scope) -> Documents:
    """Return those of an owner's documents that the actor may see and has asked for, under the actor's names."""
    space = reader.space
    notes = []
    if scope != "files":
        is_visible = visibility(actor, reader)
        in_sight = notes_in_sight(reader, [each.note for each in live.notes])
        notes = [note for note in in_sight if is_visible(note.target)]
    if space.is_whole and scope != "notes" and len(notes) == len(live.notes):
        return live.by_id
    documents: dict[int, Searchable[Any]] = {each.id: each for each in map(SavedNote, notes)}
    if scope != "notes":
        for document_id, document in live.by_id.items():
            if isinstance(document, SavedFile) and document.name.startswith(space.folders):
                documents[document_id] = document.under(space.mount)
    return documents


def _matching(documents: Documents, pattern: FilePattern | None) -> Documents:
    if pattern is None:
        return documents
    return {document_id: each for document_id, each in documents.items() if pattern.matches(each.name)}


def _model_deadline(indexing_deadline: float) -> float:
    return min(indexing_deadline + MEANING_SECONDS, time.monotonic() + limits.DEADLINE_SECONDS)
