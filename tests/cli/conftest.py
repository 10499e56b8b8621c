import pytest

pytest.register_assert_rewrite("tests.commands")


@pytest.fixture
def cli(settings):
    from tests.commands import CommandLine

    return CommandLine(settings)
