"""Ranking the documents of one or more indexes for a question, each at its best passage."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.search.documents import Searchable
from codekeeper.search.fusion import Score, fused
from codekeeper.search.meaning.client import Meaning
from codekeeper.search.passages import Passage, snippet
from codekeeper.search.ranked_index import Documents, IndexState
from codekeeper.text.markup.sections import has_sections

# So many documents, and those of so many passages, are scored in full.
CANDIDATES = 60


@dataclass(frozen=True)
class RankedResult:
    """A result is a document at its best passage."""

    document: Searchable[Any]
    passage: Passage
    snippet: str
    # The spans of the snippet's words that match.
    marks: list[tuple[int, int]]

    @property
    def is_section(self) -> bool:
        """Tell whether the passage's address is that of a section, not of a symbol."""
        return has_sections(self.document.format_name)


@dataclass(frozen=True)
class Ranking:
    """A ranking holds the results, best first, and says how complete they are."""

    results: list[RankedResult]
    # How many documents there were to search, and how many of them the index does not hold yet.
    searched: int
    missing: int
    # Whether a model took part.
    meaning: bool = False


@dataclass(frozen=True)
class SearchedIndex:
    """This is one index, with those of its documents that may be results, under the caller's names for them."""

    state: IndexState
    documents: Documents

    @property
    def only(self) -> Collection[int] | None:
        """Return the ids to which the search is limited, or None if it covers the whole index."""
        if self.documents is self.state.live.by_id:
            return None
        return self.documents.keys()

    @property
    def missing(self) -> int:
        """Count the documents that the index does not hold yet."""
        if self.state.view is None:
            return len(self.documents)
        if not self.state.missing:
            return 0
        return len(self.documents.keys() - self.state.view.ids)


def rank(searched: Sequence[SearchedIndex], query: str, limit: int, meaning: Meaning, deadline: float) -> Ranking:
    """Return the best documents for a query. The deadline is for the model, without which words alone decide."""
    # Not at the top, since compiling their patterns would slow every start.
    from codekeeper.search.scoring import IndexView, rarities_in
    from codekeeper.search.terms import Analyzer

    total = sum(len(each.documents) for each in searched)
    missing = sum(each.missing for each in searched)
    views = [(each.state.view, each) for each in searched if each.state.view and each.documents]
    if not views:
        return Ranking([], total, missing)
    analyzer = Analyzer()
    count = max(CANDIDATES, limit)
    weights = analyzer.weights(query)
    rarities = rarities_in([view for view, _ in views], weights)
    scores: dict[int, Score] = {}
    cosines: dict[int, Score] = {}
    homes: dict[int, tuple[IndexView, Searchable[Any]]] = {}
    for view, index in views:
        # So that a term counts as it would in one index of them all.
        own = rarities_in([view], weights)
        scaled = {term: weight * rarities[term] / own[term] for term, weight in weights.items()}
        ids = view.candidates(scaled, count, index.only)
        nearest = meaning.nearest(view.folder.parent, query, count, ids, index.only, deadline)
        allowed = [each for each in ids | nearest.keys() if each in index.documents]
        scores |= view.scores(scaled, allowed)
        cosines |= {each: nearest[each] for each in allowed if each in nearest}
        homes |= {each: (view, index.documents[each]) for each in allowed}
    if cosines:
        scores = fused(scores, cosines, sum(rarities.values()))
    results = []
    for each in sorted(scores, key=lambda each: (-scores[each].value, homes[each][1].name, each))[:limit]:
        view, document = homes[each]
        found = view.passage(each, scores[each].passage)
        if found:
            _, passage = found
            shown = snippet(passage.text, analyzer.placed(passage.text), rarities)
            results.append(RankedResult(document, passage, shown, analyzer.matches(shown, weights)))
    return Ranking(results, total, missing, meaning=bool(cosines))
