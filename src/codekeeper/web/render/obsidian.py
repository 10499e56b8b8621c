"""What Obsidian adds to Markdown: wiki links, callouts and properties. All that comes from here is sanitised later."""

import re
from urllib.parse import quote

from markupsafe import escape

from codekeeper.text.data.properties import Properties, as_text
from codekeeper.text.links.scanning import wiki_links
from codekeeper.text.links.spelling import escaped
from codekeeper.text.links.syntax import WIKI_LINK, wiki_label

# Starts the address of a wiki link, until it is followed.
WIKI = "?wiki="
_COLOURS = {
    "tip": "tip hint success check done",
    "important": "important example",
    "warning": "warning attention question help faq",
    "caution": "caution danger error failure fail missing bug",
}
_COLOUR_OF = {kind: colour for colour, kinds in _COLOURS.items() for kind in kinds.split()}
CALLOUT_CLASSES = {f"markdown-alert-{colour}" for colour in ("note", *_COLOURS)}
_CALLOUT = re.compile(r"<blockquote>\n<p>\[!([\w-]{1,50})(?:\|[^\]\n]*+)?\]([+-]?) *+(.*?)(</p>|(?:<br />)?\n)")


def with_wiki_links(body: str) -> str:
    """As Markdown's own links."""
    pieces, passed = [], 0
    for link in wiki_links(body):
        pieces += [body[passed : link.start()], f"[{escaped(wiki_label(link))}]({_address(link)})"]
        passed = link.end()
    return "".join((*pieces, body[passed:]))


def with_callouts(html: str) -> str:
    """A quote that opens with `[!kind] Title`. With `+` or `-` after the bracket, it folds."""

    def opening(callout: re.Match[str]) -> str:
        kind, fold, title = callout[1].lower(), callout[2], callout[3] or callout[1].capitalize()
        # The sanitiser closes <details> where the quote ends.
        folding = f"<details{' open' * (fold == '+')}><summary><strong>{title}</strong></summary>"
        head = folding if fold else f"<p><strong>{title}</strong></p>"
        return f'<blockquote class="markdown-alert-{_COLOUR_OF.get(kind, "note")}">{head}' + "<p>" * (
            callout[4] != "</p>"
        )

    return _CALLOUT.sub(opening, html)


def properties_table(properties: Properties) -> str:
    rows = (f"<tr><th>{escape(key)}</th><td>{_linked(as_text(value))}</td></tr>" for key, value in properties.items())
    return f'<table class="properties">{"".join(rows)}</table>' if properties else ""


def _linked(text: str) -> str:
    pieces, passed = [], 0
    for link in WIKI_LINK.finditer(text):
        pieces += [
            str(escape(text[passed : link.start()])),
            f'<a href="{_address(link)}">{escape(wiki_label(link))}</a>',
        ]
        passed = link.end()
    return "".join((*pieces, escape(text[passed:])))


def _address(link: re.Match[str]) -> str:
    return WIKI + quote(link["target"].strip(), safe="")
