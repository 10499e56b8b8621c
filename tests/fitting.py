"""Answers at budgets far below any that a client may set, so that every byte of a boundary can be tried."""

from dataclasses import replace
from datetime import UTC, datetime

from codekeeper.answers.budget import size
from codekeeper.answers.files import file_document
from codekeeper.answers.request import Request
from codekeeper.store.content.files import File
from codekeeper.text.content import Content

ROOMY = 100_000
CUT = {"truncated": True, "truncation_reason": "byte_budget"}
_AT = datetime(2025, 1, 1, tzinfo=UTC)
FILE = File("0" * 16, "a.md", "markdown", 1, "f" * 64, 1, 1, _AT, _AT)


def document(text, **fields):
    """A saved Markdown file, whose headings need no parser."""
    return file_document(replace(FILE, **fields), Content(text), outliner=None)


def request(budget=ROOMY, **arguments):
    return Request("tool", arguments, budget)


def sent(link, budget=ROOMY):
    return Request.parse(link["tool"], link["arguments"], budget)


def options(link):
    return {name: value for name, value in link["arguments"].items() if name != "cursor"}


def followed(read, first):
    """Every answer that `next` leads to. Each fits."""
    answers = [read(first)]
    while "next" in answers[-1]:
        answers.append(read(sent(answers[-1]["next"], first.budget)))
        assert len(answers) < 500
    assert max(map(size, answers)) <= first.budget
    return answers


def ladder(answer_within, steps=50):
    """The forms that an answer takes as its budget shrinks. Each is kept while it fits, to the last byte."""
    forms = [answer_within(ROOMY)]
    while len(forms) < steps:
        needed = size(forms[-1])
        assert answer_within(needed) == forms[-1]
        if size(smaller := answer_within(needed - 1)) >= needed:
            break
        forms.append(smaller)
    return forms
