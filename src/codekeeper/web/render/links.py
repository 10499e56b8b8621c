"""This module renders a saved page with its links followed and its embeds filled in, and finds a file's backlinks."""

import posixpath
import re
from functools import partial
from itertools import groupby
from urllib.parse import urlencode

from codekeeper import limits
from codekeeper.core import files, links
from codekeeper.core.actors import Actor
from codekeeper.core.link_mending import LinkReport
from codekeeper.core.records import Edge, File
from codekeeper.refusal import Refusal
from codekeeper.text.links.anchors import slug
from codekeeper.text.links.syntax import Link
from codekeeper.text.markup.sections import is_markdown
from codekeeper.text.media import PDF
from codekeeper.web.render.addresses import file_url, pdf_page_url, picture_type
from codekeeper.web.render.markdown import LinkDestination, Rendered, render_embed, render_markdown, with_anchor
from codekeeper.web.render.obsidian import with_line_breaks

# Beyond any of these, an embed is shown as a link.
EMBED_DEPTH = 3
EMBEDS = 100
EMBEDDED_CHARS = 1_000_000

_PDF_PAGE = re.compile(r"page=([0-9]{1,6})")
# A file's key and an anchor in it, for a page and for each embed on the way to a link.
_Trail = tuple[tuple[str, str], ...]


def render_page(actor: Actor, file: File, text: str) -> Rendered | None:
    """Render a version of a saved page. Its links lead only to what the actor may read."""
    with links.view_at(actor, file.name) as view:
        follower = _Follower(actor, view, file, text)
        trail = ((file.key, ""),)
        return render_markdown(follower.source(file), partial(follower.follow, file, trail), as_obsidian=True)


class _Follower:
    """A follower follows the links of one page, and of the pages that it embeds."""

    def __init__(self, actor: Actor, view: links.LinkView, page: File, text: str) -> None:
        self._actor = actor
        self._view = view
        self._texts = {page.key: text}
        self._embeds = 0
        self._chars_left = EMBEDDED_CHARS

    def source(self, page: File) -> str:
        """Return the Markdown of a page, with its line breaks as its root has them."""
        if page.key not in self._texts:
            self._texts[page.key] = files.text(self._actor, page).text
        text = self._texts[page.key].removeprefix("\ufeff")
        if len(text) <= limits.MARKDOWN_CHARS and self._view.is_in_vault(page.name):
            return with_line_breaks(text)
        return text

    def follow(self, page: File, trail: _Trail, link: Link) -> LinkDestination:
        """Return where a link on a page leads."""
        edge, file = self._view.follow(page.name, link)
        if not link.path:
            file = page
        if file is None:
            return self._without_file(edge)
        if file.media_type == PDF:
            asked = _PDF_PAGE.match(link.fragment)
            number = int(asked[1]) if asked else 1
            return LinkDestination(pdf_page_url(file, number), picture_url=f"{file_url(file)}/picture?page={number}")

        anchor = edge.anchor or slug(link.fragment)
        page_url = file_url(file)
        if not link.path and len(trail) == 1:
            # It leads to a place on the page that is being shown.
            page_url = ""
        url = with_anchor(page_url, anchor)
        if link.path and picture_type(file):
            return LinkDestination(url, picture_url=f"{file_url(file)}/download")
        if edge.anchor is None and link.fragment.startswith("^"):
            return LinkDestination(url, "No such block")
        if edge.anchor is None:
            return LinkDestination(url, "No such heading")
        if file.media_type or not is_markdown(file.name):
            return LinkDestination(url)
        return LinkDestination(url, embed=partial(self._embed, file, anchor, trail))

    def _embed(self, file: File, anchor: str, trail: _Trail) -> str | None:
        is_spent = self._embeds >= EMBEDS or file.size > self._chars_left
        if is_spent or len(trail) > EMBED_DEPTH or (file.key, anchor) in trail:
            return None
        self._embeds += 1
        self._chars_left -= file.size
        follow = partial(self.follow, file, (*trail, (file.key, anchor)))
        return render_embed(self.source(file), anchor, follow, self._embeds)

    def _without_file(self, edge: Edge) -> LinkDestination:
        if edge.resolved and edge.resolved.endswith("/"):
            return LinkDestination(f"/folders?{urlencode({'path': edge.resolved})}")
        name = self._view.aimed_name(edge.page, edge.link)
        _, suffix = posixpath.splitext(name)
        if not suffix.removeprefix(".").isalpha():
            name += ".md"
        return LinkDestination(f"/files/new?{urlencode({'name': name})}", "No such file")


def backlinks(actor: Actor, file: File) -> list[tuple[str, list[int]]] | None:
    """Return each linking page's name and the lines of its links, or None if they cannot be found in a moment."""
    try:
        edges = links.listed(actor, file.name, seconds=limits.SIDE_SEARCH_SECONDS).edges
    except Refusal:
        return None
    by_page = groupby((edge for edge in edges if edge.page != file.name), key=lambda edge: edge.page)
    return [(page, sorted({edge.link.line for edge in own})) for page, own in by_page]


def relinked(done: LinkReport | None) -> str:
    """Return the sentence about mended links that follows the news of a rename, with a space before it."""
    if not done:
        return ""
    return f" {done.summary}".rstrip()
