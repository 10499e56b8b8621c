"""This module selects saved files by their tags and their front matter.

A file's tags are those that the store keeps for it, and for a page also those of its front matter and its text.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.links import LinkView, warning_about
from codekeeper.core.reach import readers
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import FileFilter, files_by_name, kept_tags
from codekeeper.store.database import Reader
from codekeeper.text.data.properties import Condition, Properties, property_of
from codekeeper.text.data.tags import has_tag
from codekeeper.text.markup.sections import is_markdown
from codekeeper.text.match.globs import name_filter


@dataclass(frozen=True)
class Selected:
    """This is what the front matter of pages adds to a listing of files."""

    # The files that meet the conditions. None if there are no conditions.
    names: set[str] | None
    properties: dict[str, Properties]
    keys: Sequence[str]
    warning: str | None

    def fields(self, name: str) -> Properties:
        """Return the wanted keys that a page has, with their values."""
        values = ((key, property_of(self.properties.get(name, {}), key)) for key in self.keys)
        return {key: value for key, value in values if value is not None}


def select(
    actor: Actor,
    wanted: FileFilter,
    file_pattern: str | None,
    where: Sequence[str],
    fields: Sequence[str],
    seconds: float = limits.DEADLINE_SECONDS,
) -> Selected:
    """Apply conditions to the files of a listing, and read their fields. With neither, no page is read."""
    if not (where or fields):
        return Selected(None, {}, (), None)
    if wanted.trashed:
        raise Refusal("where_and_trashed", "Front matter is read only of files that are not in the trash.")
    conditions = list(map(Condition.parse, where))
    prefix = unicodedata.normalize("NFC", wanted.prefix or "")
    matches = name_filter(file_pattern)

    names = set()
    read = {}
    unreadable = []
    with readers(actor, wanted.prefix) as logs:
        for reader in logs.values():
            view = LinkView(actor, reader, seconds)
            pages = view.graph.pages(view.source)
            kept = kept_tags(reader, FileFilter(wanted.prefix))
            for stored, file in view.graph.files.items():
                name = view.space.mount + stored
                if not (name.startswith(prefix) and matches(name)):
                    continue
                tags = list(kept.get(file.key, ()))
                properties = None
                if stored in pages and is_markdown(stored):
                    tags += pages[stored].tags
                    properties = pages[stored].properties
                    if properties is None:
                        unreadable.append(name)
                    else:
                        read[name] = properties
                if all(each.holds(properties, tags) for each in conditions):
                    names.add(name)

    keys = [unicodedata.normalize("NFC", key) for key in fields]
    warning = warning_about("The front matter cannot be read", unreadable)
    return Selected(names if where else None, read, keys, warning)


def tagged_keys(actor: Actor, reader: Reader, wanted: FileFilter, tag: str) -> set[str]:
    """Return the keys of the files in a space that have a tag. Some that the filter leaves out may be among them."""
    view = LinkView(actor, reader, limits.BULK_SECONDS)
    if wanted.trashed:
        pages = view.pages_of(files_by_name(reader, wanted))
    else:
        pages = {view.graph.files[name].key: page for name, page in view.graph.pages(view.source).items()}
    keys = {key for key, page in pages.items() if page.tags and has_tag(page.tags, tag)}
    return keys | {key for key, tags in kept_tags(reader, wanted).items() if has_tag(tags, tag)}
