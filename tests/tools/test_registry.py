import json

import pytest
from mcp import MCPError

from codekeeper.core.actors import TOOLSETS
from codekeeper.tools.registry import TOOLS

pytestmark = pytest.mark.database("sqlite")


def listed_bytes(agent):
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in agent.tools.values()]
    return len(json.dumps({"tools": tools}, separators=(",", ":"), ensure_ascii=False).encode())


def assert_flat(schema):
    assert not {"$ref", "$defs", "anyOf", "oneOf", "allOf", "prefixItems", "title"} & set(schema)
    assert schema["type"] in ("object", "array", "string", "integer", "boolean")
    if schema["type"] == "array":
        assert_flat(schema["items"])
    for inner in schema.get("properties", {}).values():
        assert_flat(inner)


def test_the_list_of_tools_is_small(agent, connect):
    assert set(agent.tools) == set(TOOLS)
    assert listed_bytes(agent) <= 40_000
    assert listed_bytes(connect(toolsets=frozenset({"files"}))) <= 19_500


def test_every_tool_is_declared_as_all_clients_accept(agent):
    for name, tool in agent.tools.items():
        assert_flat(tool.input_schema)
        assert 0 < len(tool.description) < 1_000
        assert len(f"codekeeper{name}") < 60
        assert tool.annotations.read_only_hint is not TOOLS[name].writes
        assert tool.output_schema is None


def test_the_instructions_fit_and_name_only_tools_that_are_there(connect):
    assert len(connect().client.instructions) <= 2_048
    for toolset in TOOLSETS:
        agent = connect(toolsets=frozenset({toolset}), can_write=False)
        words = agent.client.instructions.translate(str.maketrans(",.:", "   ")).split()
        assert {f"codekeeper_{word}" for word in words} & set(TOOLS) <= set(agent.tools)


def test_every_tool_declares_the_smallest_budget_that_applies(connect):
    assert connect().budget == 256_000
    assert connect(max_bytes=9_000).budget == 9_000


def test_a_reader_neither_sees_nor_can_call_what_writes(connect):
    reader = connect(can_write=False)
    assert all(tool.annotations.read_only_hint for tool in reader.tools.values())
    assert reader.call("save_file", file_name="a", code="a")["error"] == "insufficient_scope"
    assert reader.ok("list_files")["total"] == 0


def test_a_tool_outside_the_chosen_toolsets_is_refused(connect):
    agent = connect(toolsets=frozenset({"notes"}))
    assert "codekeeper_list_files" not in agent.tools
    assert agent.call("list_files")["error"] == "insufficient_scope"


def test_an_unknown_tool_is_a_protocol_error_that_names_the_nearest(agent):
    with pytest.raises(MCPError, match="codekeeper_get_file"):
        agent.call("getfile")


def test_only_tools_that_merely_add_say_that_they_destroy_nothing(agent):
    harmless = {
        name.removeprefix("codekeeper_")
        for name, tool in agent.tools.items()
        if tool.annotations.destructive_hint is False
    }
    assert harmless == {
        "append_file",
        *(f"create_{thing}" for thing in ("note", "board", "board_note", "repo_note", "collection")),
    }
