import tracemalloc

import pytest
from inline_snapshot import snapshot

from codekeeper import limits
from tests import worst

on_sqlite = pytest.mark.database("sqlite")

WRONG_HASH = "0" * 64


def pair(old, new, **more):
    return {"old_string": old, "new_string": new, **more}


def without_file(answer):
    return {key: value for key, value in answer.items() if key not in ("file", "change_id")}


@pytest.fixture
def refused(agent):
    """Sends a write, and checks that it was refused and that versions, hashes and events are as they were."""

    def state():
        names = [row["file_name"] for row in agent.rows("files", "list_files")]
        return agent.ok("list_changes"), [agent.ok("list_versions", file_name=name) for name in names]

    def refused(tool, **arguments):
        before = state()
        answer = agent.call(tool, **arguments)
        assert answer["ok"] is False
        assert state() == before
        return answer

    return refused


class TestSave:
    def test_a_name_is_saved_once(self, agent, refused):
        assert agent.ok("save_file", file_name="log.md", code="first")["created"] is True
        assert refused("save_file", file_name="log.md", code="second")["error"] == "file_exists"

    @on_sqlite
    @pytest.mark.parametrize("name", ["/a", "a//b", "a/", "./a", "a/../b", "a\nb", "a\0", "א" * 128, "a/" * 512 + "a"])
    def test_a_bad_name_is_refused(self, refused, name):
        assert refused("save_file", file_name=name, code="x")["error"] == "invalid_file_name"

    @on_sqlite
    def test_the_limits_on_what_is_saved(self, agent, refused):
        assert refused("save_file", file_name=" ", code="x")["error"] == "missing_file_name"
        assert refused("save_file", file_name="a", code="")["error"] == "empty_code"
        assert refused("save_file", file_name="a", code="x", tags=["t" * 51])["error"] == "invalid_arguments"
        assert (
            refused("save_file", file_name="a", code="x", tags=list("abcdefghijklmnopqrstu"))["error"]
            == "invalid_arguments"
        )
        largest = "א" * (limits.FILE_BYTES // 2)
        assert refused("save_file", file_name="a", code=largest + "x")["max"] == limits.FILE_BYTES
        assert agent.save("a", largest)["file_size"] == limits.FILE_BYTES
        assert refused("append_file", file_name="a", content="x")["error"] == "code_too_large"

    @on_sqlite
    def test_too_long_a_description_is_left_out_and_the_file_still_saved(self, agent):
        answer = agent.ok("save_file", file_name="a", code="x", description="d" * 501)
        assert (answer["description_saved"], answer["file"]["description"], agent.text("a")) == (False, "", "x")

    def test_with_the_hash_it_replaces_the_text_and_keeps_what_was_left_blank(self, agent):
        first = agent.save("a.txt", "one", description="kept\0", tags=["t"], language="Prose")
        file = agent.save(
            "a.txt", "two", expected_content_sha256=first["content_sha256"].upper(), description="", tags=[]
        )
        assert (file["version"], file["description"], file["tags"], file["language"]) == (2, "kept\0", ["t"], "prose")
        assert (file["description_age_versions"], file["created_at"]) == (1, first["created_at"])

    @on_sqlite
    def test_saving_a_part_as_the_whole_says_so_and_shows_the_way_back(self, agent):
        text = "".join(f"line {n}\n" for n in range(900))
        agent.save("a.txt", text)
        part = agent.ok("get_file", file_name="a.txt", lines=[1, 300])["file"]
        answer = agent.ok(
            "save_file", file_name="a.txt", code=part["code"], expected_content_sha256=part["content_sha256"]
        )
        assert without_file(answer) == snapshot(
            {
                "ok": True,
                "created": False,
                "shrunk": True,
                "hint": "Over half of the text is gone. To undo: codekeeper_restore_file with version=1.",
            }
        )
        agent.ok("restore_file", file_name="a.txt", version=1)
        assert agent.text("a.txt") == text

    @on_sqlite
    @pytest.mark.parametrize(
        ("code", "dry_run", "is_told"), [("abcd", False, True), ("abcde", False, False), ("a", True, False)]
    )
    def test_shrunk_is_said_only_when_over_half_is_really_gone(self, agent, code, dry_run, is_told):
        guard = {"expected_content_sha256": agent.save("a", "x" * 10)["content_sha256"]}
        assert ("shrunk" in agent.ok("save_file", file_name="a", code=code, dry_run=dry_run, **guard)) == is_told

    @on_sqlite
    def test_a_new_file_has_no_hash_and_nothing_to_merge_with(self, refused):
        assert refused("save_file", file_name="a", code="x", expected_content_sha256=WRONG_HASH)["error"] == "not_found"
        assert refused("save_file", file_name="a", code="x", on_conflict="merge")["error"] == "merge_without_hash"

    @on_sqlite
    def test_a_blank_hash_creates_and_never_overwrites(self, agent, refused):
        agent.save("a", "one", expected_content_sha256="")
        answer = refused("save_file", file_name="a", code="two", expected_content_sha256="")
        assert answer["error"] == "invalid_expected_content_sha256"

    @on_sqlite
    def test_the_same_text_again_makes_no_version(self, agent):
        first = agent.save("a", "one")
        answer = agent.ok("save_file", file_name="a", code="one", expected_content_sha256=first["content_sha256"])
        assert answer == {"ok": True, "created": False, "unchanged": True, "file": first}


class TestEdit:
    def test_no_other_byte_changes(self, agent):
        odd = "\ufeffa  \n\u200fשלום\u00a0\n👩‍👩‍👧\0\r\nedit me\rlast"
        agent.save("a.txt", odd)
        answer = agent.ok("edit_file", file_name="a.txt", **pair("edit me", "done"))
        assert without_file(answer) == {"ok": True, "replacements": 1, "changed_lines": [[4, 4]]}
        assert agent.text("a.txt") == odd.replace("edit me", "done")

    @on_sqlite
    @pytest.mark.parametrize(
        ("text", "edit", "result"),
        [
            ("a\r\nb\r\nc\r\n", pair("a\nb", "a\nB"), "a\r\nB\r\nc\r\n"),
            ("v=X", pair("X", r"$$ $& \1 \g<0>"), r"v=$$ $& \1 \g<0>"),
            ("a a a", pair("a", "b", replace_all=True), "b b b"),
            ("all", pair("all", ""), ""),
        ],
    )
    def test_a_replacement(self, agent, text, edit, result):
        agent.save("a", text)
        agent.ok("edit_file", file_name="a", **edit)
        assert agent.text("a") == result

    @on_sqlite
    @pytest.mark.parametrize(
        ("text", "old", "named"), [("\tgo()\n", "    go()", "tab"), ("x = 1 \ny", "x = 1\ny", "trailing")]
    )
    def test_a_near_match_is_named_and_never_applied(self, agent, refused, text, old, named):
        agent.save("a", text)
        answer = refused("edit_file", file_name="a", **pair(old, "new"))
        assert (answer["error"], answer["closest"]["line_range"][0]) == ("no_match", 1)
        assert named in answer["closest"]["difference"].lower()

    @on_sqlite
    def test_a_long_miss_among_similar_lines_is_answered(self, agent, refused):
        agent.save("a", "".join(f"value_{n} = compute({n}, mode='fast')\n" for n in range(55_000)))
        old = "".join(f"value_{n} = compute({n}, mode='slow')\n" for n in range(140))
        assert refused("edit_file", file_name="a", **pair(old, "new"))["error"] == "no_match"

    @on_sqlite
    def test_matches_that_overlap_are_ambiguous(self, agent, refused):
        agent.save("a", "x\nx\nx\n")
        answer = refused("edit_file", file_name="a", **pair("x\nx", "y"))
        assert (answer["error"], answer["occurrences"], answer["lines"]) == ("ambiguous_match", 2, [1, 2])

    def test_refusals_come_in_the_order_of_the_contract(self, agent, refused):
        agent.save("a", "text")
        agent.save("empty", "x")
        agent.ok("edit_file", file_name="empty", **pair("x", ""))

        def code(name, old="", new="", sha=None):
            return refused("edit_file", file_name=name, **pair(old, new), expected_content_sha256=sha)["error"]

        assert code("missing", sha="abc") == code("a", sha="") == "invalid_expected_content_sha256"
        assert code("missing", sha=WRONG_HASH) == "not_found"
        assert code("empty", sha=WRONG_HASH) == "empty_file"
        assert code("a", sha=WRONG_HASH) == "conflict"
        assert code("a") == "empty_old_string"
        assert code("a", "absent", "absent") == "old_and_new_identical"

    @on_sqlite
    @pytest.mark.parametrize(
        ("edits", "most_bytes"),
        [
            ([pair("a", "b" * 100_000, replace_all=True)], 2_000_000),
            ([pair("a", "aa", replace_all=True)] * 50, 14_000_000),
        ],
    )
    def test_a_result_that_would_be_too_large_is_never_built(self, agent, edits, most_bytes):
        agent.save("a", "a" * 100_000)
        tracemalloc.start()
        answer = agent.call("multi_edit_file", file_name="a", edits=edits)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (answer["error"], peak < most_bytes) == ("code_too_large", True)


class TestMultiEdit:
    def test_pairs_apply_in_order_as_one_version_and_one_event(self, agent):
        agent.save("a", "one\ntwo\nthree\nfour\n")
        answer = agent.ok("multi_edit_file", file_name="a", edits=[pair("one", "1"), pair("1", "I"), pair("four", "4")])
        assert without_file(answer) == {
            "ok": True,
            "edits_applied": 3,
            "replacements": 3,
            "changed_lines": [[1, 1], [4, 4]],
        }
        assert (agent.text("a"), answer["file"]["version"]) == ("I\ntwo\nthree\n4\n", 2)
        assert [change["kind"] for change in agent.ok("list_changes")["changes"]] == ["created", "edited"]

    def test_one_failing_pair_stops_them_all(self, agent, refused):
        agent.save("a", "one two")
        edits = [pair("one", "1"), pair("two", "2"), pair("one", "x"), pair("2", "y")]
        answer = refused("multi_edit_file", file_name="a", edits=edits)
        answer.pop("closest", None)
        assert answer == snapshot(
            {
                "ok": False,
                "error": "no_match",
                "index": 2,
                "occurrences_in_stored_version": 1,
                "occurrences": 0,
                "hint": "An earlier pair changed this text: each pair applies to the result of the last. old_string must match exactly. Read that part again and copy it from there. No pair was applied.",
            }
        )

    @on_sqlite
    def test_the_list_of_pairs_is_checked_strictly(self, refused):
        def check(edits):
            answer = refused("multi_edit_file", file_name="missing", edits=edits)
            return {key: value for key, value in answer.items() if key not in ("ok", "hint")}

        assert check([]) == {"error": "missing_edits"}
        assert check([pair("a", "b")] * 51) == {"error": "too_many_edits", "count": 51, "max": 50}
        assert check([pair("a", "b"), pair("a", 1, replaceAll=True)]) == snapshot(
            {
                "error": "invalid_edit",
                "index": 1,
                "problems": [
                    {"loc": ["new_string"], "msg": "Input should be a valid string"},
                    {"loc": ["replaceAll"], "msg": "unknown argument; did you mean replace_all?"},
                ],
            }
        )
        assert check([pair("a", "b", replace_all="true")])["error"] == check(["a"])["error"] == "invalid_edit"

    def test_several_files_change_together_or_not_at_all(self, agent, refused):
        hashes = [agent.save(name, f"call {name}")["content_sha256"] for name in "ab"]
        files = [{"file_name": name, "edits": [pair("call", "run")]} for name in "ab"]
        answer = refused("edit_files", files=[files[0], files[1] | {"expected_content_sha256": hashes[0]}])
        assert (answer["error"], answer["file_index"]) == ("conflict", 1)
        assert [file["version"] for file in agent.ok("edit_files", files=files)["files"]] == [2, 2]
        assert (agent.text("a"), agent.text("b")) == ("run a", "run b")
        assert refused("edit_files", files=files * 11)["error"] == "too_many_files"
        assert refused("edit_files", files=[])["error"] == "missing_files"


@on_sqlite
class TestAppend:
    @pytest.mark.parametrize(("text", "result"), [("a", "a\nb\nc"), ("a\n", "a\nb\nc"), ("z\r\na", "z\r\na\r\nb\r\nc")])
    def test_it_starts_on_a_new_line_of_the_files_kind(self, agent, text, result):
        agent.save("a", text)
        assert agent.ok("append_file", file_name="a", content="b\nc")["appended_chars"] == 3
        assert agent.text("a") == result

    def test_it_can_go_at_the_end_of_a_section(self, agent, refused):
        agent.save("a.md", "# משימות\n- one\n\n# Done\n")
        agent.ok("append_file", file_name="a.md", content="- two", section="משימות")
        assert agent.text("a.md") == "# משימות\n- one\n- two\n\n# Done\n"
        assert refused("append_file", file_name="a.md", content="x", section="Nope")["error"] == "section_not_found"
        assert refused("append_file", file_name="a.md", content="")["error"] == "empty_content"


@on_sqlite
class TestReplacePart:
    @pytest.mark.parametrize(
        ("name", "text", "address", "content", "result"),
        [
            ("a", "1\n2\n3\n", {"lines": [2, 2]}, "two\nII", "1\ntwo\nII\n3\n"),
            ("a", "1\r\n2\r\n3\r\n", {"lines": [2, 2]}, "two\nII", "1\r\ntwo\r\nII\r\n3\r\n"),
            ("a", "1\n2\n3\n", {"lines": [1, 2]}, "", "3\n"),
            ("a.md", "# A\nold\n# B\n", {"section": "A"}, "# A\nnew", "# A\nnew\n# B\n"),
            ("a.json", '{"a":1,"b":{"c":2}}', {"symbol": "b.c"}, '"c":3', '{"a":1,"b":{"c":3}}'),
        ],
    )
    def test_it_replaces_what_the_read_returns(self, agent, name, text, address, content, result):
        sha = agent.save(name, text)["content_sha256"]
        agent.ok("replace_part", file_name=name, content=content, expected_content_sha256=sha, **address)
        assert agent.text(name) == result

    def test_it_needs_the_hash_and_refuses_an_address_as_the_read_does(self, agent, refused):
        guarded = {
            "file_name": "a.md",
            "content": "x",
            "expected_content_sha256": agent.save("a.md", "# A")["content_sha256"],
        }
        assert refused("replace_part", file_name="a.md", content="x", lines=[1, 1])["error"] == "hash_required"
        assert refused("replace_part", **guarded)["error"] == "missing_address"
        for address in ({"lines": [2, 2]}, {"section": "B"}, {"symbol": "B"}, {"section": "A", "lines": [1, 1]}):
            assert refused("replace_part", **guarded, **address) == agent.call("get_file", file_name="a.md", **address)


class TestSeveralWriters:
    TEXT = "one\ntwo\nthree\nfour\nfive\n"

    @pytest.fixture
    def stale(self, agent):
        """The arguments of a writer who read before another added a first line."""
        sha = agent.save("a", self.TEXT)["content_sha256"]
        agent.ok("edit_file", file_name="a", **pair("one", "zero\nONE"))
        return {"file_name": "a", "expected_content_sha256": sha}

    def test_a_conflict_shows_what_changed(self, refused, stale):
        answer = refused("edit_file", **stale, **pair("five", "5"))
        assert answer["file"]["version"] == 2
        assert without_file(answer) == snapshot(
            {
                "ok": False,
                "error": "conflict",
                "base_version": 1,
                "changes": """\
--- a/a
+++ b/a
@@ -1,2 +1,3 @@
-one
+zero
+ONE
 two
""",
                "hint": "The file changed since your read; nothing was written. See `changes`, and send yours again with file.content_sha256.",
            }
        )

    @on_sqlite
    @pytest.mark.parametrize(
        ("tool", "change"),
        [
            ("edit_file", pair("five", "5")),
            ("multi_edit_file", {"edits": [pair("five", "5")]}),
            ("save_file", {"code": TEXT.replace("five", "5")}),
            ("replace_part", {"lines": [5, 5], "content": "5"}),
        ],
    )
    def test_a_change_elsewhere_is_previewed_and_merged(self, agent, stale, tool, change):
        preview = agent.ok(tool, **stale, **change, on_conflict="merge", dry_run=True)
        assert preview["merged"]
        assert (preview["dry_run"], agent.ok("list_versions", file_name="a")["total"]) == (True, 2)
        answer = agent.ok(tool, **stale, **change, on_conflict="merge")
        assert (answer["merged"], answer.get("changed_lines", [[6, 6]])) == (True, [[6, 6]])
        assert agent.text("a") == "zero\nONE\ntwo\nthree\nfour\n5\n"
        assert agent.ok("diff_file", file_name="a")["diff"] == preview["diff"]

    @on_sqlite
    def test_what_cannot_be_merged_stays_a_conflict(self, refused, stale):
        merging = {"on_conflict": "merge", **pair("one", "1")}
        assert refused("edit_file", **stale, **merging)["base_version"] == 1
        assert refused("edit_file", **stale | {"expected_content_sha256": WRONG_HASH}, **merging)["error"] == "conflict"
        assert refused("edit_file", file_name="a", **merging)["error"] == "merge_without_hash"
        assert refused("save_file", file_name="new", code="x", on_conflict="merge")["error"] == "merge_without_hash"

    @on_sqlite
    def test_a_dry_run_creates_nothing(self, agent):
        answer = agent.ok("save_file", file_name="new", code="x\n", dry_run=True)
        assert answer["diff"].endswith("@@ -0,0 +1 @@\n+x\n")
        assert agent.ok("list_changes")["changes"] == []

    @on_sqlite
    def test_the_long_changes_of_a_conflict_are_one_call_away(self, small):
        sha = small.save("a", "start\n", **worst.LABELS)["content_sha256"]
        small.ok("append_file", file_name="a", content="שורה\n" * 3_000)
        conflict = small.call("append_file", file_name="a", content="x", expected_content_sha256=sha)
        assert (conflict["error"], conflict["file"]["version"], conflict["truncated"]) == ("conflict", 2, True)
        assert conflict["changes"].endswith("+שורה\n")
        assert "".join(answer["diff"] for answer in small.follow(conflict)[1:]).count("+שורה\n") == 3_000


@pytest.fixture
def written(small):
    """Previews a write where it can, then makes it, and expects to be told what identifies the new version."""
    sha = small.save(worst.NAME, "\x01" * 20_000 + "\nold\n", **worst.LABELS)["content_sha256"]

    def written(tool, **arguments):
        arguments |= {"file_name": worst.NAME, "expected_content_sha256": sha}
        if tool != "append_file":
            assert small.ok(tool, **arguments, dry_run=True)["truncated"]
        file = small.ok(tool, **arguments)["file"]
        assert (
            small.ok("get_file", file_id=file["id"], lines=[1, 1])["file"]["content_sha256"] == file["content_sha256"]
        )
        return file["version"]

    return written


def test_save_file_fits_in_the_worst_case(written):
    assert written("save_file", code="x", **worst.LABELS) == 2


def test_edit_file_fits_in_the_worst_case(written, small):
    assert small.call("edit_file", file_name=worst.NAME, **pair("\x01" * 5_000 + "\x02", "x"))["error"] == "no_match"
    assert written("edit_file", **pair("\x01", "x\n\n", replace_all=True)) == 2


def test_multi_edit_file_fits_in_the_worst_case(written):
    assert written("multi_edit_file", edits=[pair("old", "old\n\nx")] * 50) == 2


def test_append_file_fits_in_the_worst_case(written):
    assert written("append_file", content="\x01" * 20_000) == 2


def test_replace_part_fits_in_the_worst_case(written):
    assert written("replace_part", lines=[1, 1], content="x") == 2


def test_edit_files_fits_in_the_worst_case(small):
    names = [f"{worst.NAME[:-2]}{n:02}" for n in range(20)]
    for name in names:
        small.save(name, "old", **worst.LABELS)
    answer = small.ok("edit_files", files=[{"file_name": name, "edits": [pair("old", "new")]} for name in names])
    assert (answer["truncated"], [file["version"] for file in answer["files"]]) == (True, [2] * 20)
