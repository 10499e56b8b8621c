import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import func, select, update

from codekeeper import Keeper, Refusal
from codekeeper.store import schema
from codekeeper.store.engine import STORE_FILE

on_sqlite = pytest.mark.database("sqlite")


def noise(lines):
    generator = random.Random(lines)
    return "".join(f"line {n} {generator.randbytes(16).hex()}\n" for n in range(lines))


def frames(runtime):
    """Each version's keyframe and stored size."""
    versions = schema.versions.c
    with runtime.store.connect() as connection:
        return connection.execute(
            select(versions.keyframe, func.length(versions.frame)).order_by(versions.number)
        ).all()


def test_a_new_keyframe_starts_when_the_deltas_outweigh_the_last(agent, runtime):
    texts = [noise(200)]
    agent.save("a", texts[0])
    for n in range(60):
        agent.ok("edit_file", file_name="a", old_string=f"line {n} ", new_string=f"שורה {n * n} ")
        texts.append(texts[-1].replace(f"line {n} ", f"שורה {n * n} "))
    stored = frames(runtime)
    keyframes = {keyframe for keyframe, _ in stored}
    assert 1 < len(keyframes) < 6
    for keyframe in keyframes:
        assert sum(size for base, size in stored if base == keyframe) <= 2 * stored[keyframe - 1][1]
    runtime.store.contents.clear()
    assert [agent.text("a", version=number) for number in range(61, 0, -1)] == texts[::-1]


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
        connection.execute(update(schema.versions).values(frame=frame))
    runtime.store.contents.clear()
    assert agent.call("get_file", file_name="a")["error"] == "storage_unavailable"


def test_a_store_from_a_newer_release_is_refused_and_left_alone(runtime, settings):
    def stamp(revision):
        with runtime.store.transaction() as connection:
            connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{revision}'")

    stamp("9999")
    try:
        with pytest.raises(Refusal, match=r"store_too_new: .*9999.*Upgrade CodeKeeper"):
            Keeper(**settings.model_dump(exclude_unset=True))
    finally:
        stamp(schema.REVISION)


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
