import pytest
from typer.testing import CliRunner

from codekeeper.auth.passwords import check_password
from codekeeper.auth.sessions import link_user
from codekeeper.cli.app import app
from tests.servers import serve_process

pytestmark = pytest.mark.database("sqlite")


def run(settings, *arguments, **options):
    return CliRunner().invoke(app, arguments, env={"CODEKEEPER_HOME": str(settings.home)}, **options)


def test_login_prints_that_users_link_alone(runtime, settings, user):
    dana = user("dana")
    address, _, key = run(settings, "login", "--user", "dana").stdout.removesuffix("\n").partition("?key=")
    assert (address, link_user(runtime.store, key)) == ("http://127.0.0.1:8765/sign-in/link", dana)


@pytest.mark.slow
def test_login_prints_a_link_to_the_port_of_the_running_server(settings):
    with serve_process(settings) as (_, url):
        assert run(settings, "login").stdout.startswith(f"{url}/sign-in/link?key=")
        assert run(settings, "login", "--port", "81").stdout.startswith("http://127.0.0.1:81/")
    assert run(settings, "login").stdout.startswith("http://127.0.0.1:8765/")


def test_a_password_is_read_from_stdin_without_its_line_end(runtime, settings):
    assert run(settings, "user", "password", input="short\n").exit_code == 1
    run(settings, "user", "password", input="סיסמה ארוכה מאוד\r\n".encode())
    assert check_password(runtime.store, "owner", "סיסמה ארוכה מאוד", "")[0].name == "owner"
