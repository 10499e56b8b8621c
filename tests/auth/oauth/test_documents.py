import json
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from codekeeper import limits
from tests.connectors import CALLBACK, Connector, error_of

pytestmark = pytest.mark.database("sqlite")


def write_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=loopback")
    start, end = datetime.now(UTC) - timedelta(days=1), datetime.now(UTC) + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))


class Document(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/slow":
            self.server.closing.wait(10)
            return
        status, body = self.server.documents[self.path]
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)


class Publisher(ThreadingHTTPServer):
    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), Document)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.documents, self.asked, self.closing = {}, [], threading.Event()

    def publish(self, path, status=200, **changes):
        url = f"https://{self.host}{path}"
        document = {"client_id": url, "client_name": "Published", "redirect_uris": [CALLBACK]} | changes
        self.documents[path] = status, json.dumps(document).encode()
        return url


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    write_certificate(certificate := tmp_path / "loopback.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("no_proxy", "*")
    with Publisher(certificate) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def http(instance, publisher):
    return instance(client_document_hosts=publisher.host)


def refusal(http, client_id):
    page = http.get(Connector(http, client_id).url())
    assert page.status_code == 400
    assert CALLBACK not in page.text
    return page.text


def test_a_client_connects_by_its_document_which_is_fetched_once(http, publisher, instance):
    methods = {"token_endpoint_auth_methods_supported": ["none", "private_key_jwt"]}
    url = publisher.publish("/client.json", token_endpoint_auth_method="private_key_jwt", **methods)
    connector = Connector(http, url)
    page = http.get(connector.url()).text
    assert f"<strong>{publisher.host}</strong>" in page
    assert "chose this name itself" not in page
    tokens = connector.refresh(connector.tokens()).json()
    assert connector.works(tokens)
    assert publisher.asked == ["/client.json"]
    assert http.get("/.well-known/oauth-authorization-server").json()["client_id_metadata_document_supported"]
    assert error_of(Connector(instance(), url).refresh(tokens)) == (401, "invalid_client")


def test_nothing_is_fetched_off_the_list_in_the_clear_or_for_a_stranger(http, publisher, instance):
    url = publisher.publish("/unfetched.json")
    assert "CODEKEEPER_CLIENT_DOCUMENT_HOSTS" in refusal(instance(client_document_hosts="127.0.0.1"), url)
    assert "not registered" in refusal(http, url.replace("https", "http"))
    assert "not registered" in refusal(http, url.replace("//", "//user@"))
    assert "has a path" in refusal(http, f"https://{publisher.host}/")
    assert "has a path" in refusal(http, f"https://{publisher.host}/a/%2e%2e/unfetched.json")
    http.cookies.clear()
    assert http.get(Connector(http, url).url()).headers["location"].startswith("/sign-in?")
    assert publisher.asked == []


def test_an_unusable_document_is_refused_with_its_cause_and_not_remembered(http, publisher, monkeypatch):
    for cause, changes in {
        "HTTP 302": {"status": 302},
        "larger than": {"padding": "x" * limits.OAUTH_BODY_BYTES},
        "another client_id": {"client_id": f"https://{publisher.host}/other"},
        "does not offer": {"token_endpoint_auth_method": "client_secret_basic"},
        "A redirect URI uses": {"redirect_uris": ["data:text/html,x"]},
    }.items():
        assert cause in refusal(http, publisher.publish("/mended.json", **changes))
    assert http.get(Connector(http, publisher.publish("/mended.json")).url()).status_code == 200
    assert set(publisher.asked) == {"/mended.json"}
    with monkeypatch.context() as patch:
        patch.setattr(limits, "CLIENT_DOCUMENT_SECONDS", 0.1)
        assert "in time" in refusal(http, publisher.publish("/slow"))
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "ConnectError" in refusal(http, publisher.publish("/untrusted.json"))
