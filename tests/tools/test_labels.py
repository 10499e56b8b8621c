"""What holds for every label that a person can give a file, so that a new one cannot miss a part."""

import pytest

from codekeeper.core.records import DESCRIPTIVE_LABELS, File

pytestmark = pytest.mark.parametrize("label", DESCRIPTIVE_LABELS)


def labelled(label, text):
    is_list = isinstance(getattr(File, label), tuple)
    return {label: [text] if is_list else text}


def relabel(agent, label, text):
    return agent.ok("update_file_description", file_name="a.md", **labelled(label, text))


def shown(agent, label):
    return {label: agent.ok("get_file", file_name="a.md")["file"].get(label)}


def test_a_label_is_shown_found_undone_and_restored(agent, label):
    agent.save("a.md", "text")
    relabel(agent, label, "zebrafish")
    assert "a.md" in str(agent.ok("search_code", query="zebrafish"))
    assert "a.md" in str(agent.ok("search", query="zebrafish"))

    # A brief answer leaves out this value under some keys.
    change = relabel(agent, label, "ok")
    assert shown(agent, label) == labelled(label, "ok")
    agent.ok("undo_changes", change_id=change["change_id"])
    assert shown(agent, label) == labelled(label, "zebrafish")
    agent.ok("restore_file", file_name="a.md", labels=[label])
    assert shown(agent, label) == labelled(label, "ok")


def test_a_label_is_bounded_and_a_blank_clears_it(agent, label):
    agent.save("a.md", "text")
    assert not agent.call("update_file_description", file_name="a.md", **labelled(label, "x" * 5_000))["ok"]
    relabel(agent, label, "zebrafish")
    agent.ok("update_file_description", file_name="a.md", **{label: type(getattr(File, label))()})
    assert not shown(agent, label)[label]
