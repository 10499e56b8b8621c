import re
from io import BytesIO
from zipfile import ZipFile

import pytest

from codekeeper.auth.sessions import issue_link
from codekeeper.core.actors import token_actor
from tests.browser import Document
from tests.connectors import Connector

pytestmark = pytest.mark.database("sqlite")

FIRST, SECOND = "the first password", "סיסמה שנייה ארוכה"


def action(person, path, ending):
    (found,) = (each for each in Document(person.get(path).text).forms if each.endswith(ending))
    return found


def test_a_token_is_shown_once_with_its_limits_and_ends_when_revoked(visitor, runtime):
    person = visitor()
    assert person.submit("/settings", "/settings/tokens", max_bytes="lots").status_code == 400
    made = person.submit("/settings", "/settings/tokens", name="laptop", scope="read", max_bytes="9000", days="1")
    (secret,) = set(re.findall(r"ckmcp_[\w-]+", made.text))
    caller = token_actor(runtime, secret)
    assert (caller.via, caller.can_write, caller.budget) == ("laptop", False, 9_000)
    assert (made.headers["cache-control"], secret in person.get("/settings").text) == ("no-store", False)
    person.post(action(person, "/settings", "/revoke"))
    assert person.http.get("/api/agent/primer", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_a_revoked_client_can_neither_call_nor_renew(visitor):
    person = visitor()
    connector = Connector(person.http, client_name="Assistant")
    tokens = connector.tokens()
    assert ("Assistant Read and write" in person.text("/settings/clients"), connector.works(tokens)) == (True, True)
    person.post(action(person, "/settings/clients", "/revoke"))
    assert (connector.works(tokens), connector.refresh(tokens).status_code) == (False, 400)
    assert "Assistant" not in person.text("/settings/clients")


def test_standing_instructions_reach_the_primer_and_too_long_ones_are_kept_in_the_form(visitor, token):
    person, path = visitor(), "/settings/instructions"
    person.submit(path, text="ענה בעברית\r\nBe brief")
    refused = person.submit(path, text="x" * 20_000)
    assert (refused.status_code, Document(refused.text).forms[path]["text"]) == (400, "x" * 20_000)
    primer = person.http.get("/api/agent/primer", headers={"Authorization": f"Bearer {token()}"})
    assert "ענה בעברית\nBe brief" in primer.text


@pytest.mark.slow
def test_a_new_password_needs_the_old_one_and_signs_other_browsers_out(visitor):
    person, other, path = visitor(), visitor(), "/settings/password"
    assert person.submit(path, new=FIRST, again=SECOND).status_code == 400
    person.submit(path, new=FIRST, again=FIRST)
    assert [each.get("/").url.path for each in (person, other)] == ["/", "/sign-in"]
    assert person.submit(path, current=SECOND, new=SECOND, again=SECOND).status_code == 403
    person.submit(path, current=FIRST, new=SECOND, again=SECOND)
    assert other.submit("/sign-in", name="owner", password=SECOND).status_code == 303


def test_an_admin_adds_a_user_who_enters_by_the_link_and_is_then_disabled(visitor):
    admin, dana = visitor(), visitor(None)
    (link,) = re.findall(r"/sign-in/link\?key=[\w-]+", admin.submit("/admin/users", name="דנה").text)
    assert admin.submit("/admin/users", name="דנה").status_code == 400
    dana.submit(link, "/sign-in/link")
    assert ("דנה" in dana.text("/"), dana.get("/admin/users").status_code) == (True, 403)
    admin.post("/admin/users/disable", user="דנה")
    assert dana.get("/").url.path == "/sign-in"
    assert admin.post("/admin/users/disable", user="owner").status_code == 400


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_a_disabled_users_files_are_exported_and_enabling_revives_no_credential(
    visitor, connect, cli, token, runtime, user, tmp_path
):
    # An older store may hold both.
    user("Dana")
    connect("dana").save("תיקייה/a.txt", "hers\r\n")
    admin, dana, secret = visitor(), visitor("dana"), token("dana")
    archives = [dana.get("/files/export")]
    cli.ok("user", "disable", "dana")
    archives.append(admin.get("/admin/users/export", user="dana"))
    assert [ZipFile(BytesIO(each.content)).read("תיקייה/a.txt") for each in archives] == [b"hers\r\n"] * 2
    cli.ok("export", tmp_path / "out", "--user", "dana")
    assert (tmp_path / "out/תיקייה/a.txt").read_bytes() == b"hers\r\n"
    cli.ok("user", "enable", "dana")
    assert (dana.get("/").url.path, token_actor(runtime, secret)) == ("/sign-in", None)
    assert "a.txt" in visitor("dana").text("/files")


@pytest.mark.database("sqlite", "postgresql")
def test_a_new_token_is_shown_again_to_nobody_else_and_kept_nowhere_in_the_clear(visitor, runtime, user, url):
    person = visitor()
    fields = person.form("/settings", "/settings/tokens")
    (secret,) = set(re.findall(r"ckmcp_[\w-]+", person.http.post("/settings/tokens", data=fields).text))
    assert secret not in visitor().http.post("/settings/tokens", data=fields).text
    person.submit(issue_link(runtime.store, user("dana"), url), "/sign-in/link")
    assert secret not in person.http.post("/settings/tokens", data=fields).text
    with runtime.store.connect() as connection:
        replies = connection.exec_driver_sql("SELECT reply FROM sent_forms").scalars().all()
    assert replies and secret.encode() not in b"".join(replies)
