"""Mirroring a repository as most people do: over HTTP, with a password, from git's own server."""

import base64
import http.server
import os
import subprocess
import threading

import pytest

from tests.commands import tree

pytestmark = pytest.mark.database("sqlite")

PASSWORD = "open-sesame"


class GitBackend(http.server.BaseHTTPRequestHandler):
    """This asks for a password, and hands each request to `git http-backend` as a CGI program."""

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"dana:{PASSWORD}".encode()).decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()
            return
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        done = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def address(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), GitBackend) as server:
        server.root = str(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/origin-0"
        server.shutdown()


def test_a_repository_is_mirrored_with_a_password_that_shows_nowhere(mirrors, address, cli, agent, settings):
    origin = mirrors.origin()
    origin.commit({"a.txt": "one"})
    printed = cli.run("repo", "add", "private", f"http://dana:{PASSWORD}@{address}").output
    assert agent.ok("get_repo_file", repo="private", path="a.txt")["content"] == "one"

    origin.commit({"a.txt": "two"})
    printed += cli.run("repo", "sync", "private").output + cli.run("repo", "list", "--json").output
    assert agent.ok("get_repo_file", repo="private", path="a.txt")["content"] == "two"
    assert PASSWORD not in printed + str(agent.ok("list_repos"))
    holding = [name for name, data in tree(settings.home).items() if PASSWORD.encode() in data]
    assert all(name.startswith("store.sqlite") for name in holding)


def test_a_wrong_password_is_named_as_the_cause(mirrors, address, cli):
    mirrors.origin().commit({"a.txt": "one"})
    result = cli.run("repo", "add", "private", f"http://dana:mistyped@{address}")
    assert result.exit_code == 1
    assert "Authentication failed" in result.output and "mistyped" not in result.output
