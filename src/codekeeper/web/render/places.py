"""This module names the places in a rendered page that links lead to, and cuts one out to embed it."""

from collections import Counter
from dataclasses import dataclass

from codekeeper.text.links.anchors import OWN_ANCHOR, anchor_key, slug
from codekeeper.web.render.elements import HEADINGS, Element
from codekeeper.web.render.obsidian import BLOCK

# It keeps a page's ids apart from those of the app round it.
ID_PREFIX = "md-"


@dataclass(frozen=True)
class TocEntry:
    """This is one line of a table of contents."""

    title: str
    level: int
    anchor: str


def name_headings(page: Element, *, with_alt: bool) -> list[TocEntry]:
    """Give each heading its id, spelt as GitHub spells it, and return the table of contents."""
    entries = []
    seen = Counter[str]()
    for heading, _ in page.walk():
        if heading.name not in HEADINGS:
            continue
        plain = slug(heading.text(with_alt=with_alt).strip())
        anchor = ID_PREFIX + plain
        if seen[plain]:
            anchor += f"-{seen[plain]}"
        seen[plain] += 1
        heading.attributes["id"] = anchor
        title = heading.text().strip()
        own = OWN_ANCHOR.search(title)
        if own:
            heading.children.append(Element("span", {"id": ID_PREFIX + own[1]}))
        entries.append(TocEntry(title, int(heading.name[1]), anchor))
    return entries


def name_blocks(page: Element) -> None:
    """Turn each `^id` into the id of its block: the one that it ends, or if it stands alone the one before it."""
    walked = page.walk()
    parents = dict(walked)
    previous: dict[Element, Element] = {}
    last_child: dict[Element, Element] = {}
    for element, parent in walked:
        if parent in last_child:
            previous[element] = last_child[parent]
        last_child[parent] = element

    for marker, block in walked:
        address = marker.attributes.get("href", "")
        if marker.name != "a" or not address.startswith(BLOCK):
            continue
        anchor = f"{ID_PREFIX}^{address.removeprefix(BLOCK)}"
        marker.become(Element(""))
        if block.name == "p" and block.elements == [marker] and not block.text().strip() and block in previous:
            block.become(Element(""))
            block = previous[block]
        # A part of a quote or a table has no id of its own.
        outer = block
        while outer in parents and outer.name != "li":
            outer = parents[outer]
            if outer.name in ("li", "blockquote", "table"):
                block = outer
        if "id" in block.attributes or not block.name:
            marker.become(Element("span", {"id": anchor}))
        else:
            block.attributes["id"] = anchor


def part_at(page: Element, anchor: str) -> Element | None:
    """Return a page that holds only the block with that anchor, or the heading with all that is under it."""
    walked = page.walk()
    named = [(element, parent) for element, parent in walked if "id" in element.attributes]
    found = [pair for pair in named if pair[0].attributes["id"] == ID_PREFIX + anchor]
    found += [pair for pair in named if anchor_key(pair[0].attributes["id"]) == anchor_key(ID_PREFIX + anchor)]
    if not found:
        return None
    element, parent = found[0]
    if element.name == "span" and parent is not page:
        # The span only carries an id for the block that it is in.
        element = parent
        parent = dict(walked)[element]
    if element.name == "li":
        return Element("", {}, [Element(parent.name, {}, [element])])
    part = Element("", {}, [element])
    if element.name in HEADINGS:
        for sibling in parent.children[parent.children.index(element) + 1 :]:
            if isinstance(sibling, Element) and sibling.name in HEADINGS and sibling.name <= element.name:
                break
            part.children.append(sibling)
    return part
