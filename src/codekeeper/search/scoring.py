"""A word index at one moment, and the scores that it gives: BM25 of a document, plus that of its best passage."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from tantivy import DocAddress, Occur, Query, Schema, SchemaBuilder, Searcher

from codekeeper.search.fusion import Score
from codekeeper.search.passages import Passage

PASSAGES_PER_QUERY = 500
# A query is slow to take more ids than this, so the hits of all are sifted first: so many times the number wanted.
MANY_IDS = 1_000
SIFTED = 20


def _schema(*, of_passages: bool) -> Schema:
    builder = SchemaBuilder()
    builder.add_unsigned_field("id", indexed=True, fast=True)
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    if of_passages:
        builder.add_unsigned_field("number", indexed=True, fast=True)
        builder.add_unsigned_field("digest", fast=True)
        builder.add_bytes_field("stored", stored=True)
    return builder.build()


DOCUMENTS, PASSAGES = _schema(of_passages=False), _schema(of_passages=True)

# The terms of a query, and how much each counts.
Weights = Mapping[str, float]


@dataclass(frozen=True)
class IndexView:
    """It keeps the files mapped, and can be shared by threads."""

    folder: Path
    _documents: Searcher
    _passages: Searcher
    _known_ids: frozenset[int] | None = None

    @cached_property
    def ids(self) -> frozenset[int]:
        if self._known_ids is not None:
            return self._known_ids
        return frozenset(_values(self._documents, "id", _all(self._documents, Query.all_query())))

    def candidates(self, weights: Weights, count: int, only: Collection[int] | None) -> set[int]:
        """The best documents, and those of the best passages."""
        found: set[int] = set()
        for searcher, schema in ((self._documents, DOCUMENTS), (self._passages, PASSAGES)):
            found.update(_best(searcher, schema, weights, count, only))
        return found

    def scores(self, weights: Weights, ids: Collection[int]) -> dict[int, Score]:
        """Of those that have a term."""
        hits = self._documents.search(_query(DOCUMENTS, weights, ids), len(ids) or 1, count=False).hits
        found = _values(self._documents, "id", [address for _, address in hits])
        left = {each: value for each, (value, _) in zip(found, hits, strict=True)}
        scores: dict[int, Score] = {}
        # More than one round only where long documents crowd the others out.
        while left and (
            hits := self._passages.search(_query(PASSAGES, weights, left), PASSAGES_PER_QUERY, count=False).hits
        ):
            columns = (_values(self._passages, field, [address for _, address in hits]) for field in ("id", "number"))
            for (value, _), each, number in zip(hits, *columns, strict=True):
                if each in left:
                    scores[each] = Score(left.pop(each) + value, number)
        return scores

    def passages_with(self, term: str | None) -> int:
        """With None, how many there are."""
        return self._passages.num_docs if term is None else self._passages.doc_freq("terms", term)

    def passage(self, document_id: int, number: int) -> tuple[str, Passage] | None:
        """With the context that a model reads before it."""
        parts = [Query.term_query(PASSAGES, *term, "basic") for term in (("id", document_id), ("number", number))]
        for _, address in self._passages.search(parts[0].and_must_match(parts[1]), 1, count=False).hits:
            context, *fields = json.loads(self._passages.doc(address)["stored"][0])
            return context, Passage(*fields)
        return None

    def digests(self, ids: Collection[int]) -> Iterator[list[int]]:
        """Three columns about the passages of these documents: the ids, their numbers, and hashes of their texts."""
        addresses = _all(self._passages, Query.term_set_query(PASSAGES, "id", list(ids)))
        return (_values(self._passages, field, addresses) for field in ("id", "number", "digest"))


def _best(searcher: Searcher, schema: Schema, weights: Weights, count: int, only: Collection[int] | None) -> list[int]:
    """The ids of the best hits."""

    def search(among: Collection[int] | None, limit: int) -> list[int]:
        hits = searcher.search(_query(schema, weights, among), limit, count=False).hits
        return _values(searcher, "id", [address for _, address in hits])

    if only is not None and len(only) > MANY_IDS:
        found = search(None, SIFTED * count)
        kept = [each for each in found if each in only]
        if len(kept) >= count or len(found) < SIFTED * count:
            return kept[:count]
    return search(only, count)


def rarities_in(views: Collection[IndexView], weights: Weights) -> dict[str, float]:
    """What each term adds to the score of a passage of average length that has it once."""
    counts = {term: sum(view.passages_with(term) for view in views) for term in (None, *weights)}
    total = max(counts.values())
    return {term: weight * math.log((total + 1) / (counts[term] + 0.5)) for term, weight in weights.items()}


def _query(schema: Schema, weights: Weights, only: Collection[int] | None) -> Query:
    terms = [Query.boost_query(Query.term_query(schema, "terms", term, "freq"), by) for term, by in weights.items()]
    query = Query.boolean_query([(Occur.Should, term) for term in terms])
    if only is None:
        return query
    return query.and_must_match(Query.const_score_query(Query.term_set_query(schema, "id", list(only)), 0))


def _all(searcher: Searcher, query: Query) -> list[DocAddress]:
    return [address for _, address in searcher.search(query, searcher.num_docs or 1, count=False).hits]


def _values(searcher: Searcher, field: str, addresses: list[DocAddress]) -> list[int]:
    return cast(list[int], searcher.fast_field_values(field, addresses))
