"""This module writes a link so that it means a given file, in the style that it had."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote

from codekeeper.text.links.roots import Root, folder_of
from codekeeper.text.links.strings import escaped_for
from codekeeper.text.links.syntax import Link, Span
from codekeeper.text.links.targets import RELATIVE_STARTS, fold, without_suffix
from codekeeper.text.markup.sections import is_markdown

_UNSAFE_IN_ADDRESS = re.compile(r"""[\s%#?:()<>\[\]\\&"`|$]""")
_UNSAFE_IN_LABEL = re.compile(r"[\\\[\]*_`<>&|$~]")
_ENCODED_LETTER = re.compile(rb"%[89A-Fa-f][0-9A-Fa-f]")


def relative_path(page: str, name: str) -> str:
    """Return the path from a page's folder to a file or a folder."""
    here = page.split("/")[:-1]
    there = [part for part in name.split("/") if part not in ("", ".")]
    while here and len(there) > 1 and here[0] == there[0]:
        del here[0], there[0]
    return "/".join([".."] * len(here) + there) or "."


def place_of(page: str, path: str) -> str:
    """Return the name that a relative path gives from a page's folder, whether or not a file has it."""
    return posixpath.normpath(folder_of(page) + path)


def names_it(place: str, name: str) -> bool:
    """Tell whether a place is a file's name, in any case and with or without Markdown's suffix."""
    return fold(place) in (fold(name), fold(without_suffix(name)))


def markdown_link(page: str, name: str) -> str:
    """Return a Markdown link from a page to a file."""
    label = posixpath.splitext(posixpath.basename(name))[0]
    return f"[{escaped(label)}]{markdown_address(page, name)}"


def markdown_address(page: str, name: str) -> str:
    """Return the part of a Markdown link that is in parentheses, with them."""
    return f"({_encoded(relative_path(page, name))})"


def escaped(label: str) -> str:
    """Return a text as it is written in a Markdown link's label."""
    return _UNSAFE_IN_LABEL.sub(r"\\\g<0>", label)


def spellings(link: Link, old: tuple[Root, str, str], new: tuple[Root, str, str]) -> Iterator[str]:
    """Yield paths that may lead to a file, those most like the link's own first.

    `old` and `new` each hold the page's root, the page's name and the file's name.
    """
    old_root, old_page, old_name = old
    root, page, name = new
    path = link.path
    forms = [name]
    if link.syntax != "card" and not is_markdown(path) and (link.is_wiki or is_markdown(old_name)):
        forms.insert(0, without_suffix(name))

    is_by_name = not path.startswith(RELATIVE_STARTS) and (link.is_wiki or root.is_vault)
    is_from_top = "/" in path and names_it(old_root.folder + path, old_name)
    # A relative path that GitHub can follow too stays one.
    if not link.is_wiki and not is_from_top and names_it(place_of(old_page, path), old_name):
        is_by_name = False

    for form in forms:
        inside = form.removeprefix(root.folder).strip("/")
        relative = relative_path(page, form)
        if link.syntax == "card" or path.startswith("/"):
            if not root.is_recorded:
                inside = inside.removeprefix(_top_of(path, old_name))
            if link.syntax == "card":
                yield inside
            else:
                yield like(path, f"/{inside}")
        elif is_by_name:
            yield from _endings(inside, path, is_whole=is_from_top, in_vault=root.is_vault)
        if not link.is_wiki:
            yield like(path, relative)
        yield like("./", relative).removesuffix("/")


def like(old: str, path: str) -> str:
    """Return a path with the old one's `./` at its start and slash at its end."""
    if old.startswith("./") and not path.startswith(("../", "/")) and path not in (".", ".."):
        path = f"./{path}"
    if old.endswith("/") and not path.endswith("/"):
        path += "/"
    return path


def written(value: str, link: Link, data: bytes, span: Span) -> str:
    """Return a path or a fragment as it is written in place of `data[span]`, which is a part of the link."""
    if link.syntax in ("markdown", "html"):
        is_angled = link.syntax == "markdown" and data[link.path_span[0] - 1] == ord("<")
        has_spaces = is_angled or b" " in data[slice(*span)]
        if _ENCODED_LETTER.search(data, *span):
            value = quote(value)
        elif has_spaces:
            value = _encoded(value).replace("%20", " ")
        else:
            value = _encoded(value)
    if link.syntax == "html":
        value = value.replace("'", "%27")
    return escaped_for(link.quote, value)


def _top_of(path: str, name: str) -> str:
    """Return the folder from which a path leads to this name."""
    depth = len(path.strip("/").split("/"))
    return "".join(f"{part}/" for part in name.strip("/").split("/")[:-depth])


def _endings(name: str, old_path: str, *, is_whole: bool, in_vault: bool) -> Iterator[str]:
    """Yield the ends of a name, from one as long as the old path."""
    parts = name.split("/")
    least = len(parts)
    if not is_whole:
        least = min(old_path.count("/") + 1, len(parts))
    counts = list(range(least, len(parts) + 1))
    if in_vault:
        # Where a short name will not do, Obsidian writes the whole path.
        counts = [least, len(parts)]
    for count in counts:
        yield "/".join(parts[-count:])


def _encoded(path: str) -> str:
    return _UNSAFE_IN_ADDRESS.sub(lambda found: quote(found[0]), path)
