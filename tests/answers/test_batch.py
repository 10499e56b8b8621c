from codekeeper.answers.batch import BatchAnswer, ItemOutcome
from codekeeper.answers.budget import size
from codekeeper.answers.request import link
from tests.fitting import ladder, request, sent


def outcome(item, result_bytes=600):
    return ItemOutcome({"text": "x" * result_bytes}, item, link("single", **item))


def answered(budget, items, outcomes=None):
    batch = BatchAnswer(request(budget), range(10, 10 + len(items)), items, lambda: "pin")
    return batch.answer(map(outcome, items) if outcomes is None else outcomes)


def test_a_batch_gives_up_whole_items_and_then_shrinks_its_first():
    items = [{"name": name} for name in "abc"]
    forms = ladder(lambda budget: answered(budget, items), steps=4)
    assert [(form["count"], form.get("unread"), form.get("unread_reason")) for form in forms] == [
        (3, None, None),
        (2, [12], "byte_budget"),
        (1, [11, 12], "byte_budget"),
        (1, [11, 12], "byte_budget"),
    ]
    assert [form["items"][0].get("request") for form in forms] == [items[0]] * 3 + [None]
    rest = sent(forms[-1]["next"])
    assert (rest.arguments, rest.cursor.pin, rest.cursor.place) == ({"items": items[1:]}, "pin", (11, 12))


def test_an_item_gives_up_its_echo_then_points_to_its_tool_and_at_last_only_names_it():
    item = {"name": "n" * 900}
    forms = ladder(lambda budget: answered(budget, [item], [outcome(item, 3_000)]), steps=3)
    rows = [form["items"][0] for form in forms]
    rows += [answered(budget, [item], [outcome(item, 3_000)])["items"][0] for budget in (2_000, 1_000)]
    assert [("request" in row, row["result"].get("read_with"), "next" in row["result"]) for row in rows] == [
        (True, None, False),
        (False, None, False),
        (True, "single", True),
        (False, "single", True),
        (False, "single", False),
    ]
    assert "Send its arguments" in rows[-1]["result"]["hint"]


def test_an_invalid_item_has_only_one_form():
    assert answered(1, [7], [ItemOutcome({"ok": False})])["items"] == [{"index": 10, "result": {"ok": False}}]


def test_every_item_is_read_or_in_next_or_to_be_sent_again_whatever_the_budget():
    items = [{"name": "n" * length} for length in (1, 400, 3_000, 1)]
    resent = set()
    for budget in range(700, 1_500, 3):
        answer = answered(budget, items)
        assert size(answer) <= budget
        carried = sent(answer["next"]).cursor.place
        assert sorted([*carried, *answer["resend"]]) == answer["unread"]
        assert ("resend" in answer["hint"], answer["unread_reason"]) == (True, "byte_budget")
        resent.add(tuple(answer["resend"]))
    assert resent == {(11, 12), (12, 13), (12,)}


def test_no_item_is_read_once_the_budget_is_passed():
    items = [{"name": name} for name in "abcde"]
    answered(1_500, items, outcomes := map(outcome, items))
    assert len(list(outcomes)) == 2


def test_time_is_the_reason_only_if_all_that_was_read_is_sent():
    items = [{"name": name} for name in "abc"]
    forms = ladder(lambda budget: answered(budget, items, map(outcome, items[:2])), steps=2)
    assert [(form["count"], form["unread_reason"]) for form in forms] == [(2, "timeout"), (1, "byte_budget")]
