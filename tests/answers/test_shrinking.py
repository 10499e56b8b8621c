"""What writes, refusals and rows give up to fit, and in which order."""

from dataclasses import replace

from codekeeper.answers.files import file_item, file_meta, file_row
from codekeeper.answers.refusals import CHANGES_BYTES, refusal_answer
from codekeeper.answers.writes import LONG_TEXT_BYTES, fit_written, leading_lines
from codekeeper.refusal import Refusal
from tests.fitting import CUT, FILE, ROOMY, ladder, options, request

LABELLED = replace(FILE, description="ד" * 100, tags=("t" * 50,))
META = file_meta(LABELLED)
NO_TAGS = META | {"tags": [], "tags_truncated": True}
NO_LABELS = {key: value for key, value in NO_TAGS.items() if key != "description"} | {"description_bytes": 200}
IDENTITY = {"id": FILE.id, "version": 1, "content_sha256": FILE.sha256}


def test_a_write_gives_up_tags_description_and_long_texts_before_it_is_a_receipt():
    kept = {"ok": True, "replayed": True, "name": "n" * (LONG_TEXT_BYTES - 2), "lines": [1] * LONG_TEXT_BYTES}
    answer = kept | {"file": META, "before": {"text": "ט" * LONG_TEXT_BYTES}}
    assert ladder(lambda budget: fit_written(answer, budget)) == [
        answer,
        answer | {"file": NO_TAGS},
        answer | {"file": NO_LABELS},
        kept | {"file": NO_LABELS, "before": {"text_bytes": 2 * LONG_TEXT_BYTES}} | CUT,
        {"ok": True, "truncated": True, "file": IDENTITY, "replayed": True},
    ]


def test_a_write_of_several_files_gives_up_their_labels_before_it_is_a_receipt():
    assert ladder(lambda budget: fit_written({"ok": True, "files": [META] * 2}, budget)) == [
        {"ok": True, "files": [META] * 2},
        {"ok": True, "files": [NO_LABELS] * 2},
        {"ok": True, "truncated": True, "files": [IDENTITY] * 2},
    ]


def test_a_preview_is_cut_at_a_line_end_and_says_how_long_it_was():
    line = "+" + "ש" * 200 + "\n"
    preview = {"ok": True, "dry_run": True, "diff": line * 3}
    whole, *cuts = ladder(lambda budget: fit_written(preview, budget), steps=3)
    assert whole == preview
    for cut, lines in zip(cuts, (2, 1), strict=True):
        assert cut == preview | CUT | {"diff": line * lines, "diff_bytes": 1_206, "hint": cut["hint"]}


def test_a_first_line_is_cut_only_when_no_line_end_is_in_reach():
    assert [leading_lines("\nab\nc", room) for room in (7, 6, 5)] == ["\nab\nc", "\nab\n", "\n"]
    assert leading_lines("abc\n", 2) == "ab"


def test_a_refusal_gives_up_labels_then_its_largest_details_and_its_next_last():
    refusal = Refusal("conflict", "Hint.", short="s" * 100, next={"tool": "n" * 2_000}, file=LABELLED)
    least = {"ok": False, "error": "conflict", "hint": "Hint."}
    rest = least | {"short": "s" * 100, "next": {"tool": "n" * 2_000}}
    assert ladder(lambda budget: refusal_answer(refusal, budget)) == [
        *(rest | {"file": meta} for meta in (META, NO_TAGS, NO_LABELS)),
        rest | CUT,
        least | {"next": rest["next"]} | CUT,
        least | CUT,
    ]


def test_the_changes_of_a_conflict_are_cut_only_when_long_and_then_lead_to_the_diff():
    def conflict(changes):
        return refusal_answer(Refusal("conflict", "", file=FILE, base_version=3, changes=changes), ROOMY)

    assert "truncated" not in conflict("x" * CHANGES_BYTES)
    cut = conflict("x\n" + "x" * CHANGES_BYTES)
    assert (cut["changes"], cut["truncated"]) == ("x\n", True)
    assert cut["next"] == {"tool": "codekeeper_diff_file", "arguments": {"file_id": FILE.id, "from_version": 3}}


def test_a_row_of_a_list_gives_up_its_labels_and_its_name_and_points_to_its_description():
    forms = list(file_item(request(), LABELLED, file_row(LABELLED), ()).smaller())
    assert [("description" in form, "tags" in form, "file_name" in form) for form in forms] == [
        (True, True, True),
        (False, True, True),
        (False, False, True),
        (False, False, False),
    ]
    for form in forms:
        assert form | CUT | {"id": FILE.id} == form
        assert options(form["next"]) == {"file_id": FILE.id, "part": "description"}


def test_a_version_older_than_its_description_has_no_description_age():
    assert "description_age_versions" not in file_meta(replace(LABELLED, described_at_version=2))
    assert "description_age_versions" not in file_meta(FILE)
