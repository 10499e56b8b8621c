import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import func, select, update

from codekeeper import Keeper, Refusal
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.database import REVISION, STORE_FILE

on_sqlite = pytest.mark.database("sqlite")


def noise(lines):
    generator = random.Random(lines)
    return "".join(f"line {n} {generator.randbytes(16).hex()}\n" for n in range(lines))


def frames(runtime):
    """Each version's base and stored size."""
    versions = TABLES["versions"].c
    with runtime.store.connect() as connection:
        return connection.execute(select(versions.base, func.length(versions.frame)).order_by(versions.number)).all()


@pytest.mark.slow
def test_every_version_is_a_few_deltas_from_a_keyframe(agent, runtime):
    texts = [noise(200)]
    agent.save("a", texts[0])
    for n in range(60):
        agent.ok("edit_file", file_name="a", old_string=f"line {n} ", new_string=f"שורה {n * n} ")
        texts.append(texts[-1].replace(f"line {n} ", f"שורה {n * n} "))
    stored = frames(runtime)
    steps = {None: 0}
    for number, (base, _) in enumerate(stored, 1):
        steps[number] = steps[base] + 1
    assert max(steps.values()) <= 10
    assert sum(size for _, size in stored) < 3 * stored[0][1]
    runtime.store.contents.clear()
    assert [agent.text("a", version=number) for number in range(61, 0, -1)] == texts[::-1]


@on_sqlite
@pytest.mark.slow
def test_a_log_that_only_grows_is_stored_a_few_times_over_and_a_rewrite_ends_the_chain(agent, runtime):
    lines = noise(3_000).splitlines(keepends=True)
    agent.save("log", lines[0])
    for first in range(1, len(lines), 15):
        agent.ok("append_file", file_name="log", content="".join(lines[first : first + 15]))
    agent.save(
        "log", noise(3_001), expected_content_sha256=agent.ok("get_file", file_name="log")["file"]["content_sha256"]
    )
    *appends, (base, whole) = frames(runtime)
    assert base is None
    assert sum(size for _, size in appends) < 5 * whole
    runtime.store.contents.clear()
    assert agent.text("log", version=len(appends)) == "".join(lines)


@on_sqlite
def test_a_small_edit_of_a_large_file_is_a_small_delta(agent, runtime):
    agent.save("a", text := noise(200_000))
    agent.ok("edit_file", file_name="a", old_string="line 7 ", new_string="a longer line seven ")
    assert frames(runtime)[1][1] < 4_000
    runtime.store.contents.clear()
    assert agent.text("a", lines=[200_000, 200_001]) == text[text.index("line 199999") :]


@pytest.mark.parametrize("frame", [b"not zstd", bytes.fromhex("28b52ffd200109000078")], ids=["garbage", "another text"])
def test_a_damaged_version_is_never_served_and_never_looks_missing(agent, runtime, frame):
    agent.save("a", "text")
    with runtime.store.transaction() as connection:
        connection.execute(update(TABLES["versions"]).values(frame=frame))
    runtime.store.contents.clear()
    assert agent.call("get_file", file_name="a")["error"] == "storage_unavailable"


def test_a_store_from_a_newer_release_is_refused_and_left_alone(runtime, settings):
    def stamp(revision):
        with runtime.store.engine.connect() as connection:
            connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{revision}'")

    stamp("9999")
    try:
        with pytest.raises(Refusal, match=r"store_too_new: .*9999.*Upgrade CodeKeeper"):
            Keeper(**settings.model_dump(exclude_unset=True))
    finally:
        stamp(REVISION)


def test_the_first_use_makes_a_private_durable_store(tmp_path):
    with Keeper(tmp_path / "new" / "home") as keeper:
        assert keeper.call("save_file", file_name="a", code="x")["ok"]
        paths = [tmp_path / "new" / "home", *(tmp_path / "new" / "home").iterdir()]
        assert {path.stat().st_mode & 0o077 for path in paths} == {0}
    with closing(sqlite3.connect(tmp_path / "new" / "home" / STORE_FILE)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_file_that_is_no_store_is_named_as_the_cause(tmp_path):
    (tmp_path / STORE_FILE).write_text("something else entirely " * 100)
    with pytest.raises(Refusal, match="not a database"):
        Keeper(tmp_path)
