import pytest

from codekeeper import limits
from codekeeper.core.actors import local_actor
from codekeeper.core.backup_import import import_backup
from codekeeper.refusal import Refusal
from tests.backup_zips import DESCRIPTION, ON_BOARD, TEXTS, TYPICAL, entries, file, note, zipped

sqlite_only = pytest.mark.database("sqlite")

EVERYTHING = {"files": 4, "notes": 4, "collections": 1, "collection items": 2}


@pytest.fixture
def move_in(runtime, user, tmp_path):
    def move_in(entries, name="owner"):
        path = tmp_path / "backup.zip"
        path.write_bytes(zipped(entries))
        return import_backup(local_actor(runtime, user(name).name, via="import"), path)

    return move_in


def picked(rows, *keys):
    return [tuple(row.get(key) for key in keys) for row in rows]


def test_everything_arrives_with_its_dates_and_in_order(move_in, agent):
    report = move_in(TYPICAL)
    assert (report.carried, report.left) == (EVERYTHING | {"boards": 1}, [])
    assert [left.what for left in report.unsupported[:2]] == ["bookmarks (1)", "preferences (1)"]

    for name, text in TEXTS.items():
        assert agent.text(name.partition("/")[2]) == text
    listed = agent.rows("files", "list_files")
    assert [row["file_name"] for row in listed] == ["deploy.py", "big.log", "מסמכים/מסירה.md", "empty"]
    meta = agent.ok("get_file", file_name="deploy.py")["file"]
    assert picked([meta], "language", "description", "tags", "created_at", "updated_at") == [
        ("python", DESCRIPTION, ["ops", "שחרור"], "2024-03-01T10:00:00.123+00:00", "2024-03-08T10:00:00.123+00:00")
    ]
    on_file = agent.rows("notes", "list_notes", file_name="deploy.py")
    assert picked(on_file, "content", "line_start", "color_id", "anchor_text", "updated_at") == [
        ("Check stage", 3, "blue", "def deploy", "2024-03-09T10:00:00.123+00:00")
    ]
    _, board = agent.rows("boards", "list_boards")
    assert board["name"] == "לוח עבודה"
    on_board = agent.rows("notes", "list_board_notes", board_id=board["id"])
    assert picked(on_board, "content", "title", "mode", "is_minimized") == [
        ("Rotate the key", "todo", "screen", True),
        *[("twin", None, "surface", False)] * 2,
    ]
    (collection,) = agent.rows("collections", "list_collections")
    assert picked([collection], "name", "description", "folders", "updated_at") == [
        ("Release", "Kit", ["scripts"], "2024-03-07T10:00:00.123+00:00")
    ]
    items = agent.rows("items", "get_collection_items", collection_id=collection["id"])
    assert picked(items, "file_name", "folder", "note") == [("deploy.py", "scripts", "first"), ("big.log", "", "")]


def test_a_second_run_doubles_and_undoes_nothing_whatever_was_changed(move_in, agent):
    move_in(TYPICAL)
    collection = {"collection_id": agent.ok("list_collections")["collections"][0]["id"]}
    todo, twin, _ = agent.rows("notes", "list_board_notes", board_id=agent.ok("list_boards")["boards"][1]["id"])
    agent.ok("remove_from_collection", **collection, file_name="big.log")
    agent.ok("append_file", file_name="deploy.py", content="more")
    agent.ok("rename_file", file_name="deploy.py", new_name="ship.py")
    agent.ok("delete_file", file_name="big.log")
    agent.ok(
        "update_note", note_id=todo["id"], content="done", title="", expected_content_sha256=todo["content_sha256"]
    )
    agent.ok("delete_note", note_id=twin["id"])
    cursor = agent.ok("list_changes")["cursor"]

    report = move_in(TYPICAL)
    assert (report.carried, report.already_here, report.left) == ({}, EVERYTHING, [])
    assert agent.ok("list_changes", cursor=cursor)["changes"] == []
    assert agent.ok("get_collection", **collection)["collection"]["items_count"] == 1
    assert move_in(TYPICAL, "dana").carried == EVERYTHING | {"boards": 1}


@sqlite_only
def test_a_name_in_use_keeps_its_text_and_the_rest_arrives_once_it_is_free(move_in, agent):
    agent.save("deploy.py", "mine")
    assert [left.what for left in move_in(TYPICAL).left] == [
        'file "deploy.py"',
        'note "Check stage" on "deploy.py"',
        'collection item "deploy.py"',
    ]
    assert (agent.text("deploy.py"), agent.rows("notes", "list_notes", file_name="deploy.py")) == ("mine", [])
    agent.ok("rename_file", file_name="deploy.py", new_name="mine.py")
    assert move_in(TYPICAL).carried == {"files": 1, "notes": 1, "collection items": 1}


@sqlite_only
def test_a_later_backup_adds_its_notes_on_the_lines_of_today(move_in, agent):
    move_in(entries({"files/a": "alpha\nbeta\n"}))
    agent.ok("edit_file", file_name="a", old_string="alpha", new_string="mine\nmine\nalpha")
    notes = [note("beta", file_name="a", line_start=2), note("gamma", file_name="a", line_start=3)]
    report = move_in(entries({"files/a": "alpha\nbeta\ngamma\n"}, notes=notes))
    assert [left.what for left in report.left] == ['the text of file "a"']
    assert agent.text("a") == "mine\nmine\nalpha\nbeta\n"
    assert picked(agent.rows("notes", "list_notes", file_name="a"), "line_start", "orphaned") == [(4, None), (3, True)]


@sqlite_only
def test_what_is_invalid_or_over_a_limit_is_listed_and_costs_only_itself(move_in, agent):
    texts = {"files/a": "x", "files/latin": b"caf\xe9", "files/huge": bytes(limits.FILE_BYTES + 1), "files/stray": ""}
    tags = ["x" * 51, *map(str, range(21))]
    report = move_in(
        entries(
            texts | {"files/b\n.": "x"},
            [file("a", tags=tags, created_at="soon"), file("latin"), file("huge"), file("lost"), file("b\n."), 7],
            notes=[
                note("kept", **ON_BOARD, title="same", color="red"),
                note("kept too", **ON_BOARD, title="same"),
                note("x" * 20_001, board_name="Unmade", title="long"),
                note("far", file_name="a", line_start=9),
            ],
            collections=[{"id": 1, "name": "c", "description": "x" * 501}],
            items=[{"collection_id": 1, "file_name": "a", "note": "x" * 501}, {"collection_id": 2, "file_name": "a"}],
        )
    )
    assert {left.what for left in report.left} == {
        'created_at of file "a"',
        f'the tag "{tags[0]}" of file "a"',
        'the tag "20" of file "a"',
        *(f'file "{name}"' for name in ("latin", "huge", "lost", "b\ufffd.")),
        "record 6 of metadata/files.json regular_files",
        'entry "files/stray"',
        'the color of note "same" on "לוח עבודה"',
        'the title of note "same" on "לוח עבודה"',
        'note "long" on "Unmade"',
        'the description of collection "c"',
        'the note of collection item "a"',
        'collection item "a"',
    }
    assert report.carried == {"files": 1, "notes": 3, "boards": 1, "collections": 1, "collection items": 1}
    assert picked(agent.rows("files", "list_files"), "file_name", "tags") == [("a", tags[1:21])]
    assert picked(agent.rows("boards", "list_boards"), "name", "note_count") == [("Default", 0), ("לוח עבודה", 2)]
    assert picked(agent.rows("notes", "list_notes", file_name="a"), "line_start", "orphaned") == [(9, True)]


@sqlite_only
def test_a_refused_backup_imports_nothing(move_in, agent):
    with pytest.raises(Refusal, match="backup_damaged"):
        move_in(TYPICAL | {"metadata/collections.json": "{"})
    assert agent.ok("list_changes")["changes"] == []
