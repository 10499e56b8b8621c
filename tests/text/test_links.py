import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper.text.data.properties import Condition, read_properties
from codekeeper.text.links.syntax import Link, scan
from codekeeper.text.links.targets import Targets

PAGE = """\
---
up: "[[Parent]]"
grid: [[1, 2]]
---
# Title with [[In heading|a label]]
[a](../a%20b.md#part "title") ![b](<my pic.png>) [![c](inner.png)](outer\\(1\\).md?raw=1) [d][ref]
[[Name#Heading|text]] ![[pic.png|300]] [[ #Here ]] [[1]](#note) \\[[escaped]] [e](https://x.invalid) [f](mailto:a@b)
`[[span]]` `[g](span.md)` $[[x]]$ <!-- [[comment]] --> [^1]

```
[[fenced]]
```

    [h](indented.md)

| a |
|---|
| [[Cell\\|שם]] |

[ref]: שלום.md
[^1]: word
"""


@pytest.mark.parametrize("text", [PAGE, "\ufeff" + PAGE.replace("\n", "\r\n")])
def test_links_are_found_outside_code_with_their_lines_and_written_paths(text):
    found = [
        (link.line, text.encode()[link.start : link.end].decode(), link.path, link.fragment)
        for link in scan(text).links
    ]
    assert found == [
        (2, "Parent", "Parent", ""),
        (5, "In heading", "In heading", ""),
        (6, "../a%20b.md", "../a b.md", "part"),
        (6, "my pic.png", "my pic.png", ""),
        (6, "inner.png", "inner.png", ""),
        (6, "outer\\(1\\).md", "outer(1).md", ""),
        (7, "Name", "Name", "Heading"),
        (7, "pic.png", "pic.png", ""),
        (7, "", "", "Here"),
        (7, "", "", "note"),
        (18, "Cell", "Cell", ""),
        (20, "שלום.md", "שלום.md", ""),
    ]
    assert scan(text).anchors == ["title-with-a-label"]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*"[]()<>!#|\\`$\n\r :*ש\0", "[[", "]]", "](", "[a]: ", "> ", "---\n", "a.md", "[^1]"]))
)
def test_any_text_is_scanned_into_paths_that_do_not_overlap(pieces):
    text = "".join(pieces)
    edges = [edge for link in scan(text).links for edge in (link.start, link.end)]
    assert [0, *edges, len(text.encode())] == sorted([0, *edges, len(text.encode())])


NAMES = [
    "Top.md",
    "a/Note.md",
    "a/b/Note.md",
    "c/Note.md",
    "c/note.md",
    "a/pic.png",
    "a/v1.2.md",
    "a/Café.md",
    "ab/x.md",
]


@pytest.mark.parametrize(
    ("page", "target", "is_wiki", "expected"),
    [
        ("a/b/p.md", "note", True, "a/b/Note.md"),
        ("a/z/p.md", "Note.md", True, "a/Note.md"),
        ("c/p.md", "note", True, "c/note.md"),
        ("c/p.md", "Note", True, "c/Note.md"),
        ("c/p.md", "B/NOTE", True, "a/b/Note.md"),
        ("a/b/p.md", "../note", True, "a/Note.md"),
        ("p.md", "PIC.png", True, "a/pic.png"),
        ("p.md", "pic", True, None),
        ("p.md", "v1.2", True, "a/v1.2.md"),
        ("p.md", "cafe\u0301", True, "a/Café.md"),
        ("p.md", "b/x", True, None),
        ("a/p.md", "../Top.md", False, "Top.md"),
        ("a/p.md", "../top.md", False, None),
        ("a/p.md", "Top.md", False, None),
        ("a/p.md", "../../Top.md", False, None),
        ("a/p.md", "b/Note", False, "a/b/Note.md"),
        ("a/p.md", "b/", False, "a/b/"),
        ("a/b/p.md", "/Top.md", False, "Top.md"),
        ("a/b/p.md", "/pic.png", False, "a/pic.png"),
    ],
)
def test_a_link_means_the_nearest_file_that_fits_it(page, target, is_wiki, expected):
    assert Targets(NAMES).resolve(page, Link(1, target, is_wiki)) == expected


PROPERTIES = """
status: Open
tags: [work, דחוף]
due: 2026-12-31T09:00:00
size: 9
done: false
owner: {name: Dana}
empty:
"""


@pytest.mark.parametrize(
    ("holding", "failing"),
    [
        ("status=open", "status=ope"),
        ('status == "Open"', "status!=open"),
        ("tags=דחוף", "tags!=work"),
        ("due<2027-01-01", "due>2026-12-31"),
        ("due=2026-12", "due<soon"),
        ("size<10", "size>=10"),
        ("size=9.0", "status>5"),
        ("done=false", "done=true"),
        ("owner.name=dana", "owner=dana"),
        ("missing!=a", "missing<a"),
        ("done", "empty"),
        ("empty=", "status="),
    ],
)
def test_a_condition_compares_words_numbers_dates_and_items(holding, failing):
    properties = read_properties(f"---{PROPERTIES}---\n")
    assert (Condition.parse(holding).holds(properties), Condition.parse(failing).holds(properties)) == (True, False)


def test_front_matter_is_read_as_json_could_hold_it_or_not_at_all():
    assert read_properties("\ufeff+++\r\ndue = 2027-01-02\r\nn = nan\r\n+++\r\n") == {"due": "2027-01-02", "n": "nan"}
    bomb = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'a'] * 9)}]\n" for n in range(15))
    assert [read_properties(f"---\n{text}---\n") for text in (bomb, "a: [\n", "")] == [None, None, {}]
