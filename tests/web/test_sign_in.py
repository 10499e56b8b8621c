import httpx2
import pytest

from codekeeper import create_app, limits
from codekeeper.auth.passwords import set_password
from codekeeper.auth.sessions import issue_link
from tests.browser import Document
from tests.commands import CommandLine
from tests.servers import serving

pytestmark = pytest.mark.database("sqlite")

PASSWORD = "correct horse סוס"


def is_signed_in(person):
    return person.http.get("/sign-in").status_code == 303


def test_a_link_survives_being_opened_and_signs_in_once(visitor, runtime, user, url):
    link = issue_link(runtime.store, user(), url)
    first, second = visitor(None), visitor(None)
    opened_early = second.form(link, "/sign-in/link")
    assert not is_signed_in(second)
    first.submit(link, "/sign-in/link")
    assert is_signed_in(first)
    assert second.http.post("/sign-in/link", data=opened_early).status_code == 410
    assert not is_signed_in(second)


def test_sign_in_goes_on_to_a_page_of_this_site_only(visitor, runtime, user):
    set_password(runtime.store, user(), PASSWORD)
    person = visitor(None)
    response = person.submit("/sign-in", name="owner", password=PASSWORD, next="/files?q=a%20b")
    assert response.headers["location"] == "/files?q=a%20b"
    for elsewhere in ("//x.invalid", "/\\x.invalid", "/\t/x.invalid", "https://x.invalid", "javascript:1", "/\r\nX: y"):
        assert person.http.get("/sign-in", params={"next": elsewhere}).headers["location"] == "/"


def test_a_copied_cookie_ends_with_sign_out(visitor):
    person, copy = visitor(), visitor(None)
    copy.http.cookies = dict(person.http.cookies)
    assert is_signed_in(copy)
    person.post("/sign-out")
    assert not is_signed_in(copy)


def test_disabling_a_user_ends_their_session(visitor, runtime, user):
    person, dana = visitor("dana"), user("dana")
    CommandLine(runtime.settings).ok("user", "disable", dana.name)
    assert not is_signed_in(person)


def test_a_form_needs_this_browsers_token_and_this_site(visitor):
    person, other = visitor(), visitor()
    own, foreign = (each.form("/nowhere", "/sign-out") for each in (person, other))
    for fields, site in (({}, "same-origin"), (foreign, "same-origin"), ({"csrf": "א"}, "none"), (own, "same-site")):
        assert person.http.post("/sign-out", data=fields, headers={"Sec-Fetch-Site": site}).status_code == 403
    assert is_signed_in(person)


def test_the_sign_in_form_needs_its_cookie(visitor, runtime, user, url):
    fields = visitor(None).form(issue_link(runtime.store, user(), url), "/sign-in/link")
    assert visitor(None).http.post("/sign-in/link", data=fields).status_code == 403


def test_a_form_past_the_limit_is_refused_with_or_without_a_length(visitor):
    http, body = visitor(None).http, b"name=" + b"a" * limits.FORM_BYTES
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert http.post("/sign-in", content=body, headers=headers).status_code == 413
    assert http.post("/sign-in", content=iter([body]), headers=headers).status_code == 413


def test_an_error_page_carries_the_security_headers(visitor):
    response = visitor(None).get("/nowhere")
    assert response.status_code == 404
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["cache-control"] == "no-store"


def test_cookies_are_secure_under_an_https_public_url(settings, runtime, user):
    app = create_app(settings.home, public_url="https://keeper.example.com")
    with serving(app) as url, httpx2.Client(trust_env=False, verify=False) as http:
        asked = http.get(issue_link(runtime.store, user(), url))
        cookie = {"Cookie": asked.headers["set-cookie"].partition(";")[0]}
        entered = http.post(f"{url}/sign-in/link", data=Document(asked.text).forms["/sign-in/link"], headers=cookie)
    assert entered.headers["set-cookie"].startswith("__Host-codekeeper_session=")
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(entered.headers["set-cookie"].split("; "))
