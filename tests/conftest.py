import gc
import logging
import os
import shutil
import signal
from contextlib import ExitStack, closing
from dataclasses import replace

import hypothesis
import pytest

from codekeeper.auth.tokens import issue_token
from codekeeper.core import edits
from codekeeper.core.actors import local_actor
from codekeeper.core.files import Labels
from codekeeper.core.records import Confinement
from codekeeper.core.runtime import Runtime
from codekeeper.settings import ENV_PREFIX, Settings
from codekeeper.store.admin.schema import open_store
from codekeeper.store.columns import metadata
from codekeeper.store.database import STORE_FILE
from codekeeper.store.identity.users import OWNER, find_user, insert_user

THOROUGH_TIMEOUT_SECONDS = 3_600

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.agents", "tests.commands", "tests.fitting", "tests.servers")
pytest_plugins = ["tests.browser", "tests.formats", "tests.people"]

# A shell starts a background job with Ctrl-C ignored. A child would inherit that, and some tests interrupt one.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach the store of whoever runs it.
for variable in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="full counts in tests/reliability, and Firefox too")
    parser.addoption("--seed", type=int, default=0, help="other random choices in tests/reliability")


def pytest_generate_tests(metafunc):
    """A test that uses a store runs on both databases, unless it is marked with one."""
    if "browser_name" in metafunc.fixturenames:
        browsers = ("chromium", "firefox") if metafunc.config.getoption("thorough") else ("chromium",)
        metafunc.parametrize("browser_name", browsers)
    if "database" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("database")
        databases = marker.args if marker else ("sqlite", "postgresql")
        if not _runs_in_both_formats(metafunc):
            metafunc.parametrize("database", databases)
            return
        # Each database takes one format. The second run is left to the slow tests.
        full = pytest.param(databases[0], "full", id=databases[0])
        brief = pytest.param(databases[-1], "brief", id=f"{databases[-1]}-brief", marks=pytest.mark.slow)
        metafunc.parametrize(("database", "answers"), [full, brief], indirect=["answers"])


def _runs_in_both_formats(metafunc):
    is_of_tools = metafunc.definition.path.parent.name == "tools" and "answers" in metafunc.fixturenames
    return is_of_tools and not metafunc.definition.get_closest_marker("one_format")


def pytest_collection_modifyitems(config, items):
    if config.getoption("thorough"):
        for item in items:
            item.add_marker(pytest.mark.timeout(THOROUGH_TIMEOUT_SECONDS))


def pytest_collection_finish():
    # Otherwise each full collection walks all the modules and tests again.
    gc.freeze()


@pytest.fixture
def times(pytestconfig):
    """Chooses between the quick count and the full one."""
    return lambda quick, thorough: thorough if pytestconfig.getoption("thorough") else quick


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
    open_store(Settings(home=home)).close()
    return home / STORE_FILE


@pytest.fixture(scope="session")
def reused_postgresql(cluster, tmp_path_factory):
    url = cluster.create_database("reused")
    with closing(open_store(Settings(home=tmp_path_factory.mktemp("reused"), database_url=url))) as store:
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
        for table in reversed(metadata.sorted_tables):
            connection.execute(table.delete())
        insert_user(connection, OWNER, is_admin=True)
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

    def user(name=OWNER):
        with runtime.store.transaction() as connection:
            return find_user(connection, name) or insert_user(connection, name)

    return user


@pytest.fixture
def connect(runtime, user, answers):
    """Connects an agent to a server in this process. Other options are fields of its Actor."""
    from codekeeper.server.stdio import local_server
    from tests.agents import connected

    with ExitStack() as stack:

        def connect(name=OWNER, client="test-client", prefix="", **limits):
            limits.setdefault("answers", answers)
            limits.setdefault("confinement", Confinement.parse([prefix]))
            caller = replace(local_actor(runtime, user(name).name, via="stdio"), **limits)
            return stack.enter_context(connected(local_server(caller), client))

        yield connect


@pytest.fixture
def cli(settings):
    from tests.commands import CommandLine

    return CommandLine(settings)


@pytest.fixture
def described(runtime):
    """Saves a file with labels of any length, as only the import of a backup does."""

    def described(name, text, description, tags=(), language=None):
        edits.save(local_actor(runtime, via="import"), name, text, labels=Labels(language, description, tuple(tags)))

    return described


@pytest.fixture
def agent(connect):
    return connect()


@pytest.fixture
def small(connect):
    """The owner's agent, at the smallest budget."""
    return connect(max_bytes=8_000)


@pytest.fixture
def token(runtime, user):
    """Issues a bearer token, by default one that can write."""

    def token(name=OWNER, /, prefix="", **options):
        defaults = {"can_write": True, "confinement": Confinement.parse([prefix])}
        return issue_token(runtime.store, user(name), **defaults | options)[1]

    return token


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
