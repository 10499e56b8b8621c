"""Walks every tool and agent route with what belongs to someone else. Arguments come from each tool's own schema."""

import httpx2
import pytest
from sqlalchemy import select

from codekeeper import create_app
from codekeeper.core.actors import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.server.routes import AGENT_ROUTES
from codekeeper.store.columns import metadata
from tests.agents import is_write, over_http
from tests.worlds import PRIVATE, World

NO_TEXT = {f"codekeeper_list_{listed}" for listed in ("changes", "versions", "note_versions", "repos")}
BOOKKEEPING = {"usage", "rate_windows", "tokens"}


@pytest.fixture
def world(agent, runtime, tmp_path):
    return World(agent, runtime, tmp_path)


def rows(runtime):
    with runtime.store.connect() as connection:
        tables = [table for table in metadata.sorted_tables if table.name not in BOOKKEEPING]
        return {(table.name, *row) for table in tables for row in connection.execute(select(table))}


def test_another_user_sees_and_changes_nothing(world, runtime, url, token, user):
    dana, secret, links = user("dana"), token("dana"), world.links
    assert len(links) > 5
    before = {row for row in rows(runtime) if dana.id not in row}
    with over_http(f"{url}/mcp", secret) as stranger:
        # Reads come first, since a write may make her a file of her own under the same name.
        for tool in sorted(world.agent.tools.values(), key=is_write):
            for arguments in world.argument_sets(tool.input_schema):
                answer = stranger.call(tool.name, **arguments)
                assert PRIVATE not in str(answer), (tool.name, arguments)
                assert tool.name not in NO_TEXT or (not answer.get("count") and not answer.get("changes")), answer
        for link in links:
            assert PRIVATE not in str(stranger.send(link)), link
    after = rows(runtime)
    assert before <= after
    assert not [row for row in after - before if any(owned in row for owned in world.ids)]


def test_a_token_that_only_reads_changes_nothing(world, runtime, url, token):
    before = rows(runtime)
    with over_http(f"{url}/mcp", token(can_write=False)) as reader:
        for tool in world.agent.tools.values():
            errors = {
                reader.call(tool.name, **arguments).get("error") for arguments in world.argument_sets(tool.input_schema)
            }
            assert (errors == {"insufficient_scope"}) is is_write(tool), tool.name
    assert rows(runtime) == before


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_the_same_arguments_do_work_for_their_owner(world, agent, runtime, user):
    """Without this, the walks above could pass on arguments that are merely invalid."""
    RepoAdmin(local_actor(runtime, via="test")).change("project", docs_folder=".")
    for tool in world.agent.tools.values():
        answers = [agent.call(tool.name, **arguments) for arguments in world.argument_sets(tool.input_schema)]
        assert any("error" not in answer for answer in answers), (tool.name, answers)
        assert is_write(tool) or tool.name in NO_TEXT or PRIVATE in str(answers), tool.name
        if is_write(tool):
            world.renew()


def test_the_agent_routes_hold_to_the_same(world, runtime, url, token):
    def walk(secret):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        with httpx2.Client(base_url=url, headers=headers, trust_env=False, verify=False) as http:
            return [
                http.request(method, route.path, params={name: world.values[name]}, content=b"text" * (method != "GET"))
                for route in AGENT_ROUTES
                for method in route.methods - {"HEAD"}
                for name in ("file_name", "file_id")
            ]

    reader, stranger, before = token(can_write=False), token("dana"), rows(runtime)
    assert {response.status_code for response in walk(None)} == {401}
    for response in walk(reader):
        assert PRIVATE in response.text if response.request.method == "GET" else response.status_code == 403
    assert rows(runtime) == before
    assert not [response for response in walk(stranger) if PRIVATE in response.text]


class Guest:
    """Someone who is let into the owner's notes/, which borders on all that is private in as many ways as it can."""

    def __init__(self, role, world, cli, token):
        self.world, ok = world, world.agent.ok
        self.mount = "" if role == "confined" else "/shared/owner/"
        for name in (f"notes-private/{PRIVATE}.md", f"notes/{PRIVATE[:4]}.md", "notes-private/open.md"):
            world.agent.save(name, "# Title\nneedle [[plan1]] [[open]]\n")
        ok("rename_file", file_name=f"notes-private/{PRIVATE}.md", new_name="notes/open.md", update_links=False)
        ok(
            "rename_file",
            file_name=f"notes/{PRIVATE[:4]}.md",
            new_name=f"notes-private/{PRIVATE}.md",
            update_links=False,
        )
        # Wiki links lead both ways over the border, and a private page has the same front matter.
        world.agent.save("notes-private/links.md", f"---\nstatus: {PRIVATE}\n---\n[[notes/open#{PRIVATE}]]\n")
        self.note = ok("create_note", file_name="notes/open.md", content="needle")["note"]["id"]
        self.run = ok("list_changes")["changes"][-1]["run"]
        self.secret = token(prefix="notes/") if role == "confined" else token("dana")
        if role != "confined":
            cli.ok("share", "notes", "dana", *["--write"] * (role != "reader"))
        if role == "former":
            cli.ok("unshare", "notes", "dana")

    def calls(self, tools):
        """With what is private under the guest's names for it, with the open file, and with each way to list."""
        private, mount = self.world.values, self.mount
        outside = private | {name: mount + private[name] for name in ("file_name", "new_name")} | {"run": self.run}
        outside["files"] = [entry | {"file_name": outside["file_name"]} for entry in private["files"]]
        inside = {"file_name": f"{mount}notes/open.md", "note_id": self.note, "query": "needle", "name": "new"}
        listings = [
            {"prefix": f"{mount}notes", "file_pattern": f"{mount}**", "file_name": f"{mount}notes/{name}"} | more
            for name in ("plan1.md", f"{PRIVATE[:4]}.md", "open.md")
            for more in (
                {"by_run": True, "names_only": True, "broken": True, "where": ["status!=a"], "update_links": True},
                {"direction": "in", "fields": ["status"]},
            )
        ]
        for tool in tools:
            yield from ((tool, each) for each in self.world.argument_sets(tool.input_schema, outside))
            for given in (outside | inside | listing for listing in ({}, *listings)):
                names = {*tool.input_schema.get("required", ()), *given.keys() - private.keys(), *inside}
                yield tool, {name: given[name] for name in tool.input_schema["properties"] if name in names}


@pytest.fixture(params=["confined", "reader", "writer", "former"])
def guest(request, agent, runtime, tmp_path, cli, token):
    return Guest(request.param, World(agent, runtime, tmp_path, "notes-private/"), cli, token)


def private_rows(runtime):
    return {row for row in rows(runtime) if PRIVATE in str(row) or "notes-private" in str(row)}


def without_cursors(answer):
    return {key: value for key, value in answer.items() if key not in ("cursor", "next")}


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_nothing_outside_a_guests_folder_shows_or_changes(guest, runtime, url, request):
    reads, writes = (
        [tool for tool in guest.world.agent.tools.values() if is_write(tool) is kind] for kind in (False, True)
    )
    with over_http(f"{url}/mcp", guest.secret) as caller:
        sent = list(guest.calls(reads))
        answers = [without_cursors(caller.call(tool.name, **arguments)) for tool, arguments in sent]
        assert ("open.md" in str([each for each in answers if "error" not in each])) is (
            "former" not in request.node.name
        )
        assert [each for each in answers if PRIVATE in str(each) or "private/open" in str(each)] == []
        assert [link for link in guest.world.links if PRIVATE in str(caller.send(link))] == []

        # No count moves with what happens outside.
        values = guest.world.values
        guest.world.renew()
        guest.world.values = values
        for (tool, arguments), answer in zip(sent, answers, strict=True):
            assert "error" in answer or without_cursors(caller.call(tool.name, **arguments)) == answer, (
                tool.name,
                arguments,
            )

        before = private_rows(runtime)
        for tool, arguments in guest.calls(writes):
            assert PRIVATE not in str(caller.call(tool.name, **arguments)), (tool.name, arguments)
        assert before <= private_rows(runtime)


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_no_route_takes_a_guest_outside_their_folder(guest, runtime, url):
    values, before = guest.world.values, private_rows(runtime)
    wanted = [{"key": values["file_id"][:16], "sha256": values["expected_content_sha256"]}]
    queries = [{"file_name": guest.mount + values["file_name"]}, {"file_id": values["file_id"]}, {}]
    queries += [{"prefix": guest.mount + folder} for folder in ("notes/", "notes-private/")]
    routes = [route for route in create_app().routes if getattr(route, "path", "").startswith("/api/")]
    headers = {"Authorization": f"Bearer {guest.secret}"}
    with httpx2.Client(base_url=url, headers=headers, trust_env=False, verify=False) as http:
        answers = [
            http.request(method, route.path, params=query, json=None if method == "GET" else wanted)
            for route in routes
            for method in route.methods - {"HEAD"}
            for query in queries
        ]
    assert len(routes) > len(AGENT_ROUTES)
    assert [each.url for each in answers if PRIVATE in each.text or each.status_code >= 500] == []
    assert private_rows(runtime) == before
