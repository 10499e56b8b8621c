import os
import resource
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from codekeeper.settings import Settings
from tests.commands import CommandLine
from tests.origins import Origin
from tests.postgres import Cluster
from tests.reliability.scribes import JOURNAL, Scribes


class Quota:
    """No file of the server's may grow past a size. It needs no privilege."""

    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self, server, room):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            yield
        finally:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


class Volume:
    """A small file system, which really fills."""

    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self, server, room):
        ballast = self.folder / "ballast"
        with ballast.open("wb") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.folder).free - room)
        try:
            yield
        finally:
            ballast.unlink()


@pytest.fixture
def volume():
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=192m", "tmpfs", folder]).returncode:
            pytest.skip("mounting a tmpfs needs root")
        yield Volume(Path(folder))
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def disk(request, tmp_path, times):
    return request.getfixturevalue("volume") if times(False, True) else Quota(tmp_path)


@pytest.fixture
def stores(disk, monkeypatch, times, request):
    """The settings of each store to try. A quota on the server does not reach PostgreSQL."""
    stores = [Settings(home=disk.folder / "home")]
    if isinstance(disk, Volume):
        monkeypatch.setattr(tempfile, "tempdir", str(disk.folder))
        cluster = Cluster()
        monkeypatch.undo()
        request.addfinalizer(cluster.remove)
        stores.append(Settings(home=disk.folder / "other", database_url=cluster.url()))
    return stores


@pytest.mark.slow
def test_writes_to_a_full_disk_are_refused_and_none_is_lost_or_half_made(disk, stores, serve, chance, times):
    for settings in stores:
        server, agent = serve(settings)
        scribes = Scribes(agent, chance)
        for _ in range(times(1, 10)):
            with disk.full(server, room=chance.randrange(300_000)):
                with scribes.writing():
                    pass
                assert agent.text(JOURNAL).startswith("start")
            assert {scribe.failure for scribe in scribes.each} == {"storage_unavailable"}
            scribes.settle()
            CommandLine(settings).ok("check")
        scribes.audit()
        server.kill()


def test_on_a_full_disk_reads_go_on_and_a_search_says_why_it_cannot(disk, serve, tmp_path):
    settings = Settings(home=disk.folder / "home")
    origin, text = Origin(tmp_path / "origin"), "needle\n" + "hay\n" * 50_000
    origin.commit({"a.txt": text})
    CommandLine(settings).ok("repo", "add", "project", origin.url)
    server, agent = serve(settings)
    agent.save("a.txt", text)
    with disk.full(server, 0):
        assert agent.ok("search_repo", repo="project", query="needle")["count"] == 1, "`repo add` filled the cache"
    server.kill()
    for cache in list(settings.home.rglob("corpus")):
        cache.unlink()
    server, agent = serve(settings)
    searches = [("search_code", {}), ("search_repo", {"repo": "project"})]
    # With a little room a part of the cache is written, and has to be mended later.
    for room in (0, 50_000, 50_000):
        with disk.full(server, room):
            assert agent.text("a.txt") == agent.ok("get_repo_file", repo="project", path="a.txt")["content"] == text
            assert agent.ok("get_file", file_name="a.txt", query="needle")["total"] == 1
            assert agent.ok("list_repos")["count"] == agent.ok("list_files")["total"] == 1
            for tool, more in searches:
                refusal = agent.call(tool, query="needle", **more)
                assert (refusal["error"], "search cache" in refusal["hint"]) == ("storage_unavailable", True)
            assert not list(settings.home.rglob("search/**/*.new"))
    assert [agent.ok(tool, query="needle", **more)["count"] for tool, more in searches] == [1, 1]


def test_on_a_full_disk_the_rate_limit_still_holds(disk, serve):
    server, agent = serve(Settings(home=disk.folder / "home", rate_limit_per_minute=3))
    with disk.full(server, 0):
        assert [agent.call("list_files").get("error") for _ in range(4)] == [None, None, None, "rate_limited"]
