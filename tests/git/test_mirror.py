import base64
import functools
import http.server
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codekeeper import limits
from codekeeper.git import Mirror
from codekeeper.refusal import Refusal


def refs(mirror):
    with mirror.open() as repository:
        return {ref.name: ref.commit for ref in repository.refs}


def read(mirror, path):
    with mirror.open() as repository:
        snapshot = repository.resolve()
        return snapshot.read(snapshot.entry(path))


def test_a_mirror_is_readable_only_once_its_first_sync_has_ended(origin, mirror):
    head = origin.commit({"a": "1", "b/c": "2", ".env": "secret"})
    seen = set()

    def look(_message):
        with pytest.raises(Refusal) as refusal:
            refs(mirror)
        seen.add((refusal.value.code, mirror.status().state))

    assert mirror.status().state == "pending"
    status = mirror.sync(origin.url, look)
    assert seen == {("sync_in_progress", "syncing")}
    assert (status.state, status.default_branch, status.head, status.total_files) == ("ok", "main", head, 2)
    assert Mirror(mirror.folder).status() == status


def test_a_mirror_follows_whatever_the_origin_does_to_its_refs(origin, mirror):
    first = origin.commit({"a": "1"})
    origin.commit({"a": "2"})
    for branch in ("gone", "a", "b/c"):
        origin.commit({"x": branch}, branch=branch)
    origin.tag("moved", annotated=True)
    origin.tag("dropped")
    mirror.sync(origin.url)

    origin.git("branch", "-D", "gone", "a", "b/c")
    origin.git("tag", "-d", "dropped")
    forced = origin.commit({"a": "3"}, parent=first)
    nested, flat = origin.commit({"x": "1"}, branch="a/b"), origin.commit({"x": "2"}, branch="b")
    origin.tag("moved", first)
    origin.git("symbolic-ref", "HEAD", "refs/heads/a/b")

    assert mirror.sync(origin.url).default_branch == "a/b"
    assert refs(mirror) == {"main": forced, "a/b": nested, "b": flat, "moved": first}


def test_a_detached_origin_keeps_its_default_branch(origin, mirror):
    first = origin.commit({"a": "1"})
    origin.commit({"a": "2"}, branch="trunk")
    origin.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    mirror.sync(origin.url)
    origin.git("update-ref", "--no-deref", "HEAD", first)
    assert mirror.sync(origin.url).default_branch == "trunk"


def test_an_empty_origin_syncs_and_says_that_it_is_empty(origin, mirror):
    assert mirror.sync(origin.url).state == "ok"
    with pytest.raises(Refusal, match="ref_not_mirrored: This repository is empty"):
        read(mirror, "a")
    origin.commit({"a": "1"})
    assert mirror.sync(origin.url).total_files == 1
    origin.git("update-ref", "-d", "refs/heads/main")
    assert mirror.sync(origin.url).head is None


def test_a_shallow_origin_is_mirrored_and_deepened_with_it(origin, mirror, tmp_path):
    for number in range(3):
        origin.commit({"a": str(number)})
    shallow = tmp_path / "shallow"
    origin.git("clone", "--depth=1", Path(origin.url).as_uri(), shallow)

    def depth():
        assert mirror.sync(str(shallow)).error is None
        with mirror.open() as repository:
            return len(repository.resolve().log(limit=9))

    assert (depth(), depth()) == (1, 1)
    origin.git("-C", shallow, "fetch", "--unshallow")
    assert depth() == 3


def test_a_failed_first_sync_says_why(mirror, tmp_path):
    assert "does not appear to be a git repository" in mirror.sync(str(tmp_path / "nothing")).error
    with pytest.raises(Refusal, match="repo_not_mirrored"):
        refs(mirror)


def test_a_fetch_that_fails_after_pruning_keeps_the_last_good_mirror(origin, mirror):
    origin.commit({"a": "1"})
    origin.commit({"a": "2"}, branch="side")
    good, before = mirror.sync(origin.url), refs(mirror)
    origin.git("branch", "-D", "side")
    origin.commit({"a": "lost"})
    blob = origin.git("rev-parse", "main:a")
    Path(origin.url, "objects", blob[:2], blob[2:]).unlink()

    status = mirror.sync(origin.url)
    assert (status.state, status.head, status.synced_at) == ("failed", good.head, good.synced_at)
    assert "fatal:" in status.error
    assert refs(mirror) == before


def test_a_killed_sync_leaves_a_readable_mirror_and_the_next_one_recovers(origin, mirror):
    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    origin.commit({"a": "2"})
    script = (
        "import os, pathlib, sys; from codekeeper.git import Mirror;"
        "assert not {'pygit2', 'filelock', 're2', 'rapidfuzz'} & set(sys.modules);"
        "Mirror(pathlib.Path(sys.argv[1])).sync(sys.argv[2], lambda _: os.kill(os.getpid(), 9))"
    )
    killed = subprocess.run([sys.executable, "-c", script, mirror.folder, origin.url], timeout=30)
    assert killed.returncode == -signal.SIGKILL
    assert (mirror.status().error, read(mirror, "a")) == ("The sync was interrupted.", b"1")

    origin.commit({"a": "3"})
    for stale in ("refs/heads/main.lock", "packed-refs.lock", "config.lock"):
        (mirror.folder / "git" / stale).touch()
    assert mirror.sync_if_due(origin.url, interval=3600).state == "ok"
    assert read(mirror, "a") == b"3"


def test_a_sync_is_skipped_while_another_runs_or_when_one_was_tried_lately(origin, mirror):
    origin.commit({"a": "1"})
    meanwhile = set()
    mirror.sync(origin.url, lambda _: meanwhile.add(Mirror(mirror.folder).sync_if_due(origin.url, interval=0)))
    assert meanwhile == {None}
    assert mirror.sync_if_due(origin.url, interval=3600) is None
    assert mirror.sync_if_due(origin.url, interval=0).state == "ok"


def test_reads_never_fail_during_syncs_and_garbage_collections(origin, mirror):
    origin.commit({f"d/{number}": f"file {number}" for number in range(120)})
    mirror.sync(origin.url)
    done = threading.Event()

    def keep_reading():
        rounds = 0
        while not done.wait(0.002):
            with mirror.open() as repository:
                snapshot = repository.resolve()
                assert all(snapshot.read(entry).startswith(b"file") for entry in snapshot.files())
                rounds += len(snapshot.log(limit=1))
        return rounds

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(keep_reading)
        try:
            for number, (old, new) in enumerate([("main", "trunk"), ("trunk", "main")] * 2):
                origin.commit({"d/0": f"file {number}!"}, branch=old)
                origin.git("branch", "-m", old, new)
                assert mirror.sync(origin.url).default_branch == new
                origin.git("-C", mirror.folder / "git", "gc", "--quiet", "--prune=now")
        finally:
            done.set()
        assert reader.result(timeout=30) > 0


def test_an_open_repository_outlives_its_packs_and_then_lets_go_of_them(origin, mirror):
    collect = functools.partial(origin.git, "-C", mirror.folder / "git", "gc", "--quiet", "--prune=now")
    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    collect()
    with mirror.open() as repository:
        snapshot = repository.resolve()
        entry = snapshot.entry("a")
        origin.commit({"a": "2"})
        mirror.sync(origin.url)
        collect()
        assert snapshot.read(entry) == b"1"
    if sys.platform == "linux":
        assert str(mirror.folder) not in Path("/proc/self/maps").read_text()


def test_a_removed_mirror_leaves_nothing_and_can_be_made_again(origin, mirror):
    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    mirror.remove()
    mirror.remove()
    assert not mirror.folder.exists()
    assert mirror.sync(origin.url).total_files == 1


def test_a_mirror_whose_objects_were_deleted_is_fetched_again(origin, mirror):
    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    shutil.rmtree(mirror.folder / "git")
    mirror.sync(origin.url)
    assert read(mirror, "a") == b"1"


def test_the_git_variables_of_a_calling_hook_are_ignored(origin, mirror, tmp_path, monkeypatch):
    origin.commit({"a": "1"})
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "elsewhere"))
    mirror.sync(origin.url)
    assert read(mirror, "a") == b"1"


def test_a_missing_git_program_is_named(origin, mirror, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "git program is not installed" in mirror.sync(origin.url).error


@pytest.fixture
def site(origin, monkeypatch):
    """The origin over HTTP, for dana with the password hunter2/@. Anything under /slow is never answered."""
    origin.commit({"a": "1"})
    origin.git("update-server-info")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    closing = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/slow"):
                closing.wait(30)
            elif self.headers["Authorization"] == "Basic " + base64.b64encode(b"dana:hunter2/@").decode():
                super().do_GET()
            else:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="git"')
                self.end_headers()

    handler = functools.partial(Handler, directory=Path(origin.url).parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        closing.set()
        server.shutdown()


def test_credentials_are_used_and_appear_nowhere(site, mirror, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file={tmp_path}/stored\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    messages = []
    assert mirror.sync(f"http://dana:hunter2%2F%40@{site}/origin", messages.append).state == "ok"
    failed = mirror.sync(f"http://dana:hunter2-wrong@{site}/origin", messages.append)
    assert "Authentication failed" in failed.error
    assert messages
    assert "hunter2" not in f"{messages} {failed}"
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_missing_password_fails_without_a_prompt(site, mirror):
    assert "terminal prompts disabled" in mirror.sync(f"http://{site}/origin").error


def test_an_origin_that_never_answers_times_out(site, mirror):
    assert "did not finish within 0.2 seconds" in mirror.sync(f"http://{site}/slow", timeout=0.2).error


def test_a_hostile_url_is_refused_before_anything_is_made(mirror):
    with pytest.raises(Refusal, match="invalid_url"):
        mirror.sync("ext::true")
    assert not mirror.folder.exists()


def test_a_commit_with_too_many_files_fails_the_sync_and_is_not_published(origin, mirror, monkeypatch):
    good = origin.commit({"a": "1"})
    mirror.sync(origin.url)
    origin.commit({f"many/{number}": "" for number in range(10)})
    monkeypatch.setattr(limits, "TREE_ENTRIES", 10)
    assert "too many to list" in mirror.sync(origin.url).error
    assert refs(mirror) == {"main": good}


def test_a_git_that_is_too_old_is_named(origin, mirror, tmp_path, monkeypatch):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.30.2\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert mirror.sync(origin.url).error == "Mirrors need git 2.33 or later, and this is 2.30."


def test_a_partial_clone_and_a_sha256_origin_say_why_they_fail(origin, mirror, tmp_path):
    origin.commit({"a": "1"})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "--bare", "--filter=blob:none", Path(origin.url).as_uri(), tmp_path / "partial")
    origin.git("init", "--object-format=sha256", tmp_path / "new")
    origin.git(
        "-C", tmp_path / "new", "-c", "user.name=D", "-c", "user.email=d@example.com", "commit", "--allow-empty", "-m."
    )
    shutil.rmtree(origin.url)
    assert "partial clone" in mirror.sync(str(tmp_path / "partial")).error
    assert "SHA-256" in mirror.sync(str(tmp_path / "new")).error


def test_an_object_that_cannot_be_read_fails_the_sync(origin, mirror):
    origin.commit({"a/b": "1"})
    mirror.sync(origin.url)
    tree = origin.git("rev-parse", "main:a")
    damaged = mirror.folder / "git" / "objects" / tree[:2] / tree[2:]
    damaged.unlink()
    damaged.write_bytes(b"x\x01damaged")
    # Other patterns, so that the files are listed again.
    status = Mirror(mirror.folder, ["*.other"]).sync(origin.url)
    assert (status.state, "damaged or missing" in status.error) == ("failed", True)


def test_a_mirror_is_removed_where_read_only_files_cannot_be_deleted(origin, mirror, monkeypatch):
    def unlink(path, *, dir_fd=None, real=os.unlink):
        if not os.stat(path, dir_fd=dir_fd).st_mode & 0o200:
            raise PermissionError(path)
        real(path, dir_fd=dir_fd)

    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    monkeypatch.setattr(os, "unlink", unlink)
    mirror.remove()
    assert not mirror.folder.exists()


def test_a_sync_records_the_paths_that_each_commit_changed(origin, mirror):
    origin.commit({"a": "1"})
    mirror.sync(origin.url)
    (graph,) = mirror.folder.glob("git/objects/info/commit-graphs/*.graph")
    assert b"BDAT" in graph.read_bytes()
