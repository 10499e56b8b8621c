import os
import select
import shutil
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from codekeeper.core.actors import local_actor
from codekeeper.core.runtime import Runtime
from codekeeper.tools.framework.dispatch import dispatch
from codekeeper.tools.registry import find_tool
from tests.commands import CommandLine
from tests.servers import WAIT_SECONDS

pytestmark = pytest.mark.database("sqlite")


def poll(runtime):
    """How many syncs were due."""
    syncs = runtime.mirror_sync.poll()
    runtime.drop_unused_indexes()
    for sync in syncs:
        sync.join(WAIT_SECONDS)
    return len(syncs)


def test_a_missing_mirror_is_made_and_then_left_alone_for_the_interval(mirrors, runtime, agent):
    mirrors.add({"a": "text", "b": ""})
    shutil.rmtree(runtime.settings.home / "mirrors")
    assert agent.call("get_repo_file", repo="r", path="a")["error"] == "sync_in_progress"
    assert [poll(runtime), poll(runtime)] == [1, 0]
    assert agent.ok("get_repo_file", repo="r", path="a")["content"] == "text"
    mirrors.admin.change("r", hide=["b"])
    assert poll(runtime) == 1
    assert agent.ok("list_repos")["repos"][0]["total_files"] == 1


def corpus_of(settings):
    return b"".join(path.read_bytes() for path in settings.home.glob("search/repos/*/corpus"))


def test_an_add_and_a_sync_leave_the_search_nothing_to_load_but_no_secret(mirrors, settings):
    mirrors.add({"a": "first text", ".env": "a password"})
    assert b"first text" in corpus_of(settings) and b"password" not in corpus_of(settings)
    mirrors.origin().commit({"a": "second text"})
    mirrors.admin.sync("r")
    assert b"second text" in corpus_of(settings)


def test_a_background_sync_loads_the_search_only_in_a_server_that_has_searched(mirrors, settings):
    mirrors.add({"a": "first text"})
    with closing(Runtime(settings.model_copy(update={"sync_interval_seconds": 0.001}))) as eager:
        mirrors.origin().commit({"a": "second text"})
        assert poll(eager) and b"second text" not in corpus_of(settings)
        dispatch(local_actor(eager, via="test"), find_tool("search_repo"), {"repo": "r", "query": "text"})
        mirrors.origin().commit({"a": "third text"})
        assert poll(eager) and b"third text" in corpus_of(settings)


def test_a_repository_is_added_though_its_search_cannot_be_written(mirrors, settings, agent):
    (settings.home / "search").mkdir(exist_ok=True)
    (settings.home / "search" / "repos").write_text("in the way")
    mirrors.add({"a": "text"})
    assert agent.ok("get_repo_file", repo="r", path="a")["content"] == "text"


def test_a_mirror_follows_its_origin_once_the_interval_is_over(mirrors, settings, agent):
    mirrors.add({"a": "old"})
    mirrors.origin().commit({"a": "new"})
    with closing(Runtime(settings.model_copy(update={"sync_interval_seconds": 0.001}))) as eager:
        poll(eager)
    assert agent.ok("get_repo_file", repo="r", path="a")["content"] == "new"


def test_the_caches_of_a_repository_that_was_removed_elsewhere_are_deleted(mirrors, runtime, agent, tmp_path):
    home = runtime.settings.home
    mirrors.add({"a": "kept"}, "kept")
    (kept,) = (home / "mirrors").iterdir()
    mirrors.add({"a": "text"})
    agent.ok("search_repo", repo="r", query="text")
    elsewhere = {"home": tmp_path / "elsewhere", "database_url": str(runtime.store.engine.url)}
    with closing(Runtime(runtime.settings.model_copy(update=elsewhere))) as other:
        CommandLine(other.settings).ok("repo", "remove", "r")
    poll(runtime)
    assert len(list((home / "mirrors").iterdir())) == 2, "a new folder may be that of an add that is under way"
    for folder in (home / "mirrors").iterdir():
        os.utime(folder, (0, 0))
    poll(runtime)
    assert [folder.name for caches in ("mirrors", "search/repos") for folder in (home / caches).iterdir()] == [
        kept.name
    ] * 2


def test_git_ends_when_its_parent_is_killed(tmp_path):
    sync = "import sys, pathlib; from codekeeper.git import Mirror; Mirror(pathlib.Path(sys.argv[1])).sync(sys.argv[2])"
    with socket.create_server(("127.0.0.1", 0)) as silent_origin:
        silent_origin.settimeout(WAIT_SECONDS)
        url = f"git://127.0.0.1:{silent_origin.getsockname()[1]}/r"
        with subprocess.Popen([sys.executable, "-c", sync, tmp_path, url]) as parent:
            try:
                git, _ = silent_origin.accept()
                assert select.select([git], [], [], WAIT_SECONDS)[0]
            finally:
                parent.kill()
        with git:
            git.settimeout(WAIT_SECONDS)
            assert b"git-upload-pack" in b"".join(iter(lambda: git.recv(4096), b""))
