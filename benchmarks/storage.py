"""What history costs on disk."""

import random
import sqlite3
from contextlib import closing
from itertools import pairwise

from benchmarks import servers, texts
from benchmarks.results import Result

EDITS = 1_000
APPENDS = 2_000
LOG_BYTES = 3_800_000


def run(scratch):
    yield edited(scratch / "edited")
    yield appended(scratch / "appended")


def edited(scratch):
    text, generator = texts.source(200_000), random.Random(1)
    lines = [line for line in text.split("\n") if line.strip() and text.count(f"{line}\n") == 1]
    with servers.codekeeper(scratch) as server:
        server.answer("save_file", file_name="a.py", code=text)
    before = checkpointed_bytes(scratch)
    with servers.codekeeper(scratch) as server:
        for line in generator.sample(lines, EDITS):
            changed = f"{line}  # {generator.randbytes(6).hex()}\n"
            server.answer("edit_file", file_name="a.py", old_string=f"{line}\n", new_string=changed)
    grown = (checkpointed_bytes(scratch) - before) / 1e6
    return Result("1,000 small edits, each of another line of 200 KB", grown, "the allowance", 4, "MB", at_most=1)


def appended(scratch):
    lines = texts.source(LOG_BYTES).splitlines(keepends=True)
    cuts = [len(lines) * number // (APPENDS + 1) for number in range(APPENDS + 2)]
    first, *rest = ("".join(lines[start:end]) for start, end in pairwise(cuts))
    with servers.codekeeper(scratch) as server:
        server.answer("save_file", file_name="a.log", code=first)
        for piece in rest:
            server.answer("append_file", file_name="a.log", content=piece)
    return Result("2,000 appends that make 3.8 MB", checkpointed_bytes(scratch) / 1e6, "the allowance", 12, "MB", 1)


def checkpointed_bytes(home):
    with closing(sqlite3.connect(home / "store.sqlite")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
