"""This module remembers which folders were synced or imported, since their pages' links resolve within them."""

from collections.abc import Mapping

from codekeeper.core.access import may_change
from codekeeper.core.changes.bookkeeping import NewRoots
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.plan import Plan
from codekeeper.store.content.roots import roots_of
from codekeeper.store.database import Reader
from codekeeper.text.names import clean_folder


@operation
def record_roots(plan: Plan, prefix: str, found: Mapping[str, bool]) -> None:
    """Record folders as roots. `found` has them relative to the prefix, each with whether it is a vault."""
    reader = plan.reader(prefix)
    new = unrecorded_roots(reader, prefix, found)
    if new:
        plan.keep(NewRoots(new), reader.space)


def unrecorded_roots(reader: Reader, prefix: str, found: Mapping[str, bool]) -> dict[str, bool]:
    """Return those of the roots that are news, by the owner's names, but none that the reader may not write in.

    A vault stays one, since its copy on another machine may lack `.obsidian`.
    """
    known = roots_of(reader)
    new = {}
    for relative, is_vault in found.items():
        name = prefix + relative
        folder = ""
        if name:
            folder = reader.space.stored(clean_folder(name))
        is_news = folder not in known or (is_vault and not known[folder])
        if is_news and may_change(reader.space, folder):
            new[folder] = is_vault
    return new
