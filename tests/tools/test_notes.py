import hashlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from tests import worst
from tests.notes import (
    WORST_ANCHOR,
    WORST_LABEL,
    WORST_TEXT,
    board_note,
    default_board,
    fill_board,
    note_guard,
    text_from,
    text_of_row,
)
from tests.rows import statements

sqlite_only = pytest.mark.database("sqlite")


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_a_note_on_a_file_reads_back_exactly(agent):
    agent.save("a.py", "one\ntwo\n")
    text = "\ufeff פתק \x00\r\n"
    note = agent.ok("create_note", file_name="a.py", content=text, line=2, color="Blue", anchor_text="t\x00")["note"]
    assert note == {
        "id": ANY,
        "content": text,
        "title": None,
        "color": "#CCE5FF",
        "color_id": "blue",
        "line_start": 2,
        "anchor_text": "t\x00",
        "is_minimized": False,
        "board_id": None,
        "mode": None,
        "repo_name": None,
        "repo_path": None,
        "created_at": ANY,
        "updated_at": note["created_at"],
        "version": 1,
        "content_sha256": sha256(text),
    }
    target = {"ok": True, "target": "file", "file_name": "a.py"}
    assert agent.call("get_note", note_id=note["id"]) == target | {"note": note, "version": 1}
    assert agent.call("list_notes", file_name="a.py") == target | {"count": 1, "notes": [note]}
    lean = {key: note[key] for key in ("id", "title", "color", "color_id", "updated_at")}
    assert agent.rows("notes", "list_notes", file_name="a.py", include_content=False) == [lean | {"content_bytes": 14}]


@sqlite_only
def test_bad_input_is_refused_by_name_and_writes_nothing(agent):
    agent.save("a.py", "one\ntwo")
    note = board_note(agent, "text", title="taken")
    other = board_note(agent, "other")
    on_file, on_board = {"file_name": "a.py", "content": "x"}, {"board_id": note["board_id"], "content": "x"}
    it = {"note_id": note["id"]}
    cursor = agent.ok("list_changes")["cursor"]
    for code, tool, arguments in [
        ("empty_content", "create_note", on_file | {"content": " \n"}),
        ("content_too_long", "create_note", on_file | {"content": "א" * 20_001}),
        ("invalid_color", "create_note", on_file | {"color": "red"}),
        ("invalid_line", "create_note", on_file | {"line": -1}),
        ("invalid_line", "create_note", on_file | {"line": 3}),
        ("anchor_text_too_long", "create_note", on_file | {"anchor_text": "x" * 257}),
        ("file_not_found", "create_note", on_file | {"file_name": "b.py"}),
        ("file_not_found", "list_notes", {"file_name": "b.py"}),
        ("invalid_mode", "create_board_note", on_board | {"mode": "wall"}),
        ("title_too_long", "create_board_note", on_board | {"title": "x" * 81}),
        ("duplicate_title", "create_board_note", on_board | {"title": " taken "}),
        ("duplicate_title", "update_note", {"note_id": other["id"], "title": "taken"}),
        ("invalid_board_id", "create_board_note", on_board | {"board_id": "\x00"}),
        ("board_not_found", "list_board_notes", {"board_id": "0" * 24}),
        ("board_exists", "create_board", {"name": "Default"}),
        ("missing_name", "create_board", {"name": " "}),
        ("invalid_note_id", "get_note", {"note_id": "12"}),
        ("not_found", "get_note", {"note_id": "0" * 24}),
        ("no_fields_to_update", "update_note", it | {"content": None}),
        ("empty_content", "update_note", it | {"content": ""}),
        ("invalid_line", "update_note", it | {"line": 1}),
        ("invalid_expected_content_sha256", "update_note", it | {"content": "x", "expected_content_sha256": ""}),
        ("no_match", "note_str_replace", it | {"old_string": "test", "new_string": ""}),
        ("ambiguous_match", "note_str_replace", it | {"old_string": "t", "new_string": ""}),
        ("empty_content", "note_str_replace", it | {"old_string": "text", "new_string": ""}),
        ("content_too_long", "note_str_replace", it | {"old_string": "x", "new_string": "y" * 19_998}),
        ("version_not_found", "get_note_version", it | {"version": 2**40}),
        ("version_not_found", "restore_note", it | {"version": 2}),
        ("not_in_trash", "restore_note", it),
        ("query_too_short", "search_notes", {"query": " "}),
    ]:
        assert agent.call(tool, **arguments).get("error") == code, (tool, arguments)
    assert agent.ok("list_changes", cursor=cursor)["changes"] == []


@sqlite_only
def test_a_blank_clears_a_field_and_null_leaves_it(agent):
    agent.save("a.py", "one")
    note = agent.ok("create_note", file_name="a.py", content="x", line=1, color="#fc0", anchor_text="one")["note"]
    assert (note["color"], note["color_id"]) == ("#FFCC00", None)
    kept = agent.ok("update_note", note_id=note["id"], is_minimized=True, line=None, color=None)["note"]
    assert kept == note | {"is_minimized": True, "updated_at": ANY}
    cleared = agent.ok("update_note", note_id=note["id"], is_minimized=False, line="", color="", anchor_text="")["note"]
    blanks = {"line_start": None, "anchor_text": None, "color": "#FFFFCC", "color_id": "yellow"}
    assert cleared == agent.ok("get_note", note_id=note["id"])["note"] == note | blanks | {"updated_at": ANY}


def test_each_write_is_one_event_and_every_text_is_kept(agent):
    it = {"note_id": board_note(agent, "a\r\nb\r\n")["id"]}
    edited = agent.ok("note_str_replace", **it, old_string="a\nb", new_string="a\nB")
    assert (edited["replacements"], edited["note"]["content"]) == (1, "a\r\nB\r\n")
    agent.ok("update_note", **it, content="third", color="pink")
    assert agent.ok("update_note", **it, content="third", color="pink")["unchanged"]
    agent.ok("delete_note", **it)
    assert agent.call("get_note", **it)["in_trash"]
    assert agent.ok("list_boards")["boards"][0]["note_count"] == 0
    assert agent.ok("restore_note", **it, version=1)["note"]["content"] == "a\r\nb\r\n"

    versions = agent.ok("list_note_versions", **it)["versions"]
    assert [(row["version"], row["length"]) for row in versions] == [(4, 6), (3, 5), (2, 6), (1, 6)]
    assert agent.ok("get_note_version", **it, version=3)["content"] == "third"
    assert [(row["kind"], row["note_id"], row["version"]) for row in agent.ok("list_changes")["changes"]] == [
        (kind, it["note_id"], version)
        for kind, version in [
            ("note_created", 1),
            ("note_edited", 2),
            ("note_edited", 3),
            ("note_deleted", 3),
            ("note_restored", 4),
        ]
    ]


def test_a_stale_hash_is_a_conflict_that_shows_the_change(agent):
    note = board_note(agent, "one\ntwo\n")
    stale = {"note_id": note["id"], "expected_content_sha256": note["content_sha256"]}
    agent.ok("update_note", **stale, content="one\n2\n")
    for tool, arguments in [
        ("update_note", {"color": "pink"}),
        ("note_str_replace", {"old_string": "two", "new_string": "II"}),
        ("delete_note", {}),
        ("restore_note", {"version": 1}),
    ]:
        conflict = agent.call(tool, **stale, **arguments)
        assert (conflict["error"], conflict["base_version"]) == ("conflict", 1)
        assert conflict["changes"].endswith(" one\n-two\n+2\n")
        assert conflict["note"]["content_sha256"] == sha256("one\n2\n")
    assert "changes" not in agent.call("delete_note", note_id=note["id"], expected_content_sha256="0" * 64)


@sqlite_only
def test_a_retried_create_makes_one_note(agent):
    first, again = (board_note(agent, "once", request_id="r" * 16) for _ in range(2))
    assert first == again
    assert agent.ok("list_boards")["boards"][0]["note_count"] == 1


def test_another_users_notes_and_boards_look_missing(agent, connect):
    note, board = board_note(agent, "mine", title="mine"), agent.ok("create_board", name="Plans")["board"]
    dana = connect("dana")
    for tool, arguments in [
        ("get_note", {}),
        ("list_note_versions", {}),
        ("get_note_version", {"version": 1}),
        ("update_note", {"content": "x"}),
        ("note_str_replace", {"old_string": "mine", "new_string": "x"}),
        ("delete_note", {}),
        ("restore_note", {"version": 1}),
    ]:
        missing = dana.call(tool, note_id="0" * 24, **arguments)
        assert dana.call(tool, note_id=note["id"], **arguments) == missing
        assert missing["error"] == "not_found"
    for board_id in (board["id"], note["board_id"]):
        assert dana.call("list_board_notes", board_id=board_id)["error"] == "board_not_found"
        assert dana.call("create_board_note", board_id=board_id, content="x")["error"] == "board_not_found"
    assert dana.ok("search_notes", query="mine", search_content=True)["notes"] == []
    assert dana.ok("list_boards")["boards"] == [{"id": ANY, "name": "Default", "is_default": True, "note_count": 0}]


@sqlite_only
def test_notes_follow_their_file_through_a_rename_and_the_trash(agent):
    agent.save("a.py", "x")
    note = agent.ok("create_note", file_name="a.py", content="stays")["note"]
    agent.ok("rename_file", file_name="a.py", new_name="b.py")
    assert agent.ok("get_note", note_id=note["id"])["file_name"] == "b.py"
    agent.ok("delete_file", file_name="b.py")
    agent.save("b.py", "another file")
    assert agent.ok("list_notes", file_name="b.py")["notes"] == []
    assert agent.call("get_note", note_id=note["id"])["in_trash"]
    assert agent.ok("search_notes", query="stays", search_content=True)["notes"] == []
    agent.ok("restore_file", file_name="b.py", new_name="c.py")
    assert agent.ok("list_notes", file_name="c.py")["notes"] == [note]


@sqlite_only
def test_a_note_reads_as_markdown_in_every_mode(agent):
    it = {"note_id": board_note(agent, "# א\nintro\n## B\nneedle\n")["id"]}
    sliced = agent.ok("get_note", **it, lines=[2, 3])["note"]
    assert (sliced["content"], sliced["range"]["total_lines"]) == ("intro\n## B", 5)
    assert agent.ok("get_note", **it, query="NEEDLE")["results"] == [{"line": 4, "snippet": "needle"}]
    toc = agent.ok("get_note", **it, toc=True)
    assert (toc["status"], toc["note"]["mode"], [row["title"] for row in toc["toc"]]) == ("toc", "surface", ["א", "B"])
    assert agent.ok("get_note", **it, section="B")["content"] == "## B\nneedle\n"
    assert agent.ok("get_note", **it, outline=True)["total"] == 2
    assert "needle" in agent.ok("get_note", **it, symbol="B")["content"]


@sqlite_only
@pytest.mark.parametrize("character", ["x", '"'])
def test_a_list_of_notes_is_whole_to_the_last_byte(agent, character):
    board_note(agent, character * 9_000)
    board = {"board_id": default_board(agent)}
    whole, needed = agent.ok("list_board_notes", **board), agent.last_bytes
    assert agent.call("list_board_notes", **board, max_bytes=needed) == whole
    assert agent.call("list_board_notes", **board, max_bytes=needed - 1)["bytes"] == needed


@sqlite_only
def test_a_continued_read_stays_on_its_version(small):
    note = board_note(small, "שורה\n" * 4_000)
    first = small.call("get_note", note_id=note["id"])
    small.ok("update_note", note_id=note["id"], content="changed")
    assert text_from(small, first) == "שורה\n" * 4_000


@pytest.mark.slow
def test_the_quota_holds_when_creates_and_restores_race(agent, connect):
    agents = [connect() for _ in range(4)]
    board = default_board(agents[0])
    trashed = fill_board(agent, ["x"] * 200)[:4]
    for note_id in trashed:
        agents[0].ok("delete_note", note_id=note_id)

    def race(agent, note_id):
        created = [agent.call("create_board_note", board_id=board, content="y") for _ in range(2)]
        return [*created, agent.call("restore_note", note_id=note_id)]

    with ThreadPoolExecutor(4) as pool:
        answers = [answer for some in pool.map(race, agents, trashed) for answer in some]
    refused = [(answer["error"], answer["max"], answer["count"]) for answer in answers if not answer["ok"]]
    assert refused == [("too_many_notes", 200, 200)] * 8
    assert agents[0].ok("list_boards")["boards"][0]["note_count"] == 200


@sqlite_only
def test_a_restore_onto_a_title_in_use_is_refused(agent):
    old = board_note(agent, "old", title="plan")
    agent.ok("delete_note", note_id=old["id"])
    new = board_note(agent, "new", title="plan")
    refusal = agent.call("restore_note", note_id=old["id"])
    assert (refusal["error"], refusal["note_id"]) == ("duplicate_title", new["id"])


@sqlite_only
@pytest.mark.parametrize("budget", [8_000, 256_000])
@pytest.mark.slow
def test_200_long_hebrew_notes_are_all_reached_by_next(runtime, agent, connect, budget):
    texts = [f"{index:03}" + "א" * 19_997 for index in range(200)]
    fill_board(agent, texts)
    agent = connect(max_bytes=budget)
    board = default_board(agent)
    runtime.store.contents.clear()
    sent = statements(runtime)

    refusal = agent.call("list_board_notes", board_id=board)
    assert (refusal["error"], refusal["max"]) == ("answer_too_large", budget)
    assert refusal["bytes"] > 200 * 39_997 and agent.last_bytes < 1_000
    assert "include_content=false" in refusal["hint"]
    assert not any("frame" in each for each in sent)
    first = agent.send(refusal["next"])
    assert first["count"] <= sum("frame" in each for each in sent) <= first["count"] + 1
    assert [text_of_row(agent, row) for answer in agent.follow(first) for row in answer["notes"]] == texts


def test_writes_between_pages_skip_and_repeat_no_note(agent, small):
    ids = fill_board(agent, ["x" * 3_000] * 6)
    first = small.send(small.call("list_board_notes", board_id=default_board(small))["next"])
    small.ok("delete_note", note_id=ids[0])
    for note_id in (ids[1], ids[4]):
        small.ok("update_note", note_id=note_id, content="edited")
    assert [row["id"] for answer in small.follow(first) for row in answer["notes"]] == ids


@sqlite_only
def test_a_list_goes_on_after_its_file_is_renamed(small):
    small.save("a.py", "x")
    ids = [small.ok("create_note", file_name="a.py", content="x" * 5_000)["note"]["id"] for _ in range(3)]
    first = small.send(small.call("list_notes", file_name="a.py")["next"])
    small.ok("rename_file", file_name="a.py", new_name="b.py")
    assert [row["id"] for answer in small.follow(first) for row in answer["notes"]] == ids


def test_search_finds_titles_and_on_request_the_current_text(agent):
    titled = board_note(agent, "nothing", title="והקובץ Straße")
    body = board_note(agent, "הקובץ and an old word")
    agent.ok("note_str_replace", note_id=body["id"], old_string="old", new_string="new")

    def found(query, **more):
        return [row["id"] for row in agent.rows("notes", "search_notes", query=query, **more)]

    row = {key: titled[key] for key in ("id", "title", "board_id", "updated_at")} | {"target": "board"}
    answer = {"ok": True, "query": "STRASSE", "count": 1, "truncated": False, "notes": [row]}
    assert agent.call("search_notes", query="STRASSE") == answer
    assert found("קובץ") == [titled["id"]]
    assert found("קובץ", search_content=True) == [body["id"], titled["id"]]
    assert found("old", search_content=True) == []


@pytest.mark.slow
def test_a_search_keeps_its_order_under_writes(runtime, user, agent):
    ids = fill_board(agent, ["needle"] * 120)
    first = agent.call("search_notes", query="needle", search_content=True, limit=50)
    assert (first["count"], first["truncation_reason"]) == (50, "max_results")
    for note_id in (ids[0], ids[-1]):
        agent.ok("update_note", note_id=note_id, content="needle, edited")
    board_note(agent, "a new needle")
    assert [row["id"] for answer in agent.follow(first) for row in answer["notes"]] == ids[::-1]


@pytest.fixture
def heavy(small):
    """The arguments that name the largest note there can be on a file."""
    small.save(worst.NAME, "x")
    fields = {"content": WORST_TEXT, "anchor_text": WORST_ANCHOR, "line": 1}
    note = small.ok("create_note", file_name=worst.NAME, **fields)["note"]
    small.ok("update_note", note_id=note["id"], title=WORST_LABEL)
    return {"note_id": note["id"] + " " * 9_000}


def receipt_of(answer):
    return answer["note"]["version"], answer["note"]["content_sha256"]


@sqlite_only
def test_create_note_fits_in_the_worst_case(small):
    small.save(worst.NAME, "x")
    answer = small.ok("create_note", file_name=worst.NAME, content=WORST_TEXT, anchor_text=WORST_ANCHOR)
    assert (receipt_of(answer), answer["note"]["content_bytes"]) == ((1, sha256(WORST_TEXT)), 20_000)


@sqlite_only
def test_create_board_note_fits_in_the_worst_case(small):
    assert board_note(small, WORST_TEXT, title=WORST_LABEL)["content_sha256"] == sha256(WORST_TEXT)


@sqlite_only
def test_get_note_fits_in_the_worst_case(small, heavy):
    assert text_from(small, small.call("get_note", **heavy)) == WORST_TEXT
    small.ok("update_note", **heavy, content=f"# {worst.QUERY}\n" * 19)
    assert len(small.rows("results", "get_note", **heavy, query=worst.QUERY, context_lines=10)) == 19
    assert len(small.rows("toc", "get_note", **heavy, toc=True)) == 19


@sqlite_only
def test_get_note_version_fits_in_the_worst_case(small, heavy):
    small.ok("update_note", **heavy, content="newer")
    pieces = small.follow(small.call("get_note_version", **heavy, version=1))
    assert "".join(piece["content"] for piece in pieces) == WORST_TEXT


@sqlite_only
def test_list_note_versions_fits_in_the_worst_case(connect, small, heavy):
    writer = connect(client='"' * 200)
    for number in range(2, 41):
        writer.ok("update_note", **heavy, content=str(number), **note_guard(writer, heavy["note_id"]))
    assert [row["version"] for row in small.rows("versions", "list_note_versions", **heavy)] == [*range(40, 0, -1)]


@sqlite_only
def test_update_note_fits_in_the_worst_case(small, heavy):
    text = WORST_TEXT[::-1]
    assert receipt_of(small.ok("update_note", **heavy, content=text)) == (2, sha256(text))
    conflict = small.call("update_note", **heavy, content="x", expected_content_sha256=sha256(WORST_TEXT))
    assert (receipt_of(conflict), conflict["truncated"]) == ((2, sha256(text)), True)
    assert text_from(small, small.send(conflict["next"])) == text


@sqlite_only
def test_note_str_replace_fits_in_the_worst_case(small, heavy):
    assert (
        small.call("note_str_replace", **heavy, old_string=WORST_TEXT[:-1] + "x", new_string="")["error"] == "no_match"
    )
    answer = small.ok("note_str_replace", **heavy, old_string='"', new_string="\x02", replace_all=True)
    assert (answer["replacements"], answer["note"]["version"]) == (10_000, 2)


@sqlite_only
def test_delete_note_fits_in_the_worst_case(small, heavy):
    assert small.ok("delete_note", **heavy)["note"]["deleted_at"]


@sqlite_only
def test_restore_note_fits_in_the_worst_case(small, heavy):
    small.ok("delete_note", **heavy)
    assert receipt_of(small.ok("restore_note", **heavy)) == (1, sha256(WORST_TEXT))


@sqlite_only
def test_list_notes_fits_in_the_worst_case(small, heavy):
    small.ok("create_note", file_name=worst.NAME, content="short")
    rows = small.rows("notes", "list_notes", file_name=worst.NAME + " " * 9_000)
    assert [text_of_row(small, row) for row in rows] == [WORST_TEXT, "short"]
    assert [row.get("truncation_reason") for row in rows] == ["byte_budget", None]


@sqlite_only
def test_list_board_notes_fits_in_the_worst_case(agent, small):
    ids = fill_board(agent, ["\x01" * 1_300] * 30, title=lambda index: f"{index:02}{WORST_LABEL[2:]}")
    for include_content in (True, False):
        board = {"board_id": default_board(small) + " " * 9_000, "include_content": include_content}
        assert [row["id"] for row in small.rows("notes", "list_board_notes", **board)] == ids


@sqlite_only
def test_search_notes_fits_in_the_worst_case(small, heavy):
    small.ok("update_note", **heavy, content=worst.QUERY)
    older = board_note(small, worst.QUERY)
    small.ok("update_note", **heavy, content=worst.QUERY + "!")
    stub, row = small.rows("notes", "search_notes", query=worst.QUERY, search_content=True, limit=1)
    assert (text_of_row(small, stub), row["id"]) == (worst.QUERY + "!", older["id"])
    assert stub["truncation_reason"] == "byte_budget"


@sqlite_only
def test_create_board_fits_in_the_worst_case(small):
    assert small.ok("create_board", name=WORST_LABEL)["board"]["name"] == WORST_LABEL


def test_list_boards_fits_in_the_worst_case(small):
    names = [f"{index:02}\x00{WORST_LABEL[3:]}" for index in range(20, 0, -1)]
    for name in names:
        small.ok("create_board", name=name)
    assert [row["name"] for row in small.rows("boards", "list_boards")] == ["Default", *names]
