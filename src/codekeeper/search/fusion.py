"""Joining the scores by words with those by meaning. Joining by rank would do worse than words alone."""

from collections.abc import Mapping
from typing import NamedTuple

# Without a word in common, a document must be at least this near.
MIN_COSINE = 0.2
# The best match by words counts in full only if it has about this share of the query. One chance word in common must
# not outrank a text that says the same in another language.
FULL_MATCH = 0.3
# Below this share of a full match, the model chooses the passage.
WEAK_MATCH = 0.5
PEERS = 5


class Score(NamedTuple):
    value: float
    # The number of the best passage in its document.
    passage: int


def fused(words: Mapping[int, Score], cosines: Mapping[int, Score], query_worth: float) -> dict[int, Score]:
    """The score by words over the best, plus the cosine. `query_worth` is the score of a passage with every term."""
    # A document's score has its terms twice: in the whole, and in its passage.
    full = max([2 * FULL_MATCH * query_worth, *(score.value for score in words.values())])
    # A new text has no vector yet. It is taken to be as near as the best by words are, so that it loses nothing.
    peers = sorted(words.keys() & cosines.keys(), key=words.__getitem__)[-PEERS:]
    assumed = sum(cosines[each].value for each in peers) / len(peers) if peers else max(cosines.values()).value
    scores = {each: score for each, score in cosines.items() if score.value >= MIN_COSINE}
    for each, (value, passage) in words.items():
        near, share = cosines.get(each, Score(assumed, passage)), value / full
        scores[each] = Score(share + near.value, passage if share >= WEAK_MATCH else near.passage)
    return scores
