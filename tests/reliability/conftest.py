import random
from contextlib import ExitStack

import pytest

from tests.agents import over_http
from tests.commands import CommandLine
from tests.reliability.processes import Server

pytest.register_assert_rewrite("tests.reliability.scribes")


@pytest.fixture
def times(pytestconfig):
    """Chooses between the quick count and the full one."""
    return lambda quick, thorough: thorough if pytestconfig.getoption("thorough") else quick


@pytest.fixture
def chance(pytestconfig, request):
    return random.Random(f"{pytestconfig.getoption('seed')} {request.node.name}")


@pytest.fixture
def cli(settings):
    return CommandLine(settings)


@pytest.fixture
def serve():
    """Starts a server process, and gives it with an agent that outlasts its restarts."""
    with ExitStack() as stack:

        def serve(settings, **caps):
            token = CommandLine(settings).ok("token", "create", "--write").decode().strip()
            server = Server(settings, token, caps)
            stack.callback(server.kill)
            server.start()
            return server, stack.enter_context(over_http(f"{server.url}/mcp", token))

        yield serve
