"""Pages of 3 KB over stdio, beside basic-memory, which keeps Markdown files with an index in SQLite."""

import json
import statistics
import time
from functools import partial
from pydoc_data.topics import topics

from benchmarks import servers
from benchmarks.results import Result, medians, milliseconds

PEER = "basic-memory"
PAGES = 50
PAGE_CHARS = 3_000
ROUNDS = 30
WORD, PAGES_WITH_WORD = "zebrafish", 5
# It answers a write first and indexes afterwards, which is not to be charged to the next call.
INDEXING_SECONDS = 1
PROSE = " ".join(topics.values())


def page(number):
    start = number * PAGE_CHARS % (len(PROSE) - PAGE_CHARS)
    return f"# Page {number}\n\n{PROSE[start : start + PAGE_CHARS]}\n\n{WORD * (number < PAGES_WITH_WORD)} end\n"


def run(scratch):
    with servers.codekeeper(scratch / "home") as ours, servers.basic_memory(scratch / "peer") as peer:
        theirs = partial(peer.text, project="main")
        times = []
        for number in range(PAGES):
            write = partial(ours.answer, "save_file", file_name=f"pages/{number}.md", code=page(number))
            write_theirs = partial(theirs, "write_note", title=str(number), directory="pages", content=page(number))
            times.append((milliseconds(write), milliseconds(write_theirs)))
            time.sleep(INDEXING_SECONDS)
        written, written_theirs = map(statistics.median, zip(*times, strict=True))
        yield Result("Write of a new page", written, PEER, written_theirs, at_most=1)

        readers = (
            lambda: ours.answer("get_file", file_name="pages/7.md")["file"]["code"],
            lambda: theirs("read_note", identifier="main/pages/7"),
            lambda: json.loads(theirs("read_content", path="pages/7.md"))["text"],
            lambda: json.loads(theirs("cat", identifier="main/pages/7"))["content"],
        )
        assert all(page(7).strip() in reader() for reader in readers)
        read, *read_theirs = medians(*readers, rounds=ROUNDS, warm_up=10, burst=10)
        yield Result("Read of a page", read, f"{PEER}, the quickest of three tools", min(read_theirs), at_most=1)

        searches = (
            lambda: ours.answer("search_code", query=WORD),
            lambda: ours.answer("search", query=WORD),
            lambda: json.loads(theirs("search_notes", query=WORD, search_type="text", output_format="json")),
            lambda: json.loads(theirs("grep", pattern=WORD)),
        )
        assert {len(search()["results"]) for search in searches} == {PAGES_WITH_WORD}
        found, ranked, *found_theirs = medians(*searches, rounds=ROUNDS, warm_up=10, burst=10)
        beside = f"{PEER}, the quicker of two tools"
        yield Result(f"`search_code` for a word in {PAGES} pages", found, beside, min(found_theirs), at_most=1)
        yield Result("… ranked, with `search`", ranked, beside, min(found_theirs), at_most=1)
