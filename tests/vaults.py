"""Synced folders, and a way to interrupt a sync between any two of its steps."""

import json
import os
import time
from contextlib import contextmanager

import pytest

from codekeeper.core.sync import SyncedStore
from codekeeper.transfer.sync import folder, state
from tests.commands import plant, tree

PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


def held(vault):
    """The files of a synced folder, without sync's own."""
    return {name: data for name, data in tree(vault).items() if not name.startswith(".codekeeper/")}


def copy_of(name, number=""):
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.conflict-{time.strftime('%Y-%m-%d')}{number}.{suffix}"


def synced(cli, vault, *options, exit_code=0, **settings):
    """What the command did, as `action name` or `action name -> name`."""
    result = cli.run("sync", "--once", vault, "--json", *options, **settings)
    assert result.exit_code == exit_code, result.output
    rows = json.loads(result.stdout)["listed"]
    return [f"{row['action']} {row['name']}" + (f" -> {row['to']}" if "to" in row else "") for row in rows]


class Killed(BaseException):
    pass


@contextmanager
def interrupted(step, action=None, *, can_swap=True):
    """Runs `action` at that step of a sync, or without one kills the sync there: no step follows, not even to clean up.

    A step is the moment before or after anything that reads or changes the folder, its state or the store. Yields a
    list that has an item if the step was reached.
    """
    steps, reached, busy = iter(range(10**9)), [], []

    def pause():
        if not busy and next(steps) == step:
            reached.append(step)
            busy.append(True)
            try:
                action and action()
            finally:
                busy.clear()
        if reached and not action:
            raise Killed

    def pausing(function):
        def paused(*arguments, **options):
            pause()
            result = function(*arguments, **options)
            pause()
            return result

        return paused

    with pytest.MonkeyPatch.context() as patch:
        if not can_swap:
            patch.setattr(folder, "_rename_with", lambda *_: False)
        for owner, names in {
            os: ("rename", "link", "unlink", "fsync"),
            folder: ("_rename_with", "read_file"),
            state.State: ("save",),
            SyncedStore: ("changes", "read", "write", "recall"),
        }.items():
            for name in names:
                patch.setattr(owner, name, pausing(getattr(owner, name)))
        yield reached


class Disk:
    """A folder, as a person's editor and file manager change it."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)

    def texts(self):
        return {name: data.decode() for name, data in held(self.root).items()}

    def write(self, name, text):
        """In place, or by rename as many editors do."""
        if len(text) % 2:
            plant(self.root, {name: text})
        else:
            (plant(self.root, {f"{name}.tmp": text}) / f"{name}.tmp").replace(self.root / name)

    def rename(self, name, new_name):
        (self.root / new_name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).replace(self.root / new_name)

    def delete(self, name):
        (self.root / name).unlink()
