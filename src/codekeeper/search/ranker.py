"""This module ranks the documents of one or more indexes for a question, each at its best passage.

A document's score by words is joined with its nearness in meaning. That is then weighed by the document's role, its
name and its folder. Last, each retired page gets its successor put before it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from codekeeper.search.documents import SavedNote, Searchable
from codekeeper.search.fusion import Score, fused
from codekeeper.search.meaning.client import Meaning
from codekeeper.search.passages import Passage
from codekeeper.search.results import RankedResult, Ranking, SearchedIndex
from codekeeper.search.roles import Role, role_weights
from codekeeper.search.scoring import IndexView, WordQuery, rarities_in
from codekeeper.search.snippets import prose, snippet
from codekeeper.search.status import find_successor
from codekeeper.search.terms import Analyzer, exact_name, named_symbols
from codekeeper.text.markup.sections import has_sections

# So many documents, and those of so many passages, are scored in full.
CANDIDATES = 60
# A term counts so much more in the name of a symbol that a passage defines.
DEFINITION_GAIN = 0.5
# A symbol that the question spells out gains this many times the worth of its terms.
EXACT_NAME_GAIN = 3.0
# An implementation gains this share if the question has all of its file's name.
FILE_NAME_GAIN = 0.3
OUTSIDE_PROJECT_WEIGHT = 1 / 3
OTHER_SYMBOLS = 2
# So many passages are read to find those symbols, or the prose under a title.
PASSAGES_READ = 4

# A file of such a name stands for its folder.
_FOLDER_FILES = {"__init__", "index", "mod"}


@dataclass(frozen=True)
class _Candidate:
    """A candidate is a document that may become a result, with the index that holds it."""

    id: int
    index: SearchedIndex
    view: IndexView
    role: Role
    runners_up: Sequence[int] = ()

    @property
    def document(self) -> Searchable[Any]:
        """Return the document, under the caller's name for it."""
        return self.index.documents[self.id]

    def passage(self, number: int) -> Passage | None:
        """Return the document's passage of that number, or None if it has fewer."""
        found = self.view.passage(self.id, number)
        if found is None:
            return None
        _, passage = found
        return passage


class Ranker:
    """A ranker answers one question. Results in the folder `project`, if one is given, are favoured."""

    def __init__(self, searched: Sequence[SearchedIndex], query: str, project: str = "") -> None:
        self._searched = searched
        self._views = [(index, index.state.view) for index in searched if index.state.view and index.documents]
        self._query = query
        self._project = project
        self._analyzer = Analyzer()
        self._weights = self._analyzer.weights(query)
        self._rarities = rarities_in([view for _, view in self._views], self._weights)
        self._role_weights = role_weights(query)

    def rank(self, limit: int, meaning: Meaning, deadline: float) -> Ranking:
        """Return the best documents. The deadline is for the model, without which words alone decide."""
        count = max(CANDIDATES, limit)
        candidates: dict[int, _Candidate] = {}
        scores: dict[int, Score] = {}
        nearness: dict[int, Score] = {}
        for index, view in self._views:
            query = self._query_for(view)
            ids = view.candidates(query, count, index.only)
            ids |= self._more_from_project(index, view, query, ids, limit)
            nearest = meaning.nearest(view.folder.parent, self._query, count, ids, index.only, deadline)
            roles = view.roles([each for each in ids | nearest.keys() if each in index.documents])
            matches = view.matches(query, roles)
            for document_id, role in roles.items():
                runners_up: Sequence[int] = ()
                if document_id in matches:
                    scores[document_id], runners_up = matches[document_id]
                candidates[document_id] = _Candidate(document_id, index, view, role, runners_up)
                if document_id in nearest:
                    nearness[document_id] = nearest[document_id]
        if nearness:
            scores = fused(scores, nearness, sum(self._rarities.values()))

        def place(candidate: _Candidate) -> tuple[float, str, int]:
            return -scores[candidate.id].value * self._weight_of(candidate), candidate.document.name, candidate.id

        ordered = sorted((candidates[document_id] for document_id in scores), key=place)
        results = []
        for candidate in _with_successors(ordered, limit):
            # A successor may have no score, and is then shown at its start.
            number = 0
            if candidate.id in scores:
                number = scores[candidate.id].passage
            passage = candidate.passage(number)
            if passage:
                results.append(self._result(candidate, passage, number))
        total = sum(len(index.documents) for index in self._searched)
        missing = sum(index.missing for index in self._searched)
        return Ranking(results, total, missing, meaning=bool(nearness))

    def _query_for(self, view: IndexView) -> WordQuery:
        # Scaled so that a term counts as it would in one index of all that is searched.
        own = rarities_in([view], self._weights)
        terms = {term: weight * self._rarities[term] / own[term] for term, weight in self._weights.items()}
        definitions = {term: DEFINITION_GAIN * rarity for term, rarity in self._rarities.items()}
        for name in named_symbols(self._query):
            worth = sum(self._rarities.get(term, 0) for term in self._analyzer.terms(name).split())
            definitions[exact_name(name)] = EXACT_NAME_GAIN * worth
        return WordQuery(terms, definitions, self._role_weights)

    def _more_from_project(
        self, index: SearchedIndex, view: IndexView, query: WordQuery, found: set[int], limit: int
    ) -> set[int]:
        """Return the project's best documents, if others have taken so many places that those may be missing."""
        if not self._project:
            return set()
        documents = index.documents
        if sum(each in documents and self._is_in_project(documents[each]) for each in found) >= limit:
            return set()
        in_project = {each for each, document in documents.items() if self._is_in_project(document)}
        if not in_project:
            return set()
        return view.candidates(query, limit, in_project)

    def _is_in_project(self, document: Searchable[Any]) -> bool:
        return document.name.startswith(self._project)

    def _weight_of(self, candidate: _Candidate) -> float:
        weight = self._role_weights[candidate.role]
        if candidate.role is Role.IMPLEMENTATION:
            weight *= 1 + FILE_NAME_GAIN * self._share_of_name(candidate.document.name)
        if not self._is_in_project(candidate.document):
            weight *= OUTSIDE_PROJECT_WEIGHT
        return weight

    def _share_of_name(self, name: str) -> float:
        """Return the share of the terms in a file's own name that the question has."""
        path = PurePosixPath(name)
        stem = path.stem
        if stem in _FOLDER_FILES:
            stem = path.parent.name
        terms = self._analyzer.terms(stem).split()
        return sum(term in self._weights for term in terms) / max(len(terms), 1)

    def _result(self, candidate: _Candidate, passage: Passage, number: int) -> RankedResult:
        status = ""
        other_symbols = []
        if has_sections(candidate.document.format_name):
            passage = _as_prose(candidate, passage, number)
            status = candidate.view.status(candidate.id).status
        elif passage.address:
            other_symbols = _other_symbols(candidate, passage)
        shown = snippet(passage.text, self._analyzer.terms_with_offsets(passage.text), self._rarities)
        marks = self._analyzer.matches(shown, self._weights)
        return RankedResult(candidate.document, passage, shown, marks, status, other_symbols)


def _with_successors(ordered: Sequence[_Candidate], limit: int) -> list[_Candidate]:
    """Take the first candidates, and put before each retired one its successors that have no better place."""
    chosen: dict[int, _Candidate] = {}
    for candidate in ordered:
        if len(chosen) >= limit:
            break
        for each in reversed(list(_succession(candidate))):
            chosen.setdefault(each.id, each)
    return list(chosen.values())[:limit]


def _succession(candidate: _Candidate) -> Iterator[_Candidate]:
    """Yield a candidate, then its successor, then that one's, as far as the search covers them."""
    seen = set()
    while candidate.id not in seen:
        seen.add(candidate.id)
        yield candidate
        successor_id = _successor_id(candidate)
        if successor_id is None:
            return
        for role in candidate.view.roles([successor_id]).values():
            candidate = _Candidate(successor_id, candidate.index, candidate.view, role)


def _successor_id(candidate: _Candidate) -> int | None:
    if candidate.role is not Role.RETIRED:
        return None
    successor = candidate.view.status(candidate.id).successor
    if not successor:
        return None
    ids_by_name = {}
    for document_id, document in candidate.index.documents.items():
        if not isinstance(document, SavedNote):
            ids_by_name[document.name] = document_id
        elif document.note.id == successor:
            return document_id
    return ids_by_name.get(find_successor(candidate.document.name, successor, ids_by_name) or "")


def _as_prose(candidate: _Candidate, passage: Passage, number: int) -> Passage:
    """Return a page's passage without its markup. A bare title is extended to the first prose under it."""
    last = passage
    for following in range(number + 1, number + 1 + PASSAGES_READ):
        text = prose(last.text, is_section=bool(last.address))
        if text:
            return passage._replace(last_line=last.last_line, text=text)
        below = candidate.passage(following)
        if below is None or not below.heading.startswith(passage.heading):
            break
        last = below
    return passage._replace(text=passage.text.lstrip("# "))


def _other_symbols(candidate: _Candidate, best: Passage) -> list[str]:
    passages = filter(None, map(candidate.passage, candidate.runners_up[:PASSAGES_READ]))
    addresses = dict.fromkeys(passage.address for passage in passages)
    return [address for address in addresses if address not in ("", best.address)][:OTHER_SYMBOLS]
