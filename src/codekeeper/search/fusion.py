"""This module adds scores by meaning to scores by words. Joining them by rank would do worse than words alone."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

# Without a word in common, a document must be at least this near.
MIN_NEARNESS = 0.15
# The best match by words counts in full only if it has about this share of the query. One chance word in common must
# not outrank a text that says the same in another language.
FULL_MATCH = 0.3
# Below this share of a full match, the model chooses the passage.
WEAK_MATCH = 0.5
# A text without a vector is taken to be as near as this many of the best by words.
PEERS = 5


class Score(NamedTuple):
    """A score says how good a document is, and which of its passages is the best."""

    value: float
    passage: int


def fused(words: Mapping[int, Score], nearness: Mapping[int, Score], query_worth: float) -> dict[int, Score]:
    """Add each document's nearness in meaning to its score by words, taken as a share of the best.

    `query_worth` is the score of a passage that has every term.
    """
    # A document's score has its terms twice: in the whole, and in its passage.
    full_match = max([2 * FULL_MATCH * query_worth, *(score.value for score in words.values())])
    assumed = _assumed_nearness(words, nearness)
    scores = {document_id: near for document_id, near in nearness.items() if near.value >= MIN_NEARNESS}
    for document_id, by_words in words.items():
        near = nearness.get(document_id, Score(assumed, by_words.passage))
        share = by_words.value / full_match
        passage = near.passage
        if share >= WEAK_MATCH:
            passage = by_words.passage
        scores[document_id] = Score(share + max(near.value, 0), passage)
    return scores


def _assumed_nearness(words: Mapping[int, Score], nearness: Mapping[int, Score]) -> float:
    """Return the nearness for a text that has no vector yet: that of the best by words, so that it loses nothing."""
    peers = sorted(words.keys() & nearness.keys(), key=words.__getitem__)[-PEERS:]
    if not peers:
        return max(nearness.values()).value
    return fmean(nearness[document_id].value for document_id in peers)
