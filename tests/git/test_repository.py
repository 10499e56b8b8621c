from types import SimpleNamespace

import pytest

from codekeeper.git import Mirror
from codekeeper.refusal import Refusal
from tests.origins import Origin


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refs")
    origin, mirror = Origin(folder / "origin"), Mirror(folder / "mirror")
    ids = SimpleNamespace(first=origin.commit({"a": "1"}), dropped=origin.commit({"a": "leak"}))
    mirror.sync(origin.url)
    ids.main = origin.commit({"a": "2"}, parent=ids.first)
    ids.side = origin.commit({"a": "3"}, branch="ענף/side")
    ids.tag = origin.tag("v1", ids.first, annotated=True)
    origin.tag("nested", ids.tag, annotated=True)
    origin.tag("main", ids.first)
    ids.blob, ids.tree = origin.git("rev-parse", f"{ids.main}:a", f"{ids.main}^{{tree}}").split()
    origin.tag("of-a-blob", ids.blob, annotated=True)
    mirror.sync(origin.url)
    return mirror, ids


@pytest.fixture
def ids(built):
    return built[1]


@pytest.fixture
def repository(built):
    with built[0].open() as repository:
        yield repository


def test_refs_come_newest_first_with_tags_peeled_to_commits(repository, ids):
    assert [(ref.name, ref.kind, ref.commit) for ref in repository.refs] == [
        ("nested", "tag", ids.first),
        ("v1", "tag", ids.first),
        ("ענף/side", "branch", ids.side),
        ("main", "branch", ids.main),
        ("main", "tag", ids.first),
    ]


def test_branches_tags_and_reachable_commits_resolve(repository, ids):
    expected = {None: ids.main, "HEAD": ids.main, "main": ids.main, "refs/tags/main": ids.first, "v1": ids.first}
    expected |= {"ענף/side": ids.side, ids.side: ids.side, ids.first[:7].upper(): ids.first}
    assert {ref: repository.resolve(ref).commit for ref in expected} == expected
    assert repository.resolve().ref == "main"


@pytest.mark.parametrize(
    "ref",
    [
        "main:a",
        "HEAD~2",
        "main^2",
        "main^{tree}",
        "^main",
        "main^@",
        "--all",
        "main@{1}",
        "v1..main",
        ":/x",
        "a\0",
        "\ud800",
        "a" * 2_000,
    ],
)
def test_revision_syntax_is_an_invalid_ref(repository, ref):
    with pytest.raises(Refusal, match="invalid_ref"):
        repository.resolve(ref)


@pytest.mark.parametrize("name", ["blob", "tree", "tag", "dropped"])
@pytest.mark.parametrize("length", [9, 40])
def test_only_the_id_of_a_reachable_commit_is_a_ref(repository, ids, name, length):
    with pytest.raises(Refusal, match="invalid_ref"):
        repository.resolve(getattr(ids, name)[:length])


@pytest.mark.parametrize(("ref", "suggestions"), [("mian", ["main"]), ("f" * 40, []), ("beef", [])])
def test_an_unknown_ref_is_not_mirrored(repository, ref, suggestions):
    with pytest.raises(Refusal, match="ref_not_mirrored") as refusal:
        repository.resolve(ref)
    assert refusal.value.details == {"suggestions": suggestions}


def test_a_cursor_opens_only_what_a_ref_could(repository, ids):
    assert repository.pinned(ids.side).commit == ids.side
    assert repository.pinned(ids.first, default_branch_only=True).commit == ids.first
    with pytest.raises(Refusal, match="invalid_ref"):
        repository.pinned(ids.side, default_branch_only=True)
    refused = {ids.dropped: "invalid_ref", ids.blob: "invalid_cursor", "main": "invalid_cursor"}
    for commit, code in {**refused, "f" * 40: "sync_in_progress"}.items():
        with pytest.raises(Refusal, match=code):
            repository.pinned(commit)


def test_a_pin_stops_working_when_its_commit_is_forced_away(origin, mirror):
    first, pin = origin.commit({"a": "1"}), origin.commit({"a": "2"})
    origin.commit({"a": "3"})
    mirror.sync(origin.url)
    with mirror.open() as repository:
        assert repository.pinned(pin).commit == pin
    origin.commit({"a": "4"}, parent=first)
    mirror.sync(origin.url)
    with mirror.open() as repository, pytest.raises(Refusal, match="invalid_ref"):
        repository.pinned(pin)
