import io
import json
import struct
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.transfer.original import read_backup
from tests.backup_zips import TYPICAL, entries, file, zipped

WHOLE = zipped(TYPICAL)


def declaring(data, size):
    """With another unpacked size for the first entry."""
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


def refusal_of(data):
    with pytest.raises(Refusal) as raised:
        read_backup(io.BytesIO(data))
    return raised.value


REFUSED = {
    "no ZIP": (b"text", "backup_damaged", "not a zip"),
    "cut short": (WHOLE[:-30], "backup_damaged", "not a zip"),
    "a changed byte": (zipped(TYPICAL, zipfile.ZIP_STORED).replace(b"line", b"lime", 1), "backup_damaged", "big.log"),
    "shorter than declared": (declaring(WHOLE, 1_000), "backup_damaged", "shorter"),
    "bzip2": (zipped(TYPICAL, zipfile.ZIP_BZIP2), "backup_damaged", "deflate"),
    "too large": (declaring(WHOLE, limits.BACKUP_BYTES), "backup_too_large", "2,048 MiB"),
    "other files": (zipped({"a.txt": "x"}), "not_a_backup", "files.json"),
    "dots": (zipped(TYPICAL | {"files/../../x": ""}), "unsafe_backup", "files/../../x"),
    "backslashes": (zipped(TYPICAL | {"files\\..\\x": ""}), "unsafe_backup", "climbs"),
    "absolute": (zipped(TYPICAL | {"/x": ""}), "unsafe_backup", "climbs"),
    "a drive": (zipped(TYPICAL | {"C:x": ""}), "unsafe_backup", "climbs"),
    "dots in metadata": (zipped(entries({}, [file("../x")])), "unsafe_backup", "../x"),
    "no JSON": (zipped(TYPICAL | {"metadata/sticky_notes.json": "[{"}), "backup_damaged", "sticky_notes"),
    "deep JSON": (zipped(TYPICAL | {"metadata/sticky_notes.json": "[" * 99_999}), "backup_damaged", "not JSON"),
    "a list": (zipped(TYPICAL | {"metadata/files.json": "[]"}), "backup_damaged", "not an object"),
    "no list": (zipped(entries({}, 5)), "backup_damaged", "regular_files"),
    "a newer format": (zipped(TYPICAL | {"backup_info.json": '{"version":2}'}), "backup_damaged", "version"),
}


@pytest.mark.parametrize(("data", "code", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_bad_backup_is_refused_with_the_cause(data, code, cause):
    refusal = refusal_of(data)
    assert refusal.code == code
    assert cause in refusal.hint


def test_an_entry_that_hides_its_size_is_refused_without_being_unpacked():
    data = declaring(zipped({"files/zeros": bytes(40 * limits.MIB)} | TYPICAL), 10)
    tracemalloc.start()
    try:
        assert refusal_of(data).code == "backup_damaged"
        assert tracemalloc.get_traced_memory()[1] < 4 * limits.MIB
    finally:
        tracemalloc.stop()


def test_metadata_saved_with_a_bom_reads_the_same():
    with_bom = {name: "\ufeff" + text if name.endswith(".json") else text for name, text in TYPICAL.items()}
    assert read_backup(io.BytesIO(zipped(with_bom))).notes == read_backup(io.BytesIO(WHOLE)).notes != []


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, len(WHOLE) - 1), st.integers(0, 255), min_size=1, max_size=4))
def test_changed_bytes_give_a_refusal_or_texts_that_are_intact(changes):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(WHOLE))
    try:
        backup = read_backup(io.BytesIO(data))
    except Refusal as refusal:
        assert "backup" in refusal.code or refusal.code == "code_too_large"
        return
    assert all(backup.text_of(each) == TYPICAL[each.entry.filename] for each in backup.files)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "7", "א", "\0"])
values = scalars | st.lists(scalars, max_size=2) | st.just("0001-01-01T00:00:00+05:00")
fields = st.sampled_from(["content", "title", "line_start", "created_at", "color", "is_minimized", "board_name"])


@given(st.lists(values | st.dictionaries(fields, values), max_size=5))
def test_every_record_is_read_or_listed(rows):
    backup = read_backup(io.BytesIO(zipped(TYPICAL | {"metadata/sticky_notes.json": json.dumps(rows)})))
    assert len(backup.notes) + sum(left.what.startswith("record ") for left in backup.left) == len(rows)
