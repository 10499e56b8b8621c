"""A person's edit, merged with what others wrote since it began: texts line by line, other fields as a whole."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.core.access import Actor, byline, reading
from codekeeper.core.files import content_of
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import last_to_change
from codekeeper.store.content.versions import versions_down_from
from codekeeper.store.database import Reader
from codekeeper.text.edit.merge import Clash, changes_at, weave

TEXT = "text"


@dataclass(frozen=True)
class Dispute:
    """A clash in a text, or another field that both sides changed, and who wrote the other side."""

    field: str
    clash: Clash
    authors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draft:
    """The fields that a person changed, each as it was shown and as they left it. With no old value, it just wins."""

    fields: Mapping[str, tuple[str | None, str]]
    # What the person chose for a dispute, or None if they have not seen it yet.
    answer: Callable[[Dispute], str | None]

    def merged(self, stored: Mapping[str, str]) -> dict[str, str]:
        """The draft's fields as they are to be stored. Refuses with the `disputes` unless each has its answer."""
        answers: dict[Dispute, str | None] = {}

        def settle(field: str, clash: Clash) -> str:
            answer = answers[Dispute(field, clash)] = self.answer(Dispute(field, clash))
            return answer or ""

        def merge(field: str, old: str | None, new: str, theirs: str) -> str:
            if old is None or theirs in (old, new):
                return new
            if field == TEXT:
                return weave(old, new, theirs, max_clashes=limits.CLASHES).text(lambda clash: settle(field, clash))
            return settle(field, Clash(0, 0, old, new, theirs))

        values = {field: merge(field, *self.fields[field], stored[field]) for field in stored if field in self.fields}
        if None in answers.values():
            raise Refusal("clash", "Someone else changed the same part meanwhile.", disputes=list(answers))
        return values

    def with_field(self, field: str, old: str, new: str) -> "Draft":
        others = {name: values for name, values in self.fields.items() if name != field}
        return replace(self, fields=others if old == new else {**others, field: (old, new)})


@contextmanager
def naming_authors(
    actor: Actor, since: tuple[str, int] | None = None, place: str | None = None, /, **subject: str
) -> Iterator[None]:
    """Adds the authors to a refusal's disputes, once its transaction is over.

    `subject` picks the events of the thing. `since` is the subject and number of the version that its text began from.
    """
    try:
        yield
    except Refusal as refusal:
        if disputes := refusal.details.get("disputes"):
            clashes = [each.clash for each in disputes if each.field == TEXT]
            with reading(actor, place) as reader:
                authors = _authors(actor, reader, *since, clashes) if since and clashes else {}
                refusal.details["disputes"] = [
                    replace(each, authors=authors.get(each.clash) or _last_author(actor, reader, each.field, subject))
                    for each in disputes
                ]
        raise


def _last_author(actor: Actor, reader: Reader, field: str, subject: Mapping[str, str]) -> tuple[str, ...]:
    replaced = ("version", "instructions") if field == TEXT else (field,)
    event = last_to_change(reader, replaced, subject)
    return (byline(actor, event.author, event.via),) if event else ()


def _authors(
    actor: Actor, reader: Reader, subject: str, since: int, clashes: list[Clash]
) -> dict[Clash, tuple[str, ...]]:
    """Those whose versions changed each clash's lines. Out of time, it names the author of every version left."""
    newest = versions_down_from(reader, subject, limits.VERSIONS, 1)[0].number
    base, *later = reversed(versions_down_from(reader, subject, newest, newest - since + 1))
    text, deadline = content_of(reader, base).text, time.monotonic() + limits.SIDE_SEARCH_SECONDS
    authors: dict[Clash, dict[str, None]] = {clash: {} for clash in clashes}
    before = changes_at(clashes, text, text)
    for version in later:
        is_late = time.monotonic() > deadline or version.media_type is not None
        after = before if is_late else changes_at(clashes, text, content_of(reader, version).text)
        for clash, old, new in zip(clashes, before, after, strict=True):
            if is_late or old != new:
                authors[clash][byline(actor, version.author, version.via)] = None
        before = after
    return {clash: tuple(names) for clash, names in authors.items()}
