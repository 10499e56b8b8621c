"""These records are what a ranked search takes and gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.search.documents import Searchable
from codekeeper.search.passages import Passage
from codekeeper.search.ranked_index import Documents, IndexState
from codekeeper.store.content.versions import Version
from codekeeper.text.markup.sections import has_sections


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


@dataclass(frozen=True)
class RankedResult:
    """A result is a document at its best passage."""

    document: Searchable[Any]
    passage: Passage
    snippet: str
    # The spans of the snippet's words that match.
    marks: list[tuple[int, int]]
    # What a page says of itself, such as `accepted`; or nothing.
    status: str
    # The addresses of further symbols in the same file that match nearly as well.
    other_symbols: Sequence[str]
    # The version of a saved file or note, which names its author.
    version: Version | None = None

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
