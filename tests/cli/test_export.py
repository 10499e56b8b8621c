import pytest

from tests.commands import plant, tree

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_differing_file_is_overwritten_only_by_force_and_keeps_its_mode(cli, out):
    cli.put("run.sh", "new")
    cli.put("other", "x")
    (plant(out, {"run.sh": "old"}) / "run.sh").chmod(0o750)
    assert "--force" in cli.refused("export", out)
    assert tree(out) == {"run.sh": b"old", "other": b"x"}
    with (out / "run.sh").open() as opened_before:
        assert cli.ok("export", out, "--force") == b"1 updated, 1 unchanged.\n"
        assert opened_before.read() == "old"
    assert tree(out) == {"run.sh": b"new", "other": b"x"}
    assert (out / "run.sh").stat().st_mode & 0o777 == 0o750


def test_a_prefix_exports_that_folder_without_the_trash(cli, out):
    for name in ("app/a", "app/gone", "apple/b"):
        cli.put(name, "x")
    cli.ok("rm", "app/gone")
    cli.ok("export", out, "--prefix", "app")
    assert tree(out) == {"a": b"x"}


def test_nothing_is_written_through_a_link(cli, out, tmp_path):
    outside = plant(tmp_path / "outside", {"file": "theirs", "hard": "theirs"})
    out.mkdir()
    for name, target in {"folder": outside, "file": outside / "file", "dangling": outside / "new"}.items():
        (out / name).symlink_to(target)
    (out / "hard").hardlink_to(outside / "hard")
    for name in ("folder/a", "file", "dangling", "hard"):
        cli.put(name, "ours")
    result = cli.run("export", out, "--force")
    assert (result.exit_code, result.stdout) == (1, "1 updated, 3 failed.\n")
    assert tree(outside) == {"file": b"theirs", "hard": b"theirs"}


@pytest.mark.parametrize("name", [".git/config", "a/.GIT/hooks/x", "a/.git", ".git./x", ".g\u200cit/x", "GIT~1/x"])
def test_nothing_is_written_into_git(cli, out, name):
    cli.put(name, "x")
    cli.put(".gitignore", "x")
    assert ".git." in cli.refused("export", out, "--force")
    assert [path.name for path in out.iterdir()] == [".gitignore"]


def test_nothing_is_written_over_the_store(cli, settings):
    cli.put(f"{settings.home.name}/store.sqlite", "x")
    assert "own data" in cli.refused("export", settings.home.parent, "--force")
    assert "own data" in cli.refused("export", settings.home)


def test_two_names_never_land_on_one_file(cli, out):
    cli.put("README", "upper")
    cli.put("readme", "lower")
    plant(out, {"README": "upper"})
    # Where the disk does not do so itself, a hard link makes the two names one file.
    if not (out / "readme").exists():
        (out / "readme").hardlink_to(out / "README")
    assert "the same file as README" in cli.refused("export", out, "--force")
    assert set(tree(out).values()) == {b"upper"}


def test_text_that_its_encoding_cannot_hold_leaves_the_file_on_disk_alone(cli, out):
    cli.ok("import", plant(out, {"a.txt": b"caf\xe9"}), "--encoding", "latin1")
    cli.put("a.txt", "café\nשלום")
    line = cli.refused("export", out, "--force")
    assert ("U+05E9 on line 2" in line, "codekeeper cat" in line) == (True, True)
    assert tree(out) == {"a.txt": b"caf\xe9"}


def test_an_empty_argument_is_not_taken_for_the_current_folder(cli, out, monkeypatch):
    cli.put("a.txt", "stored")
    monkeypatch.chdir(plant(out, {"a.txt": "mine"}))
    assert "(missing_folder)" in cli.refused("export", "", "--force")
    assert tree(out) == {"a.txt": b"mine"}


def test_a_name_that_the_disk_spells_decomposed_is_the_same_file(cli, out):
    files = {"cafe\u0301/me\u0301nu.md": b"old"}
    cli.ok("import", plant(out, files))
    assert cli.ok("export", out) == b"1 unchanged.\n"
    cli.put("caf\xe9/m\xe9nu.md", "new")
    cli.ok("export", out, "--force")
    assert tree(out) == dict.fromkeys(files, b"new")
