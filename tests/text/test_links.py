import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper.text.data.properties import Condition, read_properties
from codekeeper.text.links.scanning import scan
from codekeeper.text.links.syntax import Link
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
        (link.line, text.encode()[slice(*link.path_span)].decode(), link.path, link.fragment)
        for link in scan("a.md", text).links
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
    assert scan("a.md", text).anchors.slugs == ["title-with-a-label"]


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(
            [*"[]()<>!#|\\`$\n\r :*ש\0", "[[", "]]", "](", "[a]: ", "> ", "---\n", "a.md", "[^1]", "<a href='", "'>"]
        )
    )
)
def test_any_text_is_scanned_into_paths_that_do_not_overlap(pieces):
    text = "".join(pieces)
    edges = [edge for link in scan("a.md", text).links for edge in (*link.path_span, *link.fragment_span)]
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
    assert Targets(NAMES, {}).resolve(page, Link(1, target, "wiki" if is_wiki else "markdown")) == expected


PROPERTIES = """
status: Open
people: [noa, דנה]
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
        ("people=דנה", "people!=noa"),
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


VAULT = [
    "Plan.md",
    "a/Plan.md",
    "Projects/Plan.md",
    "Old/Projects/Plan.md",
    "a/b/Idea.md",
    "z/Idea.md",
    "pots/Blue Glaze.md",
]


@pytest.mark.parametrize(
    ("page", "target", "syntax", "expected"),
    [
        ("a/p.md", "plan", "wiki", "Plan.md"),
        ("Old/Index.md", "Projects/Plan", "wiki", "Projects/Plan.md"),
        ("Old/Index.md", "./Projects/Plan", "wiki", "Old/Projects/Plan.md"),
        ("a/p.md", "Idea", "wiki", "a/b/Idea.md"),
        ("a/c/p.md", "Idea", "wiki", "z/Idea.md"),
        ("a/p.md", "/Idea", "wiki", None),
        ("a/p.md", "notes/Plan", "wiki", None),
        ("a/p.md", "Outside", "wiki", None),
        ("a/p.md", "../../Outside.md", "markdown", None),
        ("log/p.md", "blue%20glaze.md", "markdown", "pots/Blue Glaze.md"),
        ("log/p.md", "pots/Blue%20Glaze", "markdown", "pots/Blue Glaze.md"),
        ("log/p.md", "../pots/", "markdown", "pots/"),
        ("a/p.canvas", "Plan.md", "card", "Plan.md"),
        ("a/p.canvas", "Idea.md", "card", None),
    ],
)
def test_in_a_vault_a_link_means_what_it_does_in_obsidian(page, target, syntax, expected):
    # Syncing a part of a vault makes that no root.
    targets = Targets(["Outside.md", *(f"notes/{name}" for name in VAULT)], {"notes/": True, "notes/a/": False})
    assert targets.resolve(f"notes/{page}", Link(1, target, syntax)) == (expected and f"notes/{expected}")


def test_in_any_other_root_a_link_means_what_it_does_on_github():
    targets = Targets(["a.md", "repo/a.md", "repo/docs/a.md", "repo/docs/b.md"], {"repo/": False})
    found = [
        targets.resolve("repo/docs/p.md", Link(1, path, "markdown"))
        for path in ("/a.md", "a.md", "/b.md", "../../a.md")
    ]
    assert found == ["repo/a.md", "repo/docs/a.md", None, None]


def test_a_fragment_means_a_heading_below_the_one_before_it_or_a_block():
    anchors = scan("a.md", "# A\n## Notes\n# B [x](y.md)\n## Notes\n\ntext ^Id-1\n\n## Own {#mine}\n").anchors
    asked = ["Notes", "B x#Notes", "notes-1", "B x (y.md)", "^id-1", "^notes", "id-1", "mine", "Own"]
    found = [anchors.find(each.split("#")) for each in asked]
    assert found == ["notes", "notes-1", "notes-1", "b-x", "^Id-1", None, None, "mine", "own-mine"]


def test_tags_in_a_text_are_those_that_obsidian_finds():
    text = "#one, (#no) a#no #1984 #y1984 **#two/deep** `#code` \\#no [[a #no]] [a](#no) #חימר. #🙂\n\n# Title #three\n"
    assert scan("a.md", text).tags == ["one", "y1984", "two/deep", "חימר", "🙂", "three"]


def test_front_matter_is_yaml_1_2():
    texts = {"start": "10:30", "country": "NO", "ratio": "16:9", "on": "yes", "big": "1_000", "day": "2027-01-02"}
    typed = "t: True\nzero: 010\noctal: 0o10\nhex: 0xF\nfloat: 1e3\nnone: ~\nquoted: '1'\ntagged: !!str 1\n"
    source = "".join(f"{key}: {value}\n" for key, value in texts.items()) + typed
    values = {"t": True, "zero": 10, "octal": 8, "hex": 15, "float": 1000.0, "none": None, "quoted": "1", "tagged": "1"}
    assert read_properties(f"---\n{source}---\n") == texts | values


@pytest.mark.parametrize("path", [".", "./", "../docs/", "sub/.."])
@pytest.mark.parametrize("roots", [{}, {"": True}], ids=["plain", "vault"])
def test_a_path_that_spells_a_folder_never_means_the_page_of_that_name(path, roots):
    targets = Targets(["docs.md", "docs/p.md"], roots)
    assert targets.resolve("docs/p.md", Link(1, path, "markdown")) == "docs/"
