import pytest

from codekeeper.git import FilePattern, is_vendored
from codekeeper.refusal import Refusal


@pytest.mark.parametrize(
    ("glob", "chosen", "left"),
    [
        ("*.py", ["a.py", "a/b/.c.py", "a\nb/c.py"], ["a.pyc", "a.py/b", "apy"]),
        ("src/*.py", ["src/a.py"], ["src/a/b.py", "x/src/a.py"]),
        ("./src/**/*.py", ["src/a.py", "src/a/b/c.py"], ["srca.py"]),
        ("**/test_?.py", ["test_א.py", "a/test_b.py"], ["atest_b.py", "test_ab.py"]),
        ("src/**", ["src/a/b"], ["src", "a/src/b"]),
        ("docs/", ["docs/a", "a/docs/b/c"], ["docs"]),
        ("Makefile", ["a/Makefile", "Makefile/a"], ["makefile"]),
        ("*.{js,t[s]}", ["a.js", "a/b.ts"], ["a.json"]),
        ("[!a-c].md", ["d.md"], ["b.md"]),
        ("app/[id]/*", ["app/[id]/p.ts", "app/i/p.ts"], ["app/x/p.ts"]),
        (r"app/\[id\]/*", ["app/[id]/p.ts"], ["app/i/p.ts"]),
        ("a(+[{", ["a(+[{"], ["a"]),
        ("*a" * 40 + "b", ["a" * 40 + "b"], ["a" * 200]),
    ],
)
def test_a_glob_chooses_its_files(glob, chosen, left):
    assert list(filter(FilePattern(glob).matches, chosen + left)) == chosen


@pytest.mark.parametrize("glob", ["[z-a]", "a" * 1_001])
def test_a_bad_glob_is_refused(glob):
    with pytest.raises(Refusal, match="invalid_pattern"):
        FilePattern(glob)


def test_dependencies_and_built_files_are_vendored():
    vendored = ["node_modules/a", "a/node_modules/b", "a.min.js", "a.min.css", "a/b.bundle.js", "a.js.map"]
    assert list(filter(is_vendored, [*vendored, "my_node_modules/a", "admin.js", "map"])) == vendored
