"""Ranked search finds the files, notes or repository files that best answer a question, each at its best passage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from codekeeper import limits
from codekeeper.clock import parse_moment
from codekeeper.core import repos
from codekeeper.core.access import reading, visibility
from codekeeper.core.actors import Actor
from codekeeper.core.reach import readers
from codekeeper.refusal import Refusal
from codekeeper.search.documents import SavedDocument, SavedFile, SavedNote, Searchable, StoredTexts
from codekeeper.search.ranked_index import Documents, LiveDocuments
from codekeeper.search.results import RankedResult, Ranking, SearchedIndex
from codekeeper.store.content.authors import current_authors
from codekeeper.store.content.notes import visible_notes
from codekeeper.store.content.versions import find_version
from codekeeper.store.database import Reader
from codekeeper.text.match.globs import FilePattern
from codekeeper.text.match.query import folded
from codekeeper.text.names import clean_folder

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
    since: str | None = None,
    author: str | None = None,
    project: str | None = None,
    seconds: float | None = None,
) -> Ranking:
    """Rank files and notes, those of shared folders too.

    A pattern selects files, and the notes on them. `since` is a date or a time in ISO 8601, and `author` is the
    user or the client that wrote the current text. What is in the folder `project` ranks first, unless
    something outside it matches much better.
    """
    _check_query(query)
    pattern = FilePattern(file_pattern) if file_pattern else None
    earliest = parse_moment("since", since) if since else None
    folder = clean_folder(project) if project else ""
    deadline = time.monotonic() + (seconds or INDEXING_SECONDS)
    searched = []
    with readers(actor) as logs:
        for reader in logs.values():
            index = actor.runtime.indexes.ranked_of_user(reader.owner_id)
            state = index.caught_up(StoredTexts(reader.unbounded(), actor.runtime.decoder), deadline)
            documents = _matching(_in_reach(actor, reader, state.live, scope), pattern)
            if earliest:
                documents = _filtered(documents, lambda document: document.updated_at >= earliest)
            if author:
                documents = _written_by(reader, documents, author)
            searched.append(SearchedIndex(state, documents))
    ranking = _rank(actor, searched, query, limit, deadline, folder)
    with reading(actor) as reader:
        return replace(ranking, results=[_with_version(reader, result) for result in ranking.results])


def in_repo(
    actor: Actor, name: str, query: str, limit: int, *, file_pattern: str | None = None, seconds: float | None = None
) -> Ranking:
    """Rank the files of a repository's default branch."""
    _check_query(query)
    pattern = FilePattern(file_pattern) if file_pattern else None
    deadline = time.monotonic() + (seconds or INDEXING_SECONDS)
    repo = repos.get(actor, name)
    with repos.snapshot_at(actor, repos.RepoRef(repo)) as snapshot:
        state = actor.runtime.indexes.ranked_of_repo(repo.id).caught_up(snapshot, deadline)
    searched = SearchedIndex(state, _matching(state.live.by_id, pattern))
    return _rank(actor, [searched], query, limit, deadline)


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
        within_reach = visible_notes(reader, [each.note for each in live.notes])
        notes = [note for note in within_reach if is_visible(note.target)]
    if space.is_whole and scope != "notes" and len(notes) == len(live.notes):
        return live.by_id
    documents: dict[int, Searchable[Any]] = {each.id: each for each in map(SavedNote, notes)}
    if scope != "notes":
        for document_id, document in live.by_id.items():
            if type(document) is SavedFile and document.name.startswith(space.folders):
                documents[document_id] = document.under(space.mount)
    return documents


def _matching(documents: Documents, pattern: FilePattern | None) -> Documents:
    if pattern is None:
        return documents
    return {document_id: each for document_id, each in documents.items() if pattern.matches(each.name)}


def _written_by(reader: Reader, documents: Documents, author: str) -> Documents:
    wanted = folded(author.strip())
    subjects = {
        subject for subject, user, client in current_authors(reader) if wanted in (folded(user), folded(client))
    }
    return _filtered(documents, lambda document: document.subject in subjects)


def _filtered(documents: Documents, is_wanted: Callable[[SavedDocument], bool]) -> Documents:
    return {key: each for key, each in documents.items() if isinstance(each, SavedDocument) and is_wanted(each)}


def _rank(
    actor: Actor, searched: Sequence[SearchedIndex], query: str, limit: int, indexing_deadline: float, project: str = ""
) -> Ranking:
    # Not at the top, since compiling its patterns would slow every start.
    from codekeeper.search.ranker import Ranker

    deadline = min(indexing_deadline + MEANING_SECONDS, time.monotonic() + limits.DEADLINE_SECONDS)
    return Ranker(searched, query, project).rank(limit, actor.runtime.meaning, deadline)


def _with_version(reader: Reader, result: RankedResult) -> RankedResult:
    document = result.document
    assert isinstance(document, SavedDocument)
    # Whoever sees a document may see its current version, so no fence needs to be looked up.
    return replace(result, version=find_version(reader.unbounded(), document.subject, document.version))
