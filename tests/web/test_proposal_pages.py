"""A person reviews proposals in the web app."""

import pytest

from tests.attachments import noise
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")

LINES = "".join(f"line {number}\n" for number in range(30))
NAMES = [f"notes/{number:02}.md" for number in range(30)]


@pytest.fixture
def proposer(connect):
    return connect(client="scribe", proposes=True)


def edit(agent, name, old, new):
    return agent.ok("edit_file", file_name=name, old_string=f"{old}\n", new_string=f"{new}\n").get("proposal")


def forms(response, ending):
    return [fields for action, fields, _ in Document(response.text).buttons if action.endswith(ending)]


@pytest.mark.slow
def test_thirty_files_go_through_a_partial_accept_a_clash_a_rejection_and_an_undo(
    page, agent, proposer, console_errors
):
    for name in NAMES:
        agent.save(name, LINES)
    proposer.ok("replace_in_files", old_string="line 3\n", new_string="שלוש\n")
    proposer.ok("replace_in_files", old_string="line 20\n", new_string="twenty\n")
    edit(agent, NAMES[5], "line 3", "theirs")
    proposed = LINES.replace("line 3\n", "שלוש\n").replace("line 20", "twenty")

    def card(number):
        return page.locator("section.review", has_text=NAMES[number])

    def press(place, name):
        with page.expect_navigation():
            place.get_by_role("button", name=name, exact=True).first.click()

    page.goto("/")
    assert page.locator("h1").first.inner_text() == "Waiting for you"
    page.locator(".run", has_text="scribe proposes 30 changes").get_by_text("Review").click()
    press(card(20), "Accept")
    assert agent.text(NAMES[20]) == proposed
    assert 0 < card(21).bounding_box()["y"] < 200
    assert page.get_by_role("status").bounding_box()["y"] >= 0
    press(card(21), "Accept this part")
    assert agent.text(NAMES[21]) == LINES.replace("line 3\n", "שלוש\n")

    card(7).locator("summary").first.click()
    card(7).get_by_label("Reason").first.fill("Leave the seventh.")
    press(card(7), "Reject it")
    assert "Leave the seventh." in proposer.ok("get_primer")["primer"]
    card(8).get_by_text("Edit", exact=True).click()
    page.get_by_label("Text", exact=True).fill("my own\n")
    press(page, "Accept with my edits")

    proposer.save("unseen.md", "arrived later")
    press(page, "Accept all")
    assert "Line 4 has changed since this was proposed" in page.locator(".clash", has_text=NAMES[5]).inner_text()
    assert agent.text(NAMES[0]) == LINES
    page.get_by_label("Keep both, the proposed last").check()
    press(page, "Accept with these choices")
    texts = [agent.text(NAMES[number]) for number in (0, 5, 7, 8, 21)]
    assert texts == [proposed, proposed.replace("שלוש", "theirs\nשלוש"), LINES, "my own\n", proposed]
    assert page.locator("section.review h2").all_inner_texts()[0].startswith("unseen.md")

    page.get_by_text("See or undo what you just accepted").click()
    page.get_by_text("accepted by you").wait_for()
    press(card(1), "Undo this part")
    assert agent.text(NAMES[1]) == LINES.replace("line 20", "twenty")
    assert card(1).get_by_text("Undone").count() == 1
    press(page, "Undo all")
    assert [agent.text(NAMES[number]) for number in (0, 1, 20)] == [LINES, LINES, proposed]
    assert "409" in console_errors.pop()


@pytest.mark.slow
def test_every_page_of_a_review_stays_at_its_revision_and_a_long_diff_is_paged(visitor, proposer, cli):
    long = "".join(f"row {number}\n" for number in range(1_500))
    url = f"/proposals/{proposer.ok('save_file', file_name='long.txt', code=long)['proposal']}"
    person = visitor()
    (alone,) = (given["href"] for _, given in Document(person.get(url).text).tags if "only=" in given.get("href", ""))
    proposer.save("a-later.txt", "unseen")
    second = person.text(alone + "&page=2")
    assert ("row 1499" in second, "unseen" in second, "More work has arrived" in second) == (True, False, True)
    person.http.post(f"{url}/accept", data=forms(person.get(alone), "/accept")[0])
    assert cli.names() == ["long.txt"]


def test_many_clashes_are_settled_one_way_and_a_proposed_picture_is_shown(visitor, agent, proposer, cli):
    picture = noise((8, 8))
    cli.ok("put", "a.png", input=picture)
    proposer.ok("restore_file", file_name="a.png", version=1, new_name="b.png")
    for name in "ab":
        agent.save(name, "old\n")
        url = f"/proposals/{edit(proposer, name, 'old', 'proposed')}"
    edit(agent, "a", "old", "current")
    agent.ok("delete_file", file_name="b")
    person = visitor()
    shown = person.get(url)
    (source,) = (given["src"] for tag, given in Document(shown.text).tags if tag == "img" and "step" in given["src"])
    assert person.get(source).content == picture
    refused = person.http.post(f"{url}/accept", data=forms(shown, "/accept")[0])
    assert (refused.status_code, "One side deleted it" in refused.text) == (409, True)
    done = person.http.post(f"{url}/accept", data=forms(refused, "/accept")[1] | {"side": "proposed"})
    assert done.headers["location"].startswith("/runs/")
    assert [agent.text(name) for name in "ab"] == ["proposed\n"] * 2


def test_a_guest_is_told_that_a_save_is_only_proposed_and_what_became_of_it(visitor, agent, cli):
    dana = visitor("dana")
    url = f"/files/{agent.save('team/plan.md', 'plan')['id'][:16]}"
    cli.ok("share", "team", "dana", "--propose")
    assert "waits for the folder's owner" in dana.text(f"{url}/edit")
    dana.submit(f"{url}/edit", text="hers")
    shown = dana.text(url)
    assert ("Proposed, not saved yet" in shown, "Saved as" in shown, "hers" in shown) == (True, False, True)
    dana.submit(url, f"{url}/notes", text="why")
    assert "Proposed, not saved yet" in dana.text(url)
    assert "Waiting 2 changes" in dana.text("/")
    assert "dana (web) proposes 2 changes" in visitor().text("/")
    (proposal,) = cli.json("review")["proposals"]
    assert dana.get(f"/proposals/{proposal['id']}").status_code == 404
    cli.ok("reject", proposal["id"], "--reason", "Not now.")
    assert "Rejected 2 changes by owner: Not now." in dana.text("/")
