from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp
from mcp.client.streamable_http import streamable_http_client
from starlette.testclient import TestClient

from codekeeper import create_app
from codekeeper.auth.sessions import start_session
from codekeeper.core.actors import token_actor
from codekeeper.web.framework.visit import SESSION
from tests.agents import connected
from tests.connectors import consent
from tests.servers import WAIT_SECONDS

pytestmark = pytest.mark.database("sqlite")

PUBLIC = "https://keeper.test"
METADATA = "/.well-known/oauth-protected-resource"
PLAIN = {"trust_env": False, "verify": False, "timeout": WAIT_SECONDS}


@pytest.fixture
def proxied(settings):
    with TestClient(create_app(settings.home, public_url=PUBLIC), "http://keeper.test") as http:
        yield http


@pytest.mark.parametrize(
    ("path", "redirect_uri"),
    [
        pytest.param("/mcp", "https://client.test/{issuer_hash}/callback", id="confidential"),
        pytest.param("/mcp/?toolsets=files,notes", "http://127.0.0.1:9/{issuer_hash}/callback", id="public"),
    ],
)
def test_the_sdks_client_goes_from_discovery_to_revocation(url, runtime, user, path, redirect_uri):
    async def authorize(auth, challenge):
        request = await auth.start_authorization(challenge)
        with httpx2.Client(cookies={SESSION.name: start_session(runtime.store, user())}, **PLAIN) as browser:
            answer = consent(browser, request.url, max_bytes="9000")
        await auth.finish_authorization(answer.headers["location"])

    app = OAuthApp(
        "העוזר שלי",
        store=InMemoryOAuthStore(),
        redirect_uri=redirect_uri,
        authorization_handler=authorize,
        http_client_factory=lambda: httpx2.AsyncClient(**PLAIN),
    )
    auth = app.auth(url + path, user_id="me")

    @asynccontextmanager
    async def transport():
        http = httpx2.AsyncClient(auth=auth, **PLAIN)
        async with http, streamable_http_client(url + path, http_client=http) as streams:
            yield streams

    write = {"file_name": "a.txt", "code": "שלום", "request_id": "one-and-the-same-write"}
    with connected(transport()) as agent:
        assert agent.budget == 9000
        agent.ok("save_file", **write)
        first, second = agent.portal.call(auth.get_tokens), agent.portal.call(auth.refresh)
        assert second.refresh_token != first.refresh_token
        assert agent.ok("save_file", **write)["replayed"]
    assert token_actor(runtime, second.access_token).via == "העוזר שלי"
    assert anyio.run(auth.delete_tokens)
    assert token_actor(runtime, second.access_token) is None


def test_a_challenge_leads_to_metadata_for_the_url_as_it_was_typed(proxied):
    for path in ("/mcp", "/mcp/", "/mcp?toolsets=files,notes"):
        challenge = proxied.post(path).headers["www-authenticate"]
        assert challenge == f'Bearer resource_metadata="{PUBLIC}{METADATA}{path}", scope="read write"'
        metadata = proxied.get(METADATA + path).json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (PUBLIC + path, [PUBLIC])
    assert proxied.get(METADATA).json()["resource"] == f"{PUBLIC}/mcp"
    refused = proxied.post("/mcp", headers={"Authorization": "Bearer ckaccess_unknown"})
    assert refused.headers["www-authenticate"].startswith('Bearer error="invalid_token", resource_metadata=')
    assert proxied.get("/.well-known/oauth-authorization-server").json()["token_endpoint"] == f"{PUBLIC}/oauth/token"
    assert proxied.get(METADATA, headers={"Host": "other.test"}).status_code == 421


def test_a_client_in_a_browser_reaches_the_endpoints_and_no_page(proxied):
    def allowed(path, origin="https://client.test"):
        asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        preflight = proxied.options(path, headers={"Origin": origin, **asked})
        answer = proxied.post(path, headers={"Origin": origin})
        assert "access-control-allow-credentials" not in answer.headers
        return preflight.is_success, answer.headers.get("access-control-allow-origin")

    for path in (
        METADATA,
        "/.well-known/oauth-authorization-server",
        "/oauth/register",
        "/oauth/token",
        "/oauth/revoke",
    ):
        assert allowed(path) == (True, "*")
    assert allowed("/oauth/authorize") == allowed("/mcp") == (False, None)
    assert allowed("/mcp", "http://localhost:6274") == (True, "http://localhost:6274")
