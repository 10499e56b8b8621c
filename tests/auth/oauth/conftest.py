from contextlib import ExitStack
from datetime import timedelta

import pytest
from starlette.testclient import TestClient

from codekeeper import create_app
from codekeeper.auth.sessions import start_session
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.columns import Moment
from codekeeper.web.framework.visit import SESSION
from tests.connectors import Connector


@pytest.fixture
def instance(settings, runtime, user):
    """Starts a server on the store, and gives a client of it that is signed in. It trusts no host's documents."""
    with ExitStack() as stack:

        def instance(**changes):
            app = create_app(**settings.model_dump(exclude_unset=True) | {"client_document_hosts": "none"} | changes)
            cookies = {SESSION.name: start_session(runtime.store, user())}
            client = TestClient(app, "http://127.0.0.1:8765", cookies=cookies, follow_redirects=False)
            return stack.enter_context(client)

        yield instance


@pytest.fixture
def http(instance):
    return instance()


@pytest.fixture
def connector(http):
    return Connector(http)


@pytest.fixture
def let_pass(runtime):
    """Moves everything that the store knows of OAuth into the past."""

    def let_pass(**span):
        milliseconds = timedelta(**span) // timedelta(milliseconds=1)
        with runtime.store.transaction() as connection:
            for table in (TABLES["oauth_clients"], TABLES["oauth_grants"], TABLES["oauth_secrets"]):
                moments = [column.name for column in table.c if isinstance(column.type, Moment)]
                changes = ", ".join(f"{name} = {name} - {milliseconds}" for name in moments)
                connection.exec_driver_sql(f"UPDATE {table.name} SET {changes}")

    return let_pass
