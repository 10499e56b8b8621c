"""This module gives each block of a rendered page the direction in which it runs."""

import html

from codekeeper.web.render.characters import Letters, has_right_to_left, keep_signs
from codekeeper.web.render.elements import BLOCKS, Element, Finished

_LISTS = ("ul", "ol")
_CODE = ("code", "pre")


def set_directions(page: Element) -> None:
    """Set `dir` on every block that has letters."""
    letters: dict[Element, Letters] = {}
    _count(page, letters)
    _direct(page, letters, letters[page].is_right_to_left_page)
    if has_right_to_left(page.text()):
        _keep_signs(page)


def _count(element: Element, letters: dict[Element, Letters]) -> Letters:
    """Record the letters of an element and of all inside it. Code has none, and nor have a page's properties."""
    total = Letters()
    if element.name not in _CODE:
        for child in element.children:
            if isinstance(child, str):
                total += Letters.of(child)
            elif isinstance(child, Finished):
                total += Letters.of(child.text)
            else:
                inside = _count(child, letters)
                if not child.has_class("properties"):
                    total += inside
    letters[element] = total
    return total


def _direct(parent: Element, letters: dict[Element, Letters], in_right_to_left_page: bool) -> None:
    # This is the direction of the last block, or at first that of the parent.
    lead_in = parent.attributes.get("dir")
    for element in parent.elements:
        if element.name in _CODE:
            continue
        if element.name in BLOCKS:
            direction = _deciding_letters(element, letters).direction(in_right_to_left_page)
            if in_right_to_left_page and not parent.name:
                # A table of Hebrew rows may have an English head, and a picture has no letters at all.
                is_mostly_rtl = element.name == "table" and letters[element].direction(True) == "rtl"
                if is_mostly_rtl or not direction:
                    direction = "rtl"
            if element.name in _LISTS and lead_in == "rtl":
                direction = lead_in
            if direction:
                element.attributes["dir"] = direction
                lead_in = direction
        _direct(element, letters, in_right_to_left_page)
        if element.name == "li":
            # An item that runs against its list leaves its bullet on the list's side.
            element.become(Element("li", {}, [Element("div", element.attributes, element.children)]))


def _deciding_letters(block: Element, letters: dict[Element, Letters]) -> Letters:
    """Return the letters that decide a block's direction.

    A table runs as its head does, and an item as its own words do, without the list under it.
    """
    own = Letters()
    for child in block.children:
        if block.name == "table" and isinstance(child, Element) and child.name == "thead":
            own = letters[child]
        elif block.name == "li" and isinstance(child, str):
            own += Letters.of(child)
        elif block.name == "li" and isinstance(child, Element) and child.name not in _LISTS:
            own += letters[child]
    return own if own.opens else letters[block]


def _keep_signs(element: Element) -> None:
    for index, child in enumerate(element.children):
        if isinstance(child, str):
            element.children[index] = Finished(keep_signs(html.escape(child, quote=False)))
        elif isinstance(child, Element) and child.name not in _CODE:
            _keep_signs(child)
