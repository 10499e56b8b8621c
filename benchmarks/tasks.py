"""The bytes of answers that ten everyday tasks put in an agent's context.

Each server gets the cheapest calls that it has for a task, and both agents start out knowing the same. The filesystem
server sends each answer twice, as text and as structured content; only the text is counted.
"""

import ast
import json
import statistics
from datetime import UTC, datetime

from benchmarks import servers, texts
from benchmarks.results import Result

PEER = "filesystem server"
EDITS = [
    ("__version__ = '1.1'", "__version__ = '1.2'"),
    ("\nclass _AttributeHolder(object):", "\nclass _AttributeHolder:"),
    ("\nclass HelpFormatter(object):", "\nclass HelpFormatter:"),
    ("\nclass _ActionsContainer(object):", "\nclass _ActionsContainer:"),
]
PARAGRAPH = "הצוות בדק את השינוי בסביבת הבדיקות, תיעד את התוצאות וסיכם מה נשאר לעשות לפני הפריסה הבאה.\n"


class Meter:
    def __init__(self, connection, folder=None):
        self.connection, self.folder, self.bytes = connection, folder, 0

    def ours(self, tool, **arguments):
        return json.loads(self._count(f"codekeeper_{tool}", arguments))

    def theirs(self, tool, name=None, **arguments):
        return self._count(tool, arguments if name is None else arguments | {"path": str(self.folder / name)})

    def _count(self, tool, arguments):
        text = self.connection.text(tool, **arguments)
        assert not text.startswith('{"ok":false'), text
        self.bytes += len(text.encode())
        return text


def project():
    """Real files, but for the Hebrew handbook and the log."""
    library = texts.STANDARD_LIBRARY
    files = {f"asyncio/{path.name}": path.read_bytes().decode() for path in sorted(library.glob("asyncio/[a-z]*.py"))}
    return files | {
        "argparse.py": (library / "argparse.py").read_bytes().decode(),
        "mime.json": (servers.filesystem_modules() / "mime-db" / "db.json").read_bytes().decode(),
        "handbook.md": "".join(f"## פרק {number}\n\n{PARAGRAPH * 8}\n" for number in range(1, 41)),
        "log.md": "".join(f"- step {number} is done\n" for number in range(500)),
    }


def json_field(a, b):
    assert "UTF-8" in a.ours("get_file", file_name="mime.json", symbol="application/json.charset")["content"]
    b.theirs("read_text_file", "mime.json")


def hebrew_section(a, b):
    a.ours("get_file", file_name="handbook.md", section="פרק 17")
    b.theirs("read_text_file", "handbook.md")


def one_function(a, b):
    a.ours("get_file", file_name="argparse.py", symbol="ArgumentParser.parse_args")
    b.theirs("read_text_file", "argparse.py")


def traceback_lines(a, b):
    a.ours("get_file", file_name="asyncio/base_events.py", lines=[980, 1_020])
    b.theirs("read_text_file", "asyncio/base_events.py", head=1_020)


def who_uses_a_name(a, b):
    assert a.ours("search_code", query="_set_nodelay")["count"]
    b.theirs("read_multiple_files", paths=b.theirs("search_files", "", pattern="**/*.py").split("\n"))


def four_edits(a, b):
    a.ours(
        "multi_edit_file", file_name="argparse.py", edits=[{"old_string": old, "new_string": new} for old, new in EDITS]
    )
    b.theirs("edit_file", "argparse.py", edits=[{"oldText": old, "newText": new} for old, new in EDITS])


def undo(a, b):
    a.ours("restore_file", file_name="argparse.py", version=1)
    b.theirs("edit_file", "argparse.py", edits=[{"oldText": new, "newText": old} for old, new in EDITS])


def rewrite_a_function(a, b):
    read = a.ours("get_file", file_name="asyncio/tasks.py", symbol="sleep")
    old, guard = read["content"], {"expected_content_sha256": read["file"]["content_sha256"]}
    new = ast.unparse(ast.parse(old))
    a.ours("replace_part", file_name="asyncio/tasks.py", symbol="sleep", content=new, **guard)
    b.theirs("read_text_file", "asyncio/tasks.py")
    b.theirs("edit_file", "asyncio/tasks.py", edits=[{"oldText": old, "newText": new}])


def add_to_a_log(a, b):
    a.ours("append_file", file_name="log.md", content="- all done\n")
    last = b.theirs("read_text_file", "log.md", tail=2).strip()
    b.theirs("edit_file", "log.md", edits=[{"oldText": last, "newText": f"{last}\n- all done"}])


def what_changed(a, b, since):
    """Without history, the filesystem server can only say which files changed, and what they hold now."""
    changes = a.ours("list_changes", since=since)["changes"]
    for name, version in {change["file_name"]: change["version"] for change in reversed(changes)}.items():
        a.ours("diff_file", file_name=name, from_version=version - 1)
    for path in b.theirs("search_files", "", pattern="**/*.*").split("\n"):
        b.theirs("get_file_info", path=path)
    for name in {change["file_name"] for change in changes}:
        b.theirs("read_text_file", name)


def run(scratch):
    folder = scratch / "files"
    (folder / "asyncio").mkdir(parents=True)
    with servers.codekeeper(scratch / "home") as ours, servers.filesystem(folder) as theirs:
        for name, text in project().items():
            ours.answer("save_file", file_name=name, code=text)
            (folder / name).write_bytes(text.encode())
        ours.answer("list_files")
        since = datetime.now(UTC).isoformat()
        results = []
        for work, task in {
            "One field of a JSON file": json_field,
            "One Hebrew section": hebrew_section,
            "One function": one_function,
            "The lines round a traceback": traceback_lines,
            "Which files use a name": who_uses_a_name,
            "Four edits": four_edits,
            "Undo them": undo,
            "Read and rewrite a function": rewrite_a_function,
            "Add a line to a log": add_to_a_log,
            "What changed since yesterday": lambda a, b: what_changed(a, b, since),
        }.items():
            task(a := Meter(ours), b := Meter(theirs, folder))
            results.append(Result(work, a.bytes, PEER, b.bytes, "B"))
        yield from results
        savings = statistics.median(1 / result.ratio for result in results)
        yield Result("The median task, in CodeKeeper's bytes", 1, PEER, savings, "×", at_most=1 / 25)
        yield Result("`tools/list`", listed_bytes(ours), PEER, listed_bytes(theirs), "B")
        with servers.codekeeper(scratch / "home", "--toolsets", "files") as files_only:
            yield Result("`tools/list`, files toolset", listed_bytes(files_only), PEER, listed_bytes(theirs), "B")


def listed_bytes(connection):
    return len(json.dumps(connection.request("tools/list", {}), separators=(",", ":"), ensure_ascii=False).encode())
