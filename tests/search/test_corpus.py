import hashlib
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import time
import unicodedata
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from codekeeper.refusal import Refusal
from codekeeper.search import Corpus, TextSelection, pack
from codekeeper.search.selection import Layout
from codekeeper.text.match.query import Matcher


class Blobs:
    """Texts by their hash, and a record of which were loaded."""

    def __init__(self):
        self.texts, self.loaded = {}, []

    def keys(self, *texts):
        keys = [hashlib.sha256(repr(text).encode()).digest() for text in texts]
        self.texts.update(zip(keys, texts, strict=True))
        return keys

    def __call__(self, key):
        self.loaded.append(key)
        return self.texts[key]


@pytest.fixture
def blobs():
    return Blobs()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "search"


@pytest.fixture
def corpus(folder):
    return Corpus(folder)


def soon():
    return time.monotonic() + 20


def search(selection, blobs, query="needle", **options):
    """Each hit's (index, line), having checked that the total agrees."""
    scan = selection.scan(Matcher(query, **options), blobs, soon())
    places = [(index, hit.line) for index, hit in scan.hits()]
    assert (scan.total, scan.exact, scan.stopped_at) == (len(places), True, None)
    return places


def padded(count, size=100_000, name=b""):
    return [b"%s%d\nneedle\n" % (name, number) + b"-" * size for number in range(count)]


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_hits_come_in_the_order_of_the_keys_and_a_blob_counts_at_each(corpus, blobs):
    one, none, two, empty = blobs.keys(b"needle", b"hay", b"needle needle\nhay\nNeedle\n", b"")
    search(TextSelection(corpus, [one, none, two]), blobs)
    assert search(TextSelection(corpus, [two, empty, none, one, two]), blobs) == [
        (0, 1),
        (0, 3),
        (3, 1),
        (4, 1),
        (4, 3),
    ]


def test_hits_resume_from_an_index_and_a_line(corpus, blobs):
    scan = TextSelection(corpus, blobs.keys(b"x", b"x\nx\nx", b"x\ny")).scan(Matcher("x"), blobs, soon())
    hits = [(index, hit.line, hit.after) for index, hit in scan.hits(index=1, line=3, context=1)]
    assert hits == [(1, 3, ()), (2, 1, ("y",))]


def test_only_selected_blobs_are_seen(corpus, blobs):
    first, other, last = blobs.keys(b"hay", b"their needle", b"my needle")
    search(TextSelection(corpus, [first, other, last]), blobs)
    mine = TextSelection(corpus, [first, last])
    assert search(mine, blobs) == [(1, 1)]
    assert mine.containing([Matcher("their")], blobs, soon()) == [set()]


def test_neighbours_never_run_together(corpus, blobs):
    selection = TextSelection(corpus, blobs.keys(b"nee", b"dle\n", b"", "\ufeffa\r\n\r\n".encode()))
    assert search(selection, blobs) == []
    assert search(selection, blobs, "^a?$", regex=True) == [(3, 1), (3, 2)]


def test_blobs_in_nfd_or_invalid_utf8_are_searched_like_any(corpus, blobs):
    selection = TextSelection(corpus, blobs.keys(b"cafe", "cafe\u0301".encode(), b"\xff" + "CAFÉ".encode()))
    assert search(selection, blobs, "café") == [(1, 1), (2, 1)]
    assert selection.containing([Matcher("café"), Matcher("cafe")], blobs, soon()) == [{1, 2}, {0}]


def test_a_blob_is_loaded_once_even_if_it_is_binary_or_the_corpus_is_reopened(folder, blobs):
    keys = blobs.keys(None, b"needle", b"needle")
    for _ in range(2):
        assert search(TextSelection(Corpus(folder), keys), blobs) == [(1, 1), (2, 1)]
    assert blobs.loaded == keys[:2]


def test_a_blob_that_had_gone_is_found_when_it_returns(corpus, blobs):
    keys = blobs.keys(b"needle", b"hay")
    selection = TextSelection(corpus, keys)
    del blobs.texts[keys[0]]
    assert (search(selection, blobs), selection.text(0, blobs)) == ([], b"")
    blobs.keys(b"needle")
    assert selection.text(0, blobs) == b"needle"
    assert search(selection, blobs) == [(0, 1)]


def test_empty_blobs_do_not_change_how_often_a_neighbour_counts(corpus, blobs):
    assert search(TextSelection(corpus, blobs.keys(b"", None, b"needle")), blobs) == [(2, 1)]


def test_each_word_gets_the_blobs_that_hold_it(corpus, blobs):
    selection = TextSelection(corpus, blobs.keys(b"red fox", b"RED", b"dog", b"red fox"))
    words = [Matcher("red"), Matcher("fox"), Matcher("cat")]
    assert selection.containing(words, blobs, soon()) == [{0, 1, 3}, {0, 3}, set()]
    assert selection.text(1, blobs) == b"RED"


@pytest.mark.parametrize("warm", [False, True])
def test_a_search_out_of_time_says_so_and_where_to_go_on(corpus, blobs, warm):
    selection = TextSelection(corpus, blobs.keys(b"needle", b"a\nneedle"))
    if warm:
        search(selection, blobs)
    scan = selection.scan(Matcher("needle"), blobs, time.monotonic())
    assert (scan.exact, list(scan.hits(index=1, line=2)), scan.stopped_at) == (False, [], (1, 2))
    with pytest.raises(Refusal, match="timeout"):
        selection.containing([Matcher("needle")], blobs, time.monotonic())
    assert search(selection, blobs) == [(0, 1), (1, 2)]


def delete(path):
    shutil.rmtree(path.parent)


def empty(path):
    os.truncate(path, 0)


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_the_tail(path):
    with path.open("r+b") as file:
        file.seek(-300_000, os.SEEK_END)
        file.write(bytes(300_000))


def add_a_torn_batch(path):
    with path.open("ab") as file:
        file.write(path.read_bytes()[:5000])


def regrow_with_other_text(path):
    empty(path)
    others = Blobs()
    search(TextSelection(Corpus(path.parent), others.keys(*padded(12, name=b"needle "))), others)


@pytest.mark.parametrize("mapped", [True, False])
@pytest.mark.parametrize("reopen", [False, True])
@pytest.mark.parametrize("damage", [delete, empty, cut, zero_the_tail, add_a_torn_batch, regrow_with_other_text])
def test_a_damaged_corpus_still_gives_right_answers(folder, corpus, blobs, damage, reopen, mapped, monkeypatch):
    monkeypatch.setattr(pack, "MAPPED", mapped)
    keys = blobs.keys(*padded(10))
    selection = TextSelection(corpus, keys[:9])
    search(selection, blobs)
    damage(folder / "corpus")
    if reopen:
        selection = TextSelection(Corpus(folder), keys[:9])
    assert search(selection, blobs) == [(index, 2) for index in range(9)]
    assert search(TextSelection(corpus, keys), blobs) == [(index, 2) for index in range(10)]


def test_a_corpus_deleted_while_it_is_filled_or_read_gives_right_answers(folder, corpus, blobs):
    def load(key):
        if len(blobs.loaded) == 5:
            shutil.rmtree(folder)
        return blobs(key)

    scan = TextSelection(corpus, blobs.keys(*padded(9))).scan(Matcher("needle"), load, soon())
    shutil.rmtree(folder)
    assert (scan.total, scan.exact, len(list(scan.hits()))) == (9, True, 9)


def test_compaction_waits_until_it_frees_enough(folder, corpus, blobs):
    keys = blobs.keys(*padded(8, size=1_000_000))
    selection = TextSelection(corpus, keys[6:])
    search(TextSelection(corpus, keys), blobs)
    search(selection, blobs)
    assert not corpus.compact(keys[1:])
    assert corpus.compact(keys[6:])
    assert len(stored(folder)) < 2_001_000
    assert search(selection, blobs) == [(0, 2), (1, 2)]
    assert blobs.loaded == keys


def test_a_cleared_text_leaves_the_folder(folder, corpus, blobs):
    secret, kept = blobs.keys(b"secret needle", b"needle")
    search(TextSelection(corpus, [secret, kept]), blobs)
    (folder / "left-by-a-crash.new").write_bytes(b"secret needle")
    Corpus(folder).clear()
    assert b"secret" not in stored(folder)
    assert search(TextSelection(corpus, [kept]), blobs) == [(0, 1)]


def test_a_cleared_text_leaves_a_torn_tail_too(folder, corpus, blobs):
    keys = blobs.keys(b"secret needle")
    search(TextSelection(corpus, keys), blobs)
    os.truncate(folder / "corpus", (folder / "corpus").stat().st_size - 2)
    corpus.clear()
    assert b"secret" not in stored(folder)


def test_the_files_are_private(folder, corpus, blobs):
    keys = blobs.keys(b"a", b"b")
    search(TextSelection(corpus, keys), blobs)
    appended = (folder / "corpus").stat().st_mode
    os.truncate(folder / "corpus", (folder / "corpus").stat().st_size - 2)
    search(TextSelection(Corpus(folder), keys), blobs)
    assert {mode & 0o077 for mode in (appended, folder.stat().st_mode, (folder / "corpus").stat().st_mode)} == {0}


def churn(corpus, seed):
    blobs, choice = Blobs(), random.Random(seed)
    keys = blobs.keys(*(b"needle\n" * number + b"-" * 300_000 for number in range(30)))
    for _ in range(15):
        numbers = choice.sample(range(30), 12)
        found = search(TextSelection(corpus, [keys[number] for number in numbers]), blobs)
        assert found == [(index, line + 1) for index, number in enumerate(numbers) for line in range(number)]
        corpus.compact(choice.sample(keys, 5)) if choice.random() < 0.8 else corpus.clear()


def churn_in_threads(folder, seeds):
    corpus = Corpus(folder)
    with ThreadPoolExecutor() as pool:
        return len(list(pool.map(lambda seed: churn(corpus, seed), seeds, timeout=60)))


@pytest.mark.slow
def test_processes_and_threads_append_and_rewrite_at_once(folder):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(churn_in_threads, folder, []).result(60)
        other = pool.submit(churn_in_threads, folder, [1, 2])
        assert churn_in_threads(folder, [3, 4]) + other.result(60) == 4


def test_results_equal_git_greps(tmp_path, corpus, blobs):
    choice = random.Random(1)
    words = ["self", "Self", "def ", "(", ")", " ", "x1", "42", "return", "קובץ", "\n", "\n"]
    texts = ["".join(choice.choices(words, k=choice.choice([0, 5, 400]))).encode() for _ in range(40)]
    texts += texts[:5]
    tree = tmp_path / "tree"
    tree.mkdir()
    for index, text in enumerate(texts):
        (tree / f"{index:03}").write_bytes(text)
    selection = TextSelection(corpus, blobs.keys(*texts))
    for _ in range(60):
        regex, exact = choice.random() < 0.5, choice.random() < 0.5
        parts = choice.choices([word for word in words[:-2] if not regex or word not in "()"], k=2)
        query = choice.choice(["{}.*{}", "^{}|{}$", "({})+[0-9]{}", "({})?{}"] if regex else ["{}{}"]).format(*parts)
        flags = "-n" + "FE"[regex] + "i" * (not exact)
        command = ["git", "grep", "--no-index", "--no-color", flags, "-e", query]
        output = subprocess.run(command, cwd=tree, capture_output=True, timeout=20).stdout
        expected = [tuple(map(int, row.split(b":")[:2])) for row in output.splitlines()]
        assert search(selection, blobs, query, regex=regex, case_sensitive=exact) == expected, query


WORDY = st.text('ab ß_S.é\u0301İ\u212aש\u05c1״"', min_size=1, max_size=5)
SPELLINGS = st.sampled_from([str, str.upper, str.casefold, lambda text: unicodedata.normalize("NFD", text)])


@example(parts=("a", "ßé", "b"), spell=str.upper, regex=False, case_sensitive=False)
@example(parts=("a", "é", "b"), spell=str.upper, regex=True, case_sensitive=False)
@given(parts=st.tuples(WORDY, WORDY, WORDY), spell=SPELLINGS, regex=st.booleans(), case_sensitive=st.booleans())
def test_a_vocabulary_never_hides_a_match(tmp_path_factory, parts, spell, regex, case_sensitive):
    text, query = "".join(parts), spell(parts[1])
    matcher = Matcher(f"{re.escape(query)}|zz" if regex else query, regex=regex, case_sensitive=case_sensitive)
    blobs = Blobs()
    # Repeated, since a vocabulary is kept only where it is much shorter than the text.
    selection = TextSelection(
        Corpus(tmp_path_factory.mktemp("corpus")), blobs.keys(repeated := f"{text}\n".encode() * 20)
    )
    assert selection.scan(matcher, blobs, soon()).total == matcher.count(repeated)


def test_text_is_not_read_for_a_word_that_it_lacks(corpus, blobs):
    keys = blobs.keys(b"hay stack\n" * 30_000, b"hay, Needles\n" * 30_000)
    TextSelection(corpus, keys).scan(Matcher("hay"), blobs, soon())
    file = corpus.current()
    layout = Layout.of([file.blobs[key] for key in keys], file)

    def read_for(query, **options):
        return [run.indexes for run in layout.candidates(Matcher(query, **options).pattern, file.view)]

    assert (read_for("y, NEEDLE"), read_for("straw"), read_for(", ")) == ([[1]], [], [[0], [1]])
    assert (read_for(r"(straw|stack)\d*", regex=True), read_for(r"\d+", regex=True)) == ([[0]], [[0], [1]])


@pytest.mark.parametrize(
    ("text", "query", "options"),
    [
        ("cafe\u0301", "café", {}),
        ("cafe\u0301", "café$", {"regex": True}),
        ("cafe\u0301", r"cafe\pM", {"regex": True}),
        ("שָׁלוֹם", "שלום", {}),
        ("שָׁלוֹם", "שָׁלוֹם", {"case_sensitive": True}),
        ("שלום", "שָׁלוֹם", {"whole_word": True}),
        ("דו״ח", 'דו"ח', {}),
        ('דו"ח', "דו״ח", {}),
        (r"\u05e9\u05b8\u05dd e\u0301", "שם é", {"in_escapes": True}),
        (r"\u05e9\u05dd", r"\u05e9", {}),
    ],
)
def test_the_vocabulary_lets_every_spelling_through(corpus, blobs, text, query, options):
    selection = TextSelection(corpus, blobs.keys(b"hay\n" * 20, f"{text}\n".encode() * 20))
    assert len(search(selection, blobs, query, **options)) == 20


def test_a_corpus_of_the_format_before_is_built_anew(folder, blobs, monkeypatch):
    keys = blobs.keys("שָׁלוֹם".encode())
    with monkeypatch.context() as earlier:
        earlier.setattr(pack, "FORMAT", 2)
        search(TextSelection(Corpus(folder), keys), blobs)
    assert search(TextSelection(Corpus(folder), keys), blobs, "שלום") == [(0, 1)]
    assert blobs.loaded == keys * 2


def test_a_corpus_stays_small_while_one_text_is_edited_and_searched(folder, corpus, blobs):
    for key in blobs.keys(*padded(30, size=1_000_000)):
        corpus.compact_if_grown([key])
        assert search(TextSelection(corpus, [key]), blobs) == [(0, 2)]
        assert (folder / "corpus").stat().st_size < 7_000_000


def test_where_a_mapped_or_open_file_cannot_be_replaced_it_is_still_compacted_and_cleared(folder, blobs, monkeypatch):
    def as_on_windows(change):
        refusals = [PermissionError("a reader has it open")]

        def guarded(path, *arguments, **options):
            if folder / "corpus" in (path, *arguments):
                assert str(folder) not in Path("/proc/self/maps").read_text()
                if refusals:
                    raise refusals.pop()
            return change(path, *arguments, **options)

        return guarded

    monkeypatch.setattr(pack, "MAPPED", False)
    monkeypatch.setattr(Path, "replace", as_on_windows(Path.replace))
    monkeypatch.setattr(Path, "unlink", as_on_windows(Path.unlink))
    keys = blobs.keys(*padded(8, size=1_000_000))
    scan = TextSelection(Corpus(folder), keys).scan(Matcher("needle"), blobs, soon())
    assert Corpus(folder).compact(keys[:1])
    Corpus(folder).clear()
    assert (len(list(scan.hits())), stored(folder)) == (8, b"")
