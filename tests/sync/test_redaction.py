"""Sync neither brings a redacted text back nor makes a conflict of it."""

import shutil

import pytest

from tests.cli.test_redact import MARKER, SECRET, redact, traces
from tests.commands import plant, tree
from tests.vaults import held, synced

TEXT = f"# Plan\n\nkey: {SECRET}\nnext\n\none\n\ntwo\n"
CLEAN = TEXT.replace(SECRET, MARKER)


@pytest.fixture
def linked(cli, vault):
    synced(cli, plant(vault, {"a.md": TEXT}))
    return vault


def assert_gone(runtime, vault):
    assert traces(runtime) == []
    assert [name for name, data in tree(vault).items() if SECRET.encode() in name.encode() + data] == []


def test_it_goes_from_the_folder_and_its_state(cli, runtime, linked):
    synced(cli, plant(linked, {f"{SECRET}.md": "named"}))
    redact(cli)
    synced(cli, linked)
    assert held(linked) == {"a.md": CLEAN.encode(), f"{MARKER}.md": b"named"}
    assert_gone(runtime, linked)


@pytest.mark.parametrize(("old", "new"), [("one\n", "mine\n"), ("next\n", "added\nnext\n"), ("key", "added\nkey")])
@pytest.mark.slow
def test_it_is_merged_with_edits_on_both_sides(cli, agent, runtime, linked, old, new):
    plant(linked, {"a.md": TEXT.replace(old, new)})
    redact(cli)
    agent.ok("edit_file", file_name="a.md", old_string="two", new_string="theirs")
    synced(cli, linked)
    merged = CLEAN.replace(old, new).replace("two", "theirs")
    assert (held(linked), agent.text("a.md")) == ({"a.md": merged.encode()}, merged)
    assert_gone(runtime, linked)


@pytest.mark.parametrize("has_state", [True, False])
def test_a_copy_that_cannot_be_merged_is_kept_and_not_uploaded(cli, runtime, linked, has_state):
    text = TEXT.replace("key", "the key") if has_state else TEXT
    plant(linked, {"a.md": text})
    if not has_state:
        shutil.rmtree(linked / ".codekeeper")
    redact(cli)
    assert synced(cli, linked, exit_code=1) == ["failed a.md"]
    assert (held(linked), traces(runtime)) == ({"a.md": text.encode()}, [])
    (linked / "a.md").unlink()
    synced(cli, linked)
    assert held(linked) == {"a.md": CLEAN.encode()}
