"""An OAuth client that takes the protocol one step at a time, and the user who answers it."""

import base64
import hashlib
import html
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
CALLBACK = "https://client.test/callback"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def consent(http, url, **choices):
    """Opens the page and presses Allow. Gives the answer to that."""
    page = http.get(url)
    assert page.status_code == 200, page.text
    form = {name: field(page, name) for name in ("csrf", "scope", "max_bytes", "decision")}
    return http.post(url, data=form | choices)


def error_of(response):
    return response.status_code, response.json()["error"]


class Connector:
    """`http` is a client of the server that is signed in and follows no redirect."""

    def __init__(self, http, client_id=None, **metadata):
        self.http = http
        self.credentials = {"client_id": client_id}
        if client_id is None:
            defaults = {"client_name": "Connector", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
            registered = http.post("/oauth/register", json=defaults | metadata)
            assert registered.status_code == 201, registered.text
            self.credentials = {k: v for k, v in registered.json().items() if k in ("client_id", "client_secret")}

    def url(self, **changes):
        query = {
            "response_type": "code",
            "client_id": self.credentials["client_id"],
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
        }
        return f"/oauth/authorize?{urlencode(query | changes, doseq=True)}"

    def code(self, **choices):
        return query_of(consent(self.http, self.url(), **choices).headers["location"])["code"]

    def post(self, path, **form):
        return self.http.post(path, data=self.credentials | form)

    def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
        return self.post("/oauth/token", **form | changes)

    def tokens(self, **choices):
        return self.redeem(self.code(**choices)).raise_for_status().json()

    def refresh(self, tokens, **changes):
        return self.post("/oauth/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)

    def works(self, tokens):
        headers = {"Authorization": f"Bearer {tokens['access_token']}", "Accept": "application/json, text/event-stream"}
        status = self.http.post("/mcp", headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "ping"}).status_code
        assert status in (200, 401)
        return status == 200
