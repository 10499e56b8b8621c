"""An undo remembers what it took back, so that no repeat changes anything."""

import random

import pytest

on_sqlite = pytest.mark.database("sqlite")


@pytest.fixture
def person(connect):
    return connect(client="person")


def edit(agent, name, old, new):
    return agent.ok("edit_file", file_name=name, old_string=old, new_string=new)["change_id"]


def run_of(agent, change_id):
    return next(
        row["run"] for row in agent.rows("changes", "list_changes", since="2000-01-01") if row["change_id"] == change_id
    )


def test_a_repeat_changes_nothing_and_says_so(agent, person):
    person.save("a", "A\n\nB\n\nC\n")
    change = edit(agent, "a", "B\n\n", "")
    edit(person, "a", "A\n", "A\nmine\n")
    first, *repeats = (person.ok("undo_changes", change_id=change) for _ in range(3))
    assert (first["undone"], person.text("a")) == (1, "A\nmine\n\nB\n\nC\n")
    hint = "It is undone already. Nothing was changed."
    assert repeats == [{"ok": True, "undone": 0, "already_undone": 1, "hint": hint}] * 2


def test_what_a_person_typed_after_a_partial_undo_stays_when_the_undo_is_finished(agent, person):
    for name in ("a", "b"):
        person.save(name, "timeout: 30\n")
    run = run_of(agent, edit(agent, "a", "30", "60"))
    edit(agent, "b", "30", "60")
    person.ok("undo_changes", run=run, prefix="a")
    edit(person, "a", "30", "60")
    finished = person.ok("undo_changes", run=run)
    assert (finished["undone"], finished["already_undone"]) == (1, 1)
    assert (person.text("a"), person.text("b")) == ("timeout: 60\n", "timeout: 30\n")


def test_an_undo_that_found_nothing_left_is_remembered_too(agent, person):
    person.save("a", "timeout: 30\n")
    change = edit(agent, "a", "30", "60")
    edit(person, "a", "60", "30")
    assert person.ok("undo_changes", change_id=change)["undone"] == 0
    edit(person, "a", "30", "60")
    assert person.ok("undo_changes", change_id=change)["undone"] == 0
    assert person.text("a") == "timeout: 60\n"


def test_an_undo_of_an_undo_makes_the_change_live_again_and_the_page_says_which(agent, person, visitor):
    def is_marked_undone():
        page = visitor().text(f"/runs/{run_of(agent, change)}")
        assert "Stays" not in page
        return "Undone" in page

    person.save("a", "one\n")
    change = agent.ok("append_file", file_name="a", content="two\n")["change_id"]
    person.ok("append_file", file_name="a", content="three\n")
    undo = person.ok("undo_changes", change_id=change)["change_id"]
    assert (person.text("a"), is_marked_undone()) == ("one\nthree\n", True)
    redo = person.ok("undo_changes", change_id=undo)["change_id"]
    assert (person.text("a"), is_marked_undone()) == ("one\ntwo\nthree\n", False)
    person.ok("undo_changes", change_id=redo)
    assert (person.text("a"), is_marked_undone()) == ("one\nthree\n", True)
    assert person.ok("undo_changes", change_id=change)["undone"] == 0


@on_sqlite
def test_a_run_that_undoes_itself_twice_can_still_be_brought_back(agent, person):
    person.save("a", "one\n")
    run = run_of(agent, edit(agent, "a", "one", "two"))
    agent.ok("rename_file", file_name="a", new_name="b")
    undo = agent.ok("undo_changes", run=run)["change_id"]
    assert "change_id" not in agent.ok("undo_changes", run=run)
    agent.ok("undo_changes", change_id=undo)
    assert agent.text("b") == "two\n"
    agent.ok("undo_changes", run=run)
    assert agent.text("a") == "one\n"


def test_several_ids_are_undone_as_one_change(agent, person, cli):
    person.save("a", "one\n")
    changes = [edit(agent, "a", "one", "two"), edit(agent, "a", "two", "three")]
    assert person.call("undo_changes", change_id=changes[0])["error"] == "conflict"
    assert "'absent'" in person.call("undo_changes", change_id=f"{changes[0]},absent")["hint"]
    for sent in (changes, ", ".join(changes)):
        undo = person.ok("undo_changes", change_id=sent)["change_id"]
        assert person.text("a") == "one\n"
        person.ok("undo_changes", change_id=undo)
    other_run = run_of(agent, cli.json("put", "b", input=b"text")["change_id"])
    assert cli.json("undo", *changes, other_run)["undone"] == 2


@pytest.mark.parametrize(
    ("start", "change", "later", "outcomes"),
    [
        (
            "# Log\n- one\n\n",
            "# Log\n- one\n\n\n## Two\n\ntext\n\n",
            "# Log\n- one\n\n\n## Two\n\ntext\n\nthree\n",
            ["# Log\n- one\n\nthree\n"],
        ),
        ("Intro\n\nOld\n\nKeep\n", "Intro\n\nOld\n", "Intro\n\nKeep\n", ["Intro\n\nKeep\n"]),
        ("Intro\n\nOld\n\nKeep\n", "Intro\n\nOld\n\n", "Intro\n\nKeep\n\n", ["Intro\n\nKeep\n\n", "Intro\n\nKeep\n"]),
    ],
)
def test_an_undo_beside_later_work_doubles_nothing(agent, cli, start, change, later, outcomes):
    changes = [cli.json("put", "a", input=text.encode())["change_id"] for text in (start, change, later)]
    agent.call("undo_changes", change_id=changes[1])
    assert agent.text("a") in outcomes


@pytest.mark.parametrize("how", ["swapped", "made again"])
def test_undoing_one_file_names_the_other_that_must_go_with_it(agent, person, visitor, how):
    key = person.save("a", "first")["id"][:16]
    if how == "swapped":
        person.save("b", "second")
        for old, new in (("a", "aside"), ("b", "a"), ("aside", "b")):
            change = agent.ok("rename_file", file_name=old, new_name=new)["change_id"]
    else:
        change = agent.ok("delete_file", file_name="a")["change_id"]
        agent.save("a", "second")
    run = run_of(agent, change)
    page = visitor().post(f"/runs/{run}/undo", key=key).text
    assert ("can be undone only together with a" in page, "Later work overlaps it" in page) == (True, False)
    assert person.ok("undo_changes", run=run, prefix="a")["undone"] == 2
    assert person.text("a") == "first"


PROSE = ["", "", "", "- [ ] standup", "- [ ] standup", "## Notes", "Ship on Monday.", "---", "Same thing."]


def reworded(chance, text):
    """Add or remove a few lines, as often as not ones that the page has already."""
    lines = text.splitlines()
    at = chance.randint(0, len(lines))
    added = chance.choices(PROSE, k=chance.randint(0, 3))
    lines[at : at + chance.randint(0 if added else 1, 2)] = added
    return "".join(f"{line}\n" for line in lines)


@on_sqlite
@pytest.mark.slow
def test_on_prose_no_undo_doubles_a_line_and_no_repeat_changes_anything(agent):
    chance = random.Random(0)
    undone = 0

    def save(name, text):
        sha256 = agent.ok("get_file", file_name=name)["file"]["content_sha256"]
        return agent.ok("save_file", file_name=name, code=text, expected_content_sha256=sha256).get("change_id")

    for name in map(str, range(60)):
        start = "# Page\n" + "".join(f"{line}\n" for line in chance.choices(PROSE, k=10))
        agent.save(name, start)
        changed = reworded(chance, start)
        change = save(name, changed)
        # Every third time, the later work is the very same edit made again or taken back by hand.
        later = chance.choice([reworded(chance, changed), reworded(chance, changed), reworded(chance, start)])
        save(name, later)
        answer = agent.call("undo_changes", change_id=change) if change else {}
        result = agent.text(name)
        if not answer.get("ok"):
            assert result == later
            continue
        undone += 1
        for line in filter(None, set(PROSE)):
            before, after, today = (text.splitlines().count(line) for text in (start, changed, later))
            assert result.splitlines().count(line) <= max(before, today, today + before - after), (
                start,
                changed,
                later,
            )
        typed = reworded(chance, result)
        for text in (result, typed, changed):
            save(name, text)
            assert "change_id" not in agent.ok("undo_changes", change_id=change)
    assert undone > 30
