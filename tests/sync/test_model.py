"""Seeded histories of two folders and two agents, with kills, lost answers, renames and repeated lines.

For a long run: HISTORIES=2000 pytest tests/sync/test_model.py. `--seed N` starts at history N.
"""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from codekeeper.core import files, listings
from codekeeper.core.actors import local_actor
from codekeeper.core.records import FileFilter
from codekeeper.core.sync import SyncedStore
from codekeeper.transfer.linked.current import CurrentFolder
from codekeeper.transfer.linked.registry import LinkedFolder
from codekeeper.transfer.sync import engine
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.protocol import SyncStep
from codekeeper.transfer.sync.report import Action
from tests.vaults import Disk, Killed, interrupted

pytestmark = pytest.mark.database("sqlite")
NAMES = ("a.md", "b.md", "c.md", "notes/d.md", "notes/פתק.md", "notes/old/e.md")
REPEATED = ("", "", "- [ ] standup")
CHANGES = ("append", "append", "insert", "rewrite", "drop", "rename", "rename and edit", "rotate", "swap", "delete")
TURNS = 10
HISTORIES_PER_TEST = 50


class Agent:
    def __init__(self, actor, prefix):
        self.actor = actor
        self.prefix = prefix
        self.store = SyncedStore(actor)

    def texts(self):
        listed = listings.by_name(self.actor, FileFilter(self.prefix))
        return {file.name.removeprefix(self.prefix): files.text(self.actor, file).text for file in listed}

    def write(self, name, text):
        self._step("put", name, name, text.encode())

    def rename(self, name, new_name):
        self._step("rename", name, new_name)

    def delete(self, name):
        self._step("trash", name, name)

    def _step(self, action, name, new_name, data=b""):
        old = next((entry for entry in self.store.changes(self.prefix, None).entries if entry.name == name), None)
        (done,) = self.store.write(self.prefix, [(SyncStep(action, new_name, old), data)])
        assert done.error is None


class LosingStore(SyncedStore):
    def write(self, *arguments):
        super().write(*arguments)
        raise Killed


class History:
    """Every line that is not one of the repeated ones is written once, so a second copy of it is sync's doing."""

    def __init__(self, runtime, root, prefix, seed):
        self.random = random.Random(seed)
        self.faults = random.Random(-seed - 1)
        self.prefix = prefix
        self.person = local_actor(runtime, via="sync", is_agent=False)
        self.disks = [Disk(root / prefix / side) for side in "ab"]
        self.agents = [Agent(local_actor(runtime, via=name), prefix) for name in ("first", "second")]
        self.serial = count()
        self.alive = set()
        self.actions = Counter()
        # Set once someone gives another file a name of the moment that a killed sync left behind.
        self.has_reused_aside_name = False
        for name in NAMES[:3]:
            self.agents[0].write(name, self.new_text())
        for disk in self.disks:
            self.sync(disk)

    def new_lines(self):
        line = f"line {next(self.serial)} {self.random.getrandbits(48):x}"
        self.alive.add(line)
        return self.random.choice([[line], [self.random.choice(REPEATED), line]])

    def new_text(self):
        return "".join(f"{line}\n" for _ in range(3) for line in self.new_lines())

    def change(self, place):
        texts = place.texts()
        kind = self.random.choice(CHANGES)
        free = [name for name in NAMES if name not in texts]
        if len(texts) < 2:
            place.write(free[0], self.new_text())
            return
        name, other = self.random.sample(sorted(texts), 2)
        lines = texts[name].splitlines()
        self.has_reused_aside_name |= kind in ("swap", "rotate") and ".moving-" in name + other
        if kind == "delete":
            self.alive -= set(lines)
            place.delete(name)
        elif kind == "swap":
            for old, new in ((name, "swapped"), (other, name), ("swapped", other)):
                place.rename(old, new)
        elif kind in ("rename", "rename and edit", "rotate") and free:
            new_name = self.random.choice(free)
            place.rename(name, new_name)
            if kind == "rotate":
                place.write(name, self.new_text())
            elif kind == "rename and edit":
                self.edit(place, new_name, lines, "append")
        else:
            self.edit(place, name, lines, kind)

    def edit(self, place, name, lines, kind):
        start = len(lines) if kind == "append" else self.random.randrange(len(lines) + 1)
        end = start + (kind in ("rewrite", "drop"))
        self.alive -= set(lines[start:end])
        lines[start:end] = [] if kind == "drop" else self.new_lines()
        place.write(name, "".join(f"{line}\n" for line in lines))

    def sync(self, disk, store=SyncedStore, paths=None):
        outcomes = []
        try:
            Sync(disk.root, store(self.person), self.prefix, frozenset()).run(outcomes.append, paths=paths, force=True)
        finally:
            self.actions.update(each.action for each in outcomes)
        assert [each for each in outcomes if each.action in (Action.FAILED, Action.SKIPPED)] == []
        return outcomes

    def sync_badly(self, disk):
        with suppress(Killed):
            if self.faults.random() < 0.3:
                self.sync(disk, LosingStore)
            else:
                with interrupted(self.faults.randrange(70)):
                    self.sync(disk)

    def settled(self):
        """Returns the texts, having checked that all sides have them, and that no line is lost or doubled."""
        for disk in (*self.disks, self.disks[0]):
            self.sync(disk)
        assert self.sync(self.disks[1]) == []
        texts = self.agents[0].texts()
        assert self.disks[0].texts() == texts == self.disks[1].texts()
        assert self.alive <= {line for text in texts.values() for line in text.splitlines()}
        for name, text in texts.items():
            once = [line for line in text.splitlines() if line not in REPEATED]
            assert len(once) == len(set(once)), name
            assert ".moving-" not in name or self.has_reused_aside_name
        return texts


class LinkedHistory(History):
    """Its folders are followed as a server follows them: by the changes that the system reports, with no scan."""

    def __init__(self, runtime, *arguments):
        self.followed = {}
        super().__init__(runtime, *arguments)
        self.home = runtime.settings.home

    def sync(self, disk, store=SyncedStore, paths=None):
        if not (disk.root / ".codekeeper").exists():
            return super().sync(disk)
        if store is not SyncedStore:
            self.end_process(disk)
        if disk not in self.followed:
            link = LinkedFolder(self.home, disk.root, self.prefix)
            link.own.mkdir(parents=True, exist_ok=True)
            self.followed[disk] = CurrentFolder(link, store(self.person), frozenset())
        folder = self.followed[disk]
        outcomes = []
        folder.report = outcomes.append
        try:
            folder.catch_up()
            folder.write_through()
        except Killed:
            self.has_died = True
            raise
        assert (folder.trouble.code, folder.trouble.failed) == ("", ())
        return outcomes

    def sync_badly(self, disk):
        self.has_died = False
        super().sync_badly(disk)
        folder = self.followed[disk]
        if self.has_died or isinstance(folder._remote, LosingStore):
            self.end_process(disk)

    def end_process(self, disk):
        if disk in self.followed:
            self.followed.pop(disk).close()


def every_call_is_current(begin):
    history = begin("linked", LinkedHistory)
    for _ in range(TURNS):
        disk = history.random.choice(history.disks)
        for place in (disk, history.random.choice([*history.agents, *history.disks])):
            history.change(place)
        if history.random.random() < 0.3:
            history.sync_badly(disk)
        else:
            history.sync(disk)
            assert disk.texts() == history.agents[0].texts()
    history.settled()
    for disk in history.disks:
        history.end_process(disk)


def everyone_writes(begin):
    history = begin("all")
    for _ in range(TURNS):
        disk = history.random.choice(history.disks)
        for place in (disk, history.random.choice([*history.agents, *history.disks])):
            history.change(place)
        kind = history.random.random()
        if kind < 0.6:
            history.sync_badly(disk)
        elif kind < 0.8:
            history.sync(disk, paths=history.random.sample(NAMES, 2))
    history.settled()


def one_person_writes(begin):
    """Whatever is interrupted, the folder stays as the person left it, and nothing is ever merged."""
    history = begin("sole")
    for _ in range(TURNS):
        history.change(history.disks[0])
        written = history.disks[0].texts()
        history.sync_badly(history.random.choice([*history.disks, history.disks[0]]))
    assert history.settled() == written
    assert history.actions[Action.MERGED] == history.actions[Action.CONFLICT] == 0


def interruptions_change_nothing(begin):
    endings = []
    for is_interrupted in (False, True):
        history = begin(f"twin-{is_interrupted}")
        for _ in range(TURNS // 2):
            disk = history.random.choice(history.disks)
            for place in (disk, history.random.choice(history.agents)):
                history.change(place)
            if is_interrupted:
                history.sync_badly(disk)
            history.sync(disk)
        endings.append(history.settled())
    assert endings[0] == endings[1]


KINDS = (everyone_writes, one_person_writes, every_call_is_current, interruptions_change_nothing)
HISTORIES = int(os.environ.get("HISTORIES", "12"))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, HISTORIES, HISTORIES_PER_TEST))
def test_histories_end_with_nothing_lost_nothing_doubled_and_all_sides_equal(
    runtime, tmp_path, monkeypatch, pytestconfig, first
):
    monkeypatch.setattr(engine, "PAUSE_SECONDS", 0)
    for number in range(first, min(first + HISTORIES_PER_TEST, HISTORIES)):
        seed = pytestconfig.getoption("seed") + number
        print("history", seed)

        def begin(name, kind=History, seed=seed):
            return kind(runtime, tmp_path / "now", f"{seed}-{name}/", seed)

        KINDS[seed % len(KINDS)](begin)
        shutil.rmtree(tmp_path / "now")
