"""Two folders and an agent change one store at random, while syncs are killed or raced."""

import shutil
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from codekeeper.core import files, history, listings
from codekeeper.core.actors import local_actor
from codekeeper.core.records import FileFilter
from codekeeper.core.sync import SyncedStore
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.report import Action
from tests.vaults import Disk, Killed, interrupted

pytestmark = pytest.mark.database("sqlite")
NAMES = ("a.md", "b.md", "notes/c.md", "notes/פתק.md", "notes/old/e.md")
sides = st.sampled_from((0, 1))
steps = st.sampled_from(range(50))
numbers = st.integers(0, 11)
changes = st.tuples(st.sampled_from(("insert", "insert", "rewrite", "rewrite", "rename", "delete")), numbers, numbers)


class Store:
    def __init__(self, agent, actor, prefix):
        self.agent, self.actor, self.prefix = agent, actor, prefix

    def texts(self):
        listed = listings.by_name(self.actor, FileFilter(self.prefix))
        return {file.name.removeprefix(self.prefix): files.text(self.actor, file).text for file in listed}

    def past(self):
        """Every version of every file, in the trash too."""
        for trashed in (False, True):
            for file in listings.by_name(self.actor, FileFilter(self.prefix, trashed=trashed)):
                for version in history.versions(self.actor, file):
                    yield files.text(self.actor, files.at_version(self.actor, file, version.number)).text

    def write(self, name, text):
        old = files.find(self.actor, self.prefix + name)
        self.agent.ok("save_file", file_name=self.prefix + name, code=text, expected_content_sha256=old and old.sha256)

    def rename(self, name, new_name):
        self.agent.ok("rename_file", file_name=self.prefix + name, new_name=self.prefix + new_name)

    def delete(self, name):
        self.agent.ok("delete_file", file_name=self.prefix + name)


def lines_of(texts):
    return {line for text in texts for line in text.splitlines()}


@pytest.mark.slow
def test_two_folders_and_an_agent_converge_and_lose_no_line(runtime, agent, tmp_path, times, pytestconfig):
    actor, serial = local_actor(runtime, via="sync", is_agent=False), count()

    class Vault(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.prefix = f"vault{next(serial)}/"
            self.disks = [Disk(tmp_path / self.prefix / side) for side in "ab"]
            self.store = Store(agent, actor, self.prefix)
            # A watcher runs one Sync again and again. Now and then a command syncs the same folder in between.
            self.watchers = [self.new_sync(side) for side in (0, 1)]
            # All lines; those that someone took out of a file; those that a finished sync has seen; and those that a
            # person took out before that.
            self.written, self.removed, self.seen, self.withdrawn = set(), set(), set(), set()
            for name in NAMES[:3]:
                self.store.write(name, "".join(f"{self.new_line()}\n" for _ in range(4)))
            for side in (0, 1):
                self.sync(side)

        def new_line(self):
            self.written.add(line := f"line {next(serial)}")
            return line

        def change(self, place, kind, which, where):
            texts = place.texts()
            names = sorted({*NAMES, *texts} if kind == "insert" else texts)
            if not names:
                return
            name = names[which % len(names)]
            lines, gone = texts.get(name, "").splitlines(), []
            if kind == "rename":
                if (new_name := NAMES[where % len(NAMES)]) not in texts:
                    place.rename(name, new_name)
            elif kind == "delete":
                gone = lines
                place.delete(name)
            else:
                start = where % (len(lines) + 1)
                end = start + (kind == "rewrite")
                gone, lines[start:end] = lines[start:end], [self.new_line()]
                place.write(name, "".join(f"{line}\n" for line in lines))
            self.removed.update(gone)
            if place is not self.store:
                self.withdrawn.update(set(gone) - self.seen)

        def new_sync(self, side):
            return Sync(self.disks[side].root, SyncedStore(actor), self.prefix, frozenset())

        def sync(self, side, by_command=False):
            outcomes = []
            (self.new_sync(side) if by_command else self.watchers[side]).run(outcomes.append, force=True)
            assert [each for each in outcomes if each.action in (Action.FAILED, Action.SKIPPED)] == []
            return outcomes

        @rule(side=sides, change=changes)
        def person_changes(self, side, change):
            self.change(self.disks[side], *change)

        @rule(change=changes)
        def agent_changes(self, change):
            self.change(self.store, *change)

        @rule(side=sides, ours=changes, theirs=changes)
        def both_change_one_file(self, side, ours, theirs):
            self.change(self.disks[side], *ours)
            self.change(self.store, theirs[0], ours[1], theirs[2])

        @rule(side=sides, by_command=st.booleans())
        def folder_is_synced(self, side, by_command):
            self.sync(side, by_command)
            assert self.disks[side].texts() == self.store.texts()
            self.seen |= lines_of(self.disks[side].texts().values())

        @rule(side=sides, ours=changes, theirs=changes, step=steps, can_swap=st.booleans())
        def sync_is_killed(self, side, ours, theirs, step, can_swap):
            self.both_change_one_file(side, ours, theirs)
            with suppress(Killed), interrupted(step, can_swap=can_swap):
                self.sync(side)
            assert all(text.endswith("\n") for text in self.disks[side].texts().values())

        @rule(side=sides, theirs=changes, step=steps, can_swap=st.booleans(), by_agent=st.booleans(), change=changes)
        def sync_is_raced(self, side, theirs, step, can_swap, by_agent, change):
            self.change(self.store, theirs[0], change[1], theirs[2])
            place = self.store if by_agent else self.disks[side]
            with interrupted(step, lambda: self.change(place, *change), can_swap=can_swap):
                self.sync(side)

        def teardown(self):
            for side in (0, 1, 0):
                self.sync(side)
            assert self.sync(1) == []
            texts = self.store.texts()
            assert self.disks[0].texts() == texts == self.disks[1].texts()
            assert self.written - self.removed <= lines_of(texts.values())
            assert self.written - self.withdrawn <= lines_of(self.store.past())
            shutil.rmtree(tmp_path / self.prefix)

    run_state_machine_as_test(
        seed(pytestconfig.getoption("seed"))(Vault),
        settings=settings(max_examples=times(6, 150), stateful_step_count=25),
    )
