"""A regex means one thing: a grep previews a replace, and a replace gives what sed gives."""

import os
import random
import shutil
import subprocess

import pytest

PIECES = ["cat", "Cat", "STRASSE", "Straße", "שלום", "ושלום", "שָׁלוֹם", "צה״ל", "café", "cafe\u0301", "٣", "7", "ﬁ", "İ"]
PIECES += [" ", " ", "\u00a0", "-", "_", "\n", "\n", "\r\n"]
LITERALS = ["cat", "strasse", "ß", "s", "שלום", "שָׁלוֹם", 'צה"ל', "café", "cafe\u0301", "cafe", "-", "f", "t\r"]
PATTERNS = [r"[[:alpha:]]+", r"\d", r"\s", r"(?U)c.+", r"\bשלום\b", r"\w+$", r"^\W", r"\B", "caf.$", r"\pM", "ss", "^$"]
PATTERNS += [r"[^a-z]", r"(?s).\z", r"\r", "7*"]


def replaced(agent, text, old, new, **options):
    agent.save("a", text)
    agent.ok("replace_in_files", old_string=old, new_string=new, **{"regex": True} | options)
    return agent.text("a")


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\nb\n", "(.*)", r"- \1", "- a\n- b\n"),
        ("ab\ncd\n", "^", "> ", "> ab\n> cd\n"),
        ("aש ٣7\u00a0\n", r"[[:alpha:]]|\d|\s", "-", "-ש-٣-\u00a0\n"),
        ("<a><b>", "(?U)<.+>", "x", "xx"),
        ("\ufeffa \r\n\r\nb\n", r"\s*$", ";", "\ufeffa;\r\n;\r\nb;\n"),
        ("cafe\u0301 שלום, ושלום", r"(?P<k>caf.) \b(\w+)", r"\2 \g<k>", "שלום cafe\u0301, ושלום"),
        ("אב\r\nגד\r\n", r"(\w)\n(\w)|^", r"\2\n\1", "\r\nאג\r\nבד\r\n"),
    ],
)
def test_a_pattern_is_replaced_line_by_line_as_re2_reads_it(agent, text, old, new, expected):
    assert replaced(agent, text, old, new) == expected


@pytest.mark.database("sqlite")
@pytest.mark.parametrize(
    ("text", "old", "expected"),
    [("שָׁלוֹם ושָׁלוֹם", "שלום", "- ו-"), ("Straße ﬁx", "STRASSE", "- ﬁx"), ("ﬁx cafe\u0301", "f", "-ix ca-e\u0301")],
)
def test_a_literal_is_replaced_in_every_spelling_that_a_search_finds(agent, text, old, expected):
    assert replaced(agent, text, old, "-", regex=False, case_sensitive=False) == expected


def test_a_group_in_another_tools_syntax_is_refused(agent):
    agent.save("a", "key=1")
    for new in ("${k}", "$k", r"\1 ${k}", "${1}", "${other}"):
        answer = agent.call("replace_in_files", old_string="(?P<k>key)", new_string=new, regex=True)
        assert answer["error"] == "invalid_pattern"
    agent.ok("replace_in_files", old_string="key", new_string="${HOME}", regex=True)
    assert agent.text("a") == "${HOME}=1"


@pytest.mark.database("sqlite")
def test_a_search_refuses_a_pattern_that_spans_lines_since_it_could_not_preview_it(agent):
    assert agent.call("grep_files", query=r"a\nb", regex=True)["error"] == "query_multiline"


@pytest.mark.slow
def test_a_replace_changes_exactly_the_lines_that_a_grep_finds(agent):
    rng = random.Random(5)
    for number, query in enumerate((LITERALS + PATTERNS) * 3):
        text = "." + "".join(rng.choices(PIECES, k=60))
        agent.save(name := f"{number}.txt", text)
        options = {"regex": query in PATTERNS, "case_sensitive": rng.random() < 0.5, "whole_word": rng.random() < 0.4}
        found = agent.rows("results", "grep_files", query=query, file_pattern=name, **options)
        agent.call("replace_in_files", old_string=query, new_string="¤", file_pattern=name, **options)
        lines = zip(text.split("\n"), agent.text(name).split("\n"), strict=True)
        changed = [line for line, (old, new) in enumerate(lines, 1) if old != new]
        assert changed == [row["line"] for row in found], (text, query, options)


@pytest.mark.slow
def test_a_replace_gives_what_sed_gives(agent):
    if not shutil.which("sed") or b"GNU" not in subprocess.run(["sed", "--version"], capture_output=True).stdout:
        pytest.skip("needs GNU sed")
    rng = random.Random(6)
    patterns = ["^", "$", ".*", "a*", "b?", "^$", "[^a]*", r"\s+", r"\s*$", "(a|b)*c?", "[[:alpha:]]+", "^ *", r"\w+"]
    for number, pattern in enumerate(patterns * 3):
        text = "c" + "".join(rng.choices("aab c\n\n", k=rng.randint(0, 25)))
        agent.save(name := f"{number}.txt", text)
        agent.call("replace_in_files", old_string=f"({pattern})", new_string=r"<\1>", regex=True, file_pattern=name)
        command = ["sed", "-E", rf"s/({pattern})/<\1>/g"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, env=os.environ | {"LC_ALL": "C"})
        assert agent.text(name) == done.stdout.decode(), (text, pattern)
