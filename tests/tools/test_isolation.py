"""Walks every tool and agent route with what belongs to someone else. Arguments come from each tool's own schema."""

import httpx2
import pytest
from sqlalchemy import select

from codekeeper.core.access import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.server.routes import AGENT_ROUTES
from codekeeper.store.columns import metadata
from codekeeper.tools.registry import TOOLS
from tests.agents import over_http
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
        for tool in sorted(TOOLS.values(), key=lambda tool: tool.writes):
            for arguments in world.argument_sets(tool.schema):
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
        for tool in TOOLS.values():
            errors = {
                reader.call(tool.name, **arguments).get("error") for arguments in world.argument_sets(tool.schema)
            }
            assert (errors == {"insufficient_scope"}) is tool.writes, tool.name
    assert rows(runtime) == before


@pytest.mark.database("sqlite")
def test_the_same_arguments_do_work_for_their_owner(world, agent, runtime, user):
    """Without this, the walks above could pass on arguments that are merely invalid."""
    RepoAdmin(local_actor(runtime, via="test")).change("project", docs_folder=".")
    for tool in TOOLS.values():
        answers = [agent.call(tool.name, **arguments) for arguments in world.argument_sets(tool.schema)]
        assert any("error" not in answer for answer in answers), (tool.name, answers)
        assert tool.writes or tool.name in NO_TEXT or PRIVATE in str(answers), tool.name
        if tool.writes:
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
