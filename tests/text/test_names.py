import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.languages import language_of
from codekeeper.text.names import clean_name, similar_names


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        (" ", "missing_file_name"),
        ("/a", "cannot start with /"),
        ("a//b", "cannot have a part that is empty"),
        ("a/" + "ש" * 128, "cannot have a part longer than 255 bytes"),
        ("a/" * 512 + "b", "cannot be longer than 1024 bytes"),
    ],
)
def test_a_bad_name_is_refused_with_its_fault(name, refusal):
    with pytest.raises(Refusal, match=refusal):
        clean_name(name)


@pytest.mark.parametrize("name", ["a" * 255, "a/" * 511 + "bc"])
def test_a_name_may_reach_its_limits(name):
    assert clean_name(f" {name} ") == name


def test_a_language_comes_from_the_whole_name_or_its_suffix():
    assert [language_of(name) for name in ("a/Dockerfile", "a.PY", "a.unknown")] == ["dockerfile", "python", "text"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("docs/notes/zebra.md", []),
        ("src/b.py", []),
        ("docs/notes/paln.md", ["docs/notes/plan.md"]),
        ("docs/notes/plan.txt", ["docs/notes/plan.md"]),
        ("docs/notes/budget.md", ["docs/notes/budget-for-2027.md"]),
        ("A.py", ["src/a.py"]),
    ],
)
def test_only_related_names_are_suggested(name, expected):
    assert similar_names(name, ["docs/notes/plan.md", "docs/notes/budget-for-2027.md", "src/a.py"]) == expected
