"""This module numbers a page's footnotes in the order of their marks, and gathers them at its end."""

from urllib.parse import unquote

from codekeeper.web.render.elements import Element


def take_footnotes(page: Element) -> dict[str, Element]:
    """Take the footnotes out of the places where they are written, and return them by their labels."""
    notes: dict[str, Element] = {}
    for element, _ in page.walk():
        label = element.attributes.pop("id", "")
        if element.has_class("footnote-definition"):
            # The first element is the label.
            notes.setdefault(unquote(label).casefold(), Element("li", {}, list(element.elements[1:])))
            element.become(Element(""))
    return notes


def append_footnotes(page: Element, notes: dict[str, Element], id_prefix: str, *, unmarked_too: bool) -> None:
    """Number the marks, and list their footnotes at the end. Each leads to the other."""
    numbers: dict[str, int] = {}
    # A footnote may hold a mark too, so this list grows while it is read.
    holders = [page]
    for holder in holders:
        for mark, _ in holder.walk():
            if not mark.has_class("footnote-reference") or not mark.elements:
                continue
            label = unquote(mark.elements[0].attributes.get("href", "")).removeprefix("#").casefold()
            if label not in notes:
                continue
            attributes = {}
            if label not in numbers:
                numbers[label] = len(numbers) + 1
                holders.append(notes[label])
                attributes["id"] = f"{id_prefix}mark:{numbers[label]}"
            mark.become(Element("sup", attributes, [_jump(f"{id_prefix}note:{numbers[label]}", str(numbers[label]))]))

    items = []
    for label, number in numbers.items():
        item = notes[label]
        item.attributes["id"] = f"{id_prefix}note:{number}"
        last = item
        if item.elements and item.elements[-1].name == "p":
            last = item.elements[-1]
        last.children += [" ", _jump(f"{id_prefix}mark:{number}", "↩\ufe0e")]
        items.append(item)
    if unmarked_too:
        items += [item for label, item in notes.items() if label not in numbers]
    if items:
        page.children.append(Element("section", {"class": "footnotes"}, [Element("ol", {}, list(items))]))


def _jump(anchor: str, text: str) -> Element:
    return Element("a", {"href": f"#{anchor}", "class": "footnote"}, [text])
