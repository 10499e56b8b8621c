"""This module turns LaTeX formulas into MathML, which browsers draw with no script."""

import html
import re
from xml.etree import ElementTree

from codekeeper.web.render.elements import Element, Finished

FORMULA_CHARS = 4_000
# A macro that calls itself twice would take for ever.
_DEFINES_MACRO = re.compile(
    r"\\(?:[egx]?def|let|(?:re)?new(?:command|environment)|providecommand|DeclareMathOperator)(?![a-zA-Z])"
)
_NAMES = {
    *("math", "menclose", "mfrac", "mi", "mmultiscripts", "mn", "mo", "mover", "mpadded", "mphantom", "mprescripts"),
    *("mroot", "mrow", "mspace", "msqrt", "mstyle", "msub", "msubsup", "msup", "mtable", "mtd", "mtext", "mtr"),
    *("munder", "munderover"),
}
_ATTRIBUTES = {
    *("accent", "accentunder", "columnalign", "display", "displaystyle", "fence", "form", "largeop", "linethickness"),
    *("mathvariant", "maxsize", "minsize", "movablelimits", "notation", "scriptlevel", "stretchy", "width"),
}


def draw_formulas(page: Element) -> None:
    """Replace each formula that the Markdown parser has marked. One that cannot be drawn shows as code."""
    for parent in [page, *(element for element, _ in page.walk())]:
        for child, following in zip(parent.children, [*parent.children[1:], ""], strict=False):
            if not isinstance(child, Element) or not child.has_class("math"):
                continue
            is_block = child.has_class("math-display")
            if not is_block and isinstance(following, str) and following[:1].isdigit():
                # These are prices, as in $5-$10.
                child.become(Element("", {}, [f"${child.text()}$"]))
            else:
                child.become(_drawn(child.text(), is_block=is_block))


def _drawn(latex: str, *, is_block: bool) -> Element:
    from latex2mathml.converter import convert_to_element

    source = Element("code", {}, [latex])
    if len(latex) > FORMULA_CHARS or _DEFINES_MACRO.search(latex):
        return source
    try:
        formula = _copied(convert_to_element(latex, display="block" if is_block else "inline"))
        return Element("", {}, [Finished(formula.html())])
    except Exception:  # noqa: BLE001 - the converter's errors have no common base
        return source


def _copied(node: ElementTree.Element) -> Element:
    """Keep only what lays a formula out: LaTeX can also ask for links, styles and ids."""
    name = node.tag if node.tag in _NAMES else "mrow"
    attributes = {key: value for key, value in node.attrib.items() if key in _ATTRIBUTES}
    return Element(name, attributes, [html.unescape(node.text or ""), *map(_copied, node)])
