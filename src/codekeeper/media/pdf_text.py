"""This module extracts the text of a PDF's page, with its hyphens and its filled fields. It runs in the worker."""

import ctypes
import re
from collections.abc import Callable, Iterator
from functools import partial

import pypdfium2
from pypdfium2 import raw

from codekeeper.media import pdf_lines
from codekeeper.media.pdf_lines import LINE_END_HYPHEN
from codekeeper.media.reading_order import is_right_to_left

_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f]")
_WORD = re.compile(rf"[\w{LINE_END_HYPHEN}-]+")
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED_FIELDS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_PASSWORD_FLAG = 1 << 13


def page_text(page: pypdfium2.PdfPage) -> str:
    """Return a page's lines and then its filled fields. Pass the whole text through `with_hyphens_settled`."""
    text_page = page.get_textpage()
    text = text_page.get_text_range()
    if any(map(is_right_to_left, set(text))):
        text = pdf_lines.in_reading_order(page, text_page)
    lines = [text.strip("\r\n"), *dict.fromkeys(_filled_fields(page))]
    return _NOT_TEXT.sub("", "\n".join(lines)).strip("\n")


def with_hyphens_settled(text: str) -> str:
    """Keep each hyphen that ended a line, unless it only divided a word.

    A PDF does not say which it is. The word's shape tells, or else how the rest of the document spells it.
    """
    if LINE_END_HYPHEN not in text:
        return text
    known = set(_WORD.findall(text.lower()))

    def settle(found: re.Match[str]) -> str:
        word = found[0]
        if LINE_END_HYPHEN not in word:
            return word
        joined = word.replace(LINE_END_HYPHEN, "")
        hyphenated = word.replace(LINE_END_HYPHEN, "-")
        if hyphenated.lower() in known:
            return hyphenated
        if joined.lower() in known:
            return joined
        before, _, after = word.partition(LINE_END_HYPHEN)
        is_plain_word = joined.isalpha() and len(before) > 1 and (after[:1].islower() or joined.isupper())
        return joined if is_plain_word else hyphenated

    return _WORD.sub(settle, text)


def _filled_fields(page: pypdfium2.PdfPage) -> Iterator[str]:
    """Yield `name: value` for each field whose value a reader of the page sees."""
    form = page.formenv
    if not form:
        return
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        field = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetFormFieldType(form, field)
            if kind < 0 or raw.FPDFAnnot_GetFlags(field) & _UNSEEN:
                continue
            if kind in _TICKED_FIELDS and not raw.FPDFAnnot_IsChecked(form, field):
                continue
            if kind == raw.FPDF_FORMFIELD_TEXTFIELD and raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD_FLAG:
                continue
            value = _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, field))
            label = _string(partial(raw.FPDFAnnot_GetFormFieldAlternateName, form, field))
            name = label or _string(partial(raw.FPDFAnnot_GetFormFieldName, form, field))
            if value.strip():
                yield "\n".join(f"{name}: {value}".splitlines())
        finally:
            raw.FPDFPage_CloseAnnot(field)


def _string(read: Callable[..., int]) -> str:
    """Call a function of PDFium that fills a buffer with UTF-16 and returns the size that it needs."""
    size = read(None, 0)
    buffer = ctypes.create_string_buffer(size)
    read(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
