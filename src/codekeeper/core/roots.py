"""Remembers which folders were synced or imported, since the links of their pages are resolved within them."""

from collections.abc import Mapping

from codekeeper.core.access import may_change
from codekeeper.core.changes.bookkeeping import NewRoots
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.plan import Plan
from codekeeper.store.content.roots import roots_of
from codekeeper.text.names import clean_folder


@operation
def record_roots(plan: Plan, prefix: str, found: Mapping[str, bool]) -> None:
    """Record folders as roots. `found` has them relative to the prefix, each with whether it is an Obsidian vault.

    A vault stays one, since its copy on another machine may lack `.obsidian`. Folders that the actor may only read
    are passed over.
    """
    space = plan.space(prefix)
    known = roots_of(plan.reader(space))
    new = {}
    for relative, is_vault in found.items():
        name = prefix + relative
        folder = space.stored(clean_folder(name)) if name else ""
        if may_change(space, folder) and (folder not in known or (is_vault and not known[folder])):
            new[folder] = is_vault
    if new:
        plan.keep(NewRoots(new), space)
