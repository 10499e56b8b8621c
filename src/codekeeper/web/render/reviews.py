"""This module makes differences into the cards that `review.html` shows, for runs and proposals alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from codekeeper.core import files
from codekeeper.core.actors import Actor
from codekeeper.core.changes.differences import Difference
from codekeeper.core.records import File
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.web.render.addresses import picture_type
from codekeeper.web.render.diffs import DiffPage, DiffRoom


@dataclass(frozen=True)
class ShownDifference:
    """This is a difference with its text's diff. It has none if no text changes, or the page has no room left."""

    difference: Difference
    diff: DiffPage | None = None
    texts: tuple[str, str] | None = None

    @property
    def is_cut(self) -> bool:
        """Tell whether some of its diff is not on this page."""
        if self.diff is None:
            return self.difference.changes_text
        return self.diff.pages > 1

    @property
    def offers_hunks(self) -> bool:
        """Tell whether a hunk is less than the whole, and so worth its own buttons."""
        if self.diff is None or not self.difference.has_hunks:
            return False
        return self.diff.hunk_count > 1 or bool(self.difference.details())

    @property
    def new_attachment(self) -> File | None:
        """Return the attachment that it brings, which no diff shows."""
        after = self.difference.after
        if not isinstance(after, File) or not after.media_type or self.difference.outcome == "deleted":
            return None
        if after.sha256 == getattr(self.difference.before, "sha256", None):
            return None
        return after

    @property
    def is_picture(self) -> bool:
        """Tell whether a page can show its new attachment."""
        attachment = self.new_attachment
        return attachment is not None and bool(picture_type(attachment))


@dataclass(frozen=True)
class Card:
    """A card shows one record. It has several differences where someone else changed the record in between."""

    # Its place in the whole review, counted from 1.
    position: int
    url: str | None
    parts: list[ShownDifference]

    @property
    def last(self) -> Difference:
        """Return the latest of the record's differences."""
        return self.parts[-1].difference


@dataclass(frozen=True)
class ReviewWindow:
    """A window is the part of a review that one page shows: many records, or one alone with a page of its diff."""

    total: int
    skip: int
    limit: int
    page: int
    # That of the list. A record that is alone has as many pages as its diff.
    last_page: int | None

    @property
    def is_alone(self) -> bool:
        """Tell whether the page shows one record by itself."""
        return self.last_page is None


class CardMaker:
    """A card maker makes the cards of one page, and stops comparing texts when that has no time or room left."""

    def __init__(self, actor: Actor, window: ReviewWindow) -> None:
        self._actor = actor
        self._window = window
        self.room = DiffRoom(min(window.total, window.limit))

    def card(self, index: int, differences: Sequence[Difference], url: str | None) -> Card:
        """Make the card of the page's record with this index."""
        return Card(self._window.skip + index + 1, url, [self._shown(each) for each in differences])

    def _shown(self, difference: Difference) -> ShownDifference:
        if not (self.room.is_left or self._window.is_alone):
            return ShownDifference(difference)
        texts = difference.texts(lambda version: files.text(self._actor, version).text)
        if texts is None:
            return ShownDifference(difference)
        record = difference.record
        language = record.language if isinstance(record, File) else PLAIN
        page = self._window.page if self._window.is_alone else 1
        old, new = map(Content, texts)
        return ShownDifference(difference, self.room.diff(old, new, language, page), texts)
