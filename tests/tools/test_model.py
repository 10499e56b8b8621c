"""Random histories, held against a model that is a dict of lists."""

import hashlib
import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

LINES = 4
serial = itertools.count()

names = st.sampled_from(["a.txt", "ב.md", "c/d"])
picks = st.integers(0, 99)
slots = st.integers(0, LINES - 1)


def render(values):
    """Unchanged lines keep the slots apart, so changes to different slots merge."""
    return "".join(
        f"slot {n} = {value}.\r\nfixed {n}\r\nשורה {n} {'padding ' * 20}\r\n" for n, value in enumerate(values)
    )


def sha(values):
    return hashlib.sha256(render(values).encode()).hexdigest()


def with_slot(values, slot, value):
    return (*values[:slot], value, *values[slot + 1 :])


class Files(RuleBasedStateMachine):
    def __init__(self, agent, contents):
        super().__init__()
        self.agent = agent
        # Emptied before the last reads, so that they come from storage.
        self.contents = contents
        self.folder = f"{next(serial)}/"
        self.live = {}
        self.trash = []
        self.acknowledged = []

    def write(self, tool, name, error=None, **arguments):
        arguments |= {"file_name": self.folder + name, "request_id": f"{next(serial):016}"}
        answer = self.agent.call(tool, **arguments)
        assert answer.get("error") == error
        if not error:
            self.acknowledged.append((tool, arguments, answer))
        return not error

    def add_version(self, name, values):
        if values != self.live[name][-1]:
            self.live[name].append(values)

    def some_file(self, pick):
        return sorted(self.live)[pick % len(self.live)]

    @rule(name=names)
    def create(self, name):
        values = (next(serial),) * LINES
        if self.write("save_file", name, "file_exists" if name in self.live else None, code=render(values)):
            self.live[name] = [values]

    @rule(name=names, slot=slots)
    def edit(self, name, slot):
        old, value = self.live.get(name, [(0,) * LINES])[-1], next(serial)
        pair = {"old_string": f"slot {slot} = {old[slot]}.\n", "new_string": f"slot {slot} = {value}.\n"}
        if self.write("edit_file", name, None if name in self.live else "not_found", **pair):
            self.add_version(name, with_slot(old, slot, value))

    @precondition(lambda self: self.live)
    @rule(pick=picks, age=st.integers(0, 3), slot=slots, merge=st.booleans())
    def save_over_an_earlier_read(self, pick, age, slot, merge):
        name, value = self.some_file(pick), next(serial)
        base, newest = self.live[name][-age - 1 :][0], self.live[name][-1]
        applies = base == newest or (merge and base[slot] == newest[slot])
        guard = {"expected_content_sha256": sha(base), "on_conflict": "merge" if merge else "refuse"}
        if self.write(
            "save_file", name, None if applies else "conflict", code=render(with_slot(base, slot, value)), **guard
        ):
            self.add_version(name, with_slot(newest, slot, value))

    @precondition(lambda self: self.live)
    @rule(pick=picks, new_name=names)
    def rename(self, pick, new_name):
        name = self.some_file(pick)
        error = "file_exists" if new_name in self.live and new_name != name else None
        if self.write("rename_file", name, error, new_name=self.folder + new_name):
            self.live[new_name] = self.live.pop(name)

    @precondition(lambda self: self.live)
    @rule(pick=picks)
    def delete(self, pick):
        self.write("delete_file", name := self.some_file(pick))
        self.trash.append((name, self.live.pop(name)))

    @precondition(lambda self: self.trash)
    @rule(pick=picks)
    def restore_from_the_trash(self, pick):
        name, _ = self.trash[pick % len(self.trash)]
        latest = max(index for index, (other, _) in enumerate(self.trash) if other == name)
        if self.write("restore_file", name, "file_exists" if name in self.live else None):
            self.live[name] = self.trash.pop(latest)[1]

    @precondition(lambda self: self.live)
    @rule(pick=picks, version=picks)
    def restore_a_version(self, pick, version):
        name = self.some_file(pick)
        index = version % len(self.live[name])
        self.write("restore_file", name, version=index + 1)
        self.add_version(name, self.live[name][index])

    @precondition(lambda self: self.acknowledged)
    @rule(pick=picks)
    def retry(self, pick):
        tool, arguments, answer = self.acknowledged[pick % len(self.acknowledged)]
        assert self.agent.call(tool, **arguments) == answer | {"replayed": True}

    @invariant()
    def the_list_agrees(self):
        listed = {row["file_name"]: row["version"] for row in self.agent.ok("list_files", prefix=self.folder)["files"]}
        assert listed == {self.folder + name: len(versions) for name, versions in self.live.items()}

    def teardown(self):
        self.contents.clear()
        while self.trash:
            name, versions = self.trash.pop()
            self.write("restore_file", name, new_name=f"{self.folder}{len(self.trash)}")
            self.live[str(len(self.trash))] = versions
        for name, versions in self.live.items():
            for number, values in enumerate(versions, 1):
                assert self.agent.text(self.folder + name, version=number) == render(values)


def test_every_version_reads_back_as_the_model_says(agent, runtime, times):
    quick = settings(max_examples=times(5, 50), stateful_step_count=40)
    run_state_machine_as_test(lambda: Files(agent, runtime.store.contents), settings=quick)
