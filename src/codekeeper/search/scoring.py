"""This module scores the documents of a word index: by the BM25 of each, plus that of its best passage."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from tantivy import DocAddress, Occur, Query, Schema, SchemaBuilder, Searcher

from codekeeper.search.fusion import Score
from codekeeper.search.passages import Passage
from codekeeper.search.roles import Role, RoleWeights
from codekeeper.search.status import PageStatus

PASSAGES_PER_QUERY = 500
# A query is slow to take more ids than this, so the hits of all are sifted first: so many times the number wanted.
MANY_IDS = 1_000
SIFTED = 20
# Another passage is named too if it has this share of the score of the document's best.
RUNNER_UP_SHARE = 0.7


def _schema(*, of_passages: bool) -> Schema:
    builder = SchemaBuilder()
    builder.add_unsigned_field("id", indexed=True, fast=True)
    builder.add_unsigned_field("role", indexed=True, fast=True)
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    builder.add_bytes_field("stored", stored=True)
    if of_passages:
        builder.add_unsigned_field("number", indexed=True, fast=True)
        builder.add_unsigned_field("digest", fast=True)
        # The terms of the name of the symbol that starts in the passage.
        builder.add_text_field("defines", tokenizer_name="whitespace", index_option="basic")
    return builder.build()


DOCUMENTS = _schema(of_passages=False)
PASSAGES = _schema(of_passages=True)

# Terms, and how much each counts.
Weights = Mapping[str, float]


class WordQuery(NamedTuple):
    """This is a question as an index takes it."""

    terms: Weights
    # What a passage gains by defining a symbol that has each of these terms in its name.
    definitions: Weights
    roles: RoleWeights


class WordMatch(NamedTuple):
    """This is how well a document has the words of a query, before its role is weighed."""

    score: Score
    # The numbers of the passages that are nearly as good as its best.
    runners_up: Sequence[int]


@dataclass(frozen=True)
class IndexView:
    """A view keeps the files of an index mapped, and can be shared by threads."""

    folder: Path
    _documents: Searcher
    _passages: Searcher
    _known_ids: frozenset[int] | None = None

    @cached_property
    def ids(self) -> frozenset[int]:
        """Return the ids of all its documents."""
        if self._known_ids is not None:
            return self._known_ids
        return frozenset(_column(self._documents, "id", _all(self._documents, Query.all_query())))

    def candidates(self, query: WordQuery, count: int, only: Collection[int] | None) -> set[int]:
        """Return the ids of the best documents, and of those with the best passages or definitions."""
        found: set[int] = set()
        best_weight = max((query.roles[role] for role in self._roles), default=0)
        favoured = [int(role) for role in self._roles if query.roles[role] == best_weight]
        for searcher, schema in ((self._documents, DOCUMENTS), (self._passages, PASSAGES)):
            by_terms = _any_of(_term_queries(schema, query.terms))
            hits = _best(searcher, schema, by_terms, count, only)
            if len(hits) == count and not set(_column(searcher, "role", hits)).issubset(favoured):
                # Tests or old pages can be so many that they take every place.
                by_role = _among(by_terms, schema, "role", favoured)
                hits += _best(searcher, schema, by_role, count, only)
            found.update(_column(searcher, "id", hits))
        definitions = self._definition_queries(query)
        if definitions:
            hits = _best(self._passages, PASSAGES, _any_of(definitions), count, only)
            found.update(_column(self._passages, "id", hits))
        return found

    def matches(self, query: WordQuery, ids: Collection[int]) -> dict[int, WordMatch]:
        """Score those of the documents that have a term of the query."""
        by_terms = _any_of(_term_queries(DOCUMENTS, query.terms))
        hits = self._documents.search(_among(by_terms, DOCUMENTS, "id", ids), len(ids) or 1, count=False).hits
        addresses = [address for _, address in hits]
        found = _column(self._documents, "id", addresses)
        roles = dict(zip(found, _column(self._documents, "role", addresses), strict=True))
        passages = self._scored_passages(query, roles)
        matches = {}
        for document_id, (whole, _) in zip(found, hits, strict=True):
            if document_id not in passages:
                continue
            best, *others = sorted(passages[document_id], key=lambda each: (-each.value, each.passage))
            runners_up = [each.passage for each in others if each.value >= RUNNER_UP_SHARE * best.value]
            matches[document_id] = WordMatch(Score(whole + best.value, best.passage), runners_up)
        return matches

    def roles(self, ids: Collection[int]) -> dict[int, Role]:
        """Return the role of each of these documents that the index holds."""
        addresses = self._addresses(ids)
        roles = map(Role, _column(self._documents, "role", addresses))
        return dict(zip(_column(self._documents, "id", addresses), roles, strict=True))

    def status(self, document_id: int) -> PageStatus:
        """Return what a document says about its own status."""
        for address in self._addresses([document_id]):
            return PageStatus(*json.loads(self._documents.doc(address)["stored"][0]))
        return PageStatus()

    def passages_with(self, term: str | None) -> int:
        """Count the passages that contain the term, or all passages if it is None."""
        if term is None:
            return self._passages.num_docs
        return self._passages.doc_freq("terms", term)

    def passage(self, document_id: int, number: int) -> tuple[str, Passage] | None:
        """Return the context that a model reads before a passage, and the passage."""
        of_document = Query.term_query(PASSAGES, "id", document_id, "basic")
        query = of_document.and_must_match(Query.term_query(PASSAGES, "number", number, "basic"))
        for _, address in self._passages.search(query, 1, count=False).hits:
            context, *fields = json.loads(self._passages.doc(address)["stored"][0])
            return context, Passage(*fields)
        return None

    def digests(self, ids: Collection[int]) -> Iterator[list[int]]:
        """Give three columns about the passages of these documents: the ids, the numbers, and hashes of the texts."""
        addresses = _all(self._passages, Query.term_set_query(PASSAGES, "id", list(ids)))
        return (_column(self._passages, field, addresses) for field in ("id", "number", "digest"))

    @cached_property
    def _roles(self) -> list[Role]:
        """List the roles that some document has."""
        return [role for role in Role if self._documents.doc_freq("role", int(role))]

    def _addresses(self, ids: Collection[int]) -> list[DocAddress]:
        query = Query.term_set_query(DOCUMENTS, "id", list(ids))
        return [address for _, address in self._documents.search(query, len(ids) or 1, count=False).hits]

    def _definition_queries(self, query: WordQuery) -> list[Query]:
        return [
            Query.const_score_query(Query.term_query(PASSAGES, "defines", term, "basic"), gain)
            for term, gain in query.definitions.items()
            if self._passages.doc_freq("defines", term)
        ]

    def _scored_passages(self, query: WordQuery, roles: Mapping[int, int]) -> dict[int, list[Score]]:
        """Return the best passages of each document. `roles` has the documents' ids, and the role of each."""
        by_terms = _any_of(_term_queries(PASSAGES, query.terms) + self._definition_queries(query))
        passages = defaultdict[int, list[Score]](list)
        left = set(roles)
        # There is more than one round only where long documents crowd the others out.
        while left:
            hits = self._passages.search(_among(by_terms, PASSAGES, "id", left), PASSAGES_PER_QUERY, count=False).hits
            if not hits:
                break
            addresses = [address for _, address in hits]
            columns = (_column(self._passages, field, addresses) for field in ("id", "number", "role"))
            for (value, _), document_id, number, role in zip(hits, *columns, strict=True):
                if role != roles[document_id]:
                    value *= query.roles[Role(role)] / query.roles[Role(roles[document_id])]
                passages[document_id].append(Score(value, number))
            left -= passages.keys()
        return passages


def rarities_in(views: Collection[IndexView], weights: Weights) -> dict[str, float]:
    """Return what each term adds to the score of a passage of average length that has it once."""
    counts = {term: sum(view.passages_with(term) for view in views) for term in (None, *weights)}
    total = max(counts.values())
    return {term: weight * math.log((total + 1) / (counts[term] + 0.5)) for term, weight in weights.items()}


def _best(
    searcher: Searcher, schema: Schema, query: Query, count: int, only: Collection[int] | None
) -> list[DocAddress]:
    """Return the best hits, among the documents in `only` if that is given."""

    def search(query: Query, limit: int) -> list[DocAddress]:
        return [address for _, address in searcher.search(query, limit, count=False).hits]

    if only is None:
        return search(query, count)
    if len(only) > MANY_IDS:
        found = search(query, SIFTED * count)
        kept = [hit for hit, each in zip(found, _column(searcher, "id", found), strict=True) if each in only]
        if len(kept) >= count or len(found) < SIFTED * count:
            return kept[:count]
    return search(_among(query, schema, "id", only), count)


def _term_queries(schema: Schema, weights: Weights) -> list[Query]:
    return [Query.boost_query(Query.term_query(schema, "terms", term, "freq"), by) for term, by in weights.items()]


def _any_of(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _among(query: Query, schema: Schema, field: str, values: Collection[int]) -> Query:
    """Limit a query to the rows that have one of these values in a field, without changing their scores."""
    return query.and_must_match(Query.const_score_query(Query.term_set_query(schema, field, list(values)), 0))


def _all(searcher: Searcher, query: Query) -> list[DocAddress]:
    return [address for _, address in searcher.search(query, searcher.num_docs or 1, count=False).hits]


def _column(searcher: Searcher, field: str, addresses: list[DocAddress]) -> list[int]:
    return cast(list[int], searcher.fast_field_values(field, addresses))
