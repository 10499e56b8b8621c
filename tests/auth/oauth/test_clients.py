import pytest

from codekeeper import limits
from codekeeper.auth.passwords import sign_in_by_password
from codekeeper.refusal import Refusal
from tests.connectors import CALLBACK, Connector, error_of

UNKNOWN = (401, "invalid_client")


def is_known(connector):
    return connector.post("/oauth/revoke", token="any").status_code == 200


@pytest.mark.database("sqlite")
def test_a_confidential_client_needs_its_secret_in_the_form_or_the_header(http):
    connector = Connector(http, token_endpoint_auth_method=None)
    client_id, secret = connector.credentials.values()
    code = connector.code()
    assert error_of(connector.redeem(code, client_secret="")) == UNKNOWN
    assert error_of(connector.redeem(code, client_secret="שגוי")) == UNKNOWN
    form = {"grant_type": "refresh_token", "refresh_token": connector.redeem(code).json()["refresh_token"]}
    assert error_of(http.post("/oauth/token", data=form)) == UNKNOWN
    assert error_of(http.post("/oauth/token", data=form, auth=(client_id, "wrong"))) == UNKNOWN
    assert connector.works(http.post("/oauth/token", data=form, auth=(client_id, secret)).json())


@pytest.mark.database("sqlite")
def test_a_bad_registration_is_refused_with_its_cause(http):
    def refusal(**metadata):
        return error_of(http.post("/oauth/register", json={"redirect_uris": [CALLBACK]} | metadata))

    assert refusal(redirect_uris=[CALLBACK, "javascript:alert(1)"]) == (400, "invalid_redirect_uri")
    assert refusal(client_name="x" * limits.OAUTH_BODY_BYTES) == (413, "invalid_request")
    for metadata in (
        {"redirect_uris": []},
        {"redirect_uris": CALLBACK},
        {"redirect_uris": [CALLBACK] * 21},
        {"client_name": 7},
        {"token_endpoint_auth_method": "private_key_jwt"},
    ):
        assert refusal(**metadata) == (400, "invalid_client_metadata")
    for body in (b"", b"[]", b"\xff", b"[" * 9000, rb'{"redirect_uris": ["app:/cb"], "client_name": "\ud800"}'):
        assert error_of(http.post("/oauth/register", content=body)) == (400, "invalid_client_metadata")


def test_any_name_is_kept_as_one_short_line_and_any_id_is_looked_up(http):
    metadata = {"redirect_uris": [CALLBACK], "client_name": " \u202eעוזר\n\0" + "x" * 500}
    assert http.post("/oauth/register", json=metadata).json()["client_name"] == "עוזר \ufffd" + "x" * 74
    assert not is_known(Connector(http, "\0"))


def test_unused_registrations_make_room_and_expire_while_used_ones_stay(http, let_pass, monkeypatch):
    monkeypatch.setattr(limits, "UNUSED_CLIENTS", 2)
    clients = [Connector(http)]
    clients[0].code()
    for _ in range(3):
        let_pass(seconds=1)
        clients.append(Connector(http))
    assert list(map(is_known, clients)) == [True, False, True, True]
    let_pass(days=8)
    assert list(map(is_known, clients)) == [True, False, False, False]


def test_one_address_registers_only_so_many_clients_and_can_still_sign_in(http, monkeypatch):
    monkeypatch.setattr(limits, "REGISTRATIONS_PER_ADDRESS", 2)
    monkeypatch.setattr(limits, "PASSWORD_ATTEMPTS_PER_ADDRESS", 1)
    *granted, refused = (http.post("/oauth/register", json={"redirect_uris": [CALLBACK]}) for _ in range(3))
    assert [response.status_code for response in granted] == [201, 201]
    assert (error_of(refused), refused.headers["retry-after"]) == ((429, "temporarily_unavailable"), "900")
    with pytest.raises(Refusal, match="wrong_password"):
        sign_in_by_password(http.app.state.runtime.store, "owner", "not the password", "testclient")
