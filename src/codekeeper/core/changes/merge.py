"""This is the one three-way merge of fields, for an editor's draft and for an undo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.edit.merge import Clash, merge_with_clashes

# The field of a draft or a merge that holds lines of text.
TEXT = "text"


def merge_field(field: str, base: Any, ours: Any, theirs: Any, settle: Callable[[Clash], str]) -> Any:
    """Merge two changes to one field: a text line by line, a list item by item, and any other value as a whole.

    `settle` gives the text or value for each clash, or raises.
    """
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if isinstance(ours, tuple):
        kept = [item for item in ours if item in theirs or item not in base]
        added = [item for item in theirs if item not in base]
        return tuple(dict.fromkeys([*kept, *added]))
    if field == TEXT:
        return merge_with_clashes(base, ours, theirs, max_clashes=limits.CLASHES).text(settle)
    return settle(Clash(0, 0, base, ours, theirs))


@dataclass(frozen=True)
class Dispute:
    """A dispute is a clash in a text, or another field that both sides changed, with who wrote the other side."""

    field: str
    clash: Clash
    authors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draft:
    """A draft holds the fields that a person changed, each as it was shown and as they left it.

    A field with no old value simply wins.
    """

    fields: Mapping[str, tuple[Any, Any]]
    # Gives what the person chose for a dispute, or None if they have not seen it yet.
    answer: Callable[[Dispute], str | None]

    def merged(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields as they are to be stored. Refuses with the `disputes` unless each has its answer."""
        answers: dict[Dispute, str | None] = {}

        def merge(field: str) -> Any:
            def settle(clash: Clash) -> str:
                dispute = Dispute(field, clash)
                answers[dispute] = self.answer(dispute)
                return answers[dispute] or ""

            old, new = self.fields[field]
            if old is None:
                return new
            return merge_field(field, old, new, stored[field], settle)

        values = {field: merge(field) for field in stored if field in self.fields}
        if None in answers.values():
            raise Refusal("clash", "Someone else changed the same part meanwhile.", disputes=list(answers))
        return values

    def with_field(self, field: str, old: Any, new: Any) -> "Draft":
        """Return this draft with one more field, or without it if it did not change."""
        fields = {name: values for name, values in self.fields.items() if name != field}
        if old != new:
            fields[field] = (old, new)
        return replace(self, fields=fields)
