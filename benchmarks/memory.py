"""Pages of 3 KB over stdio, beside basic-memory, which keeps Markdown files with an index in SQLite."""

import itertools
import json
import time
from pydoc_data.topics import topics

from benchmarks import servers
from benchmarks.results import Result, medians

PEER = "basic-memory"
PAGES = 100
PAGE_CHARS = 3_000
ROUNDS = 30
WORD, PAGES_WITH_WORD = "zebrafish", 5
INDEXING_SECONDS = 120
PROSE = " ".join(topics.values())


def page(number):
    start = number * PAGE_CHARS % (len(PROSE) - PAGE_CHARS)
    return f"# Page {number}\n\n{PROSE[start : start + PAGE_CHARS]}\n\n{WORD * (number < PAGES_WITH_WORD)} end\n"


def run(scratch):
    with servers.codekeeper(scratch / "home") as ours, servers.basic_memory(scratch / "peer") as theirs:
        our_numbers, their_numbers = itertools.count(), itertools.count()

        def write():
            ours.answer("save_file", file_name=f"pages/{(number := next(our_numbers))}.md", code=page(number))

        def write_theirs():
            number = next(their_numbers)
            assert "Created" in theirs.text("write_note", title=str(number), directory="pages", content=page(number))

        def search():
            return len(ours.answer("search_code", query=WORD)["results"])

        def rank():
            return len(ours.answer("search", query=WORD)["results"])

        def search_theirs():
            found = theirs.text("search_notes", query=WORD, search_type="text", output_format="json")
            return len(json.loads(found)["results"])

        # It answers first and indexes afterwards, so it gets turns of its own, and the time to catch up.
        (written,), (written_theirs,) = (medians(action, rounds=PAGES) for action in (write, write_theirs))
        yield Result("Write of a new page", written, PEER, written_theirs, at_most=1)
        wait_for(lambda: theirs.text("search_notes", query=f'"Page {PAGES - 1}"').count(f"pages/{PAGES - 1}"))

        def read():
            return ours.answer("get_file", file_name="pages/7.md")["file"]["code"]

        readers = (
            lambda: theirs.text("read_note", identifier="main/pages/7"),
            lambda: json.loads(theirs.text("read_content", path="pages/7.md"))["text"],
        )
        assert all(page(7).strip() in reader() for reader in (read, *readers))
        taken, *theirs_taken = medians(read, *readers, rounds=ROUNDS, warm_up=10, burst=10)
        yield Result("Read of a page", taken, f"{PEER}'s quicker read", min(theirs_taken), at_most=1)

        assert search() == rank() == search_theirs() == PAGES_WITH_WORD
        searched, ranked, searched_theirs = medians(search, rank, search_theirs, rounds=ROUNDS, warm_up=10, burst=10)
        yield Result(f"`search_code` for a word in {PAGES} pages", searched, PEER, searched_theirs, at_most=1)
        yield Result("… ranked, with `search`", ranked, PEER, searched_theirs, at_most=1)


def wait_for(condition):
    deadline = time.monotonic() + INDEXING_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"{PEER} did not index its pages"
        time.sleep(1)
