"""Our own parsers, on input that is built from their grammar and then damaged."""

import io
import json
import re
import signal
import unicodedata
from collections import Counter
from contextlib import closing, suppress
from functools import partial

import pytest
import re2

from codekeeper.answers.request import Cursor, Request
from codekeeper.core.actors import local_actor
from codekeeper.core.backup_import import import_backup
from codekeeper.outline.extraction import extract
from codekeeper.outline.json_keys import scan
from codekeeper.outline.languages import language_of
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.admin.backup_files import read_archive, write_archive
from codekeeper.store.admin.backups import create_backup, restore_backup
from codekeeper.store.admin.checks import find_damage
from codekeeper.store.admin.schema import open_store
from codekeeper.text.markup.sections import address, find_section, parse_sections
from codekeeper.text.match.query import Matcher
from tests.backup_zips import TYPICAL, zipped
from tests.reliability.arguments import NUMBERS, PIECES
from tests.servers import WAIT_SECONDS

TITLES = [
    "A",
    "a",
    "B",
    "A > B",
    "A #2",
    "#1",
    "K1. x",
    "K1",
    "**A**",
    "`a`",
    "שלום",
    "天气",
    "e\u0301",
    "-",
    ">",
    "\\",
]
MARKDOWN = [
    "# {}",
    "## {} ##",
    "   ### {}",
    "{}\n===",
    "{}\n{}\n---",
    "#",
    "> # {}",
    "- {}",
    "```",
    "<div>",
    "---",
    "",
    "",
]
RST = [
    "{}\n=======",
    "{}\n-------",
    "~~~~~~~\n {}\n~~~~~~~",
    "{}\n=",
    "{}::",
    "  {}",
    ".. {}",
    "1. {}",
    "== ==",
    "",
    "",
]
ODD_VALUES = [None, True, 1.5, 1e300, [], {}, [[]], {"base64": "A"}, "\ud800", "x" * 30_000, *NUMBERS, *PIECES]
ODD_VALUES += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2024-03-01", "0001", "head"]


@pytest.fixture
def rounds(times):
    """Counts, and fails a round that hangs."""

    def rounds(quick, thorough):
        for number in range(times(quick, thorough)):
            signal.alarm(WAIT_SECONDS)
            yield number

    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
    yield rounds
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def damaged(chance, data):
    """Text or bytes, with stretches cut, repeated or replaced."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(data))
        end = start + chance.choice((0, 1, 1, 4, 30))
        noise = chance.choice(PIECES) if isinstance(data, str) else chance.randbytes(end - start)
        data = data[:start] + chance.choice((noise, noise, data[:0], data[start:end] * 3)) + data[end:]
    return data


def damaged_value(chance, value):
    """JSON with one part dropped, repeated or replaced."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.03:
        return damaged(chance, value) if isinstance(value, str) and chance.random() < 0.3 else chance.choice(ODD_VALUES)
    value, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.9:
        value[key] = damaged_value(chance, value[key])
    elif isinstance(value, list) and chance.random() < 0.5:
        value.insert(key, value[key])
    else:
        del value[key]
    return value


def document(chance, blocks):
    chosen = chance.choices(blocks, k=chance.randint(1, 14))
    return "".join(block.format(*chance.choices(TITLES, k=2)) + chance.choice(("\n", "\n\n")) for block in chosen)


def headings(name, text, lines_before=0):
    return [(each.breadcrumb, each.level, each.first_line - lines_before) for each in parse_sections(name, text)]


@pytest.mark.parametrize(("name", "blocks"), [("a.md", MARKDOWN), ("a.rst", RST)], ids=["markdown", "rst"])
def test_sections_tile_the_text_and_each_is_found_by_its_address(name, blocks, chance, rounds):
    for _ in rounds(150, 30_000):
        clean = document(chance, blocks)
        assert headings(name, "\ufeff" + clean.replace("\n", "\r\n")) == headings(name, clean), clean
        sections = parse_sections(name, text := damaged(chance, clean))
        assert [each.body_end for each in sections] == [*(each.start for each in sections), len(text)][1:], text
        for index, each in enumerate(sections):
            assert each.start < each.body_end <= each.end, text
            assert each.first_line == text.count("\n", 0, each.start) + 1, text
            assert each.size == len(text[each.start : each.end].encode()), text
            assert find_section(sections, path := address(sections, index)) == index, text
            with suppress(Refusal):
                assert 0 <= find_section(sections, damaged(chance, path)) < len(sections)


def test_front_matter_hides_its_own_lines_and_no_others(chance, rounds):
    for _ in rounds(150, 30_000):
        opening, closing_line = chance.choice((("---", "---"), ("---", "..."), ("+++", "+++")))
        inside = chance.choices(["# c", "a: 1", "====", " ---", "----", "```", "", *TITLES], k=chance.randint(0, 5))
        ends = [chance.choice(("\n", "\r\n", " \t\n")) for _ in range(len(inside) + 3)]
        front = "".join(map(str.__add__, [opening, "t: 1", *inside, closing_line], ends))
        body = "\n" + damaged(chance, document(chance, MARKDOWN))
        assert headings("a.md", front + body, len(ends)) == headings("a.md", body), front + body


def test_a_cursor_reads_back_as_written_and_a_damaged_one_as_nothing_else(chance, rounds):
    request = Request("codekeeper_get_file", {"file_name": "a.md"}, 8_000)
    coordinates = [each for each in (*PIECES, *NUMBERS[2:-2]) if each != "\0"]

    def read(text):
        with suppress(Refusal):
            return Request.parse(request.tool, request.arguments | {"cursor": text}, 8_000).cursor
        return None

    for _ in rounds(300, 100_000):
        cursor = Cursor(str(chance.choice(coordinates)), tuple(chance.choices(coordinates, k=chance.randint(0, 4))))
        assert read(text := request.write_cursor(cursor.pin, cursor.place)) == cursor
        assert read(damaged(chance, text)) in (None, cursor)
        assert read(request.write_cursor("", [chance.choice((None, True, 1.5, -1, 2**63, [], {}, "\0"))])) is None


def json_value(chance, depth):
    kind, size = chance.random() * depth, chance.randint(0, 4)
    if kind < 0.5:
        return chance.choice((None, True, -1.5e-7, 12, *PIECES, "//", "/*", '":', "]}"))
    if chance.random() < 0.4:
        return [json_value(chance, depth - 1) for _ in range(size)]
    return {f"k{chance.randrange(99)}": json_value(chance, depth - 1) for _ in range(size)}


def key_paths(value, path=""):
    """Of every key, and of every item that holds one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield (name := f"{path}.{key}".removeprefix("."))
            yield from key_paths(inner, name)
    for index, inner in enumerate(value) if isinstance(value, list) else ():
        if inside := list(key_paths(inner, f"{path}[{index}]")):
            yield from (f"{path}[{index}]", *inside)


def test_the_json_outline_has_the_keys_that_a_parser_finds_and_bears_any_damage(chance, rounds):
    language = language_of("a.json")
    for _ in rounds(200, 40_000):
        value = json_value(chance, 4)
        gaps = chance.choices(("", " ", "\r\n\t", "/* ], */", ' // "a": {\n'), k=4)
        separators = ("{},{}".format(*gaps), "{}:{}".format(*gaps[2:]))
        text = json.dumps(value, ensure_ascii=chance.random() < 0.5, separators=separators)
        assert [symbol.name for symbol in extract(language, text.encode())] == list(key_paths(value)), text
        source = damaged(chance, text).encode()
        assert len(extract(language, source)) == len(spans := scan(source)), source
        assert all(0 <= span.start < span.end <= len(source) for span in spans), source


ASCII_ATOMS = (
    r"\d \d \s [0-9] [a-c] [b-k] [ks] [-/] [^a] [\d.] [[:digit:]] [[:^digit:]] [aé] [\x61-\xff] - a k \. . (?i) (?-i)"
)


def pattern(chance, depth, atoms=None):
    atoms = (
        atoms
        or r"a b ab k s S ß ſ ש é İ σ ς \. . [\pL\pN_] \x61 \141 \pL \Qa*\E \Q\E [ab] [^a] []|(] \| \) { {a} a{,2} ^ $ (?i) (?-i)"
    )
    groups, repeats = ("({})", "(?:{})", "(?i:{})", "(?P<n>{})"), ("", "", "", "", "?", "*", "+", "+?", "{0}", "{1,2}")
    repeats += ("", "{2}", "{3}", "{2,}") * (atoms == ASCII_ATOMS)

    def part():
        is_group = chance.random() < depth / 6
        atom = (
            chance.choice(groups).format(pattern(chance, depth - 1, atoms))
            if is_group
            else chance.choice(atoms.split())
        )
        return atom + chance.choice(repeats)

    return "|".join("".join(part() for _ in range(chance.randint(1, 4))) for _ in range(chance.choice((1, 1, 2))))


@pytest.mark.parametrize(
    ("atoms", "letters"),
    [
        (None, [*"aaabbAkK\u212asSſßẞשéÉİiσςΣ.*|)({} ", "ab", "{a}", "a{,2}"]),
        (ASCII_ATOMS, [run * count for run in "17aAbkK\u212aſé-/. " for count in (1, 2, 3)]),
    ],
    ids=["literals", "shapes"],
)
def test_the_regex_prefilter_drops_no_line_that_re2_matches(chance, rounds, atoms, letters):
    r"""Without \w and \b, which RE2 knows in ASCII alone. Those are held to ripgrep's."""
    composed = partial(unicodedata.normalize, "NFC")
    for _ in rounds(200, 40_000):
        source, options = pattern(chance, 2, atoms), re2.Options()
        source = damaged(chance, source) if chance.random() < 0.2 else source
        if re.search(r"\\[bBwW]", source):
            continue
        options.case_sensitive, options.log_errors = chance.random() < 0.5, False
        try:
            matcher = Matcher(source, regex=True, case_sensitive=options.case_sensitive)
        except Refusal:
            continue
        oracle = re2.compile(composed(source), options)
        lines = ["".join(chance.choices(letters, k=chance.randint(0, 6))) for _ in range(20)]
        expected = [number for number, line in enumerate(lines, 1) if oracle.search(composed(line))]
        data = "\n".join([*lines, ""]).encode()
        assert [hit.line for hit in matcher.hits(data)] == expected, (source, lines)
        assert matcher.count(data) == len(expected), (source, lines)


def test_a_damaged_backup_zip_is_imported_or_refused_and_the_store_stays_sound(runtime, user, tmp_path, chance, rounds):
    path, outcomes = tmp_path / "backup.zip", Counter()
    for number in rounds(8, 500):
        name = chance.choice([name for name in TYPICAL if name.endswith(".json")][1:4])
        value = json.loads(TYPICAL[name])
        for _ in range(chance.randint(1, 4)):
            value = damaged_value(chance, value)
        data = zipped(TYPICAL | {name: json.dumps(value)})
        path.write_bytes(damaged(chance, data) if chance.random() < 0.3 else data)
        author = local_actor(runtime, user(f"user{number}").name, via="test")
        try:
            outcomes["partly imported" if import_backup(author, path).left else "imported"] += 1
        except Refusal as refusal:
            assert "Nothing was imported" in refusal.hint or refusal.code == "not_a_backup"
            outcomes[refusal.code] += 1
    print(dict(outcomes))
    assert not list(find_damage(runtime.store))


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_a_damaged_backup_is_restored_or_refused_with_nothing_changed(runtime, settings, tmp_path, chance, rounds):
    path, outcomes = tmp_path / "backup", Counter()
    path.write_bytes(zipped(TYPICAL))
    import_backup(local_actor(runtime, via="test"), path)
    create_backup(runtime.store, path)
    entries = list(read_archive(io.BytesIO(sound := path.read_bytes())))
    for number in rounds(4, 300):
        # Written anew, so that the checksum is right and the rows are reached.
        changed = damaged_value(chance, entries)
        write_archive(path, changed if isinstance(changed, list) else [changed])
        data = damaged(chance, sound) if chance.random() < 0.3 else path.read_bytes()
        with closing(open_store(Settings(home=tmp_path / f"target{number}"))) as target:
            try:
                restore_backup(target, io.BytesIO(data))
                outcomes["found damaged by check" if list(find_damage(target)) else "restored"] += 1
            except Refusal as refusal:
                assert refusal.code in ("backup_damaged", "backup_too_new")
                outcomes[refusal.code] += 1
                # Only an empty store takes a backup.
                assert restore_backup(target, io.BytesIO(sound)).counts["files"] == 4
    print(dict(outcomes))
