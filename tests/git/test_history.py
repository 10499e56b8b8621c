"""Log, diff and blame, held to git itself."""

import random
import time
from datetime import UTC, datetime

import pytest

from codekeeper.git import LogQuery, Mirror
from codekeeper.refusal import Refusal
from tests.origins import Origin

WORDS = ["alpha", "beta", "gamma", "שלום"]


def text(name):
    return "".join(f"{name} line {number}\n" for number in range(20))


def grow(origin, choice):
    """Two branches that edit and rename three files, and merge. Returns the commits that changed each file."""
    states = {"main": {key: (f"d/{key}0", text(key)) for key in "abc"}}
    tips = {"main": origin.commit(dict(states["main"].values()), "Start")}
    changed = {key: {tips["main"]} for key in "abc"}
    for number in range(1, 31):
        if "side" not in states:
            states["side"], tips["side"] = dict(states["main"]), tips["main"]
        branch = choice.choice(["main", "side"])
        # Each file belongs to one branch, so that merges have no conflicts.
        key = choice.choice("ab" if branch == "main" else "c")
        path, content = states[branch][key]
        if choice.random() < 0.3:
            new = (f"{choice.choice('de')}/{key}{number}", content)
        else:
            lines = content.splitlines(keepends=True)
            lines[choice.randrange(20)] = f"{key} {choice.choice(WORDS)} {number}\n"
            new = (path, "".join(lines))
        states[branch][key] = new
        message, author = f"Do {choice.choice(WORDS)}", choice.choice(["Dana", "Omer"])
        tips[branch] = origin.commit(
            {path: None} | dict([new]), message, branch=branch, parent=tips[branch], author=author
        )
        changed[key].add(tips[branch])
        if number % 10 == 0 and states["side"]["c"] != states["main"]["c"]:
            files = {states["main"]["c"][0]: None} | dict([states["side"]["c"]])
            tips["main"] = origin.commit(files, "Merge", merge=tips["side"])
            states["main"]["c"] = states.pop("side")["c"]
    origin.commit({"late": "x"}, branch="side", parent=tips["side"])
    return {states["main"][key][0]: commits for key, commits in changed.items()}


@pytest.fixture(scope="module", params=[1, 2, 3])
def grown(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    origin, mirror = Origin(folder / "origin"), Mirror(folder / "mirror")
    changed = grow(origin, random.Random(request.param))
    mirror.sync(origin.url)
    with mirror.open() as repository:
        yield origin, repository, changed


def ids(snapshot, *arguments, **query):
    return [commit.id for commit in snapshot.walk(LogQuery(*arguments, **query)) if commit]


def test_ancestors_are_gits(grown):
    origin, repository, _ = grown
    for ref in ["main^", "main^2", "HEAD~3", "side~2^", "main^2~1", "main~0"]:
        assert repository.resolve(ref).commit == origin.git("rev-parse", ref)


def test_a_filtered_log_is_gits(grown):
    origin, repository, _ = grown
    head, side, moment = repository.resolve(), repository.resolve("side").commit, 1_700_000_900
    for query, options in [
        ({"base": side}, ["side..main"]),
        ({"base": side, "symmetric": True}, ["side...main"]),
        ({"message": "BETA", "author": "omer"}, ["-i", "--grep=beta", "--author=omer"]),
        ({"since": datetime.fromtimestamp(moment, UTC), "no_merges": True}, [f"--since={moment}", "--no-merges"]),
        ({"until": datetime.fromtimestamp(moment, UTC)}, [f"--until={moment}"]),
        ({"path": "d"}, ["--", "d"]),
        ({"path": "d", "changed": "line 3"}, ["-Sline 3", "--", "d"]),
        *(({"changed": word, "author": "Omer"}, [f"-S{word}", "--author=Omer"]) for word in WORDS),
    ]:
        assert ids(head, **query) == origin.git("log", "--format=%H", *options).split(), query


@pytest.mark.slow
def test_a_files_log_has_every_commit_that_changed_it_under_any_name(grown):
    origin, repository, changed = grown
    head = repository.resolve()
    for path, commits in changed.items():
        log = head.log(path, limit=99)
        assert [commit.id for commit in log] == origin.git("log", "--format=%H", "--follow", "--", path).split()
        assert {commit.id for commit in log} == commits
        assert all(repository.resolve(commit.id).find(commit.path) for commit in log)
        assert head.log(path, skip=3, limit=99) == log[3:]
        assert (
            ids(head, path, changed="alpha")
            == origin.git("log", "--format=%H", "--follow", "-Salpha", "--", path).split()
        )


def test_the_log_of_lines_and_blame_are_gits(grown):
    origin, repository, changed = grown
    head = repository.resolve()
    for path in changed:
        assert ids(head, path, lines=(3, 12)) == origin.git("log", "--format=%H", "-s", f"-L3,12:{path}").split()
        blamed = [line.split()[0] for line in origin.git("blame", "-l", "--root", "main", "--", path).splitlines()]
        for lines, expected in [(None, blamed), ((5, 9), blamed[4:9])]:
            blame = head.blame(path, lines)
            assert [commit for first, last, commit in blame.ranges for _ in range(first, last + 1)] == expected
            assert set(blame.commits) == set(expected)


def test_a_diff_from_a_parent_or_a_merge_base_is_gits(grown):
    origin, repository, _ = grown
    head, side = repository.resolve(), repository.resolve("side~2")
    pairs = [(side.merge_base(head), head, ["side~2...main"])]
    pairs += [
        (each.parent(), each, [f"{each.commit}^", each.commit]) for each in map(repository.resolve, ids(head)[:8])
    ]
    for base, new, revisions in pairs:
        ours = [line for change in new.changes(base) for line in new.patch(change, 1).text.splitlines()]
        theirs = origin.git("diff", "-U1", *revisions).splitlines()
        assert sorted(ours) == sorted(line for line in theirs if not line.startswith(("index ", "similarity ")))


def test_a_log_follows_edits_made_under_the_old_name_while_a_branch_renamed_it(origin, mirror):
    first = origin.commit({"old": text("a")})
    renamed = origin.commit({"old": None, "new": text("a")}, branch="side")
    edited = origin.commit({"old": text("a") + "more\n"})
    merged = origin.commit({"old": None, "new": text("a") + "more\n"}, merge=renamed)
    mirror.sync(origin.url)
    with mirror.open() as repository:
        log = [(commit.id, commit.path) for commit in repository.resolve().log("new", limit=9)]
    assert log == [(merged, "new"), (edited, "old"), (renamed, "new"), (first, "old")]


@pytest.mark.parametrize("secret", ["conf/.env", "סוד\t.key"])
def test_no_history_tells_of_a_secret(origin, mirror, secret):
    origin.commit({secret: text("a") + "TOKEN=hunter2\n", "conf/a": "1"})
    origin.commit({secret: text("a") + "TOKEN=hunter3\n"})
    renamed = origin.commit({secret: None, "conf/public": text("a")})
    mirror.sync(origin.url)
    with mirror.open() as repository:
        head = repository.resolve()
        assert [ids(head, path, changed="TOKEN=hunter") for path in ("", "conf", "conf/public")] == [[], [], []]
        assert ids(head, "conf/public") == ids(head, "conf/public", lines=(1, 5)) == [renamed]
        assert head.blame("conf/public").ranges == [(1, 20, renamed)]


def test_an_allowed_file_has_a_history_and_its_neighbours_stay_hidden(origin, mirror):
    first = origin.commit({"app/credentials/a.py": "1", "app/credentials/b.py": "1"})
    origin.commit({"app/credentials/b.py": "2"})
    last = origin.commit({"app/credentials/a.py": "2"})
    mirror.sync(origin.url)
    with Mirror(mirror.folder, allowed_paths=["app/credentials/a.py"]).open() as repository:
        head = repository.resolve()
        assert ([entry.path for entry in head.files()], head.hidden()) == (
            ["app/credentials/a.py"],
            ["app/credentials/b.py"],
        )
        assert ids(head, "app") == ids(head, "app/credentials/a.py") == [last, first]


def test_history_past_its_deadline_is_refused(grown):
    _, repository, changed = grown
    with pytest.raises(Refusal, match="timeout"):
        list(repository.resolve().walk(LogQuery(changed="alpha"), deadline=time.monotonic()))
    with pytest.raises(Refusal, match="timeout"):
        repository.resolve().blame(next(iter(changed)), deadline=time.monotonic())
