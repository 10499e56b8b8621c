import pytest

from tests.agents import over_http, over_stdio

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture(params=["stdio", "http"])
def transport(request, settings):
    if request.param == "stdio":
        return lambda **options: over_stdio(settings, **options)
    url, token = request.getfixturevalue("url"), request.getfixturevalue("token")()
    return lambda **options: over_http(f"{url}/mcp", token, **options)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_file_makes_the_round_trip_on_both_protocol_eras(transport, mode):
    text = "\ufeffשלום \0 👩‍👩‍👧\r\n" * 40_000
    with transport(mode=mode) as agent:
        agent.save("גדול.txt", text)
        assert agent.text("גדול.txt") == text
        assert "next" in agent.client.instructions
