"""The same calls on a small store and on a large one."""

from contextlib import closing

from benchmarks import servers, texts
from benchmarks.results import Result, medians
from codekeeper.core.actors import local_actor
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import commit
from codekeeper.core.runtime import Runtime
from codekeeper.settings import Settings
from codekeeper.text.edit.replace import Pair, apply_pair

ROUNDS = 400
TEXT = texts.source(30_000)


def run(scratch):
    build(scratch / "small", file_count=1_000, version_count=10)
    build(scratch / "large", file_count=100_000, version_count=10_000)
    with servers.codekeeper(scratch / "small") as small, servers.codekeeper(scratch / "large") as large:
        for work, beside, action in (
            ("Read among 100,000 files", "1,000 files", lambda server: reader(server, "get_file", file_name="plain")),
            ("Edit among 100,000 files", "1,000 files", lambda server: texts.editor(server, "plain")),
            ("First page of 100,000 files", "1,000 files", lambda server: reader(server, "list_files")),
            (
                "Read of a file with 10,000 versions",
                "10 versions",
                lambda server: reader(server, "get_file", file_name="old"),
            ),
            (
                "Page of 10 of 10,000 versions",
                "10 versions",
                lambda server: reader(server, "list_versions", file_name="old", per_page=10),
            ),
            (
                "Edit of a file with 10,000 versions",
                "10 versions, at first",
                lambda server: texts.editor(server, "old"),
            ),
        ):
            ours, theirs = medians(action(large), action(small), rounds=ROUNDS, warm_up=20, burst=20)
            yield Result(work, ours, beside, theirs, at_most=1.3)


def reader(server, tool, **arguments):
    return lambda: server.answer(tool, **arguments)


def build(home, *, file_count, version_count):
    """Through the core, in one change, since a call for each would take minutes."""

    def fill(plan):
        file_steps.create(plan, "plain", TEXT)
        file = file_steps.create(
            plan, "old", TEXT.replace(texts.MARK.format(0), texts.MARK.format(1 - version_count))
        ).file
        for number in range(1 - version_count, 0):
            pair = Pair(texts.MARK.format(number), texts.MARK.format(number + 1))
            file = file_steps.revise(plan, file, lambda old, pair=pair: apply_pair(old.text, pair)).file
        for number in range(file_count - 2):
            file_steps.create(plan, f"folder{number % 100}/file{number}.py", f"# {number}\n{TEXT[:500]}")

    with closing(Runtime(Settings(home=home))) as runtime:
        commit(local_actor(runtime, via="benchmark"), fill)
