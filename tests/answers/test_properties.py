"""For any text and any budget. The agent checks each answer's size, and the runtime fixture that the net never fired."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper.answers.budget import fitting_end
from tests import worst
from tests.agents import rejoin

pytestmark = pytest.mark.database("sqlite")

labels = st.sampled_from([{}, worst.LABELS])
serial = itertools.count()


def fresh(suffix=".md"):
    return f"{next(serial)}{suffix}"


@settings(max_examples=40)
@given(text=worst.texts, budget=worst.budgets, labels=labels, data=st.data())
@pytest.mark.slow
def test_following_next_rejoins_a_whole_read_and_any_range(agent, text, budget, labels, data):
    agent.save(name := fresh(), text, **labels)
    assert agent.text(name, max_bytes=budget) == text
    lines = text.split("\n")
    first = data.draw(st.integers(1, len(lines)))
    last = data.draw(st.integers(first, len(lines) + 1))
    answers = agent.follow(agent.ok("get_file", file_name=name, lines=[first, last], max_bytes=budget))
    assert rejoin(answers) == "\n".join(lines[first - 1 : last])
    for file in (answer["file"] for answer in answers):
        assert file["range"]["end"] - file["range"]["start"] == file["code"].count("\n")


@settings(max_examples=30)
@given(text=worst.texts, budget=worst.budgets, labels=labels, max_chars=st.integers(2_000, 100_000))
def test_following_next_rejoins_a_section(agent, text, budget, labels, max_chars):
    section = f"# כותרת\n\n{text}\n\n"
    agent.save(name := fresh(), f"before\n\n{section}# After\n", **labels)
    first = agent.ok("get_file", file_name=name, section="כותרת", max_bytes=budget, max_chars=max_chars)
    assert "".join(answer["content"] for answer in agent.follow(first)) == section


@settings(max_examples=25)
@given(text=worst.texts, budget=worst.budgets, labels=labels, context=st.sampled_from([0, 1, 10]))
def test_following_next_gives_every_matching_line_once(agent, text, budget, labels, context):
    lines = text.split("\n")[:150]
    agent.save(name := fresh(), "\n".join(lines) + ".", **labels)
    options = {"max_bytes": budget, "context_lines": context}
    hits = agent.rows("results", "get_file", file_name=name, query='"', **options)
    assert [hit["line"] for hit in hits] == [number for number, line in enumerate(lines, 1) if '"' in line]


@settings(max_examples=25)
@given(lengths=st.lists(st.sampled_from([1, 30, 700, 9_000]), min_size=1, max_size=25), budget=worst.budgets)
def test_following_next_gives_every_heading_once(agent, lengths, budget):
    agent.save(name := fresh(), "".join(f"{'#' * (n % 6 + 1)} {'א' * length}\n" for n, length in enumerate(lengths)))
    rows = agent.rows("toc", "get_file", file_name=name, toc=True, max_bytes=budget)
    assert [row["line_range"][0] for row in rows] == list(range(1, len(lengths) + 1))


@st.composite
def addressed(draw):
    """A file, and an address in it."""
    line_end = draw(st.sampled_from(["\n", "\r\n"]))
    opening, ending = draw(st.sampled_from(["", "\ufeff"])), draw(st.sampled_from(["", line_end, "\n\n"]))
    words = draw(st.lists(st.sampled_from(["x", "שלום", "😀", "a b", "e\u0301"]), min_size=3, max_size=3))
    pick = draw(st.integers(0, 2))
    suffix, parts, address = draw(
        st.sampled_from(
            [
                (".md", [f"# T{n}\n{word}\n" for n, word in enumerate(words)], {"section": f"T{pick}"}),
                (".rst", [f"T{n}\n====\n\n{word}\n" for n, word in enumerate(words)], {"section": f"T{pick}"}),
                (".py", [f"@d\ndef f{n}():\n    '{word}'" for n, word in enumerate(words)], {"symbol": f"f{pick}"}),
                (".yaml", [f"k{n}:\n  v: {word}" for n, word in enumerate(words)], {"symbol": f"k{pick}.v"}),
                (".txt", words, {"lines": [pick + 1, draw(st.integers(pick + 1, 5))]}),
            ]
        )
    )
    return suffix, opening + "\n".join(parts).replace("\n", line_end) + ending, address


@given(case=addressed())
def test_replace_part_changes_nothing_with_what_was_read_and_nothing_outside_with_other_text(agent, case):
    suffix, text, address = case
    file = agent.save(name := fresh(suffix), text)
    read = agent.ok("get_file", file_name=name, **address)
    part = read.get("content") or read["file"]["code"]
    guarded = {"file_name": name, "expected_content_sha256": file["content_sha256"], **address}
    assert agent.ok("replace_part", **guarded, content=part)["file"] == file

    # A key has to stay a key.
    new = f"{part}§" if suffix == ".yaml" and "symbol" in address else "§"
    agent.ok("replace_part", **guarded, content=new)
    before, after = agent.text(name).split(new)
    assert text.startswith(before + part)
    assert after.endswith(rest := text[len(before + part) :])
    assert after.removesuffix(rest).strip("\r\n") == ""


@given(text=st.text(st.sampled_from('a"\\\n\x01אב€😀'), max_size=30), room=st.integers(-2, 60))
def test_a_text_is_cut_at_the_last_character_that_fits(text, room):
    def fits(end):
        return len(json.dumps(text[:end], ensure_ascii=False).encode()) - 2 <= room

    assert fitting_end(text, 0, len(text), room) == max((end for end in range(len(text) + 1) if fits(end)), default=0)
