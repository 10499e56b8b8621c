"""This module rebuilds the lines of a page with right-to-left text from where its letters stand, in the worker.

PDFium's own order is wrong for most mixed lines. Lines keep the order in which they are drawn, so columns stay apart.
"""

import ctypes
import math
import sys
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pypdfium2
from pypdfium2 import raw

from codekeeper.media.reading_order import as_typed, is_right_to_left, leaning

# PDFium joins a line that ends in a hyphen to the next, and leaves this for the hyphen.
LINE_END_HYPHEN = "\ufffe"

# Distances, as parts of the font's size.
_SAME_LINE = 0.6
_WORD_GAP = 0.18
_SIDE_BEARING = 0.08
_SAME_MARGIN = 0.5

# PDFium mirrors these after a right-to-left letter, although producers store them as they were typed.
_UNMIRRORED = str.maketrans("<>«»‹›≤≥", "><»«›‹≥≤")

_HIGH_SURROGATES = range(0xD800, 0xDC00)
_LOW_SURROGATES = range(0xDC00, 0xE000)

_Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class _Glyph:
    """A glyph is a character, or a letter with its marks. Its place is measured along its line and across it."""

    text: str
    left: float
    right: float
    baseline: float
    size: float

    @property
    def middle(self) -> float:
        """Return the place along the line that is halfway between its edges."""
        return (self.left + self.right) / 2


@dataclass(frozen=True)
class _ActualText:
    """An actual text is what a producer declared for some drawn glyphs, such as a pointed letter or a mirrored sign."""

    text: str
    boxes: list[_Box]


def in_reading_order(page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage) -> str:
    """Return the page's text, with each line as it was typed."""
    lines = _lines(_glyphs(text_page, _actual_texts(page)))
    seen = [_letters_from_the_left(line) for line in lines]
    page_leaning = sum(map(leaning, seen))
    left_margin = min((glyph.left for line in lines for glyph in line), default=0)
    right_margin = max((glyph.right for line in lines for glyph in line), default=0)

    texts = []
    for line, letters in zip(lines, seen, strict=True):
        if any(map(is_right_to_left, letters)):
            from_the_right = _runs_from_the_right(line, letters, (left_margin, right_margin), page_leaning)
            text = as_typed(letters, from_the_right=from_the_right)
        else:
            text = "".join(letters)
        if text.endswith("-") and text[-2:-1].isalnum():
            texts.append(text[:-1] + LINE_END_HYPHEN)
        else:
            texts.append(text + "\n")
    return "".join(texts)


def _runs_from_the_right(
    line: list[_Glyph], letters: list[str], margins: tuple[float, float], page_leaning: int
) -> bool:
    """Tell a line's direction by the words at its ends, or else by the margin that it keeps to, or by its page."""
    words = [letter for letter in letters if letter[0].isalpha()]
    if words and is_right_to_left(words[0]) and is_right_to_left(words[-1]):
        return True
    tolerance = line[0].size * _SAME_MARGIN
    is_at_left = min(glyph.left for glyph in line) - margins[0] < tolerance
    is_at_right = margins[1] - max(glyph.right for glyph in line) < tolerance
    if is_at_right and not is_at_left:
        return True
    # Right-to-left text is often set to the left margin too, so that margin alone tells nothing.
    if is_at_left and not is_at_right and leaning(letters) < -1:
        return False
    return page_leaning >= 0


def _lines(glyphs: Iterator[_Glyph]) -> list[list[_Glyph]]:
    """Group glyphs that are drawn one after another on about the same baseline."""
    lines: list[list[_Glyph]] = []
    for glyph in glyphs:
        if lines and _share_a_line(lines[-1][0], glyph):
            lines[-1].append(glyph)
        else:
            lines.append([glyph])
    return lines


def _share_a_line(first: _Glyph, other: _Glyph) -> bool:
    return abs(other.baseline - first.baseline) <= _SAME_LINE * max(other.size, first.size)


def _letters_from_the_left(line: list[_Glyph]) -> list[str]:
    """Return a line's letters, each with its marks, and one space for each gap."""
    bases = sorted((glyph for glyph in line if not _is_mark(glyph)), key=_place)
    if not bases:
        return [glyph.text for glyph in line]
    middles = [glyph.middle for glyph in bases]
    for mark in filter(_is_mark, line):
        after = bisect_left(middles, mark.middle)
        neighbours = range(max(after - 1, 0), min(after + 1, len(bases)))
        nearest = min(neighbours, key=lambda index: (bases[index].text == " ", abs(middles[index] - mark.middle)))
        bases[nearest] = replace(bases[nearest], text=bases[nearest].text + mark.text)

    letters: list[str] = []
    reached = math.inf
    is_after_space = False
    for glyph in bases:
        if glyph.text == " ":
            is_after_space = True
            continue
        if letters and (is_after_space or glyph.left - reached > _WORD_GAP * glyph.size):
            letters.append(" ")
        letters.append(glyph.text)
        reached = glyph.right
        is_after_space = False
    return letters


def _place(glyph: _Glyph) -> tuple[float, bool]:
    """Return a glyph's sort key. Of the characters of one glyph, left-to-right letters go last, beside their word."""
    return glyph.middle, unicodedata.bidirectional(glyph.text[0]) == "L"


def _is_mark(glyph: _Glyph) -> bool:
    return unicodedata.category(glyph.text[0]) == "Mn"


def _glyphs(text_page: pypdfium2.PdfTextPage, actual_texts: dict[int, _ActualText]) -> Iterator[_Glyph]:
    """Yield what is drawn, without the spaces and line ends that PDFium guesses."""
    yielded = set()
    matrix = raw.FS_MATRIX()
    follows_right_to_left = False
    for index in range(text_page.count_chars()):
        text = _character(text_page, index)
        if not text:
            if raw.FPDFText_GetUnicode(text_page, index) == ord("\n"):
                follows_right_to_left = False
            continue
        if text.isalpha():
            follows_right_to_left = is_right_to_left(text)
        elif follows_right_to_left:
            text = text.translate(_UNMIRRORED)
        actual = actual_texts.get(_address(raw.FPDFText_GetTextObject(text_page, index)))
        if actual and (text == " " or id(actual) in yielded):
            continue
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(text_page, index)) * math.hypot(matrix.c, matrix.d)
        angle = math.atan2(matrix.b, matrix.a)
        x = ctypes.c_double()
        y = ctypes.c_double()
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        baseline = y.value * math.cos(angle) - x.value * math.sin(angle)

        if actual:
            yielded.add(id(actual))
            left, right = _extent(actual.boxes, angle)
            # These boxes hug the ink, and the others take in the room beside it.
            yield _Glyph(actual.text, left - _SIDE_BEARING * size, right + _SIDE_BEARING * size, baseline, size)
            continue
        left, right = _extent([text_page.get_charbox(index, loose=True)], angle)
        if text != " " or left < right:
            yield _Glyph(text, left, right, baseline, size)


def _character(text_page: pypdfium2.PdfTextPage, index: int) -> str:
    """Return the character at an index, or nothing if none is drawn there."""
    if raw.FPDFText_IsHyphen(text_page, index) == 1:
        return "-"
    code = raw.FPDFText_GetUnicode(text_page, index)
    if code < ord(" ") or code > sys.maxunicode or raw.FPDFText_IsGenerated(text_page, index) == 1:
        return ""
    if code in _HIGH_SURROGATES or code in _LOW_SURROGATES:
        # A character beyond 16 bits comes as two.
        following = raw.FPDFText_GetUnicode(text_page, index + 1)
        if code in _LOW_SURROGATES or following not in _LOW_SURROGATES:
            return ""
        return (chr(code) + chr(following)).encode("utf-16", "surrogatepass").decode("utf-16")
    return chr(code)


def _extent(boxes: list[_Box], angle: float) -> tuple[float, float]:
    """Return where some boxes start and end, along a line that runs at this angle."""
    cosine = math.cos(angle)
    sine = math.sin(angle)
    corners = [
        x * cosine + y * sine for left, bottom, right, top in boxes for x in (left, right) for y in (bottom, top)
    ]
    return min(corners), max(corners)


def _actual_texts(page: pypdfium2.PdfPage) -> dict[int, _ActualText]:
    """Return the declared text of each text object that has one, by its address. Several objects may share one."""
    objects_by_mark = defaultdict(list)
    texts = {}
    for drawn in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        for index in range(raw.FPDFPageObj_CountMarks(drawn)):
            mark = raw.FPDFPageObj_GetMark(drawn, index)
            text = _declared_text(mark)
            if text.strip():
                texts[_address(mark)] = text
                objects_by_mark[_address(mark)].append(drawn)
    found = {}
    for mark, objects in objects_by_mark.items():
        actual = _ActualText(texts[mark], list(map(_box_on_page, objects)))
        for drawn in objects:
            found[_address(drawn.raw)] = actual
    return found


def _box_on_page(drawn: pypdfium2.PdfObject) -> _Box:
    box: _Box = drawn.get_bounds()
    while drawn.container:
        drawn = drawn.container
        box = drawn.get_matrix().on_rect(*box)
    return box


def _declared_text(mark: Any) -> str:
    size = ctypes.c_ulong()
    if not raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", None, 0, size):
        return ""
    buffer = (ctypes.c_ubyte * size.value)()
    raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", buffer, size.value, size)
    data = bytes(buffer)
    if data.startswith(b"\xfe\xff"):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "replace")


def _address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0
