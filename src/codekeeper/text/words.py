"""A query of several words, each of which must occur."""

import re
import unicodedata
from itertools import islice, zip_longest

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.query import Hit, Matcher

# A quote inside a word, as in a Hebrew acronym or in name="value", is part of that word.
_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def folded(text: str) -> str:
    """As a caseless `Matcher` compares it."""
    return unicodedata.normalize("NFC", text).casefold()


class Words:
    def __init__(self, query: str) -> None:
        if len(query) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Search for fewer words.", max=limits.QUERY_CHARS)
        words = [phrase or word for phrase, word in _WORD.findall(query)]
        if not words:
            raise Refusal("query_too_short", "Send one or more words.")
        distinct = {folded(word): word for word in words}
        self.folded = list(distinct)
        self.matchers = [Matcher(word) for word in distinct.values()]
        self.together = Matcher(" ".join(words)) if len(words) > 1 else None

    def hits(self, text: bytes, count: int, deadline: float) -> list[Hit]:
        """A few lines to show, in order: those with the words together, then one for each word in turn."""

        def first(matcher: Matcher) -> list[Hit]:
            return list(islice(matcher.hits(text, deadline=deadline), count))

        chosen = {hit.line: hit for hit in first(self.together)} if self.together else {}
        for turn in zip_longest(*map(first, self.matchers[:count])) if len(chosen) < count else ():
            for hit in filter(None, turn):
                chosen.setdefault(hit.line, hit)
        return sorted(islice(chosen.values(), count), key=lambda hit: hit.line)
