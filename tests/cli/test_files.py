import json
import signal
import subprocess
from unittest.mock import ANY

import pytest
import typer

from codekeeper import limits
from codekeeper.cli.groups import QUICK_COMMANDS, program_for
from tests.servers import COMMAND, WAIT_SECONDS, environment

pytestmark = pytest.mark.database("sqlite")

AWKWARD = "\ufeffשלום\r\n\x1b[31m[bold]\x00\r😀 no line end"


@pytest.mark.parametrize("text", [AWKWARD, "", "long line " * 100_000], ids=["awkward", "empty", "over any budget"])
def test_cat_gives_back_the_bytes_that_put_was_given(cli, text):
    cli.put("a.txt", text)
    assert cli.ok("cat", "a.txt") == text.encode()
    assert cli.json("cat", "a.txt")["code"] == text


def test_put_reads_a_file_in_the_encoding_given(cli, tmp_path):
    source = tmp_path / "old.txt"
    source.write_bytes("שלום".encode("cp1255"))
    assert "--encoding" in cli.refused("put", "a.txt", source)
    cli.ok("put", "a.txt", source, "--encoding", "windows-1255", "--tag", "old", "--description", "A greeting")
    file = cli.json("cat", "a.txt")
    assert (file["code"], file["tags"], file["description"]) == ("שלום", ["old"], "A greeting")


def test_put_warns_when_it_breaks_a_data_file(cli):
    cli.put("a.toml", "a = 1\n")
    assert "invalid TOML at line 1" in cli.run("put", "a.toml", input="a =\n").stderr
    cli.put("a.toml", "a = 1\n")
    assert "invalid TOML at line 1" in cli.json("put", "a.toml", input="a =\n")["warning"]


def test_put_with_a_stale_hash_is_refused_or_merged(cli):
    read = cli.put("a.txt", "1\n2\n3\n4\n5\n")["content_sha256"]
    cli.put("a.txt", "one\n2\n3\n4\n5\n", "--expect", read)
    assert "(conflict)" in cli.refused("put", "a.txt", "--expect", read, input="1\n2\n3\n4\nfive\n")
    assert "(invalid_expected" in cli.refused("put", "a.txt", "--expect", "", input="x")
    assert "(not_found)" in cli.refused("put", "gone.txt", "--expect", read, input="x")
    assert cli.put("a.txt", "1\n2\n3\n4\nfive\n", "--expect", read, "--merge")["version"] == 3
    assert cli.ok("cat", "a.txt") == b"one\n2\n3\n4\nfive\n"


@pytest.mark.parametrize("size", [limits.FILE_BYTES + 1, 3 * limits.FILE_BYTES])
def test_put_refuses_too_much_text_and_states_the_limit(cli, size):
    assert str(limits.FILE_BYTES) in cli.refused("put", "a.txt", input=b"x" * size)
    assert cli.names() == []


@pytest.mark.database("sqlite", "postgresql")
def test_ls_lists_by_name_what_matches(cli):
    for name in ("b/z.py", "a.md", "b/A.md"):
        cli.put(name, "x", "--tag", name[0])
    assert cli.names() == ["a.md", "b/A.md", "b/z.py"]
    assert cli.names("b/") == cli.names("--tag", "b") == ["b/A.md", "b/z.py"]
    assert cli.names("--language", "python") == ["b/z.py"]


def test_stored_text_in_a_table_is_neither_markup_nor_a_terminal_command(cli):
    cli.put("[bold]x[/red]:smile:\u202egnp.exe", "x")
    for command in ("ls", "log"):
        assert cli.ok(command).decode().splitlines()[1].endswith("  [bold]x[/red]:smile:\\u202egnp.exe")
    cli.put("a", "x", "--description", "\x1b[2J\x9b2J")
    assert rb'"\u001b[2J\u009b2J"' in cli.ok("ls", "--json")


def test_log_diff_and_restore_lead_back_to_an_earlier_text(cli):
    cli.put("a.txt", "one\r\n")
    cli.put("a.txt", "שתיים\r\n")
    assert [(row["version"], row["via"]) for row in cli.json("log", "a.txt")] == [(2, "cli"), (1, "cli")]
    assert cli.ok("diff", "a.txt") == "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\r\n+שתיים\r\n".encode()
    assert cli.json("diff", "a.txt", "--to", 1)["diff"].endswith("@@ -0,0 +1 @@\n+one\r\n")
    cli.ok("restore", "a.txt", "--version", 1)
    assert cli.ok("diff", "a.txt", "--from", 1) == b""
    assert cli.ok("cat", "a.txt", "--version", 2) == "שתיים\r\n".encode()
    assert [row["kind"] for row in cli.json("log", "--limit", 2)] == ["restored", "edited"]
    assert "versions 1 to 3" in cli.refused("cat", "a.txt", "--version", 10**30)


def test_mv_rm_and_restore_never_take_a_name_in_use(cli):
    cli.put("a", "first")
    cli.put("b", "second")
    assert "(file_exists)" in cli.refused("mv", "a", "b")
    assert "(conflict)" in cli.refused("rm", "b", "--expect", "0" * 64)
    cli.ok("rm", "b")
    assert "`codekeeper restore`" in cli.refused("cat", "b")
    cli.ok("mv", "a", "b")
    assert (cli.names(), cli.names("--trashed")) == (["b"], ["b"])
    assert "(file_exists)" in cli.refused("restore", "b")
    cli.ok("restore", "b", "--as", "c")
    assert (cli.ok("cat", "b"), cli.ok("cat", "c")) == (b"first", b"second")


def test_call_prints_the_answer_and_exits_with_1_on_a_refusal(cli):
    arguments = json.dumps({"file_name": "a", "code": "שלום"})
    assert json.loads(cli.ok("call", "save_file", "-", input="\ufeff" + arguments))["created"]
    again = cli.run("call", "codekeeper_save_file", arguments)
    assert (again.exit_code, json.loads(again.stdout)["error"]) == (1, "file_exists")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("cat", "notes.m"), "Did you mean notes.md?"),
        (("cat", "caf\udce9"), "bytes that are not text"),
        (("mv", "notes.md", "caf\udce9"), "bytes that are not text"),
        (("put", "a", "--description", "caf\udce9"), "not UTF-8"),
        (("put", "a", "no\x1b[2J/such\udce9"), r"no\x1b[2J/such\udce9: No such file or directory."),
        (("put", "a", "."), "Is a directory"),
        (("token", "revoke", "caf\udce9"), "no such token"),
        (("call", "get_file", "{"), "not JSON"),
        (("call", "get_file", "[]"), "one JSON object"),
        (("call", "get_fil"), "Did you mean codekeeper_get_file?"),
        (("call", "get_file", '{"filename": "a"}'), "did you mean file_name?"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(cli, arguments, cause):
    cli.put("notes.md", "x")
    assert cause in cli.refused(*arguments)
    assert cli.names() == ["notes.md"]


def start(settings, *arguments):
    variables = environment(settings) | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUNBUFFERED": "1"}
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *arguments], env=variables, **pipes)


@pytest.mark.parametrize("ending", ["closed pipe", "interrupt"])
@pytest.mark.slow
def test_cat_writes_utf8_in_any_locale_and_ends_quietly_when_stopped(cli, settings, ending):
    cli.put("a.txt", "שלום\n" * 100_000)
    with start(settings, "cat", "a.txt") as process:
        assert process.stdout.readline() == "שלום\n".encode()
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.wait(WAIT_SECONDS) == (130 if ending == "interrupt" else 1)
        assert process.stderr.read() == b""


@pytest.mark.database("sqlite")
def test_replace_shows_a_dry_run_and_then_changes_every_file(cli):
    for name in ("a.md", "b.md", "c.py"):
        cli.put(name, "Fox foxes\n")
    command = ("replace", "fox", "hen", "-iw", "-g", "*.md")
    assert b"a.md:1:hen foxes" in cli.ok(*command, "--dry-run")
    assert "2 occurrences" in cli.refused(*command, "--expect-count", 3)
    assert cli.json(*command) == {"ok": True, "replacements": 2, "counts": {"a.md": 1, "b.md": 1}, "change_id": ANY}
    assert [cli.ok("cat", name) for name in ("b.md", "c.py")] == [b"hen foxes\n", b"Fox foxes\n"]


@pytest.mark.database("sqlite")
def test_ls_mv_rm_and_restore_take_folders(cli):
    for name in ("a/x", "a/b/y", "z"):
        cli.put(name, "-")
    assert cli.json("ls", "--depth", 1) == {"a/": 2, "z": 1}
    done = {"ok": True, "file_count": 2, "change_id": ANY}
    assert cli.json("mv", "a/", "c/") == done | {"links_updated": 0}
    assert cli.json("rm", "c/") == done
    assert cli.names() == ["z"]
    cli.ok("restore", "c/")
    assert cli.names("-g", "c/**") == ["c/b/y", "c/x"]


def test_each_quick_command_is_in_the_group_that_is_loaded_for_it():
    for command in QUICK_COMMANDS:
        assert command in typer.main.get_command(program_for(command)).commands
