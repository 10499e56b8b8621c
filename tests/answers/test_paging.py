import pytest

from codekeeper.answers.budget import clip, cut_reason, fitting_end, size
from codekeeper.answers.paging import Item, fill, page
from codekeeper.answers.request import MAX_NUMBER, Request
from codekeeper.refusal import Refusal
from tests.fitting import CUT, followed, ladder, options, request, sent

ROWS = [letter * 200 for letter in "abcde"]


def shape(rows, more):
    return {"rows": rows, "more": more}


def items(asked, rows=ROWS):
    (first,) = asked.place(int) or (0,)
    return (Item(row, (index,), lambda: ["s" * 50, "stub"]) for index, row in enumerate(rows) if index >= first)


def filled(asked, **more):
    return fill(asked, items(asked), shape, **more)


def test_a_list_gives_up_one_row_at_a_time_and_then_shrinks_its_first():
    whole, *cuts = ladder(lambda budget: filled(request(budget)))
    assert whole == shape(ROWS, False)
    assert [cut["rows"] for cut in cuts] == [ROWS[:4], ROWS[:3], ROWS[:2], ROWS[:1], ["s" * 50], ["stub"]]
    for cut in cuts:
        assert cut == shape(cut["rows"], True) | CUT | {"next": cut["next"]}
        assert filled(sent(cut["next"]))["rows"] == ROWS[len(cut["rows"]) :]


def test_rows_that_fill_the_budget_by_themselves_still_lead_to_the_rest():
    for budget in (400, *range(404, 409), *range(607, 612)):
        assert [row for answer in followed(filled, request(budget)) for row in answer["rows"]] == ROWS


def test_an_empty_list_is_answered_however_little_room_there_is():
    assert fill(request(1), [], shape) == page(request(1), [], shape, per_page=2) == shape([], False)


def test_a_limit_is_a_cut_only_with_a_reason_and_the_budget_is_the_stronger_reason():
    assert filled(request(), limit=2).keys() == {"rows", "more", "next"}
    assert filled(request(), limit=5) == shape(ROWS, False)
    forms = ladder(lambda budget: filled(request(budget), limit=3, limit_reason="max_results"), steps=2)
    assert [(form["rows"], form["truncation_reason"]) for form in forms] == [
        (ROWS[:3], "max_results"),
        (ROWS[:2], "byte_budget"),
    ]


@pytest.mark.parametrize(
    ("read", "unread"),
    [
        (lambda rows: fill(request(500), rows, shape), 2),
        (lambda rows: fill(request(300), rows, shape), 3),
        (lambda rows: fill(request(), rows, shape, limit=1), 3),
        (lambda rows: page(request(), rows, shape, per_page=1), 3),
    ],
    ids=["budget", "one row", "limit", "page"],
)
def test_no_more_rows_are_read_than_tell_where_the_rest_starts(read, unread):
    read(rows := items(request()))
    assert len(list(rows)) == unread


@pytest.mark.parametrize("per_page", [2, 4, 5])
def test_a_numbered_page_is_whole_or_refused_and_next_loses_no_row(per_page):
    def paged(asked):
        return page(asked, items(asked), shape, per_page=per_page)

    whole, refusal = ladder(lambda budget: paged(request(budget, page=1)), steps=2)
    assert (whole["rows"], whole["more"], "next" in whole) == (ROWS[:per_page], per_page < 5, per_page < 5)
    assert (refusal["error"], refusal["bytes"], options(refusal["next"])) == ("page_too_large", size(whole), {})
    for answer, first in ((refusal, 0), (whole, per_page))[: 1 + whole["more"]]:
        assert paged(sent(answer["next"]))["rows"] == ROWS[first : first + per_page]


@pytest.mark.parametrize("place", [(-1,), (MAX_NUMBER + 1,), (True,), (1.5,), ("a\0",), (0, None)])
def test_a_cursor_holds_nothing_that_a_database_would_refuse(place):
    with pytest.raises(Refusal, match="invalid_cursor"):
        sent(request().next("pin", place))


def test_a_cursor_goes_on_only_the_read_that_it_came_from():
    link = request(query="a", limit=1).next("pin", (0, MAX_NUMBER, "ש"))
    assert sent(link).place(int, int, str) == (0, MAX_NUMBER, "ש")
    assert Request.parse("tool", link["arguments"] | {"limit": 2, "max_bytes": 9}, 10).budget == 9
    assert sent(request().next("pin")).place(int) is None
    with pytest.raises(Refusal, match="invalid_cursor"):
        sent(link).place(int, int, int)
    for change in ({"query": "b"}, {"cursor": "ש"}, {"cursor": link["arguments"]["cursor"][1:]}):
        with pytest.raises(Refusal, match="invalid_cursor"):
            Request.parse("tool", link["arguments"] | change, 10)


def test_another_read_keeps_only_the_budget_of_the_one_that_points_to_it():
    assert options(request(query="a", max_bytes=9_000).aside("other", "pin", toc=True)) == {
        "toc": True,
        "max_bytes": 9_000,
    }


def test_a_label_is_clipped_only_when_it_is_too_long():
    assert [clip("abc", room) for room in (3, 2, 1, 0)] == ["abc", "ab…", "a…", "…"]
    assert clip("aש", 2) == "a…"


def test_a_piece_is_the_longest_that_fits_its_room():
    text = '-aש\0"😀b-'
    for room in range(-2, 20):
        longest = max(end for end in range(1, 8) if end == 1 or size(text[1:end]) - 2 <= room)
        assert fitting_end(text, 1, 7, room) == longest


def test_a_cut_is_noticed_in_a_part_a_first_row_or_a_batch():
    for answer in ({"file": {"range": CUT}}, {"rows": [CUT, {}]}, {"unread_reason": "byte_budget"}):
        assert cut_reason(answer) == "byte_budget"
    assert cut_reason({"rows": [], "text": "truncation_reason"}) is None
