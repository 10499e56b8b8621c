import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select

from codekeeper.clock import now
from codekeeper.core.actors import token_actor
from codekeeper.store.admin.schema import TABLES, remove_expired
from codekeeper.store.database import STORE_FILE
from codekeeper.store.identity.oauth import list_grants, revoke_grant
from tests.connectors import Connector, error_of
from tests.rows import overwrite

REFUSED = (400, "invalid_grant")
sqlite_only = pytest.mark.database("sqlite")


def rows(runtime, table):
    with runtime.store.connect() as connection:
        return connection.execute(select(table)).all()


def race(instance, connector, send):
    """The same request twice on each of two servers, all at once."""
    twin = Connector(instance(), connector.credentials["client_id"])
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(send, [connector, twin] * 2))


@sqlite_only
def test_an_access_token_calls_as_its_grant_before_and_after_a_refresh(connector, runtime, user):
    first = connector.tokens(scope="read", max_bytes="9000")
    second = connector.refresh(first, scope="read write")
    with runtime.store.connect() as connection:
        (grant,) = list_grants(connection, user().id)
    assert second.headers["cache-control"] == "no-store"
    for tokens in (first, second.json()):
        caller = token_actor(runtime, tokens["access_token"])
        assert (caller.user, caller.via, caller.credential) == (user(), "Connector", grant.id)
        assert (caller.can_write, caller.budget, tokens["scope"]) == (False, 9000, "read")


@sqlite_only
def test_a_replayed_code_is_refused_and_ends_what_it_gave(connector, let_pass, runtime):
    code = connector.code()
    tokens = connector.redeem(code).json()
    let_pass(minutes=10)
    remove_expired(runtime.store)
    assert error_of(connector.redeem(code, code_verifier="w" * 43)) == REFUSED
    assert connector.works(tokens)
    assert error_of(connector.redeem(code)) == REFUSED
    assert not connector.works(tokens)
    assert error_of(connector.refresh(tokens)) == REFUSED


@sqlite_only
def test_a_code_needs_its_own_client_verifier_redirect_and_resource(connector, http):
    code = connector.code()
    assert error_of(Connector(http).redeem(code)) == REFUSED
    assert error_of(connector.redeem(code, code_verifier="w" * 43)) == REFUSED
    assert error_of(connector.redeem(code, code_verifier="ש" * 43)) == REFUSED
    assert error_of(connector.redeem(code, redirect_uri="https://client.test/other")) == REFUSED
    assert error_of(connector.redeem(code, resource="https://other.test/mcp")) == (400, "invalid_target")
    assert error_of(connector.redeem(code, code_verifier="")) == (400, "invalid_request")
    assert error_of(connector.redeem([code, code])) == (400, "invalid_request")
    assert error_of(connector.redeem(code, grant_type="password")) == (400, "unsupported_grant_type")
    assert connector.works(connector.redeem(code, resource="http://127.0.0.1:8765/mcp/?toolsets=files").json())


@sqlite_only
def test_no_secret_serves_as_another_kind_and_none_is_stored(http, runtime):
    connector = Connector(http, token_endpoint_auth_method="client_secret_post")
    code = connector.code()
    assert error_of(connector.refresh({"refresh_token": code})) == REFUSED
    tokens = connector.redeem(code).json()
    assert error_of(connector.refresh({"refresh_token": tokens["access_token"]})) == REFUSED
    assert not connector.works({"access_token": tokens["refresh_token"]})
    stored = str(
        [rows(runtime, table) for table in (TABLES["oauth_clients"], TABLES["oauth_grants"], TABLES["oauth_secrets"])]
    )
    for secret in (code, tokens["access_token"], tokens["refresh_token"], connector.credentials["client_secret"]):
        assert secret not in stored


def test_of_racing_redemptions_only_one_gets_tokens(instance, connector):
    for _ in range(3):
        code = connector.code()
        answers = race(instance, connector, lambda window, code=code: window.redeem(code))
        assert sorted(answer.status_code for answer in answers) == [200, 400, 400, 400]


def test_windows_that_refresh_together_all_keep_working_tokens(instance, connector, let_pass):
    shared = connector.tokens()
    windows = [answer.json() for answer in race(instance, connector, lambda window: window.refresh(shared))]
    let_pass(minutes=1)
    assert all(map(connector.works, windows))
    assert all(connector.works(connector.refresh(tokens).json()) for tokens in windows)


def test_a_refresh_token_past_the_grace_revokes_the_grant(connector, let_pass):
    first = connector.tokens()
    second = connector.refresh(first).json()
    let_pass(seconds=20)
    assert connector.refresh(first).status_code == 200
    # The grace runs from the first use, and a repeat does not prolong it.
    let_pass(seconds=11)
    assert error_of(connector.refresh(first)) == REFUSED
    assert not connector.works(second)
    assert error_of(connector.refresh(second)) == REFUSED


def test_codes_tokens_and_registrations_expire_and_are_removed(connector, let_pass, runtime):
    tokens, code = connector.tokens(), connector.code()
    let_pass(minutes=6)
    assert error_of(connector.redeem(code)) == REFUSED
    assert connector.works(tokens)
    let_pass(days=89)
    assert not connector.works(tokens)
    remove_expired(runtime.store)
    tokens = connector.refresh(tokens).json()
    let_pass(days=89)
    remove_expired(runtime.store)
    tokens = connector.refresh(tokens).raise_for_status().json()
    let_pass(days=91)
    assert error_of(connector.refresh(tokens)) == REFUSED
    let_pass(days=365)
    remove_expired(runtime.store)
    assert rows(runtime, TABLES["oauth_clients"]) + rows(runtime, TABLES["oauth_grants"]) == []
    assert rows(runtime, TABLES["oauth_secrets"]) == []


@sqlite_only
@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_only_its_own_client_revokes_a_grant_with_either_token(connector, http, kind):
    tokens, other = connector.tokens(), connector.tokens()
    assert Connector(http).post("/oauth/revoke", token=tokens[kind]).status_code == 200
    assert connector.works(tokens)
    assert connector.post("/oauth/revoke", token=tokens[kind]).status_code == 200
    assert (connector.works(tokens), connector.works(other)) == (False, True)
    assert error_of(connector.refresh(tokens)) == REFUSED


def test_only_its_own_user_lists_and_revokes_a_grant(connector, runtime, user):
    tokens, owner, other = connector.tokens(), user(), user("dana")
    with runtime.store.connect() as connection:
        (grant,) = list_grants(connection, owner.id)
        assert list_grants(connection, other.id) == []
        assert not revoke_grant(connection, other.id, grant.id)
        assert not revoke_grant(connection, owner.id, "\0")
        assert revoke_grant(connection, owner.id, grant.id)
    assert not connector.works(tokens)


@sqlite_only
def test_disabling_the_user_ends_codes_and_tokens_at_once(connector, runtime, user):
    tokens, code, owner = connector.tokens(), connector.code(), user()
    overwrite(runtime, "users", lambda columns: columns.id == owner.id, disabled_at=now())
    assert not connector.works(tokens)
    assert error_of(connector.refresh(tokens)) == error_of(connector.redeem(code)) == REFUSED


@sqlite_only
def test_a_storage_failure_is_a_503_that_spends_nothing(connector, settings, let_pass):
    tokens = connector.tokens()
    with closing(sqlite3.connect(settings.home / STORE_FILE, isolation_level=None)) as database:
        # It strikes in mid-trade, after the token has been marked as spent.
        database.execute("CREATE TRIGGER broken BEFORE INSERT ON oauth_secrets BEGIN DELETE FROM absent; END")
        assert error_of(connector.refresh(tokens)) == (503, "temporarily_unavailable")
        database.execute("DROP TRIGGER broken")
    let_pass(minutes=1)
    assert connector.works(connector.refresh(tokens).json())
