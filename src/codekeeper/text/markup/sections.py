"""This module splits a Markdown or reStructuredText document into sections, and finds one by its address."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, islice, pairwise

from codekeeper.refusal import Refusal
from codekeeper.text.markup import markdown, pages, rst
from codekeeper.text.markup.markdown import Heading
from codekeeper.text.spans import bom_length, utf8_size

_SCANNERS: dict[str, Callable[[str], Iterator[Heading]]] = {
    **dict.fromkeys(("md", "markdown", "mdc", "mdown", "mkd", "qmd", "rmd"), markdown.headings),
    "mdx": markdown.mdx_headings,
    **dict.fromkeys(("rst", "rest"), rst.headings),
    "pdf": pages.headings,
}
_SEPARATOR = " > "
_MAX_PATH_PARTS = 16
_NUMBERED = re.compile(r"(?:(.*) )?#([0-9]{1,200})")


@dataclass(frozen=True, slots=True)
class Section:
    """A section is a heading with all that is under it, and lies at `text[start:end]`.

    `body_end` is where its first subsection starts. `breadcrumb` has the titles from the outermost down to its own, and
    `size` is in bytes.
    """

    title: str
    level: int
    breadcrumb: tuple[str, ...]
    start: int
    end: int
    body_end: int
    first_line: int
    last_line: int
    size: int


def has_sections(name: str) -> bool:
    """Tell whether a file's suffix is that of a format with headings."""
    return _suffix(name) in _SCANNERS


def is_markdown(name: str) -> bool:
    """Tell whether a file's suffix is one of Markdown's or MDX's."""
    return _SCANNERS.get(_suffix(name)) in (markdown.headings, markdown.mdx_headings)


def parse_sections(name: str, text: str) -> tuple[Section, ...]:
    """Return the sections of a document in their order, or refuse a file whose format has none."""
    if not has_sections(name):
        raise Refusal("not_markdown", "Only Markdown and reStructuredText have sections. Use outline, query or lines.")
    bom = bom_length(text)
    headings = list(_SCANNERS[_suffix(name)](text[bom:]))

    # For each heading, and then for the end of the text: its offset, its line, and the bytes since the first heading.
    starts = [heading.start + bom for heading in headings] + [len(text)]
    lines = [text.count("\n", 0, starts[0]) + 1]
    sizes = [0]
    for start, end in pairwise(starts):
        lines.append(lines[-1] + text.count("\n", start, end))
        sizes.append(sizes[-1] + utf8_size(text[start:end]))

    breadcrumbs, closers = _nest(headings)
    sections = []
    for index, (heading, closer) in enumerate(zip(headings, closers, strict=True)):
        last_line = lines[closer]
        if text[starts[closer] - 1] == "\n":
            last_line -= 1
        section = Section(
            title=heading.title,
            level=heading.level,
            breadcrumb=breadcrumbs[index],
            start=starts[index],
            end=starts[closer],
            body_end=starts[index + 1],
            first_line=lines[index],
            last_line=last_line,
            size=sizes[closer] - sizes[index],
        )
        sections.append(section)
    return _Sections(sections)


def find_section(sections: Sequence[Section], requested: str) -> int:
    """Return the index of the one section with that title, id or path. `… #2` picks the second of several."""
    key = title_key(requested)
    if not key:
        raise Refusal("empty_section", "Name a section by its title. toc=true lists them.")
    finder = _finder(sections)
    found = finder.find(key)
    if not found:
        suggestions = finder.titles.suggest(key.rpartition(_SEPARATOR)[2])
        raise Refusal("section_not_found", "Use a title from the table of contents.", suggestions=suggestions)
    if len(found) > 1:
        hint = "Several headings match. Send a path such as 'Parent > Child', or add ' #2' for the second of them."
        raise Refusal("ambiguous_section", hint, candidates=[sections[index] for index in found])
    return found[0]


def address(sections: Sequence[Section], index: int) -> str:
    """Return the shortest path that finds a section. A number is the last resort, since edits elsewhere shift it."""
    finder = _finder(sections)
    breadcrumb = sections[index].breadcrumb
    for depth in range(1, len(breadcrumb) + 1):
        path = _SEPARATOR.join(breadcrumb[-depth:])
        key = title_key(path)
        if key and finder.find(key) == [index]:
            return path
    number = bisect_left(finder.titles.find(title_key(breadcrumb[-1])), index) + 1
    # Leading zeros get round a heading that is itself called `Title #2`.
    numbered = (f"{breadcrumb[-1]} #{'0' * zeros}{number}".lstrip() for zeros in count())
    return next(text for text in numbered if finder.find(title_key(text)) == [index])


def children(sections: Sequence[Section], index: int) -> list[Section]:
    """Return the sections that are directly under this one."""
    depth = len(sections[index].breadcrumb) + 1
    return [section for section in sections[index + 1 : _after(sections, index)] if len(section.breadcrumb) == depth]


def neighbors(sections: Sequence[Section], index: int) -> tuple[Section | None, Section | None]:
    """Return the sections before and after this one under the same parent."""
    depth = len(sections[index].breadcrumb)

    def sibling(indexes: Iterable[int]) -> Section | None:
        nearest = next((sections[other] for other in indexes if len(sections[other].breadcrumb) <= depth), None)
        if nearest is None or len(nearest.breadcrumb) < depth:
            return None
        return nearest

    return sibling(reversed(range(index))), sibling(range(_after(sections, index), len(sections)))


def _suffix(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def _nest(headings: list[Heading]) -> tuple[list[tuple[str, ...]], list[int]]:
    """Return each heading's breadcrumb, and for each the index of the heading that ends its section."""
    breadcrumbs: list[tuple[str, ...]] = []
    closers = [len(headings)] * len(headings)
    unclosed: list[int] = []
    for index, heading in enumerate(headings):
        while unclosed and headings[unclosed[-1]].level >= heading.level:
            closers[unclosed.pop()] = index
        above: tuple[str, ...] = ()
        if unclosed:
            above = breadcrumbs[unclosed[-1]]
        breadcrumbs.append((*above, heading.title))
        unclosed.append(index)
    return breadcrumbs, closers


def _after(sections: Sequence[Section], index: int) -> int:
    """Return the index that follows this section and its subsections."""
    return bisect_left(sections, sections[index].end, lo=index + 1, key=lambda section: section.start)


class _SectionFinder:
    """A finder looks up the sections of one document by their addresses."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sections
        self.titles = TitleIndex([section.title for section in sections])
        self._named = lru_cache(maxsize=64)(self._title_or_path)

    def find(self, key: str) -> list[int]:
        """Return the indexes of the sections that a `title_key` names, as a title, a path, or either with a number."""
        found = self._named(key)
        if found:
            return found
        numbered = _NUMBERED.fullmatch(key)
        if not numbered or int(numbered[2]) == 0:
            return []
        number = int(numbered[2])
        return self._named(numbered[1] or "")[number - 1 : number]

    def _title_or_path(self, key: str) -> list[int]:
        found = self.titles.find(key)
        parts = key.split(_SEPARATOR, _MAX_PATH_PARTS)
        if found or len(parts) > _MAX_PATH_PARTS:
            return found
        # A title may hold the separator too, so any of them may be the one before the last title.
        for cut in reversed(range(1, len(parts))):
            titled = self.titles.find(_SEPARATOR.join(parts[cut:]))
            if not titled:
                continue
            parents = self._named(_SEPARATOR.join(parts[:cut]))
            found = self._under(parents, titled)
            if found:
                return found
        return []

    def _under(self, parents: list[int], titled: list[int]) -> list[int]:
        """Return those of `titled` that are directly under one of `parents`, or else at any depth under one."""
        direct = set()
        deeper = set()
        for parent in parents:
            depth = len(self._sections[parent].breadcrumb) + 1
            first = bisect_right(titled, parent)
            end = bisect_left(titled, _after(self._sections, parent))
            for index in titled[first:end]:
                if len(self._sections[index].breadcrumb) == depth:
                    direct.add(index)
                else:
                    deeper.add(index)
        return sorted(direct or deeper)


class _Sections(tuple[Section, ...]):
    """This tuple keeps its finder, so that listing the addresses of many sections indexes the titles once."""

    @cached_property
    def finder(self) -> _SectionFinder:
        """Return the finder of these sections, which is built on first use."""
        return _SectionFinder(self)


def _finder(sections: Sequence[Section]) -> _SectionFinder:
    if isinstance(sections, _Sections):
        return sections.finder
    return _SectionFinder(sections)


_DASHES = re.compile("[-‐‑‒–—―−־]+")
_UNSEEN = re.compile("[\u200b\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069\ufeff\ufe0f]")
_MARKUP = re.compile(
    r"""
      !?\[(?P<label>[^\[\]]*+)\](?:\([^()]*+\)|\[[^\[\]]*+\])?  # a link or an image
    | (?<![\w:]):[\w:.+-]++(?<=:)(?=`)                          # a role
    | `(?P<code>[^`<]*+(?:(?<!\ )<[^`<]*+)*+)(?:<[^`<>]*+>)?`   # code, or a reference without its target
    | </?[a-z][^<>]*+>                                          # an HTML tag
    | \{\#[^{}]*+\}                                             # an explicit anchor
    | [*`~\\] | (?<!\w)_++ | (?<!_)_++(?!\w)
    """,
    re.VERBOSE,
)
_LINK_LABEL_MARKUP = str.maketrans("", "", "*`~\\")
# `K1` opens `K1. Locks`, but neither `K10` nor `K1.1`. Without a digit, an id is one word closed by `.` or `)`.
_AFTER_NUMBERED_ID = re.compile(r"[^\w\s]*+(?: |$)|[:)]")
_AFTER_LETTERED_ID = re.compile(r"[.)] ")
_DIGIT = re.compile(r"\d")
_SUGGESTIONS = 5
_MIN_SUGGESTED_SCORE = 55
_COMPARED_CHARS = 200


def title_key(title: str) -> str:
    """Return the form in which titles are compared: caseless, with whitespace collapsed and all dashes alike."""
    if not title.isascii():
        title = unicodedata.normalize("NFC", _UNSEEN.sub("", title))
    return _DASHES.sub("-", " ".join(title.casefold().split()))


def _without_markup(key: str) -> str:
    def shown_text(markup: re.Match[str]) -> str:
        return (markup["label"] or markup["code"] or "").translate(_LINK_LABEL_MARKUP)

    plain = _MARKUP.sub(shown_text, key)
    if plain == key and "&" not in key:
        return key
    return title_key(html.unescape(plain))


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, key in enumerate(keys):
        positions[key].append(index)
    return positions


class TitleIndex:
    """A title index finds titles as people cite them: in any case, without markup, or by the id that opens them."""

    def __init__(self, titles: Sequence[str]) -> None:
        self._titles = titles
        self._keys = [title_key(title) for title in titles]
        self._by_key = _positions(self._keys)

    @cached_property
    def _by_plain_key(self) -> dict[str, list[int]]:
        return _positions(map(_without_markup, self._keys))

    @cached_property
    def _plain_keys(self) -> list[str]:
        return sorted(self._by_plain_key)

    def find(self, key: str) -> list[int]:
        """Return the positions of the titles that are `key`, else are it but for markup, else open with it as an id."""
        if key in self._by_key:
            return self._by_key[key]
        plain = _without_markup(key)
        if not plain:
            return []
        return self._by_plain_key.get(plain) or self._opening_with(plain)

    def _opening_with(self, identifier: str) -> list[int]:
        numbered = _DIGIT.search(identifier)
        if not numbered and " " in identifier:
            return []
        after = _AFTER_NUMBERED_ID if numbered else _AFTER_LETTERED_ID
        first = bisect_left(self._plain_keys, identifier)
        last = bisect_left(self._plain_keys, identifier + "\U0010ffff")
        opened = (key for key in self._plain_keys[first:last] if after.match(key, len(identifier)))
        return sorted(index for key in opened for index in self._by_plain_key[key])

    def suggest(self, key: str) -> list[str]:
        """Return a few titles that `key` may have meant: those that hold it, then those spelt much like it."""
        from rapidfuzz import fuzz, process

        plain = _without_markup(key)[:_COMPARED_CHARS]
        keys = list(self._by_plain_key)
        holding = islice((key for key in keys if plain in key), _SUGGESTIONS)
        alike = process.extract(plain, keys, scorer=fuzz.ratio, limit=_SUGGESTIONS, score_cutoff=_MIN_SUGGESTED_SCORE)
        best = dict.fromkeys([*holding, *(key for key, _, _ in alike)])
        return [self._titles[self._by_plain_key[key][0]] for key in islice(best, _SUGGESTIONS)]
