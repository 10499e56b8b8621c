"""Two authors take turns at random. A model hears of one of them alone, and the other's run is then undone."""

import random
from itertools import count

import pytest

NAMES = [f"{name}.md" for name in "abcde"]
SLOTS = 4


class Things:
    """What is kept, by id. It enforces no rule, and ignores a change to a thing that it does not have."""

    def __init__(self):
        self.files, self.notes, self.collections = {}, {}, {}

    def set(self, table, key, **fields):
        if key in table:
            table[key].update(fields)

    def seen(self):
        return {
            "files": {
                file["name"]: (
                    "".join(file["lines"]),
                    file["description"],
                    sorted(file["tags"]),
                    sorted((n["text"], n["title"]) for n in self.notes.values() if n["file"] == key and n["live"]),
                )
                for key, file in self.files.items()
                if file["live"]
            },
            "collections": {
                name: {self.files[key]["name"]: folder for key, folder in items.items() if self.files[key]["live"]}
                for name, items in self.collections.values()
            },
        }


def seen(agent):
    files, collections = {}, {}
    for row in agent.ok("list_files")["files"]:
        name = row["file_name"]
        file, notes = agent.ok("get_file", file_name=name)["file"], agent.ok("list_notes", file_name=name)["notes"]
        said = sorted((note["content"], note.get("title")) for note in notes)
        files[name] = (file["code"], file["description"], sorted(file["tags"]), said)
    for each in agent.ok("list_collections")["collections"]:
        items = agent.ok("get_collection_items", collection_id=each["id"])["items"]
        collections[each["name"]] = {item["file_name"]: item["folder"] for item in items if item["is_file_active"]}
    return {"files": files, "collections": collections}


class Story:
    """Each step makes one call. If that changes something, it is also applied to the models that are to hear of it."""

    def __init__(self, chance):
        self.chance, self.marks = chance, (f"m{number}" for number in count())
        self.real, self.without_the_run = Things(), Things()

    def step(self, agent, *, is_of_the_run, kind=None):
        kinds = [name for name in dir(self) if name.startswith("do_")]
        self.agent, self.made = agent, None
        apply = getattr(self, kind or self.chance.choice(kinds))(next(self.marks))
        if apply and self.made:
            for things in [self.real] + [self.without_the_run] * (not is_of_the_run):
                apply(things)

    def call(self, tool, **arguments):
        answer = self.agent.call(tool, **arguments)
        self.made = answer.get("change_id")
        return answer

    def pick(self, table, live=True):
        found = [(key, each) for key, each in table.items() if each["live"] == live]
        return self.chance.choice(found) if found else (None, None)

    def do_create(self, mark):
        name, lines = self.chance.choice(NAMES), [f"{slot} {mark}\n" for slot in range(SLOTS)]
        key = self.call("save_file", file_name=name, code="".join(lines)).get("file", {}).get("id", "")[:16]
        made = {"name": name, "description": "", "live": True}
        return lambda things: things.files.update({key: made | {"lines": lines[:], "tags": []}})

    def on_file(self, tool, arguments, change, live=True):
        key, file = self.pick(self.real.files, live)
        if file:
            name = {"file_name": file["name"]} if live else {"file_id": f"{key}00000001"}
            self.call(tool, **name, **arguments(file))
        return lambda things: key in things.files and change(things.files[key])

    def do_edit(self, mark):
        line = f"{(slot := self.chance.randrange(SLOTS))} {mark}\n"
        return self.on_file(
            "edit_file",
            lambda file: {"old_string": file["lines"][slot], "new_string": line},
            lambda file: file["lines"].__setitem__(slot, line),
        )

    do_edit_too = do_edit

    def do_append(self, mark):
        line = f"{mark}\n"
        return self.on_file("append_file", lambda _: {"content": line}, lambda file: file["lines"].append(line))

    def do_describe(self, mark):
        given = {"description": mark}
        return self.on_file("update_file_description", lambda _: given, lambda file: file.update(given))

    def do_tag(self, mark):
        return self.on_file(
            "update_file_description",
            lambda file: {"tags": [*file["tags"], mark]},
            lambda file: file["tags"].append(mark),
        )

    def do_rename(self, _):
        name = self.chance.choice(NAMES)
        return self.on_file("rename_file", lambda _: {"new_name": name}, lambda file: file.update(name=name))

    def do_delete(self, _):
        return self.on_file("delete_file", lambda _: {}, lambda file: file.update(live=False))

    def do_restore(self, _):
        return self.on_file("restore_file", lambda _: {}, lambda file: file.update(live=True), live=False)

    def do_note(self, mark):
        key, file = self.pick(self.real.files)
        made = file and self.call("create_note", file_name=file["name"], content=mark)["note"]["id"]
        return lambda things: things.notes.update({made: {"file": key, "text": mark, "title": None, "live": True}})

    def do_change_note(self, mark):
        tool, sent, fields = self.chance.choice(
            [
                ("update_note", {"content": mark}, {"text": mark}),
                ("update_note", {"title": mark}, {"title": mark}),
                ("delete_note", {}, {"live": False}),
                ("restore_note", {}, {"live": True}),
            ]
        )
        if note_id := self.pick(self.real.notes, live=tool != "restore_note")[0]:
            self.call(tool, note_id=note_id, **sent)
        return lambda things: things.set(things.notes, note_id, **fields)

    def do_collection(self, mark):
        made = self.call("create_collection", name=mark)["collection"]["id"]
        return lambda things: things.collections.update({made: (mark, {})})

    def do_item(self, mark):
        (key, file), collection = self.pick(self.real.files), self.chance.choice(list(self.real.collections))
        is_removal = key in self.real.collections[collection][1] and self.chance.random() < 0.6
        tool, more = ("remove_from_collection", {}) if is_removal else ("add_to_collection", {"folder": mark})
        if file:
            self.call(tool, collection_id=collection, file_name=file["name"], **more)

        def apply(things):
            items = things.collections.get(collection, ("", {}))[1]
            items.pop(key, None) if is_removal or key not in things.files else items.update({key: mark})

        return apply

    do_item_too = do_item


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_an_undo_leaves_what_the_other_author_alone_would_have_and_is_itself_undone(connect, times, pytestconfig):
    undone, stories = 0, times(14, 600)
    for seed in range(stories):
        chance = random.Random(f"{pytestconfig.getoption('seed')} {seed}")
        story, other, agent = Story(chance), connect(f"user{seed}"), connect(f"user{seed}")
        for kind in ("create", "create", "create", "collection", "note", "item"):
            story.step(other, is_of_the_run=False, kind=f"do_{kind}")
        story.step(agent, is_of_the_run=True, kind="do_edit")
        run = agent.ok("list_changes", by_run=True)["runs"][0]["run"]
        for _ in range(chance.randint(3, 16)):
            who = chance.choice([agent, agent, other])
            story.step(who, is_of_the_run=who is agent)

        before, answer = story.real.seen(), other.call("undo_changes", run=run)
        if answer["ok"]:
            assert seen(other) == story.without_the_run.seen(), seed
            undone += 1
        else:
            assert (answer["error"], bool(answer["names"]), seen(other)) == ("conflict", True, before), seed
            answer = other.ok("undo_changes", run=run, partial=True)
        if "change_id" in answer:
            other.ok("undo_changes", change_id=answer["change_id"])
        assert seen(other) == before, seed
    assert stories / 3 < undone < stories
