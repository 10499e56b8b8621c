"""Each limit at its value, just past it and far past it, against a server whose memory is capped."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from urllib.parse import urlsplit

import httpx2
import pytest

from codekeeper.limits import MIB
from codekeeper.settings import Settings
from tests.browser import Visitor
from tests.commands import CommandLine
from tests.origins import Origin
from tests.processes import served
from tests.servers import WAIT_SECONDS

pytestmark = pytest.mark.slow

MEMORY_BYTES = 768 * MIB
NAMES = (f"file{number}.md" for number in count())


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with served(Settings(home=tmp_path_factory.mktemp("limits")), RLIMIT_DATA=MEMORY_BYTES) as both:
        yield both


@pytest.fixture
def remote(capped):
    """Whatever a test sent, the next call works."""
    _, agent = capped
    yield agent
    assert agent.text(saved(agent, "still here")) == "still here"


def saved(agent, text="x", **more):
    return agent.save(next(NAMES), text, **more)["file_name"]


def default_board(agent):
    return agent.ok("list_boards")["boards"][0]["id"]


def file_bytes(agent, size):
    return agent.call("save_file", file_name=next(NAMES), code="ש" * (size // 2) + "x" * (size % 2))


def appended_bytes(agent, size):
    return agent.call("append_file", file_name=saved(agent, "x\n"), content="x" * (size - 2))


def replaced_bytes(agent, size):
    name, each = saved(agent, "a" * 1_024 + "." * (size % 1_024)), size // 1_024
    return agent.call("edit_file", file_name=name, old_string="a", new_string="b" * each, replace_all=True)


def replaced_everywhere_bytes(agent, size):
    name, each = saved(agent, "a" * 1_024 + "." * (size % 1_024)), size // 1_024
    return agent.call("replace_in_files", file_pattern=name, old_string="a", new_string="b" * each)


def description_chars(agent, size):
    return agent.call("update_file_description", file_name=saved(agent), description="ש" * size)


def tags(agent, size):
    return agent.call("update_file_description", file_name=saved(agent), tags=[f"t{n}" for n in range(size)])


def tag_chars(agent, size):
    return agent.call("update_file_description", file_name=saved(agent), tags=["ש" * size])


def edit_pairs(agent, size):
    edits = [{"old_string": "x", "new_string": "yx"}] * size
    return agent.call("multi_edit_file", file_name=saved(agent), edits=edits)


def edited_files(agent, size):
    names = [saved(agent) for _ in range(20)] + ["more"] * (size - 20)
    edits = [{"old_string": "x", "new_string": "y"}]
    return agent.call("edit_files", files=[{"file_name": name, "edits": edits} for name in names])


def batch_items(agent, size):
    return agent.call("read_batch", items=[{"kind": "saved", "file_name": saved(agent)}] * size)


def query_chars(agent, size):
    return agent.call("get_file", file_name=saved(agent), query="ש" * size)


def regex_chars(agent, size):
    return agent.call("get_file", file_name=saved(agent), query="." * size, regex=True)


def search_chars(agent, size):
    return agent.call("search_code", query="a" * size)


def note_search_chars(agent, size):
    return agent.call("search_notes", query="ש" * size)


def note_chars(agent, size):
    return agent.call("create_note", file_name=saved(agent), content="ש" * size)


def title_chars(agent, size):
    return agent.call("create_board_note", board_id=default_board(agent), content="x", title="ש" * size)


# How to send that many, the limit, a number far past it that still fits a request, and the refusal.
LIMITS = [
    (file_bytes, 10 * MIB, 30 * MIB, "code_too_large"),
    (appended_bytes, 10 * MIB, 30 * MIB, "code_too_large"),
    (replaced_bytes, 10 * MIB, 10_000 * MIB, "code_too_large"),
    (replaced_everywhere_bytes, 10 * MIB, 10_000 * MIB, "code_too_large"),
    (description_chars, 500, 15 * MIB, "description_too_long"),
    (tags, 20, 40_000, "invalid_arguments"),
    (tag_chars, 50, 15 * MIB, "invalid_arguments"),
    (edit_pairs, 50, 10_000, "too_many_edits"),
    (edited_files, 20, 5_000, "too_many_files"),
    (batch_items, 20, 10_000, "too_many_items"),
    (query_chars, 1_000, 15 * MIB, "query_too_long"),
    (regex_chars, 1_000, 30 * MIB, "query_too_long"),
    (search_chars, 1_000, 30 * MIB, "query_too_long"),
    (note_search_chars, 1_000, 15 * MIB, "query_too_long"),
    (note_chars, 20_000, 15 * MIB, "content_too_long"),
    (title_chars, 80, 15 * MIB, "title_too_long"),
]


@pytest.mark.parametrize(("send", "limit", "far", "code"), LIMITS, ids=[send.__name__ for send, *_ in LIMITS])
def test_the_limit_is_served_and_more_is_refused_by_name(remote, send, limit, far, code, times):
    assert "error" not in send(remote, limit)
    for size in {limit + 1, times(max(far // 100, limit + 1), far)}:
        refusal = send(remote, size)
        assert refusal["error"] == code
        assert re.search(rf"\b{limit}\b", str(refusal))


def test_a_request_that_is_full_of_faults_is_refused(remote, times):
    size = times(1_000, 20_000)
    keys, name = dict.fromkeys(map(str, range(size)), 1), saved(remote)
    assert remote.call("get_file", file_name=name, lines=[""] * 4 * size)["error"] == "invalid_arguments"
    assert remote.call("multi_edit_file", file_name=name, edits=[keys])["error"] == "invalid_edit"
    assert remote.call("edit_files", files=[keys])["error"] == "invalid_arguments"
    assert remote.call("edit_files", files=[1] * 4 * size)["error"] == "too_many_files"


def test_millions_of_empty_items_are_refused_before_they_are_built(remote, times):
    refusal = remote.call("read_batch", items=[{}] * times(200_000, 5_000_000))
    assert (refusal["error"], "100,000" in str(refusal)) == ("invalid_arguments", True)


def test_a_form_with_9_mib_of_hebrew_is_saved(capped, remote):
    server, text = capped[0], "שלום" * (9 * MIB // 8)
    link = CommandLine(server.settings).ok("login", "--port", urlsplit(server.url).port).decode().strip()
    with httpx2.Client(base_url=server.url, timeout=WAIT_SECONDS, trust_env=False) as http:
        person = Visitor(http)
        person.submit(link, "/sign-in/link")
        assert person.submit("/files/new", name="form.txt", text=text).status_code == 303
    assert remote.ok("list_files", prefix="form.txt")["files"][0]["file_size"] == 9 * MIB


def test_large_edits_at_once_take_turns(remote, times):
    names = [saved(remote, f"{number}\n" + "x" * 10_000_000) for number in range(times(4, 60))]
    with ThreadPoolExecutor(len(names)) as pool:
        answers = pool.map(lambda name: remote.ok("append_file", file_name=name, content="y"), names)
        assert {answer["file"]["version"] for answer in answers} == {2}


def test_a_repository_file_of_32_mib_is_read_and_a_larger_one_is_said_to_be_too_large(capped, remote, tmp_path, times):
    sizes = {"at": 32 * MIB, "past": 32 * MIB + 1} | times({}, {"far": 1_024 * MIB})
    origin = Origin(tmp_path)
    origin.commit({name: b"first\n".ljust(size, b"x") for name, size in sizes.items()})
    CommandLine(capped[0].settings).ok("repo", "add", "large", origin.url)
    answers = [remote.call("get_repo_file", repo="large", path=name, lines=[1, 1]) for name in sizes]
    assert answers[0]["content"] == "first"
    assert {answer["status"] for answer in answers[1:]} == {"too_large"}
    assert [hit["path"] for hit in remote.rows("results", "search_repo", repo="large", query="first")] == ["at"]


def test_a_body_of_32_mib_is_served_and_a_larger_one_gets_413(capped, remote, times):
    server, _ = capped
    message = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"codekeeper_list_files"}}'
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json", "Accept": "*/*"}

    def post(content):
        options = {"headers": headers, "timeout": WAIT_SECONDS, "trust_env": False, "verify": False}
        return httpx2.post(f"{server.url}/mcp", content=content, **options)

    assert post(message.ljust(32 * MIB)).json()["result"]["isError"] is False
    # The second declares no length.
    for body in (message.ljust(32 * MIB + 1), (b" " * MIB for _ in range(times(40, 1_024)))):
        response = post(body)
        assert (response.status_code, response.json()["max_bytes"]) == (413, 32 * MIB)


def test_a_target_takes_200_notes_however_many_are_sent_at_once(capped, remote, tmp_path, times):
    origin = Origin(tmp_path)
    origin.commit({"a.md": "x"})
    CommandLine(capped[0].settings).ok("repo", "add", "noted", origin.url)
    targets = [
        ("create_note", {"file_name": saved(remote)}),
        ("create_board_note", {"board_id": remote.ok("create_board", name="full")["board"]["id"]}),
        ("create_repo_note", {"repo_name": "noted", "repo_path": "a.md"}),
    ]
    for tool, target in targets[: times(1, 3)]:
        with ThreadPoolExecutor(4) as pool:
            sent = [pool.submit(remote.call, tool, content="x", **target) for _ in range(times(204, 400))]
        refusals = [answer for each in sent if "error" in (answer := each.result())]
        assert len(sent) - len(refusals) == 200
        assert {(each["error"], each["max"]) for each in refusals} == {("too_many_notes", 200)}


def test_a_user_gets_600_calls_a_minute(serve, tmp_path, times):
    _, agent = serve(Settings(home=tmp_path, rate_limit_per_minute=600), RLIMIT_DATA=MEMORY_BYTES)
    # A batch weighs its items.
    items = [{"kind": "saved", "file_name": "a.md"}] * 20
    for _ in range(30):
        agent.ok("read_batch", items=items)
    refusals = [agent.call("list_files") for _ in range(times(1, 600))]
    assert {(each["error"], each["limit_per_minute"]) for each in refusals} == {("rate_limited", 600)}


def test_work_that_outlasts_the_deadline_ends_with_its_cause(capped, remote, tmp_path, times):
    """The quick form stays within the deadline, since passing it takes ten seconds."""
    size = times(2_000, 10 * MIB)
    letters = random.Random(0).randbytes(size).translate(b"ab" * 127 + b"a\n").decode().replace("\n", "a", size // 257)
    search = {"query": "[ab]*a[ab]{900}[^ab]", "regex": True}
    origin = Origin(tmp_path)
    origin.commit({"letters": letters})
    CommandLine(capped[0].settings).ok("repo", "add", "slow", origin.url)
    assert remote.call("search_repo", repo="slow", **search).get("error") == times(None, "timeout")
    slow = {"file_name": saved(remote, letters), **search}
    assert remote.call("get_file", **slow).get("error") == times(None, "timeout")
    batch = remote.ok("read_batch", items=[{"kind": "saved", **slow}] * 20)
    assert batch.get("unread_reason") == times(None, "timeout")
    remote.save("slow.ts", "f<a<(b,{[\n" * (size // 10))
    assert remote.ok("get_file", file_name="slow.ts", outline=True)["status"] == times("outline", "no_outline")
