"""The commands that find, show, delete and restore files, with their buttons."""

import pytest

pytestmark = pytest.mark.database("sqlite")


def test_lists_and_results_are_paged_and_chosen_from(phone, agent):
    for number in range(10):
        agent.save(f"מתכונים/עוגה {number}.md", f"Bake cake number{number} עם שוקולד\n")
    agent.save("🙂" * 60 + "/" + "/".join(["🙂" * 60] * 3), "other")
    first = phone.say("/list עוגה")
    assert (first.text.partition("\n")[0], len(first.verbatim)) == ("Files (1–8 of 10)", 8)
    second = phone.press(first, "More")
    assert (second.id, second.verbatim) == (first.id, ["מתכונים/עוגה 1.md", "מתכונים/עוגה 0.md"])
    assert phone.press(second, "עוגה 0").verbatim[1] == "Bake cake number0 עם שוקולד"
    assert phone.press(second, "Back").verbatim == first.verbatim
    assert "of 11" in phone.say("/list").text

    results = phone.say("/search שוקולד")
    assert len({*results.verbatim[1::2], *phone.press(results, "More").verbatim[1::2]}) == 10
    assert phone.press(phone.say("/search number7"), "1. ").verbatim[0] == "מתכונים/עוגה 7.md"
    assert phone.say("/search zebra").text == "Nothing was found for zebra"
    assert phone.say("/search").text.startswith("Send /search with")
    assert phone.say("/show zebra").text == "No file has this in its name: zebra"
    assert phone.press(phone.say("/download עוגה 3"), "1. ").document[0] == "עוגה 3.md"


def test_a_text_stays_text_and_comes_as_a_document_where_a_message_cannot_hold_it(phone, agent):
    markup = "<b>a</b> *b* [c](http://example.com) /delete @someone ```"
    agent.save("*a* <i>.md", markup)
    assert phone.say("/show *a* <i>.md").verbatim == ["*a* <i>.md", markup]
    for name, text in {"long.md": "א" * 5000, "wide.md": "🙂" * 2100, "turned.md": "a\u202eb"}.items():
        agent.save(name, text)
        assert phone.say(f"/show {name}").document == (name, text.encode())
    assert phone.say("/diff long.md").document[0] == "changes.diff"
    agent.save("blank.md", "x")
    agent.ok("edit_file", file_name="blank.md", old_string="x", new_string="")
    assert "It is blank" in phone.say("/show blank.md").text
    assert "It is empty" in phone.say("/download blank.md").text


def test_versions_are_paged_compared_and_restored_only_over_what_was_shown(phone, agent):
    agent.save("יומן.md", "שורה 1\n")
    for number in range(2, 8):
        agent.ok("append_file", file_name="יומן.md", content=f"שורה {number}\n")
    assert phone.say("/diff יומן.md").text.endswith("+שורה 7")
    assert phone.say("/diff יומן.md 2").text.endswith("+שורה 2")
    assert phone.say("/show יומן.md 1").verbatim[1] == "שורה 1"
    assert "versions 1 to 7" in phone.say("/show יומן.md 9").text
    older = phone.press(phone.say("/versions יומן.md"), "Older")
    assert [label for label in older.buttons if "Restore" in label] == ["Restore 2", "Restore 1"]

    agent.ok("append_file", file_name="יומן.md", content="unseen\n")
    assert "has changed since that message" in phone.press(older, "Restore 1").text
    restored = phone.press(phone.say("/restore יומן.md"), "Restore 4")
    assert agent.text("יומן.md").endswith("שורה 4\n")
    phone.press(restored, "Undo")
    assert agent.text("יומן.md").endswith("unseen\n")
    assert phone.say("/restore יומן.md 1").text == "Restored, as version 11: יומן.md"


def test_only_an_exact_name_or_a_choice_deletes(phone, agent, cli):
    agent.save("plan.md", "one")
    agent.save("plans.md", "two")
    assert phone.say("/delete plan.md 1").buttons == {}
    choice = phone.say("/delete PLAN")
    agent.ok("append_file", file_name="plans.md", content="unseen")
    assert "has changed" in phone.press(choice, "plans.md").text
    assert phone.press(choice, "plan.md").text == "Moved to the trash: plan.md"
    assert "Restore 1" in phone.say("/versions plan.md").buttons
    phone.say("/delete plans.md")
    assert cli.names() == []
    phone.press(phone.say("/restore"), "plans.md")
    phone.say("/restore plan.md")
    assert sorted(cli.names()) == ["plan.md", "plans.md"]
