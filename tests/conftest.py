import logging
import os
import shutil
from contextlib import ExitStack, closing
from dataclasses import replace

import hypothesis
import pytest

from codekeeper.auth.tokens import issue_token
from codekeeper.services.runtime import Runtime
from codekeeper.settings import ENV_PREFIX, Settings
from codekeeper.store import accounts, schema
from codekeeper.store.database import Store
from codekeeper.store.engine import STORE_FILE

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.agents", "tests.fitting", "tests.servers")
pytest_plugins = ["tests.browser"]

# No test may reach the store of whoever runs it.
for variable in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run tests/reliability with its full counts")
    parser.addoption("--seed", type=int, default=0, help="other random choices in tests/reliability")


def pytest_generate_tests(metafunc):
    """A test that uses a store runs on both databases, unless it is marked with one."""
    if "database" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("database")
        metafunc.parametrize("database", marker.args if marker else ("sqlite", "postgresql"))


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def cluster():
    from tests.postgres import Cluster, find_programs

    if not find_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed: initdb was not found")
    cluster = Cluster()
    yield cluster
    cluster.remove()


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    home = tmp_path_factory.mktemp("empty")
    Store(Settings(home=home)).close()
    return home / STORE_FILE


@pytest.fixture(scope="session")
def reused_postgresql(cluster, tmp_path_factory):
    url = cluster.create_database("reused")
    with closing(Store(Settings(home=tmp_path_factory.mktemp("reused"), database_url=url))) as store:
        yield url, store


@pytest.fixture
def settings(database, tmp_path, request):
    """Those of a store that holds only its owner. Copying or emptying one is quicker than migrating anew."""
    home = tmp_path / "home"
    home.mkdir(mode=0o700)
    if database == "sqlite":
        shutil.copy(request.getfixturevalue("empty_sqlite"), home)
        return Settings(home=home)
    url, store = request.getfixturevalue("reused_postgresql")
    with store.transaction() as connection:
        for table in reversed(schema.metadata.sorted_tables):
            connection.execute(table.delete())
        accounts.add_user(connection, accounts.OWNER, is_admin=True)
    return Settings(home=home, database_url=url)


@pytest.fixture
def runtime(settings, caplog):
    with closing(Runtime(settings)) as runtime:
        yield runtime
    warnings = [record for record in caplog.get_records("call") if record.levelno >= logging.WARNING]
    assert "answer_size_net" not in [record.getMessage() for record in warnings]


@pytest.fixture
def user(runtime):
    """Finds a user by name, or adds one who is no admin."""

    def user(name=accounts.OWNER):
        with runtime.store.transaction() as connection:
            return accounts.find_user(connection, name) or accounts.add_user(connection, name)

    return user


@pytest.fixture
def connect(runtime, user):
    """Connects an agent to a server in this process. Other options are fields of its Caller."""
    from codekeeper.server.stdio import local_server
    from tests.agents import connected

    with ExitStack() as stack:

        def connect(name=accounts.OWNER, client="test-client", **limits):
            caller = replace(runtime.local_caller(user(name).name, via="stdio"), **limits)
            return stack.enter_context(connected(local_server(runtime, caller), client))

        yield connect


@pytest.fixture
def agent(connect):
    return connect()


@pytest.fixture
def small(connect):
    """The owner's agent, at the smallest budget."""
    return connect(budget=8_000)


@pytest.fixture
def token(runtime, user):
    """Issues a bearer token, by default one that can write."""
    return lambda name=accounts.OWNER, /, **options: issue_token(
        runtime.store, user(name), **{"can_write": True} | options
    )[1]


@pytest.fixture
def url(settings):
    """That of a live HTTP server on the same store."""
    from codekeeper import create_app
    from tests.servers import serving

    with serving(create_app(**settings.model_dump(exclude_unset=True))) as url:
        yield url


@pytest.fixture
def mirrors(runtime, tmp_path):
    from tests.mirrors import Mirrors

    return Mirrors(runtime, tmp_path)
