import codecs
import json
import os
import subprocess

import pytest

from codekeeper import limits
from codekeeper.core.folders import BATCH_FILES
from tests.commands import plant, tree

pytestmark = pytest.mark.database("sqlite")

TEXT = "שלום\r\nworld\n"


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "disk"


def imported(cli, folder, *options, exit_code=0):
    """What was listed, by its path within the folder."""
    result = cli.run("import", folder, "--json", *options)
    assert result.exit_code == exit_code, result.output
    listed = json.loads(result.stdout)["listed"]
    return {row["path"].removeprefix(f"{folder}/"): f"{row['status']}: {row['reason']}" for row in listed}


@pytest.mark.database("sqlite", "postgresql")
def test_each_encoding_gives_the_same_text_and_comes_back_byte_for_byte(cli, disk, tmp_path):
    marked = {
        "bom.txt": codecs.BOM_UTF8 + TEXT.encode(),
        "le.txt": codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"),
        "תיקייה/be.txt": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        "legacy.txt": TEXT.encode("cp1255"),
    }
    files = marked | {"empty.txt": b"", "only-bom.txt": codecs.BOM_UTF8}
    assert cli.ok("import", plant(disk, files), "--encoding", "windows-1255") == b"6 added.\n"
    assert {cli.ok("cat", name) for name in marked} == {TEXT.encode()}
    cli.ok("put", "bom.txt", disk / "bom.txt")
    cli.ok("export", tmp_path / "out")
    assert tree(tmp_path / "out") == files


def test_an_undecodable_file_is_named_and_the_others_go_in(cli, disk):
    line = cli.refused("import", plant(disk, {"menu.txt": b"caf\xe9", "fine.txt": "x"}))
    assert all(word in line for word in ("menu.txt", "0xe9", "--encoding"))
    assert cli.names() == ["fine.txt"]


def test_a_file_is_read_again_in_the_encoding_that_it_was_imported_in(cli, disk, tmp_path):
    plant(disk, {"menu.txt": "שלום".encode("cp1255"), "new.txt": "עולם"})
    cli.ok("import", disk / "menu.txt", "--encoding", "windows-1255")
    assert cli.ok("import", disk) == b"1 added, 1 unchanged.\n"
    for saved in ("בוקר".encode("cp1255"), "ערב".encode()):
        assert cli.ok("import", plant(disk, {"menu.txt": saved})) == b"1 updated, 1 unchanged.\n"
        cli.ok("export", tmp_path / "out", "--force")
        assert tree(tmp_path / "out") == tree(disk)
    assert cli.ok("cat", "menu.txt") == "ערב".encode()


def test_a_file_that_would_not_come_back_is_not_stored(cli, disk):
    # Shift JIS has two codes for this sign, and writes the other.
    assert "other bytes" in cli.refused("import", plant(disk, {"a.txt": b"\x87\x90"}), "--encoding", "shift_jis")
    assert cli.names() == []


def test_what_does_not_belong_in_the_store_is_skipped_and_listed(cli, disk, tmp_path):
    names = [".git/config", ".env.local", "Credentials/a.txt", " padded.txt", "bell\x07.txt", "caf\udce9.txt", "ok.txt"]
    plant(disk, dict.fromkeys(names, "x") | {"a.png": b"\x89PNG\0", "big.txt": b"x" * (limits.FILE_BYTES + 1)})
    plant(disk, {"wide.txt": codecs.BOM_UTF32_LE + TEXT.encode("utf-32-le")})
    (disk / "link.txt").symlink_to(disk / "ok.txt")
    (disk / "loop").symlink_to(tmp_path)
    os.mkfifo(disk / "pipe")
    not_text = "skipped: A file name cannot hold a control character or bytes that are not text."
    assert imported(cli, disk) == {
        " padded.txt": "skipped: A file name cannot start or end with a space.",
        ".env.local": "skipped: its name suggests a secret; --include admits it",
        ".git/": "skipped: git's own data",
        "Credentials/": "skipped: its name suggests a secret; --include admits it",
        "a.png": "skipped: binary",
        r"bell\x07.txt": not_text,
        "big.txt": "skipped: larger than 10 MiB",
        r"caf\udce9.txt": not_text,
        "link.txt": "skipped: a symbolic link",
        "loop": "skipped: a symbolic link",
        "pipe": "skipped: not a regular file",
        "wide.txt": "skipped: binary",
    }
    assert cli.names() == ["ok.txt"]


def test_naming_a_secret_or_the_store_itself_does_not_import_it(cli, disk, settings):
    plant(disk, {".env": "x", ".git/config": "x"})
    (disk / "harmless.txt").symlink_to(".env")
    plant(settings.home, {"run-token": "x"})
    cli.ok("import", disk / ".env", disk / "harmless.txt", disk / ".git", settings.home, settings.home.parent)
    assert cli.names() == []


IGNORE_FILES = {
    ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top.txt\r\ndocs/*\r\n!docs/open\r\n[\r\n\\\r\n# a.py\r\n",
    "src/.gitignore": "!build/\n!b.log\n/only.txt\ngen/**\n!gen/*.py\n\\#hash\n",
    "src/all/.gitignore": "*\n!*/\n!*.py\n",
}
CANDIDATES = """a.py a.log keep.log top.txt build/a.py build/keep.log docs/a.md docs/open/a.md docs/open/a.log src/top.txt
src/b.log src/c.log src/build/a.py src/build/c.log src/only.txt src/x/only.txt src/x/build src/gen/a.py src/gen/a.c
src/gen/x/a.py src/#hash src/all/a.py src/all/a.c src/all/x/a.py src/all/x/a.c src/all/y.py/a.c""".split()  # noqa: SIM905


@pytest.mark.parametrize("within", ["", "src"])
def test_the_files_left_out_are_those_that_git_ignores(cli, disk, within):
    plant(disk, dict.fromkeys(CANDIDATES, "x") | IGNORE_FILES)
    subprocess.run(["git", "init", "-q", disk], check=True)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    expected = subprocess.check_output(listing, cwd=disk / within, text=True).splitlines()
    cli.ok("import", disk / within, "--include", ".gitignore")
    assert cli.names() == sorted(expected)


def test_an_ignored_folder_is_imported_when_it_is_named(cli, disk):
    plant(disk, {".git/HEAD": "x", ".gitignore": "*", "notes/a.md": "x"})
    cli.ok("import", disk / "notes", "--prefix", "old/")
    assert cli.names() == ["old/a.md"]


def test_of_two_files_with_one_name_neither_goes_in(cli, disk):
    plant(disk, {"one/e\u0301.md": "1", "two/\u00e9.md": "2", "two/b.md": "3"})
    result = cli.run("import", disk / "one", disk / "two", disk / "two" / "b.md")
    assert (result.exit_code, result.stderr.count("2 paths give the name \u00e9.md")) == (1, 2)
    assert cli.names() == ["b.md"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["missing"], "missing: No such file"), (["--encoding", "utf-9"], "WHATWG"), (["--prefix", "../x"], "or ..")],
)
def test_a_wrong_argument_imports_nothing(cli, disk, options, cause):
    assert cause in cli.refused("import", plant(disk, {"a.txt": "x"}), *options)
    assert cli.names() == []


def test_a_second_import_versions_only_what_changed_on_disk(cli, disk):
    cli.ok("import", plant(disk, {f"{number}.txt": "old" for number in range(BATCH_FILES + 2)}))
    plant(disk, {"1.txt": "new", "more.txt": "x", "2.txt": "\ufeffold"})
    assert cli.ok("import", disk) == f"1 added, 2 updated, {BATCH_FILES} unchanged.\n".encode()
    assert [file["file_name"] for file in cli.json("ls") if file["version"] > 1] == ["1.txt", "2.txt"]
    assert cli.ok("export", disk) == f"{BATCH_FILES + 3} unchanged.\n".encode()


@pytest.mark.database("sqlite", "postgresql")
def test_a_second_import_undoes_nothing_done_in_the_store_unless_forced(cli, disk):
    names = ["edited", "renamed", "trashed"]
    cli.ok("import", plant(disk, dict.fromkeys(names, "first")))
    cli.put("edited", "the agent's")
    cli.ok("mv", "renamed", "moved")
    cli.ok("rm", "trashed")
    before = cli.json("log")
    assert [reason.partition(" in the store")[0] for reason in imported(cli, disk).values()] == [
        "left: edited",
        "left: renamed to moved",
        "left: moved to the trash",
    ]
    plant(disk, dict.fromkeys(names, "second"))
    assert [reason[:7] for reason in imported(cli, disk, exit_code=1).values()] == ["failed:"] * 3
    assert cli.json("log") == before
    assert imported(cli, disk, "--force") == {}
    assert [cli.ok("cat", name) for name in (*names, "moved")] == [b"second"] * 3 + [b"first"]
    assert cli.ok("cat", "edited", "--version", 2) == b"the agent's"
    assert cli.ok("import", disk) == b"3 unchanged.\n"


def test_a_file_that_no_import_stored_is_kept_unless_its_text_is_the_same(cli, disk):
    cli.put("other", "the agent's")
    cli.put("same", "equal")
    assert "--force" in cli.refused("import", plant(disk, {"other": "from disk", "same": "equal"}))
    cli.run("import", plant(disk, {"same": "newer"}))
    assert (cli.ok("cat", "other"), cli.ok("cat", "same")) == (b"the agent's", b"newer")


def test_one_users_import_does_not_guard_anothers(cli, disk):
    cli.ok("user", "add", "dana")
    cli.ok("import", plant(disk, {"a.txt": "x"}))
    assert cli.ok("import", disk, "--user", "dana") == b"1 added.\n"


def test_a_checkout_is_imported_as_git_sees_it(cli, tmp_path):
    files = {".gitignore": "*.log\nbuild/\n", "kept.log": "x", "new.log": "x", "private.txt": "x", "a.txt": "x"}
    folder = plant(
        tmp_path / "checkout", files | {"build/tracked.txt": "x", "build/new.txt": "x", "sub/private.txt": "x"}
    )
    for step in ("init", "add --force kept.log build/tracked.txt"):
        subprocess.run(["git", *step.split()], cwd=folder, check=True, capture_output=True)
    plant(folder, {".git/info/exclude": "private.txt\n"})
    cli.ok("import", folder)
    assert cli.names() == ["a.txt", "build/tracked.txt", "kept.log"]
    cli.ok("import", folder / "sub", "--prefix", "sub")
    assert cli.names("sub") == []


def test_a_second_folder_does_not_replace_the_first_ones_file_but_the_first_may_move(cli, tmp_path):
    one, two = (plant(tmp_path / name, {"README.md": name}) for name in ("one", "two"))
    cli.ok("import", one)
    assert f"came from another folder, {one}" in cli.refused("import", two)
    assert cli.ok("cat", "README.md") == b"one"
    cli.ok("import", plant(one.rename(tmp_path / "moved"), {"README.md": "edited"}))
    assert cli.ok("cat", "README.md") == b"edited"


def test_import_and_export_take_turns_on_one_folder_without_force(cli, tmp_path):
    folder = plant(tmp_path / "vault", {"a.md": "a".encode("utf-16"), "b.md": "b"})
    cli.ok("import", folder)
    for name, text in (("a.md", "in the store"), ("new.md", "new")):
        cli.put(name, text)
    cli.ok("export", folder)
    assert (folder / "a.md").read_bytes() == "in the store".encode("utf-16")
    plant(folder, {"a.md": "on disk", "b.md": "on disk", "new.md": "on disk"})
    assert cli.run("export", folder).exit_code == 1
    assert set(tree(folder).values()) == {b"on disk"}
    assert cli.json("import", folder)["updated"] == 3
