import random
import subprocess

import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.match.globs import FilePattern, is_vendored
from tests.commands import plant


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
        ("*.py, *.md", ["a.py", "b/c.md"], ["a.ts"]),
        ("!*.test.ts", ["a.ts", "b"], ["a/b.test.ts"]),
        ("src,!gen/", ["src/a", "src/gen"], ["src/gen/a", "a"]),
        (r"a\,b,[,]c", ["a,b", ",c"], ["a", "b"]),
        ("{a,b{c,d}}.x,{{name}}/*", ["a.x", "bd.x", "{{name}}/a"], ["b.x"]),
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


def test_globs_select_the_files_that_ripgreps_do(tmp_path):
    folders = ["", "src/", "src/lib/", "lib/", "lib/src/test/", "test/"]
    paths = [folder + name for folder in folders for name in ("a.py", "b.ts", "a.test.ts", ".c.md", "tests")]
    plant(tmp_path, dict.fromkeys(paths, "x"))
    starts = ["", "", "/", "**/", "src/", "*/", "lib/**/", "{src,lib}/"]
    ends = ["*", "*.py", "*.{py,ts}", "?.*", "[ab].*", "[!a]*.ts", "*.test.*", "test*", "s*"]
    choice = random.Random(1)

    def glob():
        if choice.random() < 0.5:
            return choice.choice(starts) + choice.choice([*ends, "src/**"])
        return "!" + choice.choice(starts) + choice.choice([*ends, "src", "test/", "tests/", "lib/**"])

    for _ in range(200):
        globs = [glob() for _ in range(choice.randint(1, 3))]
        command = ["rg", "--files", "--hidden", "--no-ignore", *(f"--glob={each}" for each in globs)]
        listed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=20).stdout.split()
        assert set(filter(FilePattern(",".join(globs)).matches, paths)) == set(listed), globs
