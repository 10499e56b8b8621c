import random
from contextlib import ExitStack

import pytest

from tests.commands import CommandLine
from tests.processes import served

pytest.register_assert_rewrite("tests.reliability.scribes")


@pytest.fixture
def chance(pytestconfig, request):
    return random.Random(f"{pytestconfig.getoption('seed')} {request.node.name}")


@pytest.fixture
def cli(settings):
    return CommandLine(settings)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda settings, **caps: stack.enter_context(served(settings, **caps))
