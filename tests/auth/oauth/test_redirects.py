import pytest

from codekeeper.auth.oauth.parameters import is_allowed, is_registered


@pytest.mark.parametrize(
    "uri",
    [
        "https://client.test/callback?tenant=1",
        "http://127.0.0.1:33418",
        "http://localhost/callback",
        "http://[::1]:9/callback",
        "cursor://anysphere.cursor-mcp/oauth/callback",
        "com.example.app:/callback",
    ],
)
def test_https_loopback_and_an_apps_scheme_are_allowed(uri):
    assert is_allowed(uri)


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        "JaVaScRiPt://client.test/%0aalert(1)",
        " javascript:alert(1)",
        "java\tscript:alert(1)",
        "vbscript:x",
        "data:text/html,x",
        "blob:https://client.test/1",
        "file:///tmp/x",
        "view-source:https://client.test",
        "http://client.test/callback",
        "http://localhost.client.test/",
        "http://localhost@client.test/",
        "http://client.test\\@localhost/",
        "https://trusted.test@client.test/",
        "https://client.test/#fragment",
        "https://client.test/\n",
        "https://clıent.test/",
        "https://%63lient.test/",
        "https:client.test",
        "https://client.test:99999/",
        "https://[::/",
        "//client.test/",
        pytest.param("https://client.test/" + "x" * 1000, id="long"),
    ],
)
def test_any_other_redirect_is_refused(uri):
    assert not is_allowed(uri)


@pytest.mark.parametrize(
    ("uri", "matches"),
    [
        ("http://127.0.0.1:50000/callback", True),
        ("http://localhost:50000/", True),
        ("https://client.test/callback", True),
        ("http://127.0.0.1:50000/other", False),
        ("http://127.0.0.1:50000/callback?more", False),
        ("http://user@127.0.0.1:50000/callback", False),
        ("https://client.test:8443/callback", False),
        ("https://client.test/callback/", False),
    ],
)
def test_only_the_port_of_a_loopback_redirect_may_differ(uri, matches):
    registered = ["http://127.0.0.1:1234/callback", "http://localhost", "https://client.test/callback"]
    assert is_registered(uri, registered) is matches
