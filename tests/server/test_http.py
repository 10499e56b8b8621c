import json
import socket

import httpx2
import pytest

from codekeeper import create_app, limits
from codekeeper.auth.tokens import issue_token
from tests.agents import over_http
from tests.servers import WAIT_SECONDS, serving

on_sqlite = pytest.mark.database("sqlite")

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def post(url, secret=None, body=None, **headers):
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {secret}"} if secret else {}
    return httpx2.post(url, content=body or json.dumps(LIST_TOOLS), headers=headers, trust_env=False, verify=False)


def headers_only(url, *lines):
    """The start of the answer to a request whose body never comes."""
    with socket.create_connection(("127.0.0.1", httpx2.URL(url).port), timeout=WAIT_SECONDS) as connection:
        connection.sendall("\r\n".join(["POST /mcp HTTP/1.1", "Host: localhost", *lines, "", ""]).encode())
        with connection.makefile("rb") as answer:
            return answer.readline().split()[1].decode()


def test_a_token_works_until_it_is_revoked_or_expires_or_its_user_is_disabled(url, cli, runtime, user, token):
    revoked, revoked_secret = issue_token(runtime.store, user())
    secrets = [revoked_secret, token("dana")]
    assert [post(f"{url}/mcp", secret).status_code for secret in secrets] == [200, 200]
    cli.ok("token", "revoke", revoked.id)
    cli.ok("user", "disable", "dana")
    for secret in (*secrets, token(days=1e-9), "ckmcp_unknown"):
        response = post(f"{url}/mcp", secret)
        assert (response.status_code, response.json()["error"]) == (401, "invalid_token")
        assert 'error="invalid_token"' in response.headers["www-authenticate"]


@on_sqlite
def test_a_token_is_stored_only_as_a_hash(settings, token):
    secret = token()
    assert secret.startswith("ckmcp_")
    assert not any(secret[6:].encode() in path.read_bytes() for path in settings.home.iterdir())


@on_sqlite
def test_a_request_is_refused_before_its_body_is_read(url, token):
    assert post(f"{url}/mcp").json()["error"] == "missing_bearer_token"
    assert headers_only(url, "Content-Length: 100") == "401"
    assert headers_only(url, f"Authorization: Bearer {token()}", f"Content-Length: {limits.BODY_BYTES + 1}") == "413"


@on_sqlite
def test_a_body_of_undeclared_length_is_limited_too(url, token):
    answer = post(f"{url}/mcp", token(), iter([b" " * limits.BODY_BYTES, b"{}"])).json()
    assert (answer["error"], answer["max_bytes"]) == ("body_too_large", limits.BODY_BYTES)


@on_sqlite
def test_the_largest_file_fits_in_a_request(url, token):
    with over_http(f"{url}/mcp/", token()) as agent:
        assert agent.save("a", "א" * (limits.FILE_BYTES // 2))["file_size"] == limits.FILE_BYTES


@on_sqlite
def test_the_smallest_of_the_budgets_holds_and_the_url_can_only_narrow(url, token):
    def offered(query, **options):
        with over_http(f"{url}/mcp{query}", token(**options)) as agent:
            return agent.budget, "codekeeper_save_file" in agent.tools

    assert offered("?max_bytes=500000") == (256_000, True)
    assert offered("?max_bytes=9000", max_bytes=20_000) == (9_000, True)
    assert offered("?max_bytes=30000", max_bytes=20_000, can_write=False) == (20_000, False)
    assert offered("?toolsets=notes,repos") == (256_000, False)


@on_sqlite
@pytest.mark.parametrize(
    "query", ["max_bytes=7999", "max_bytes=500001", "max_bytes=true", "max_bytes=", "toolsets=file"]
)
def test_a_wrong_url_option_is_refused(url, token, query):
    response = post(f"{url}/mcp?{query}", token())
    assert (response.status_code, response.json()["error"]) == (400, f"invalid_{query.partition('=')[0]}")


@on_sqlite
def test_history_names_the_token(url, token):
    with over_http(f"{url}/mcp", token("dana", name="laptop")) as agent:
        agent.save("a", "x")
        assert agent.ok("list_versions", file_name="a")["versions"][0]["author"] == {"user": "dana", "via": "laptop"}


@on_sqlite
def test_only_known_hosts_and_origins_are_served_but_health_is_open(settings, token):
    secret = token()
    with serving(create_app(settings.home, public_url="https://Keeper.example/")) as url:
        assert post(f"{url}/mcp/", secret, Host="keeper.example", Origin="https://keeper.example").status_code == 200
        assert post(f"{url}/mcp", secret, Host="other.example").status_code == 421
        assert post(f"{url}/mcp", secret, Origin="https://other.example").status_code == 403
        health = httpx2.get(f"{url}/healthz", headers={"Host": "instance-7"}, trust_env=False, verify=False)
        assert health.json() == {"status": "ok"}


@on_sqlite
@pytest.mark.parametrize(("arguments", "named"), [({"code": "\ud800"}, "code"), ({"code": "x", "\ud800": 1}, "\ufffd")])
def test_a_lone_surrogate_is_refused_by_name(url, token, agent, arguments, named):
    params = {"name": "codekeeper_save_file", "arguments": {"file_name": "a", **arguments}}
    response = post(f"{url}/mcp", token(), json.dumps(LIST_TOOLS | {"method": "tools/call", "params": params}))
    assert json.loads(response.json()["result"]["content"][0]["text"])["problems"][0]["loc"] == [named]
    assert agent.ok("list_files")["total"] == 0


@on_sqlite
def test_each_kind_of_bad_message_gets_its_own_code(url, token):
    secret, cursor = token(), json.dumps(LIST_TOOLS | {"params": {"cursor": "made up"}})
    bodies = ("not JSON", '{"jsonrpc": "2.0", "id": 1, "method": 1}', cursor)
    assert [post(f"{url}/mcp", secret, body).json()["error"]["code"] for body in bodies] == [-32700, -32600, -32602]


@on_sqlite
def test_instructions_suit_the_caller_and_open_with_the_users_own(url, token, cli):
    def instructions(**options):
        with over_http(f"{url}/mcp", token(**options)) as agent:
            return agent.client.instructions

    assert ("edit_file" in instructions(), "edit_file" in instructions(can_write=False)) == (True, False)
    cli.ok("instructions", "set", "-", input="ענה בעברית".encode())
    assert instructions().splitlines()[1] == "ענה בעברית"
    cli.ok("instructions", "set", "-", input=b"long " * 500)
    assert "codekeeper_get_primer" in instructions().splitlines()[0]
    assert len(instructions()) <= 2_048
