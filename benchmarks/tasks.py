"""The calls and bytes that everyday tasks take, with CodeKeeper's brief answers and with a shell.

Both agents start out knowing the same, and each makes the cheapest calls that do the task. A call counts as the tool's
name, its arguments as JSON, and the text that comes back. A task may take 1.5 times the shell's bytes, plus 200.
"""

import ast
import re
import statistics
from functools import partial

from benchmarks import servers, workspace
from benchmarks.results import Result
from benchmarks.workspace import Keeper, Shell, compact

PACKAGE = "tests/interop/package.json"
PAGING = "src/codekeeper/answers/paging.py"
EDITS = [
    ("__version__ = '1.1'", "__version__ = '1.2'"),
    ("class _AttributeHolder(object):", "class _AttributeHolder:"),
    ("class HelpFormatter(object):", "class HelpFormatter:"),
    ("class _ActionsContainer(object):", "class _ActionsContainer:"),
]

CONVERSATION = (
    *("One section of a page", "The lines that mention a term", "One edit", "Add a line to a list", "Copy a page"),
    *("Move a section to another page", "Retag 30 pages", "Where is this function defined", "Who calls this function"),
    "What did this commit change",
)
# The least that a client can say of a shell.
SHELL_TOOL = {
    "name": "bash",
    "description": "Run a command.",
    "inputSchema": {"properties": {"command": {"type": "string"}}},
}

# A task in the files gets them by name, and changes them as it expects both sides to have done. One in the repository
# gets git. Each returns what both agents must have seen.
IN_FILES, IN_REPOSITORY = {}, {}


def task(tasks, work):
    return lambda function: tasks.setdefault(work, function)


def section(text, title):
    return re.search(rf"(?ms)^## {title}\n.*?(?=^## |\Z)", text)[0].strip()


def functions(text):
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def source_of(text, name):
    (node,) = (node for node in functions(text) if node.name == name)
    return "\n".join(text.split("\n")[node.lineno - 1 : node.end_lineno])


def holding(files, word):
    return [name for name, text in files.items() if re.search(rf"\b{word}\b", text)]


@task(IN_FILES, "One field of a JSON file")
def json_field(ours, shell, files):
    ours("get_file", file_name=PACKAGE, symbol="type")
    shell(f"jq .type {PACKAGE}")
    return ['"module"']


@task(IN_FILES, "One section of a page")
def one_section(ours, shell, files):
    ours("get_file", file_name="docs/search.md", section="search_repo")
    shell("sed -n '/^## search_repo/,/^## /p' docs/search.md")
    return [section(files["docs/search.md"], "search_repo")]


@task(IN_FILES, "Two sections of a 281-byte file")
def two_small_sections(ours, shell, files):
    """For both, the whole file costs less than asking for its parts."""
    assert len(files["todo.md"]) == 281
    ours("get_file", file_name="todo.md")
    shell("cat todo.md")
    return [section(files["todo.md"], title) for title in ("Today", "Later")]


@task(IN_FILES, "A section of each of two pages")
def two_sections(ours, shell, files):
    pages = ("docs/notes.md", "docs/outlines.md")
    ours("read_batch", items=[{"kind": "saved", "file_name": page, "section": "Limits"} for page in pages])
    shell("sed -sn '/^## Limits/,/^## /p' docs/{notes,outlines}.md")
    return [section(files[page], "Limits") for page in pages]


@task(IN_FILES, "One function")
def one_function(ours, shell, files):
    ours("get_file", file_name="lib/argparse.py", symbol="parse_known_args")
    shell("sed -n '/def parse_known_args/,/ def /p' lib/argparse.py")
    return [source_of(files["lib/argparse.py"], "parse_known_args")]


@task(IN_FILES, "The lines round a traceback")
def traceback_lines(ours, shell, files):
    ours("get_file", file_name="lib/asyncio/base_events.py", lines=[980, 1_020])
    shell("sed -n 980,1020p lib/asyncio/base_events.py")
    return ["\n".join(files["lib/asyncio/base_events.py"].split("\n")[979:1_020])]


@task(IN_FILES, "What a module defines, and where")
def outline(ours, shell, files):
    ours("get_file", file_name="lib/asyncio/tasks.py", outline=True)
    shell(r"rg -no '^ *(async )?(def|class) \w+' lib/asyncio/tasks.py")
    return [node.name for node in functions(files["lib/asyncio/tasks.py"])]


@task(IN_FILES, "The lines that mention a term")
def grep(ours, shell, files):
    ours("grep_files", query="webhook")
    shell("rg -in --heading webhook")
    return [line.strip() for text in files.values() for line in text.split("\n") if "webhook" in line.lower()]


@task(IN_FILES, "The files that mention a term")
def grep_names(ours, shell, files):
    ours("grep_files", query="postgres", output="files")
    shell("rg -il postgres")
    return [name for name, text in files.items() if "postgres" in text.lower()]


@task(IN_FILES, "List a folder of 393 names")
def list_names(ours, shell, files):
    ours("list_files", prefix="src/codekeeper/", names_only=True)
    shell("cd src/codekeeper;rg --files")
    return [name.removeprefix("src/codekeeper/") for name in files if name.startswith("src/codekeeper/")]


@task(IN_FILES, "Write a new page")
def new_page(ours, shell, files):
    files["docs/faq.md"] = text = section(files["docs/notes.md"], "Changing") + "\n"
    ours("save_file", file_name="docs/faq.md", code=text)
    shell(f"cat >docs/faq.md <<'E'\n{text}E")


@task(IN_FILES, "Add a line to a list")
def append(ours, shell, files):
    ours("append_file", file_name="todo.md", content="- Tagged the release\n")
    shell("echo '- Tagged the release' >>todo.md")
    files["todo.md"] += "- Tagged the release\n"


@task(IN_FILES, "One edit")
def one_edit(ours, shell, files):
    ours("edit_file", file_name="pyproject.toml", old_string='"0.1.0"', new_string='"0.2.0"')
    shell("""sed -i 's/"0.1.0"/"0.2.0"/' pyproject.toml""")
    files["pyproject.toml"] = files["pyproject.toml"].replace('"0.1.0"', '"0.2.0"')


@task(IN_FILES, "Set a field of a JSON file")
def set_field(ours, shell, files):
    ours("set_value", file_name=PACKAGE, key="private", value="false")
    shell(f"f={PACKAGE};jq .private=false $f >t&&mv t $f")
    files[PACKAGE] = files[PACKAGE].replace('"private": true', '"private": false')


@task(IN_FILES, "Four edits in a file")
def four_edits(ours, shell, files):
    edits = [{"old_string": old, "new_string": new} for old, new in EDITS]
    ours("multi_edit_file", file_name="lib/argparse.py", edits=edits)
    shell(f'sed -i "{";".join(f"s/{old}/{new}/" for old, new in EDITS)}" lib/argparse.py')
    for old, new in EDITS:
        files["lib/argparse.py"] = files["lib/argparse.py"].replace(old, new)


@task(IN_FILES, "See what changed in it")
def what_changed(ours, shell, files):
    ours("diff_file", file_name="lib/argparse.py")
    shell("git diff lib/argparse.py")
    return [f"-{old}\n+{new}" for old, new in EDITS]


@task(IN_FILES, "Undo them")
def undo(ours, shell, files):
    ours("restore_file", file_name="lib/argparse.py", version=1)
    shell("git restore lib/argparse.py")
    for old, new in EDITS:
        files["lib/argparse.py"] = files["lib/argparse.py"].replace(new, old)


@task(IN_FILES, "Read a function, then rewrite it")
def rewrite(ours, shell, files):
    name, old = "lib/asyncio/tasks.py", source_of(files["lib/asyncio/tasks.py"], "sleep")
    new = ast.unparse(ast.parse(old))
    read = ours("get_file", file_name=name, symbol="sleep")
    ours(
        "replace_part",
        file_name=name,
        symbol="sleep",
        content=new,
        expected_content_sha256=read["file"]["content_sha256"],
    )
    first = int(shell(rf"sed -n '/def sleep/=;/def sleep/,/^\w/p' {name}").split()[0])
    last = first + old.count("\n")
    shell(f"sed -i -e '{last}r /dev/stdin' -e {first},{last}d {name} <<'E'\n{new}\nE")
    files[name] = files[name].replace(old, new)
    return [old]


def change_term(ours, files, old, new):
    ours("replace_in_files", old_string=old, new_string=new, whole_word=True)
    changed = holding(files, old)
    files |= {name: re.sub(rf"\b{old}\b", new, files[name]) for name in changed}
    return changed


@task(IN_FILES, "Change a term in 57 files, and see which")
def replace_and_list(ours, shell, files):
    shell(r"f=$(rg -lw user_id);sed -i 's/\buser_id\b/owner_id/g' $f;echo $f")
    changed = change_term(ours, files, "user_id", "owner_id")
    assert len(changed) == 57
    return changed


@task(IN_FILES, "Change a term in 41 files, unseen")
def replace(ours, shell, files):
    shell(r"sed -i 's/\bJson\b/Answer/g' $(rg -lw Json)")
    assert len(change_term(ours, files, "Json", "Answer")) == 41


@task(IN_FILES, "Move a folder of 16 files")
def move_folder(ours, shell, files):
    old, new = "src/codekeeper/repos/", "src/codekeeper/git/"
    assert ours("rename_file", file_name=old, new_name=new)["file_count"] == 16
    shell("mv src/codekeeper/{repos,git}")
    files |= {name.replace(old, new): files.pop(name) for name in list(files) if name.startswith(old)}


@task(IN_FILES, "Copy a page")
def copy_page(ours, shell, files):
    ours("save_file", file_name="docs/draft.md", from_file="docs/search.md")
    shell("cp docs/{search,draft}.md")
    files["docs/draft.md"] = files["docs/search.md"]


@task(IN_FILES, "Move a section to another page")
def move_section(ours, shell, files):
    ours("append_file", file_name="vault/0.md", from_file="vault/Guide.md", from_section="Later", move=True)
    shell("cd vault;sed -n '/^## Later/,$p' Guide.md >>0.md;sed -i '/^## Later/,$d' Guide.md")
    files["vault/Guide.md"], heading, rest = files["vault/Guide.md"].partition("## Later")
    files["vault/0.md"] += heading + rest


@task(IN_FILES, "Merge two pages")
def merge_pages(ours, shell, files):
    ours("append_file", file_name="docs/faq.md", from_file="docs/draft.md", move=True)
    shell("cd docs;cat draft.md >>faq.md&&rm draft.md")
    files["docs/faq.md"] += files.pop("docs/draft.md")


@task(IN_FILES, "Rename a heading that 30 pages link to")
def rename_heading(ours, shell, files):
    ours("rename_file", file_name="vault/Guide.md", section="Setup", new_name="Install")
    shell(r"sed -i 's/^## Setup$/## Install/;s/Guide#Setup\]/Guide#Install]/g' vault/*")
    files |= {name: text.replace("Setup", "Install") for name, text in files.items() if name.startswith("vault/")}


@task(IN_FILES, "Retag 30 pages")
def retag(ours, shell, files):
    ours("set_value", file_pattern="vault/[0-9]*", key="tags", drop="draft", add="done")
    shell("sed -i '/^tags:/s/draft/done/' vault/*")
    files |= {name: text.replace("draft]", "done]") for name, text in files.items() if name.startswith("vault/")}


@task(IN_REPOSITORY, "Where is this function defined")
def definition(ours, shell, git):
    ours("find_symbol", repo="project", name="fitting_end")
    shell("rg -n 'def fitting_end'")
    return ["src/codekeeper/answers/budget.py", "44", "def fitting_end(text: str, start: int, end: int, room: int)"]


@task(IN_REPOSITORY, "Who calls this function")
def callers(ours, shell, git):
    ours("search_repo", repo="project", query="fitting_end(")
    shell("rg -nF --heading 'fitting_end('")
    return [line.strip() for line in git("grep -hF 'fitting_end('").splitlines() if not line.startswith("def ")]


@task(IN_REPOSITORY, "A function as it was in the last release")
def old_function(ours, shell, git):
    ours("get_repo_file", repo="project", path=PAGING, ref="v1", symbol="fill")
    shell(rf"git show v1:{PAGING}|sed -n '/^def fill/,/^\w/p'")
    return [source_of(git(f"show v1:{PAGING}"), "fill")]


@task(IN_REPOSITORY, "Where did this function come from")
def origin(ours, shell, git):
    ours("repo_log", repo="project", path=PAGING, symbol="fill", oneline=True)
    shell(f"git log -s --oneline -L:fill:{PAGING}")
    return ["e2d4fcd", "536634c", "Fit every read mode to the budget"]


@task(IN_REPOSITORY, "Which commit last changed these 20 lines")
def blame(ours, shell, git):
    ours("repo_blame", repo="project", path=PAGING, lines=[30, 49])
    shell(f"git blame -sL30,49 {PAGING}|cut -c-8|uniq -c")
    return re.findall(r"(?m)^([0-9a-f]{7})[0-9a-f]{33} ", git(f"blame --porcelain -L30,49 {PAGING}"))


@task(IN_REPOSITORY, "What did this commit change")
def one_commit(ours, shell, git):
    ours("repo_diff", repo="project", commit="f33fb38")
    shell("git diff f33fb38^!")
    return changed_lines(git("diff f33fb38^ f33fb38"))


@task(IN_REPOSITORY, "What is in this release")
def release(ours, shell, git):
    ours("repo_log", repo="project", base="v1..v2", oneline=True, limit=99)
    shell("git log --oneline v1..v2")
    return git("log --format=%h%n%s v1..v2").splitlines()


@task(IN_REPOSITORY, "Review a branch")
def review(ours, shell, git):
    ours("repo_diff", repo="project", base="main...fixes")
    shell("git diff ...fixes")
    assert "follow.py" not in ours.seen + shell.seen, "main's own changes are no part of the branch"
    return changed_lines(git(f"diff {workspace.BRANCH_START} fixes"))


def changed_lines(patch):
    return re.findall(r"(?m)^[-+](?![-+]{2} ).*", patch)


def run(scratch):
    files = workspace.prepare(scratch)
    costs = {}
    with servers.codekeeper(scratch / "home", answers="brief") as server:
        for work, do in (IN_FILES | IN_REPOSITORY).items():
            ours, shell = Keeper(server), Shell(scratch / ("files" if work in IN_FILES else "repo"))
            before = dict(files)
            facts = do(ours, shell, files if work in IN_FILES else partial(git_in, shell.folder))
            assert facts or files != before, f"{work}: nothing was checked"
            for side in (ours, shell):
                assert not [fact for fact in facts or () if fact not in side.seen], (work, side.seen)
                assert files == before or side.files() == files, (work, side)
            costs[work] = ours, shell
            yield Result(work, ours.bytes, "shell", shell.bytes, "B", at_most=1.5 + 200 / shell.bytes)
        yield from summary(costs.values())
        yield from tool_lists(scratch, server)
        yield from conversation(scratch, costs)


def git_in(folder, arguments):
    return workspace.bash(folder, f"git {arguments}")


def summary(costs):
    ours, shell = max(costs, key=lambda pair: pair[0].calls - pair[1].calls)
    yield Result("Calls, where CodeKeeper does worst", ours.calls, "shell", shell.calls, "call", at_most=1)
    ratio = statistics.median(ours.bytes / shell.bytes for ours, shell in costs)
    yield Result("The median task, in the shell's bytes", ratio, "shell", 1, "×", at_most=1)
    ours, shell = (sum(side.bytes for side in sides) for sides in zip(*costs, strict=True))
    yield Result(f"All {len(costs)} tasks", ours, "shell", shell, "B")


def tool_lists(scratch, server):
    """What a session pays once, before any task."""

    def size(connection):
        return len(compact(connection.request("tools/list", {})).encode())

    with servers.filesystem(scratch) as theirs, servers.codekeeper(scratch / "home", "--toolsets", "files") as some:
        yield Result("`tools/list`", size(server), "filesystem server", size(theirs), "B")
        yield Result("`tools/list`, files toolset", size(some), "filesystem server", size(theirs), "B")


def conversation(scratch, costs):
    """Add up ten tasks with the list of tools that each side was shown first."""
    ours, shell = (sum(costs[work][side].bytes for work in CONVERSATION) for side in (0, 1))
    for words, options in (("short list", ["--toolsets", "auto"]), ("every tool", [])):
        with servers.codekeeper(scratch / "home", *options) as server:
            listed = len(compact(server.request("tools/list", {})).encode())
        yield Result(
            f"Ten tasks and the tool list: {words}", ours + listed, "shell", shell + len(compact(SHELL_TOOL)), "B"
        )
