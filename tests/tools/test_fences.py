"""History starts at the fence: nothing that a file held before it came into a caller's reach is shown to them."""

import hashlib
from urllib.parse import quote

import httpx2
import pytest

from codekeeper import create_app
from codekeeper.web.framework.pages import Endpoint
from tests.agents import is_write, over_http

on_sqlite = pytest.mark.database("sqlite")

# This word is in hidden history alone, and no call sends it but as the thing to search for.
HIDDEN = "zq7salary"
OLD_TEXT = f"# Plan\n{HIDDEN} 90000\nkept\n"
OLD_HASH = hashlib.sha256(OLD_TEXT.encode()).hexdigest()
TEXT = "# Plan\nkept\n"


class Past:
    """The owner's `team/`, whose files each came into reach in another way, with the hidden word behind them."""

    def __init__(self, agent, cli, token, role):
        self.agent = agent
        self.mount = "" if role == "confined" else "/shared/owner/"
        self.keys = {}
        self.notes = []
        self.moved_in("before.md")
        if role != "confined":
            self.cleaned("team/inside.md")
            self.keys["team/trashed.md"] = agent.save("team/trashed.md", OLD_TEXT, description=HIDDEN)["id"][:16]
            agent.ok("delete_file", file_name="team/trashed.md")
            self.cleaned("team/restored.md")
            agent.ok("delete_file", file_name="team/restored.md")
            cli.ok("share", "team", "dana", "--write")
            agent.ok("restore_file", file_name="team/restored.md")
        self.moved_in("after.md")
        # It leaves, gains and loses the word, and comes back.
        agent.save("team/returned.md", TEXT)
        agent.ok("rename_file", file_name="team/returned.md", new_name="private/returned.md")
        agent.ok("edit_file", file_name="private/returned.md", old_string="kept", new_string=f"{HIDDEN} 90000\nkept")
        self.cleaned("private/returned.md", is_new=False)
        agent.ok("rename_file", file_name="private/returned.md", new_name="team/")
        self.secret = token(prefix="team/") if role == "confined" else token("dana")
        self.changes = agent.rows("changes", "list_changes", since="2000-01-01")

    def cleaned(self, name, *, is_new=True):
        ok = self.agent.ok
        if is_new:
            self.agent.save(name, OLD_TEXT)
        ok("update_file_description", file_name=name, description=HIDDEN, tags=[HIDDEN])
        for line in (2, 3):
            self.notes.append(ok("create_note", file_name=name, content=HIDDEN, line=line)["note"]["id"])
        ok("update_note", note_id=self.notes[-1], title=HIDDEN)
        ok("delete_note", note_id=self.notes[-2])
        ok("edit_file", file_name=name, old_string=f"{HIDDEN} 90000\n", new_string="")
        ok("update_file_description", file_name=name, description="", tags=[])
        key = ok("get_file", file_name=name)["file"]["id"][:16]
        self.keys[name.replace("private/", "team/").replace(f"{HIDDEN}-", "")] = key

    def moved_in(self, name):
        self.cleaned(f"private/{HIDDEN}-{name}")
        self.agent.ok("rename_file", file_name=f"private/{HIDDEN}-{name}", new_name=f"team/{name}")

    def argument_sets(self, tool):
        """Yield the tool's arguments for every file, version, note, change and run of the past."""
        base = {
            "query": "90000",
            "name": "Plan",
            "section": "Plan",
            "key": "a",
            "value": "1",
            "lines": [1, 1],
            "old_string": "kept",
            "new_string": "new",
            "content": "new",
            "code": "new",
            "description": "new",
            "edits": [{"old_string": "kept", "new_string": "new"}],
        }
        variations = [
            {},
            {"trashed": True},
            {"by_run": True},
            {"since": "2000-01-01"},
            {"scope": "notes", "query": HIDDEN},
        ]
        variations += [{"query": HIDDEN[:-1], "search_content": True}, {"run": self.changes[0]["run"], "partial": True}]
        variations += [{"change_id": each} for each in {row["change_id"] for row in self.changes}]
        variations += [{"note_id": note, **more} for note in self.notes for more in ({}, {"version": 1})]
        for name, key in self.keys.items():
            named = {"file_name": self.mount + name}
            guard = {"expected_content_sha256": OLD_HASH}
            variations += [named, named | guard, named | guard | {"on_conflict": "merge"}]
            variations += [named | {"labels": ["description"]}, named | {"labels": ["tags"]}]
            for version in (1, 2):
                variations += [named | {"version": version}, named | {"from_version": version}]
                variations += [named | {"to_version": version}, {"file_id": f"{key}{version:08x}"}]
                variations += [named | {"version": version, "new_name": f"{self.mount}team/copy{key}{version}.md"}]
                variations += [{"items": [{"kind": "saved", "file_id": f"{key}{version:08x}"}]}]
        required = set(tool.input_schema.get("required", ()))
        for variation in variations:
            given = base | variation
            if variation.keys() <= tool.input_schema["properties"].keys() and required <= given.keys():
                wanted = required | variation.keys() | ({"code", "content"} & tool.input_schema["properties"].keys())
                yield {name: given[name] for name in wanted}


@pytest.fixture(params=["guest", "confined"])
def past(request, agent, cli, token, user):
    user("dana")
    return Past(agent, cli, token, request.param)


def without_echo(answer):
    return str({key: value for key, value in answer.items() if key not in ("query", "next")})


@pytest.mark.slow
def test_no_tool_shows_a_word_of_hidden_history(past, connect):
    caller = connect("dana") if past.mount else connect(prefix="team/")
    sent = 0
    for tool in sorted(past.agent.tools.values(), key=is_write):
        for arguments in past.argument_sets(tool):
            for more in ({"dry_run": True}, {}) if is_write(tool) else ({},):
                answer = caller.call(tool.name, **arguments, **more)
                assert HIDDEN not in without_echo(answer), (tool.name, arguments)
                sent += 1
    assert sent > 300
    # No write has brought the word back where the caller would now see it.
    assert past.agent.ok("grep_files", query=HIDDEN)["total"] == 0
    assert HIDDEN not in str(past.agent.ok("list_files"))


@on_sqlite
def test_the_same_calls_show_the_word_to_its_owner(past):
    """Without this, the walk could pass on arguments that are merely invalid."""
    past.mount = ""
    showing = set()
    for name in (
        "get_file",
        "diff_file",
        "list_versions",
        "list_notes",
        "get_note",
        "read_batch",
        "search",
        "edit_file",
    ):
        tool = past.agent.tools[f"codekeeper_{name}"]
        more = {"dry_run": True} if is_write(tool) else {}
        if any(HIDDEN in without_echo(past.agent.call(name, **each, **more)) for each in past.argument_sets(tool)):
            showing.add(name)
    assert len(showing) == 8, showing


def test_no_route_or_resource_shows_a_word_of_hidden_history(past, url):
    prefix = {"prefix": f"{past.mount}team/"}
    wanted = [{"key": key, "sha256": OLD_HASH} for key in past.keys.values()]
    queries = [prefix, *({"file_id": f"{key}{version:08x}"} for key in past.keys.values() for version in (1, 2))]
    queries += [{"file_name": past.mount + name, "version": 1} for name in past.keys]
    routes = [route for route in create_app().routes if getattr(route, "path", "").startswith("/api/")]
    headers = {"Authorization": f"Bearer {past.secret}"}
    with httpx2.Client(base_url=url, headers=headers, trust_env=False, verify=False) as http:
        replies = [
            http.get(route.path, params=query) for route in routes if "GET" in route.methods for query in queries
        ]
        replies += [http.post(route.path, params=prefix, json=wanted) for route in routes if "POST" in route.methods]
    assert any(reply.is_success and "before.md" in reply.text for reply in replies)
    assert [str(reply.url) for reply in replies if HIDDEN in reply.text or reply.status_code >= 500] == []
    with over_http(f"{url}/mcp", past.secret) as caller:
        listed = caller.portal.call(caller.client.list_resources).resources
        texts = [str(caller.portal.call(caller.client.read_resource, each.uri)) for each in listed]
    assert len(texts) > 3
    assert HIDDEN not in str(listed) + str(texts)


@pytest.mark.slow
def test_no_page_shows_a_word_of_hidden_history(agent, cli, token, visitor):
    dana = visitor("dana")
    past = Past(agent, cli, token, "guest")
    pages = [route for route in create_app().routes if isinstance(getattr(route, "endpoint", None), Endpoint)]
    places = [{"key": key} for key in past.keys.values()] + [{"note_id": note} for note in past.notes[:4]]
    places += [{"run_id": past.changes[0]["run"]}, {}]
    queries = ["", "version=1", "version=2", "from=1", "from=1&to=2", "to=1", "to=2", "from=0&to=1", "q=90000"]
    queries += [f"q={HIDDEN[:-1]}", f"path={quote('/shared/owner/team/')}", "all=1"]
    changes = [f"change={each}" for each in {row["change_id"] for row in past.changes}]
    shown = 0
    for route in pages:
        for place in (each for each in places if each.keys() == route.param_convertors.keys()):
            path = route.path.format(**place)
            if "GET" in route.methods:
                replies = [dana.get(f"{path}?{query}") for query in queries + changes * ("run_id" in place)]
            else:
                replies = [dana.post(path, version="1", sha256=OLD_HASH, text="new", line="1")] if place else []
            for reply in replies:
                shown += reply.is_success
                assert reply.status_code < 500, reply.url
                assert HIDDEN not in reply.text, reply.url
    assert shown > 200
    assert agent.ok("grep_files", query=HIDDEN)["total"] == 0


@pytest.fixture
def dana(connect):
    return connect("dana", client="hers")


def versions(caller, name):
    return [row["version"] for row in caller.ok("list_versions", file_name=name)["versions"]]


def test_a_guest_has_the_history_from_the_share_on_and_all_of_it_only_when_given(agent, dana, cli):
    name = "/shared/owner/team/plan.md"
    agent.save("private/plan.md", OLD_TEXT)
    agent.ok("create_note", file_name="private/plan.md", content="earlier")
    agent.ok("edit_file", file_name="private/plan.md", old_string=f"{HIDDEN} 90000\n", new_string="")
    agent.ok("rename_file", file_name="private/plan.md", new_name="team/")
    cli.ok("share", "team", "dana")
    agent.ok("append_file", file_name="team/plan.md", content="more\n")
    agent.ok("create_note", file_name="team/plan.md", content="later")

    def seen():
        return versions(dana, name), [note["content"] for note in dana.ok("list_notes", file_name=name)["notes"]]

    assert seen() == ([3, 2], ["later"])
    assert dana.ok("list_versions", file_name=name)["total"] == 2
    assert dana.ok("diff_file", file_name=name, to_version=2)["diff"].endswith("+# Plan\n+kept\n")
    assert "versions 2 to 3" in dana.call("diff_file", file_name=name, from_version=1)["hint"]
    cli.ok("share", "team", "dana", "--write")
    assert seen() == ([3, 2], ["later"])
    cli.ok("share", "team", "dana", "--with-history")
    assert seen() == ([3, 2, 1], ["earlier", "later"])
    cli.ok("share", "team", "dana")
    assert seen() == ([3, 2], ["later"])
    cli.ok("unshare", "team", "dana")
    cli.ok("share", "team", "dana")
    assert seen() == ([3], [])


def test_a_move_between_two_shared_folders_hides_nothing_that_was_seen(agent, dana, cli):
    cli.ok("share", "first", "dana")
    agent.save("first/a.md", "one")
    agent.ok("append_file", file_name="first/a.md", content="two")
    cli.ok("share", "second", "dana")
    agent.ok("rename_file", file_name="first/a.md", new_name="second/")
    assert versions(dana, "/shared/owner/second/a.md") == [2, 1]


@on_sqlite
def test_the_fence_stands_at_the_end_of_the_change_that_moved_a_file_in(agent, dana, cli, visitor):
    cli.ok("share", "team", "dana")
    key = agent.save("private/a.md", "text", description=HIDDEN)["id"][:16]
    visitor().submit(f"/files/{key}/details", name="team/a.md", description="")
    assert dana.ok("get_file", file_name="/shared/owner/team/a.md")["file"]["description"] == ""
    assert HIDDEN not in str(dana.ok("list_versions", file_name="/shared/owner/team/a.md"))


@on_sqlite
def test_the_box_in_settings_shares_the_history(agent, dana, visitor):
    agent.save("team/a.md", "one")
    agent.ok("append_file", file_name="team/a.md", content="two")
    owner = visitor()
    owner.post("/settings/sharing", folder="team", user="dana", with_history="on")
    assert versions(dana, "/shared/owner/team/a.md") == [2, 1]
    assert "With history" in owner.text("/settings/sharing")
