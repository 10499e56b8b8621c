"""Whatever a release stored opens whole in this one."""

import gzip
import json
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import func, select

from codekeeper.auth.passwords import sign_in_by_password
from codekeeper.core.actors import local_actor, token_actor
from codekeeper.core.runtime import Runtime
from codekeeper.server.stdio import local_server
from codekeeper.store.admin.checks import find_damage
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.database import REVISION, STORE_FILE
from tests.agents import connected
from tests.commands import CommandLine, tree
from tests.stores.sample import ON_DISK, PASSWORD

SAMPLES = sorted((Path(__file__).parents[1] / "stores").glob("[0-9]*"))

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def known_part(answer, expected):
    """A later release may add keys, and spell a cursor differently."""
    if isinstance(expected, dict) and isinstance(answer, dict):
        return {key: value if key == "cursor" else known_part(answer[key], value) for key, value in expected.items()}
    if isinstance(expected, list) and len(answer) == len(expected):
        return list(map(known_part, answer, expected))
    return answer


def rows_today(counts):
    """A sample's counts of rows, by the tables that hold them now."""
    today = Counter()
    for table, count in counts.items():
        today[{"note_versions": "versions", "arrivals": "backup_ids", "imports": "disk_copies"}.get(table, table)] += (
            count
        )
    # A file's encoding is now a column of each version.
    del today["encodings"]
    return today


def reads_today(reads):
    """A sample's reads. Where it read the feed with and without `all_kinds`, today's feed is the former."""
    with_all_kinds = [read for read in reads if read["arguments"].pop("all_kinds", None)]
    if not with_all_kinds:
        return reads
    return [read for read in reads if read["tool"] != "list_changes"] + with_all_kinds


def assert_whole(settings, sample, scratch):
    expected = json.loads(gzip.decompress((sample / "expected.json.gz").read_bytes()))
    with closing(Runtime(settings)) as runtime:
        assert list(find_damage(runtime.store)) == []
        with runtime.store.connect() as connection:
            for name, count in rows_today(expected["rows"]).items():
                assert connection.scalar(select(func.count()).select_from(TABLES[name])) == count
        assert [token_actor(runtime, secret).budget for secret in expected["secrets"]] == [9_000, 9_000]
        assert sign_in_by_password(runtime.store, "owner", PASSWORD, "127.0.0.1")
        with connected(local_server(local_actor(runtime, via="test"))) as agent:
            for read in reads_today(expected["reads"]):
                assert known_part(agent.send(read), read["answer"]) == read["answer"]
            assert agent.ok("append_file", file_name="מסמכים/plan.md", content="more")["file"]["version"] == 14
    CommandLine(settings).ok("export", scratch / "out")
    assert ON_DISK.items() <= tree(scratch / "out").items()


def test_todays_format_has_a_sample():
    assert SAMPLES[-1].name == REVISION, "run scripts/sample-store"


@each_sample
@pytest.mark.database("sqlite")
def test_its_store_opens(sample, settings, tmp_path):
    (settings.home / STORE_FILE).write_bytes(gzip.decompress((sample / f"{STORE_FILE}.gz").read_bytes()))
    assert_whole(settings, sample, tmp_path)


@each_sample
@pytest.mark.slow
def test_its_backup_restores(sample, settings, tmp_path):
    CommandLine(settings).ok("backup", "restore", "--keep-access", sample / "backup")
    assert_whole(settings, sample, tmp_path)


@pytest.mark.database("sqlite")
def test_a_change_of_format_0006_is_undone(settings):
    (settings.home / STORE_FILE).write_bytes(gzip.decompress((SAMPLES[0] / f"{STORE_FILE}.gz").read_bytes()))
    with closing(Runtime(settings)) as runtime, connected(local_server(local_actor(runtime, via="test"))) as agent:
        rows = agent.rows("changes", "list_changes", since="2000-01-01")
        first = {kind: next(row for row in rows if row["kind"] == kind) for kind in ("edited", "renamed", "deleted")}
        for row in first.values():
            assert agent.ok("undo_changes", change_id=row["change_id"])["undone"] == 1
        assert (agent.text("draft.md")[:30], agent.text("trashed.txt")) == (
            "line 0: שורה 0\r\nnew\r\nline 1: ש",
            "gone",
        )
        described = next(row for row in rows if row["kind"] == "described")
        assert agent.ok("undo_changes", change_id=described["change_id"])["undone"] == 1
        assert agent.ok("get_file", file_name="draft.md")["file"]["description"] == "תיאור\0"


def test_a_run_of_format_0007_is_undone_once(settings):
    CommandLine(settings).ok("backup", "restore", SAMPLES[1] / "backup")
    with closing(Runtime(settings)) as runtime, connected(local_server(local_actor(runtime, via="test"))) as agent:
        (run,) = (
            each["run"] for each in agent.ok("list_changes", by_run=True)["runs"] if each["author"]["via"] == "sample"
        )
        assert agent.ok("undo_changes", run=run)["undone"] >= 4
        assert agent.call("get_file", file_name="מסמכים/plan.md")["found"] is False
        assert "undone already" in agent.ok("undo_changes", run=run)["hint"]
        assert list(find_damage(runtime.store)) == []


def test_a_share_of_format_0007_shows_no_history_from_before_it(settings):
    CommandLine(settings).ok("backup", "restore", "--keep-access", SAMPLES[1] / "backup")
    with (
        closing(Runtime(settings)) as runtime,
        connected(local_server(local_actor(runtime, "dana", via="test"))) as dana,
    ):
        name = "/shared/owner/מסמכים/plan.md"
        assert [row["version"] for row in dana.ok("list_versions", file_name=name)["versions"]] == [13]
        assert dana.ok("list_notes", file_name=name)["notes"] == []
