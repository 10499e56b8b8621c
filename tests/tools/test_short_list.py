"""`toolsets=auto` lists only the tools that the caller has a use for."""

import re

import pytest
from mcp import types

from codekeeper.tools.registry import TOOLS
from tests.agents import over_http, over_stdio
from tests.servers import wait_until
from tests.tools.test_registry import listed_bytes
from tests.worlds import World

pytestmark = [pytest.mark.database("sqlite"), pytest.mark.one_format]


@pytest.fixture
def short(connect):
    return lambda *user, **options: connect(*user, has_short_list=True, **options)


def names(agent):
    return {name.removeprefix("codekeeper_") for name in agent.tools}


def tools_named_in(text):
    words = {word.removeprefix("codekeeper_") for word in re.findall(r"\w+_\w+", text)}
    return {word for word in words if f"codekeeper_{word}" in TOOLS}


def test_the_list_is_small_with_files_alone_and_with_a_repository(short, mirrors):
    alone = short()
    assert len(alone.tools) <= 18
    assert listed_bytes(alone) <= 13_000
    mirrors.add({"a.py": "x"})
    with_repo = short()
    assert names(with_repo) - names(alone) >= {"search_repo", "get_repo_file", "repo_log"}
    assert len(with_repo.tools) <= 27
    assert listed_bytes(with_repo) <= 21_000


def test_each_kind_of_thing_brings_its_tools_to_those_who_reach_one(short, agent, user):
    first = short()
    first.save("a.md", "text")
    first.ok("create_note", file_name="a.md", content="first")
    assert "get_note" in names(short()) - names(first)
    assert not names(short()) & {"list_boards", "list_collections"}
    # Unlisted tools can be called.
    first.ok("create_board", name="Ideas")
    first.ok("create_collection", name="Best")
    assert names(short()) >= {"list_boards", "list_collections"}
    assert names(short("stranger")) == names(short(prefix="other/")) == names(first)


def test_instructions_and_descriptions_name_only_what_is_listed(short, agent, runtime, tmp_path):
    def check():
        for listing in (short(), short(can_write=False)):
            texts = [listing.client.instructions, *(tool.description for tool in listing.tools.values())]
            assert tools_named_in(" ".join(texts)) <= names(listing)

    check()
    World(agent, runtime, tmp_path)
    check()


def test_hints_and_next_name_only_what_is_listed(short):
    agent = short()
    saved = agent.save("a.md", "line\n" * 9_000)
    answers = [
        agent.call("get_file", file_name="a.md", max_bytes=8_000),
        agent.call("save_file", file_name="a.md", code="x", expected_content_sha256=saved["content_sha256"]),
        agent.call("delete_file", file_name="a.md"),
        agent.call("append_file", file_name="a.md", content="x"),
    ]
    assert answers[-1]["hint"] == "That file is in the trash. codekeeper_undo_changes takes that back."
    assert tools_named_in(str(answers)) <= names(agent)


def test_a_url_asks_for_it_and_one_that_names_no_toolset_gets_every_tool(url, token):
    with over_http(f"{url}/mcp?toolsets=auto", token()) as asked, over_http(f"{url}/mcp", token()) as plain:
        assert len(asked.tools) == 18
        assert set(plain.tools) == set(TOOLS)


@pytest.mark.slow
def test_over_stdio_the_client_is_told_when_the_list_grows(settings, mirrors):
    told = []

    async def listen(message):
        if isinstance(message, types.ToolListChangedNotification):
            told.append(message)

    with over_stdio(settings, "--toolsets", "auto", mode="legacy", message_handler=listen) as agent:
        assert agent.client.server_capabilities.tools.list_changed
        mirrors.add({"a.py": "x"})
        wait_until(lambda: told)
        assert len(agent.portal.call(agent.client.list_tools).tools) == 27


@pytest.mark.slow
def test_so_is_a_client_that_subscribes(settings, mirrors):
    async def first_event(client):
        async with client.listen(tools_list_changed=True) as events:
            mirrors.add({"a.py": "x"})
            return await anext(aiter(events))

    with over_stdio(settings, "--toolsets", "auto") as agent:
        assert type(agent.portal.call(first_event, agent.client)).__name__ == "ToolsListChanged"
