"""A saved page with its links followed, and the pages that link to a file."""

import posixpath
from itertools import groupby
from urllib.parse import urlencode

from codekeeper import limits
from codekeeper.core import links
from codekeeper.core.access import Actor
from codekeeper.core.link_mending import LinkReport
from codekeeper.core.records import Edge, File
from codekeeper.refusal import Refusal
from codekeeper.text.links.anchors import slug
from codekeeper.text.links.syntax import Link
from codekeeper.text.names import split_shared
from codekeeper.web.render.addresses import file_url, linked_path, picture_type
from codekeeper.web.render.markdown import Destination, Rendered, render_markdown, with_anchor


def render_page(actor: Actor, file: File, text: str) -> Rendered | None:
    with links.view_at(actor, file.name) as view:
        return render_markdown(text, lambda link: _destination(*view.follow(file.name, link)), has_wiki_links=True)


def backlinks(actor: Actor, file: File) -> list[tuple[str, list[int]]] | None:
    """Each page's name, and the lines of its links. None if they cannot be found in a moment."""
    try:
        edges = links.listed(actor, file.name, seconds=limits.SIDE_SEARCH_SECONDS).edges
    except Refusal:
        return None
    by_page = groupby((edge for edge in edges if edge.page != file.name), key=lambda edge: edge.page)
    return [(page, sorted({edge.link.line for edge in own})) for page, own in by_page]


def relinked(done: LinkReport | None) -> str:
    """Return what follows the news of a rename."""
    return f" {done.summary}".rstrip() if done else ""


def _destination(edge: Edge, file: File | None) -> Destination:
    link, fault = edge.link, "No such heading" * edge.is_broken
    anchor = edge.anchor or slug(link.fragment)
    if not link.path:
        return Destination(with_anchor("", anchor), fault)
    if file:
        picture_url = f"{file_url(file)}/download" if picture_type(file) else ""
        return Destination(with_anchor(file_url(file), anchor), fault, picture_url)
    if edge.resolved and edge.resolved.endswith("/"):
        return Destination(f"/folders?{urlencode({'path': edge.resolved})}")
    return Destination(f"/files/new?{urlencode({'name': _new_name(edge.page, link)})}", "No such file")


def _new_name(page: str, link: Link) -> str:
    """One that would mend the link."""
    _, own = split_shared(page)
    name = page.removesuffix(own) + linked_path(own, link.path)
    return name if posixpath.splitext(name)[1][1:].isalpha() else f"{name}.md"
