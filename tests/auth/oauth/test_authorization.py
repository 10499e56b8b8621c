import html
import re

import pytest

from codekeeper.clients import suggested_budget
from tests.connectors import CALLBACK, Connector, consent, query_of

pytestmark = pytest.mark.database("sqlite")

ISSUER = "http://127.0.0.1:8765"


def test_the_code_goes_to_the_redirect_with_its_own_query_the_state_and_the_issuer(http):
    connector = Connector(http, redirect_uris=["http://127.0.0.1:1234/cb?app=1", CALLBACK])
    redirect, state = "http://127.0.0.1:50000/cb?app=1", "שלום &code=1#"
    answer = consent(http, connector.url(redirect_uri=redirect, state=state))
    returned = query_of(answer.headers["location"])
    assert (answer.status_code, answer.headers["location"].partition("&")[0]) == (303, redirect)
    assert returned == {"app": "1", "code": returned["code"], "state": state, "iss": ISSUER}
    assert connector.works(connector.redeem(returned["code"], redirect_uri=redirect).json())


def test_a_denial_tells_the_client_and_gives_no_code(http, connector):
    returned = query_of(consent(http, connector.url(state="s"), decision="deny").headers["location"])
    del returned["error_description"]
    assert returned == {"error": "access_denied", "state": "s", "iss": ISSUER}


def test_an_unknown_client_or_redirect_is_never_led_to(http, connector):
    twofold = Connector(http, redirect_uris=[CALLBACK, f"{CALLBACK}2"])
    for url in (
        connector.url(client_id="unknown", redirect_uri=CALLBACK),
        connector.url(redirect_uri=f"{CALLBACK}/other"),
        connector.url(redirect_uri=[CALLBACK, CALLBACK]),
        twofold.url(),
    ):
        page = http.get(url)
        assert page.status_code == 400
        assert "client.test" not in page.text + str(page.headers)


def test_a_bad_request_offers_a_link_that_tells_the_client_why(http, connector):
    for error, changes in (
        ("unsupported_response_type", {"response_type": "token"}),
        ("invalid_request", {"code_challenge": ""}),
        ("invalid_request", {"code_challenge": "short"}),
        ("invalid_request", {"code_challenge_method": "plain"}),
        ("invalid_request", {"code_challenge_method": ""}),
        ("invalid_target", {"resource": [f"{ISSUER}/mcp", "https://other.test/mcp"]}),
        ("invalid_target", {"resource": f"{ISSUER}/other"}),
        ("invalid_target", {"resource": "http://["}),
    ):
        page = http.get(connector.url(state="s", **changes))
        returned = query_of(html.unescape(re.search(rf'href="({CALLBACK}[^"]*)"', page.text)[1]))
        assert (page.status_code, returned["error"], returned["state"], returned["iss"]) == (400, error, "s", ISSUER)


def test_a_client_gets_no_more_than_it_asked_for(http, connector):
    for asked, granted in {"read": "read", "read write offline_access": "read write", "own": "read write"}.items():
        answer = consent(http, connector.url(scope=asked), scope="write")
        assert connector.redeem(query_of(answer.headers["location"])["code"]).json()["scope"] == granted


def test_a_forged_form_or_an_impossible_budget_grants_nothing(http, connector):
    assert consent(http, connector.url(), csrf="forged").status_code == 403
    assert consent(http, connector.url(), max_bytes="7999").status_code == 400


def test_the_page_warns_of_a_chosen_name_and_of_a_redirect_to_this_device(http):
    for redirect, is_local in {CALLBACK: False, "http://localhost/cb": True, "app:/cb": True}.items():
        page = http.get(Connector(http, client_name="<b>x", redirect_uris=[redirect]).url()).text
        assert ">&lt;b&gt;x</h2>" in page
        assert redirect in page
        assert "chose this name itself" in page
        assert ("a program on this device" in page) is is_local


def test_the_suggested_budget_suits_the_client_within_the_servers_own():
    budgets = {"Claude Code (keeper)": 256_000, "Claude": 140_000, "Visual Studio Code": 8_000, "ChatGPT": 40_000}
    assert {name: suggested_budget(name, 256_000) for name in budgets} == budgets
    assert suggested_budget("Claude", 9_000) == suggested_budget("ChatGPT", 9_000) == 9_000
