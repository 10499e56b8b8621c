import subprocess
import tracemalloc

import pytest

from codekeeper import limits
from codekeeper.git import Mirror
from codekeeper.refusal import Refusal
from tests.origins import Executable, Origin, Submodule, Symlink


def lines(word):
    return "".join(f"{word} {number}\n" for number in range(20))


FILES = {
    "app/[id]/p.ts": "id\n",
    "app/i/p.ts": "i\n",
    "app.md": "beside\n",
    "שלום.md": "שלום\n",
    "a b.txt": "space\n",
    "cafe\u0301.md": "decomposed\n",
    b"caf\xe9.txt": "latin\n",
    "-n": "option\n",
    "link": Symlink("conf/.env"),
    "folder-link": Symlink("app"),
    "vendor": Submodule(),
    "huge": bytes(limits.REPO_FILE_BYTES + 1),
    "picture": b"\0\1",
    "wide.txt": "a\nב\n".encode("utf-16"),
    "old.txt": lines("old"),
    "conf/app.ini": "1\n",
    "conf/plain": lines("becomes secret"),
    "conf/.env": "TOKEN=1\n",
    "conf/Server.PEM": lines("was secret"),
    "conf/credentials/a": "1\n",
    "vault/id_rsa": "key\n",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    origin, mirror = Origin(folder / "origin"), Mirror(folder / "mirror")
    origin.tag("start", origin.commit(FILES, "Start"))
    origin.commit({"app/[id]/p.ts": "id\nmore\n", b"caf\xe9.txt": None}, "Brackets")
    origin.commit({"app/i/p.ts": "j\n"}, b"Caf\xe9", author=b"Ren\xe9")
    origin.commit({"conf/.env": "TOKEN=2\n", "conf/credentials/a": "2\n", "conf/New.KEY": "k\n"}, "Secrets")
    renames = {"old.txt": None, "new.txt": lines("old") + "x\n"}
    renames |= {"conf/plain": None, "plain.key": FILES["conf/plain"]}
    renames |= {"conf/Server.PEM": None, "public.txt": FILES["conf/Server.PEM"] + "x\n"}
    origin.commit(renames, "Renames")
    others = {"huge": "small", "picture": b"\0\2", "wide.txt": "a\nג\n".encode("utf-16"), "vendor": Submodule("2" * 40)}
    origin.commit(others, "a" + "א" * 200_000)
    assert mirror.sync(origin.url).state == "ok"
    return mirror


@pytest.fixture
def repository(built):
    with built.open() as repository:
        yield repository


@pytest.fixture
def start(repository):
    return repository.resolve("start")


@pytest.fixture
def head(repository):
    return repository.resolve()


def paths(rows):
    return [row.path for row in rows]


def test_files_are_sorted_under_their_real_names_without_secrets(start):
    assert paths(start.files()) == [
        *("-n", "a b.txt", "app.md", "app/[id]/p.ts", "app/i/p.ts", r"caf\xe9.txt", "cafe\u0301.md", "conf/app.ini"),
        *("conf/plain", "folder-link", "huge", "link", "old.txt", "picture", "vendor", "wide.txt", "שלום.md"),
    ]


def test_a_path_chooses_whole_parts_literally(start):
    assert paths(start.files("./app/")) == ["app/[id]/p.ts", "app/i/p.ts"]
    assert paths(start.files("app/[id]")) == paths(start.files("app/[id]/p.ts")) == ["app/[id]/p.ts"]


def test_other_patterns_hide_other_files_of_the_same_commit(built, start):
    assert "conf/.env" not in paths(start.files())
    with Mirror(built.folder, ["*.ini", "plain", "*.pem"]).open() as repository:
        assert paths(repository.resolve("start").files("conf")) == ["conf/.env", "conf/credentials/a"]


@pytest.mark.parametrize(
    ("path", "kind", "content"),
    [
        ("/שלום.md", "file", "שלום\n"),
        (r"caf\xe9.txt", "file", "latin\n"),
        ("café.md", "file", "decomposed\n"),
        ("link", "symlink", "conf/.env"),
        ("vendor", "submodule", f"Subproject commit {'1' * 40}\n"),
    ],
)
def test_a_file_is_read_and_a_link_is_shown(start, path, kind, content):
    entry = start.entry(path)
    assert (entry.kind, start.read(entry), start.size(entry)) == (kind, content.encode(), len(content.encode()))


@pytest.mark.parametrize("path", ["conf/.env", "CONF/.ENV/", "conf/credentials/a", "none.pem", "../a", "app/../-n"])
def test_secret_and_climbing_paths_are_denied_by_every_route(start, head, path):
    for route in (head.entry, head.files, lambda path: head.log(path, limit=1), lambda path: head.changes(start, path)):
        with pytest.raises(Refusal, match="path_denied"):
            route(path)


@pytest.mark.parametrize("path", ["vault", "conf/env", "folder-link/i/p.ts", "*.md", ":(glob)**", "a\0", "\ud800"])
def test_a_missing_path_is_not_found_by_every_route_and_suggests_no_secret(start, head, path):
    for route in (head.entry, head.files, lambda path: head.log(path, limit=1), lambda path: head.changes(start, path)):
        with pytest.raises(Refusal, match=r"not_found: No") as refusal:
            route(path)
        assert not {"conf/.env", "vault", "vault/id_rsa"} & set(refusal.value.details["suggestions"])


@pytest.mark.parametrize(
    ("path", "first"), [("APP.md", ["app.md"]), ("app.ini", ["conf/app.ini"]), ("conf", ["conf/app.ini"])]
)
def test_a_miss_suggests_what_was_meant(start, path, first):
    with pytest.raises(Refusal, match="not_found") as refusal:
        start.entry(path)
    assert refusal.value.details["suggestions"][:1] == first


def test_a_huge_file_is_refused_without_being_loaded(start):
    entry = start.entry("huge")
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="too_large") as refusal:
            start.read(entry)
        assert tracemalloc.get_traced_memory()[1] < limits.MIB
    finally:
        tracemalloc.stop()
    assert refusal.value.details == {"size": limits.REPO_FILE_BYTES + 1, "max": limits.REPO_FILE_BYTES}


def test_a_log_resumes_where_it_stopped(head):
    whole = head.log(limit=99)
    assert [commit.parents for commit in whole] == [(commit.id,) for commit in whole[1:]] + [()]
    assert head.log(limit=4) + head.log(skip=4, limit=4) == whole
    assert head.log(skip=2**40, limit=1) == []


@pytest.mark.parametrize(
    ("path", "messages"),
    [("app/[id]/p.ts", ["Brackets", "Start"]), (r"caf\xe9.txt", ["Brackets", "Start"]), ("-n", ["Start"])],
)
def test_a_log_takes_its_path_literally(head, path, messages):
    assert [commit.message for commit in head.log(path, limit=9)] == messages


def test_a_folders_log_leaves_out_commits_that_changed_only_secrets(head):
    assert [commit.message for commit in head.log("conf", limit=9)] == ["Renames", "Start"]


def test_huge_and_badly_encoded_commits_become_bounded_text(head):
    huge, _, _, latin = head.log(limit=4)
    assert (huge.message, huge.truncated) == ("a" + "א" * (limits.COMMIT_FIELD_BYTES // 2 - 1), True)
    assert (latin.author, latin.message, latin.truncated) == ("Ren\ufffd", "Caf\ufffd", False)


def test_a_diff_counts_each_file_and_hides_renames_that_touch_a_secret(start, head):
    patches = {change: head.patch(change) for change in head.changes(start)}
    assert [(c.path, c.status, p.additions, p.deletions, p.omitted) for c, p in patches.items()] == [
        ("app/[id]/p.ts", "modified", 1, 0, None),
        ("app/i/p.ts", "modified", 1, 1, None),
        (r"caf\xe9.txt", "deleted", 0, 1, None),
        ("huge", "modified", 0, 0, "too_large"),
        ("new.txt", "renamed", 1, 0, None),
        ("picture", "modified", 0, 0, "binary"),
        ("vendor", "modified", 1, 1, None),
        ("wide.txt", "modified", 1, 1, None),
    ]


@pytest.mark.parametrize(
    ("path", "changed"),
    [("app/[id]", ["app/[id]/p.ts"]), ("old.txt", ["new.txt"]), ("public.txt", []), ("conf", []), ("app.md", [])],
)
def test_a_diff_under_a_path_still_knows_renames(start, head, path, changed):
    assert paths(head.changes(start, path)) == changed


def test_git_applies_the_patches_and_gets_the_second_commit(origin, mirror, tmp_path):
    before = {"a b": "a\nb", "ישן": lines("a"), "run": "x\n", "gone": "y\n", "kind": "z\n", "crlf": "\ufeffa\r\nb\r\n"}
    after = {"a b": "a\nc", "ישן": None, "חדש": lines("a") + "b\n", "run": Executable("x\n"), "gone": None}
    after |= {"kind": Symlink("run"), "crlf": "a\r\nc\r\n", "empty": "", 'q"\t\\\n': "@@ new\n"}
    base, checkout = origin.commit(before), tmp_path / "checkout"
    origin.git("clone", origin.url, checkout)
    origin.commit(after)
    mirror.sync(origin.url)
    with mirror.open() as repository:
        head = repository.resolve()
        diff = "".join(head.patch(change).text for change in head.changes(repository.resolve(base)))
    subprocess.run(["git", "-C", checkout, "apply", "--index"], input=diff.encode(), check=True, timeout=30)
    assert origin.git("-C", checkout, "write-tree") == origin.git("rev-parse", "main^{tree}")
    assert "rename to חדש\n" in diff
