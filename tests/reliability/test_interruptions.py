"""A command is killed while it works, and run again."""

import signal
import time
from collections import Counter

import pytest

from codekeeper.core.folders import BATCH_FILES
from codekeeper.jobs.mirrors import MIRRORS
from tests.backup_zips import entries, note, zipped
from tests.commands import plant
from tests.origins import Origin
from tests.processes import kill, start
from tests.servers import wait_until

pytestmark = pytest.mark.slow

FILES = 30


@pytest.fixture
def interrupt(settings, chance):
    """Kills the command a moment after it is seen to have begun. On a busy machine it may finish first."""
    ends, started = Counter(), []

    def interrupt(*arguments, begun, within, with_children=True):
        started.append(process := start(settings, *arguments))
        wait_until(lambda: not process.is_alive() or begun())
        time.sleep(chance.uniform(0, within))
        ends[kill(process, with_children=with_children)] += 1

    yield interrupt
    for process in started:
        kill(process)
    print(f"exit codes: {dict(ends)}")
    assert ends.keys() <= {0, -signal.SIGKILL}


def texts_of(prefix, chance, files=FILES):
    return {f"{prefix}/{number}.md": f"שלום\r\n{chance.randbytes(2_000).hex()}" for number in range(files)}


def stored(agent, prefix):
    rows = agent.rows("files", "list_files", prefix=f"{prefix}/")
    assert {row["version"] for row in rows} <= {1}
    items = [{"kind": "saved", "file_id": row["id"]} for row in rows]
    read = [
        item for at in range(0, len(items), 20) for item in agent.rows("items", "read_batch", items=items[at : at + 20])
    ]
    return {item["result"]["file"]["file_name"]: item["result"]["file"]["code"] for item in read}


def test_a_killed_folder_import_leaves_whole_files_and_the_next_brings_the_rest(
    interrupt, agent, cli, tmp_path, chance, times
):
    moment = times(0.05, 0.3)
    for number in range(times(1, 15)):
        texts = texts_of(prefix := f"round{number}", chance, files=BATCH_FILES * times(3, 8))
        folder = plant(tmp_path / prefix, texts)
        interrupt(
            "import", folder, begun=lambda p=prefix: agent.ok("list_files", prefix=f"{p}/")["total"], within=moment
        )
        print(f"{len(arrived := stored(agent, prefix))} of {len(texts)} had arrived")
        assert arrived.items() <= texts.items()
        cli.ok("check")
        cli.ok("import", folder)
        assert stored(agent, prefix) == texts


def test_a_killed_backup_import_is_completed_by_the_next_and_nothing_arrives_twice(
    interrupt, agent, cli, tmp_path, chance, times
):
    for number in range(times(1, 15)):
        texts = texts_of(prefix := f"round{number}", chance)
        notes = [note("twin", file_name=name) for name in texts for _ in range(2)]
        items = [{"collection_id": prefix, "file_name": name} for name in texts]
        files = {f"files/{name}": text for name, text in texts.items()}
        path = tmp_path / f"{prefix}.zip"
        path.write_bytes(zipped(entries(files, notes=notes, collections=[{"id": prefix, "name": prefix}], items=items)))
        interrupt("import", path, begun=lambda p=prefix: agent.ok("list_files", prefix=f"{p}/")["total"], within=0.2)
        assert stored(agent, prefix).items() <= texts.items()
        cli.ok("check")
        print(f"the second import brought {cli.json('import', path)['carried']}")
        assert stored(agent, prefix) == texts
        assert {agent.ok("list_notes", file_name=name)["count"] for name in texts} == {2}
        collections = agent.rows("collections", "list_collections")
        assert [each["items_count"] for each in collections] == [FILES] * (number + 1)


@pytest.mark.database("sqlite")
def test_a_killed_sync_leaves_one_whole_commit_readable_and_the_next_sync_mends_it(
    interrupt, agent, cli, settings, tmp_path, chance, times
):
    origin = Origin(tmp_path / "origin")
    commits = {origin.commit({"0.txt": "start"}): "start"}
    cli.ok("repo", "add", "project", origin.url)
    (status,) = (settings.home / MIRRORS).glob("*/status.json")

    def read():
        answer = agent.ok("get_repo_file", repo="project", path="0.txt")
        commit = answer["file"]["resolved_commit"]
        assert answer["content"] == commits[commit]
        return commit

    for number in range(times(2, 40)):
        # Git keeps a fetch of 100 objects or more as a pack, and unpacks a smaller one.
        files = {f"{name}.txt": chance.randbytes(2_000).hex() for name in range(chance.choice((30, 120)))}
        before, after = read(), origin.commit(files)
        commits[after] = files["0.txt"]
        origin.tag(f"v{number}")
        # Where only the command is killed, its git runs on beside the next sync.
        alone = number % 2
        interrupt("repo", "sync", begun=lambda: b"syncing" in status.read_bytes(), within=0.2, with_children=not alone)
        assert read() in (before, after)
        assert agent.ok("list_repos")["repos"][0]["sync_status"] in ("ok", "failed")
        cli.ok("repo", "sync")
        assert read() == after
        assert agent.ok("search_repo", repo="project", query=files["29.txt"][:40])["total"] == 1
