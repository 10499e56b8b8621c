import codecs

import pytest

from codekeeper.text.media import PDF, SNIFFED_BYTES, UNKNOWN, media_type_of

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.png", PNG, "image/png"),
        ("misnamed.txt", PNG, "image/png"),
        ("misnamed.gif", b"\xff\xd8\xff\xe0", "image/jpeg"),
        ("damaged.PNG", b"\0\0\0", "image/png"),
        ("ascii.pdf", b"%PDF-1.4\n", PDF),
        ("a.docx", b"PK\x03\x04\0", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
        ("program", b"\x7fELF\0", UNKNOWN),
        ("utf32.txt", "a".encode("utf-32"), UNKNOWN),
    ],
)
def test_an_attachment_is_known_by_its_signature_and_then_by_its_name(name, data, expected):
    assert media_type_of(name, data) == expected


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("empty.png", b""),
        ("a.svg", b"<svg/>"),
        ("formats.md", b"GIF89a is how a GIF starts."),
        ("formats.md", b"%PDF-1.4 is how a PDF starts."),
        ("pointer.png", b"version https://git-lfs.github.com/spec/v1\n"),
        ("legacy.txt", "שלום".encode("cp1255")),
        ("notepad.txt", codecs.BOM_UTF16_LE + "שלום".encode("utf-16le")),
        ("cut.png", b"a" * (SNIFFED_BYTES - 1) + "ש".encode()),
    ],
)
def test_text_is_no_attachment_whatever_its_name_or_encoding(name, data):
    assert media_type_of(name, data) is None
