"""This module holds sanitised HTML as a tree, on which anchors, links, footnotes and directions are finished."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markupsafe import escape

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {"p", "ul", "ol", "li", "blockquote", "table", "th", "td", "details", "summary", "div"}
VOID = {"br", "hr", "img", "input"}

_TAG = re.compile(r"<(/?)(\w+)([^>]*)>")
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')


@dataclass(frozen=True)
class Finished:
    """This is safe HTML that no later step looks into."""

    html: str
    # Its prose, for the direction of the block that holds it.
    text: str = ""


@dataclass(eq=False)
class Element:
    """An element is a node of the tree. Its attributes are plain text, and so are the strings among its children."""

    # Empty for one that only groups its children.
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element | Finished | str"] = field(default_factory=list)

    @classmethod
    def parse(cls, safe: str) -> "Element":
        """Read the sanitiser's output, which is well-formed and has `<` and `>` only round tags."""
        opened = [cls("")]
        passed = 0
        for tag in _TAG.finditer(safe):
            opened[-1].children.append(html.unescape(safe[passed : tag.start()]))
            passed = tag.end()
            closing_slash, name, attributes = tag.groups()
            if closing_slash:
                opened.pop()
                continue
            element = cls(name, {key: html.unescape(value) for key, value in _ATTRIBUTE.findall(attributes)})
            opened[-1].children.append(element)
            if element.name not in VOID:
                opened.append(element)
        opened[0].children.append(html.unescape(safe[passed:]))
        return opened[0]

    @property
    def elements(self) -> list["Element"]:
        """Return the children that are elements."""
        return [child for child in self.children if isinstance(child, Element)]

    def has_class(self, name: str) -> bool:
        """Tell whether a name is among those in the element's `class` attribute."""
        return name in self.attributes.get("class", "").split()

    def walk(self) -> list[tuple["Element", "Element"]]:
        """Return each element below this one with its parent, in the order of the text."""
        found = []
        waiting = [(child, self) for child in reversed(self.elements)]
        while waiting:
            element, parent = waiting.pop()
            found.append((element, parent))
            waiting += [(child, element) for child in reversed(element.elements)]
        return found

    def text(self, *, with_alt: bool = False) -> str:
        """Return all the text inside, and if asked the texts that stand for pictures."""
        if with_alt and self.name == "img":
            return self.attributes.get("alt", "")
        pieces = []
        for child in self.children:
            if isinstance(child, Element):
                pieces.append(child.text(with_alt=with_alt))
            elif isinstance(child, str):
                pieces.append(child)
        return "".join(pieces)

    def become(self, other: "Element") -> None:
        """Turn into another element, in the same place."""
        self.name = other.name
        self.attributes = other.attributes
        self.children = other.children

    def html(self) -> str:
        """Return the element as safe HTML."""
        return "".join(self._pieces())

    def _pieces(self) -> Iterator[str]:
        if self.name:
            attributes = "".join(f' {name}="{escape(value)}"' for name, value in self.attributes.items())
            yield f"<{self.name}{attributes}>"
        for child in self.children:
            if isinstance(child, Element):
                yield child.html()
            elif isinstance(child, Finished):
                yield child.html
            else:
                yield html.escape(child, quote=False)
        if self.name and self.name not in VOID:
            yield f"</{self.name}>"
