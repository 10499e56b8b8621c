"""Each row of the table in docs/guides/folders.md, with the local store and through a server."""

import codecs
import os
import shutil
import unicodedata

import pytest

from codekeeper import limits
from tests.commands import plant
from tests.vaults import PICTURE, copy_of, held, synced

pytestmark = pytest.mark.database("sqlite")
PLAN = "one\ntwo\nthree\nfour\n"


@pytest.fixture
def plan(sync, vault):
    """A file that both sides have."""
    plant(vault, {"plan.md": PLAN})
    assert sync() == ["uploaded plan.md"]
    return vault / "plan.md"


@pytest.fixture
def dozen(sync, vault):
    plant(vault, {f"old/{number}.md": f"note {number}\n" for number in range(12)})
    sync()


def versions(agent, name):
    return agent.ok("get_file", file_name=name)["file"]["version"]


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_a_folder_goes_through_a_server_into_another_byte_for_byte(cli, vault, tmp_path, url, token, monkeypatch):
    monkeypatch.setattr(limits, "SYNC_BATCH_FILES", 4)
    files = {
        "תמונות/חתול.png": PICTURE,
        "large.bin": b"\0" + os.urandom(5 * 2**20),
        "crlf.md": b"one\r\ntwo\nthree\r",
        "bom.md": codecs.BOM_UTF8 + "שלום\r\n".encode(),
        "two boms.md": codecs.BOM_UTF8 * 2,
        "utf-16.txt": codecs.BOM_UTF16_BE + "שלום\r\n".encode("utf-16-be"),
        "utf-32.txt": "שלום".encode("utf-32"),
        "יומן/יום א׳ 100% #1?.md": "בוקר טוב".encode(),
        "empty.md": b"",
    }
    elsewhere, remote = tmp_path / "no store", ("--server", f"{url}/mcp?answers=brief", "--prefix", "כספת")
    client = {"token": token(), "home": elsewhere, "database_url": ""}
    assert len(synced(cli, plant(vault, files), *remote, **client)) == len(files)
    assert len(synced(cli, tmp_path / "second", "--force", *remote, **client)) == len(files)
    assert held(tmp_path / "second") == held(vault) == files
    assert cli.ok("cat", "כספת/utf-16.txt") == "שלום\r\n".encode()
    assert not elsewhere.exists()

    plant(vault, {"crlf.md": codecs.BOM_UTF8 + files["crlf.md"]})
    assert synced(cli, vault, *remote, **client) == ["uploaded crlf.md"]
    assert synced(cli, tmp_path / "second", *remote, **client) == ["downloaded crlf.md"]
    assert held(tmp_path / "second") == held(vault)
    assert synced(cli, vault) == []


def test_a_change_on_one_side_is_copied_and_keeps_the_mode(cli, vault, plan):
    plan.chmod(0o750)
    cli.put("plan.md", "new\n")
    cli.put("from/store.md", "s")
    plant(vault, {"from/disk.md": "d"})
    assert cli.ok("sync", "--once", vault).decode().splitlines() == [
        "downloaded: from/store.md",
        "downloaded: plan.md",
        "uploaded: from/disk.md",
        "1 uploaded, 2 downloaded.",
    ]
    assert held(vault) == {"plan.md": b"new\n", "from/store.md": b"s", "from/disk.md": b"d"}
    assert (cli.ok("cat", "from/disk.md"), plan.stat().st_mode & 0o777) == (b"d", 0o750)
    assert cli.ok("sync", "--once", vault) == b"Nothing to do.\n"


def test_a_change_that_keeps_the_size_and_the_time_is_seen(cli, sync, plan):
    assert sync() == []
    before = plan.stat()
    plan.write_text(PLAN.upper())
    os.utime(plan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sync() == ["uploaded plan.md"]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_changes_to_neighbouring_lines_are_merged(agent, sync, vault, encoding, line_end):
    text = PLAN.replace("\n", line_end)
    plant(vault, {"plan.md": text.encode(encoding)})
    sync()
    agent.ok("edit_file", file_name="plan.md", old_string="two", new_string="שתיים")
    plant(vault, {"plan.md": text.replace("three", "3").encode(encoding)})
    assert sync() == ["merged plan.md"]
    merged = text.replace("two", "שתיים").replace("three", "3")
    assert held(vault) == {"plan.md": merged.encode(encoding)}
    assert agent.ok("get_file", file_name="plan.md")["file"]["code"] == merged


def test_a_bom_that_a_tool_saved_survives_a_merge(agent, sync, vault):
    agent.ok("save_file", file_name="plan.md", code=f"\ufeff{PLAN}")
    sync()
    agent.ok("edit_file", file_name="plan.md", old_string="one", new_string="1")
    plant(vault, {"plan.md": f"\ufeff{PLAN}five\n"})
    assert sync() == ["merged plan.md"]
    assert held(vault) == {"plan.md": "\ufeff1\ntwo\nthree\nfour\nfive\n".encode()}


def test_overlapping_changes_leave_a_copy_on_both_sides(cli, sync, vault, plan):
    for number in ("", "-2"):
        cli.put("plan.md", f"store{number}\n")
        plan.write_text(f"disk{number}\n")
        copy = copy_of("plan.md", number)
        assert sync(exit_code=1) == [f"conflict plan.md -> {copy}", f"uploaded {copy}"]
        assert plan.read_bytes() == cli.ok("cat", "plan.md") == f"store{number}\n".encode()
        assert held(vault)[copy] == cli.ok("cat", copy) == f"disk{number}\n".encode()
    assert sync() == []


def test_an_attachment_is_never_merged_and_its_copy_has_a_name_that_fits(cli, sync, vault, tmp_path):
    name, other = "א" * 125 + ".png", tmp_path / "other"
    plant(vault, {name: PICTURE + b"\na\nb\nc\n"})
    sync()
    synced(cli, other, "--force")
    synced(cli, plant(other, {name: PICTURE + b"\nA\nb\nc\n"}))
    plant(vault, {name: PICTURE + b"\na\nb\nC\n"})
    sync(exit_code=1)
    assert held(vault) == {name: PICTURE + b"\nA\nb\nc\n", copy_of("א" * 115 + ".png"): PICTURE + b"\na\nb\nC\n"}


def test_a_folder_that_was_imported_earlier_joins_without_a_conflict(cli, sync, vault):
    hebrew = "שלום\n".encode("windows-1255")
    cli.ok("import", plant(vault, {"same.txt": hebrew, "older.md": "v1"}), "--encoding", "windows-1255")
    cli.put("older.md", "v2")
    assert sync() == ["downloaded older.md"]
    plant(vault, {"same.txt": hebrew * 2})
    assert sync() == ["uploaded same.txt"]
    assert cli.ok("cat", "same.txt") == "שלום\nשלום\n".encode()
    cli.put("same.txt", "🙂")
    assert "cannot hold U+1F642" in cli.refused("sync", "--once", vault)
    assert held(vault) == {"same.txt": hebrew * 2, "older.md": b"v2"}


def test_a_deletion_is_carried_over(cli, sync, vault, plan):
    plant(vault, {"a/b/c.md": "c"})
    sync()
    plan.unlink()
    cli.ok("rm", "a/b/c.md")
    assert sync() == ["deleted_on_disk a/b/c.md", "trashed plan.md"]
    assert (cli.names(), [*vault.iterdir()]) == ([], [vault / ".codekeeper"])
    cli.ok("restore", "plan.md")
    assert (sync(), held(vault)) == (["downloaded plan.md"], {"plan.md": PLAN.encode()})


def test_a_change_wins_over_a_deletion(cli, agent, sync, vault, plan):
    cli.ok("rm", "plan.md")
    plan.write_text("disk\n")
    assert (sync(), versions(agent, "plan.md")) == (["uploaded plan.md"], 2)
    plan.unlink()
    cli.put("plan.md", "store\n")
    assert (sync(), held(vault)) == (["downloaded plan.md"], {"plan.md": b"store\n"})


def test_a_file_that_was_trashed_and_purged_between_syncs_leaves_the_disk(cli, sync, plan):
    cli.ok("rm", "plan.md")
    cli.ok("purge", "plan.md", "--yes")
    assert sync() == ["deleted_on_disk plan.md"]


def test_a_rename_on_disk_keeps_history_and_notes_though_the_store_changed(cli, agent, sync, vault, plan):
    agent.ok("create_note", file_name="plan.md", content="Ask Dana")
    cli.put("plan.md", "newer\n")
    plan.rename(vault / "תוכנית.md")
    assert sync() == ["downloaded תוכנית.md", "renamed_in_store plan.md -> תוכנית.md"]
    assert (cli.names(), versions(agent, "תוכנית.md")) == (["תוכנית.md"], 2)
    assert "Ask Dana" in str(agent.ok("list_notes", file_name="תוכנית.md"))


def test_files_with_the_same_bytes_each_keep_their_own_history(agent, sync, vault):
    plant(vault, {"a.md": "", "b.md": ""})
    sync()
    (vault / "a.md").rename(vault / "z.md")
    (vault / "b.md").rename(vault / "y.md")
    assert sorted(sync()) == ["renamed_in_store a.md -> z.md", "renamed_in_store b.md -> y.md"]


def test_a_rename_in_the_store_moves_the_file_with_its_unsynced_edit(cli, agent, sync, vault, plan):
    agent.ok("rename_file", file_name="plan.md", new_name="done/plan.md")
    plan.write_text("edited\n")
    assert sync() == ["renamed_on_disk plan.md -> done/plan.md", "uploaded done/plan.md"]
    assert (held(vault), cli.names()) == ({"done/plan.md": b"edited\n"}, ["done/plan.md"])


def test_names_can_be_swapped_and_a_file_can_become_a_folder(cli, agent, sync, vault):
    plant(vault, {"a": "A", "b": "B", "c": "C"})
    sync()
    for old, new in ("at", "ba", "tb", ("c", "c/inner")):
        agent.ok("rename_file", file_name=old, new_name=new)
    sync()
    assert held(vault) == {"a": b"B", "b": b"A", "c/inner": b"C"}
    agent.ok("rename_file", file_name="c/inner", new_name="c")
    sync()
    assert held(vault) == {"a": b"B", "b": b"A", "c": b"C"}


def test_a_prefix_bounds_the_sync_and_is_remembered(cli, agent, sync, vault):
    cli.put("work/a.md", "a")
    cli.put("workshop/b.md", "b")
    assert sync("--prefix", "work") == ["downloaded a.md"]
    agent.ok("rename_file", file_name="work/a.md", new_name="a.md")
    plant(vault, {"c.md": "c"})
    assert sync() == ["deleted_on_disk a.md", "uploaded c.md"]
    assert sorted(cli.names()) == ["a.md", "work/c.md", "workshop/b.md"]
    assert "synced with the prefix work/" in cli.refused("sync", "--once", vault, "--prefix", "workshop")
    assert sync("--prefix", "workshop", "--force") == ["downloaded b.md", "uploaded c.md"]


def test_another_user_or_store_is_refused(cli, user, vault, plan):
    assert "another store or user" in cli.refused("sync", "--once", vault, "--user", user("dana").name)
    assert held(vault) == {"plan.md": PLAN.encode()}


def test_a_store_that_went_back_to_a_backup_takes_nothing_off_the_disk(cli, sync, vault, plan, settings, tmp_path):
    shutil.copytree(settings.home, tmp_path / "backup")
    plant(vault, {"plan.md": "later\n", "new.md": "new\n"})
    sync()
    for number in range(5):
        cli.ok("put", "busy.md", input=b"%d" % number, home=tmp_path / "backup")
    sync(home=tmp_path / "backup", exit_code=1)
    assert held(vault) == {
        "plan.md": PLAN.encode(),
        copy_of("plan.md"): b"later\n",
        "new.md": b"new\n",
        "busy.md": b"4",
    }


def test_a_missing_folder_is_refused(cli, vault, plan):
    shutil.rmtree(vault)
    assert "is not there" in cli.refused("sync", "--once", vault)
    assert (vault.exists(), cli.names()) == (False, ["plan.md"])
    assert synced(cli, vault, "--force") == ["downloaded plan.md"]


@pytest.mark.parametrize("side", ["disk", "the store"])
def test_the_loss_of_most_files_is_refused_until_forced(cli, sync, vault, dozen, side):
    for number in range(7):
        (vault / f"old/{number}.md").unlink() if side == "disk" else cli.ok("rm", f"old/{number}.md")
    assert f"7 of 12 files have vanished from {side}" in cli.refused("sync", "--once", vault)
    assert sorted([len(held(vault)), len(cli.names())]) == [5, 12]
    sync("--force")
    assert len(held(vault)) == len(cli.names()) == 5


def test_moving_most_files_or_losing_half_is_not_refused(agent, sync, vault, dozen):
    (vault / "old").rename(vault / "new")
    assert {line.split()[0] for line in sync()} == {"renamed_in_store"}
    agent.ok("rename_file", file_name="new/", new_name="newer/")
    assert {line.split()[0] for line in sync()} == {"renamed_on_disk"}
    for number in range(6):
        (vault / f"newer/{number}.md").unlink()
    assert len(sync()) == 6


def test_a_dry_run_lists_what_a_sync_then_does(cli, agent, sync, vault):
    plant(vault, dict.fromkeys(["merge.md", "up.md", "down.md"], PLAN) | {name: name for name in "wxyz"})
    assert len(sync("--dry-run")) == 7
    assert (cli.names(), (vault / ".codekeeper").exists()) == ([], False)
    sync()
    plant(vault, {"merge.md": f"zero\n{PLAN}", "up.md": "up", "y": "edited"})
    cli.put("merge.md", f"{PLAN}five\n")
    cli.put("down.md", "down")
    (vault / "w").rename(vault / "w2")
    (vault / "x").unlink()
    agent.ok("rename_file", file_name="y", new_name="y2")
    cli.ok("rm", "z")
    before = held(vault), cli.json("ls")
    planned = sync("--dry-run")
    assert (held(vault), cli.json("ls")) == before
    assert (planned, len(planned)) == (sync(), 8)


def test_what_belongs_to_one_side_stays_there(cli, sync, vault, tmp_path):
    local = [
        ".obsidian/app.json",
        ".trash/old.md",
        ".git/HEAD",
        ".a.md.swp",
        "a.md~",
        ".#a.md",
        "a.md.tmp",
        ".DS_Store",
    ]
    plant(vault, dict.fromkeys([*local, ".env", "build/out.md", "a.md", "4913/a"], "disk") | {".gitignore": "build/\n"})
    (vault / "link.md").symlink_to(plant(tmp_path, {"outside.md": "x"}) / "outside.md")
    os.mkfifo(vault / "pipe")
    with (vault / "film.mp4").open("wb") as film:
        film.truncate(25 * 2**20 + 1)
    skipped = [f"skipped {name}" for name in (".env", ".gitignore", "build", "film.mp4", "link.md", "pipe")]
    assert sync() == ["uploaded 4913/a", "uploaded a.md", *skipped]
    assert cli.ok("sync", "--once", vault) == b"Nothing to do, 6 skipped.\n"

    before = held(vault)
    stored = [".obsidian/plugins/x/main.js", ".Obsidian./y", ".codekeeper/lock", ".git/hooks/x", "id_rsa", "build/b"]
    for name in stored:
        cli.put(name, "store")
    assert set(sync()) == {*skipped, *(f"skipped {name}" for name in stored)}
    assert (held(vault), len(cli.names())) == (before, 8)


def test_a_file_that_becomes_ignored_or_a_link_is_not_taken_for_deleted(cli, sync, vault, plan):
    plant(vault, {"private/a.md": "a"})
    sync()
    plant(vault, {".gitignore": "private\n", "private/a.md": "secret"})
    plan.unlink()
    plan.symlink_to("elsewhere")
    sync()
    assert (cli.ok("cat", "private/a.md"), cli.ok("cat", "plan.md")) == (b"a", PLAN.encode())


def test_text_in_an_unknown_encoding_fails_alone(cli, vault):
    plant(vault, {"old.txt": "שלום".encode("windows-1255"), "new.txt": "new"})
    assert "failed: old.txt: Byte 0xf9 at offset 0" in cli.refused("sync", "--once", vault)
    assert cli.names() == ["new.txt"]


def test_a_decomposed_name_on_disk_is_the_same_file(cli, sync, vault):
    decomposed = unicodedata.normalize("NFD", "café/résumé.md")
    plant(vault, {decomposed: "disk"})
    assert sync() == ["uploaded café/résumé.md"]
    cli.put("café/résumé.md", "store")
    cli.put("café/new.md", "new")
    sync()
    assert held(vault) == {decomposed: b"store", unicodedata.normalize("NFD", "café/new.md"): b"new"}
    plant(vault, {"café/résumé.md": "twin"})
    assert "differ only in how" in cli.refused("sync", "--once", vault)
    assert cli.ok("cat", "café/résumé.md") == b"store"


def test_a_narrower_or_wider_token_deletes_nothing_and_misses_nothing(cli, sync, vault, url, token):
    cli.put("work/a.md", "a")
    cli.put("home/b.md", "b")
    assert sync("--server", url, token=token(prefix="work/")) == ["downloaded work/a.md"]
    assert sync("--server", url, token=token()) == ["downloaded home/b.md"]
    assert sync("--server", url, token=token(prefix="work/"), exit_code=1) == ["failed home/b.md"]
    assert held(vault) == {"work/a.md": b"a", "home/b.md": b"b"}


def test_a_shared_folder_is_synced_until_it_is_unshared(cli, sync, vault, url, token):
    cli.put("team/a.md", "a")
    dana = {"token": token("dana")}
    cli.ok("share", "team", "dana", "--write")
    plant(vault, {"b.md": "b"})
    assert sync("--server", url, "--prefix", "/shared/owner/team", **dana) == ["downloaded a.md", "uploaded b.md"]
    (vault / "b.md").rename(vault / "c.md")
    cli.ok("rm", "team/a.md")
    assert sync("--server", url, **dana) == ["deleted_on_disk a.md", "renamed_in_store b.md -> c.md"]
    cli.ok("unshare", "team", "dana")
    assert "No such folder is shared" in cli.refused("sync", "--once", vault, "--server", url, **dana)
    assert (held(vault), cli.names()) == ({"c.md": b"b"}, ["team/c.md"])
