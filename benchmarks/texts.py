"""Real source code of any size, from this Python's standard library."""

import itertools
import sysconfig
from pathlib import Path

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
MARK = "BENCHMARK_MARK = {}\n"


def source(size):
    """Whole lines, about `size` bytes of them, with one line in the middle that `edits` changes."""
    modules = (path.read_bytes() for path in itertools.cycle(sorted(STANDARD_LIBRARY.glob("[a-z]*.py"))))
    data = b""
    while len(data) < size:
        data += next(modules)
    data = data[: data.rindex(b"\n", 0, size - 100) + 1]
    middle = data.index(b"\n", len(data) // 2) + 1
    return data[:middle].decode() + MARK.format(0) + data[middle:].decode()


def edits():
    """Endless (old, new) pairs, each of which applies to the result of the last."""
    return ((MARK.format(number), MARK.format(number + 1)) for number in itertools.count())


def editor(connection, name):
    """An action that makes one more small edit of a `source` in CodeKeeper."""
    pairs = edits()

    def edit():
        old, new = next(pairs)
        connection.answer("edit_file", file_name=name, old_string=old, new_string=new)

    return edit
