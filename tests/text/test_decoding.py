import codecs

import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.decoding import Decoded, decode, encode, is_binary

TEXT = "שלום\u200f a\r\n"


@pytest.mark.parametrize(
    ("data", "label", "encoding", "bom"),
    [
        (TEXT.encode(), "utf-8", "utf-8", False),
        (codecs.BOM_UTF8 + TEXT.encode(), "latin1", "utf-8", True),
        (codecs.BOM_UTF16_LE + TEXT.encode("utf-16le"), "utf-8", "utf-16le", True),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16be"), "utf-8", "utf-16be", True),
        (TEXT.encode("utf-16le"), "UTF-16", "utf-16le", False),
        (TEXT.encode("cp1255"), "cp1255", "windows-1255", False),
    ],
)
def test_every_saved_form_gives_the_same_text_and_returns_byte_for_byte(data, label, encoding, bom):
    assert decode(data, label, strict=True) == Decoded(TEXT, encoding, bom, lossy=False)
    assert encode(TEXT, encoding, bom) == data
    assert not is_binary(data, label)


@pytest.mark.parametrize(("data", "offset"), [(b"caf\xe9", 3), (codecs.BOM_UTF8 + b"caf\xe9 x", 6)])
def test_strict_decoding_names_the_byte_and_its_offset(data, offset):
    with pytest.raises(Refusal, match=f"undecodable: Byte 0xe9 at offset {offset} "):
        decode(data, strict=True)


def test_only_replaced_bytes_make_a_reading_lossy():
    assert decode(b"caf\xe9", strict=False) == Decoded("caf\ufffd", "utf-8", bom=False, lossy=True)
    assert decode(b"\xff", "windows-1255", strict=False).lossy
    assert not decode("\ufeffcaf\ufffd".encode(), strict=False).lossy


@pytest.mark.parametrize("label", ["klingon", "", "rot13", "iso-2022-kr", "\ud800"])
def test_an_unknown_label_is_refused(label):
    with pytest.raises(Refusal, match="invalid_encoding"):
        decode(b"a", label, strict=False)


def test_a_character_that_the_encoding_lacks_is_refused_with_its_line():
    with pytest.raises(Refusal, match=r"unencodable: windows-1252 cannot hold U\+05D0 on line 2"):
        encode("a\nא", "latin1", bom=False)


def test_only_a_nul_near_the_start_is_binary():
    assert is_binary(b"a" * 7_999 + b"\0")
    assert not is_binary(b"a" * 8_000 + b"\0")
