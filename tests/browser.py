"""A person at the web app: in the system's Chromium, or over plain HTTP where no script needs to run."""

import os
import shutil
from contextlib import ExitStack
from functools import cached_property
from html.parser import HTMLParser

import httpx2
import pytest

from codekeeper.auth.sessions import issue_link
from codekeeper.store.identity.users import OWNER
from tests.servers import WAIT_SECONDS

PAGE_SECONDS = 15
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium():
    """For one module at a time, because Playwright occupies the thread's event loop while it runs."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed: it was not found on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def console_errors():
    """The test fails unless this is empty at its end. Chromium counts a page with an error status as one."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def signed_out_page(url, chromium, console_errors):
    with chromium.new_context(base_url=url) as context:
        context.set_default_timeout(PAGE_SECONDS * 1000)
        context.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
        context.on("weberror", lambda error: console_errors.append(str(error.error)))
        yield context.new_page()


@pytest.fixture
def page(signed_out_page, visitor, url):
    """A Playwright page, signed in as the owner."""
    cookies = [{"name": name, "value": value, "url": url} for name, value in visitor().http.cookies.items()]
    signed_out_page.context.add_cookies(cookies)
    return signed_out_page


@pytest.fixture
def visitor(url, runtime, user):
    """Makes a Visitor, signed in as that user, or as nobody for None."""
    with ExitStack() as stack:

        def visitor(name=OWNER):
            http = stack.enter_context(httpx2.Client(base_url=url, timeout=WAIT_SECONDS, trust_env=False, verify=False))
            person = Visitor(http)
            if name:
                person.submit(issue_link(runtime.store, user(name), url), "/sign-in/link")
            return person

        yield visitor


class Visitor:
    def __init__(self, http):
        self.http = http

    @cached_property
    def csrf(self):
        form = next(iter(Document(self.get("/nowhere").text).forms.values()), None) or self.form("/sign-in")
        return form["csrf"]

    def get(self, path, /, **query):
        return self.http.get(path, params=query or None, follow_redirects=True)

    def post(self, path, /, files=None, **fields):
        """With a good CSRF token. The redirect is not followed."""
        return self.http.post(path, data={"csrf": self.csrf} | fields, files=files)

    def text(self, path, /, **query):
        """What the page says, with its spacing collapsed."""
        return " ".join(Document(self.get(path, **query).raise_for_status().text).text.split())

    def form(self, path, action=None):
        """The fields that the page's form would send as it stands."""
        return Document(self.get(path).text).forms[action or path]

    def submit(self, path, action=None, /, **changes):
        return self.http.post(action or path, data=self.form(path, action) | changes)


class Document(HTMLParser):
    """A page's tags, its text, and the forms that post, by action."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.forms, self.required = [], "", {}, set()
        # For each button of such a form: where it posts, the form's fields, and the button's own.
        self.buttons = []
        self._action, self._fields, self._textarea = None, {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        self.text += " " if tag in ("dd", "td", "th") else ""
        is_unchecked = attributes.get("type") in ("radio", "checkbox") and "checked" not in attributes
        if tag == "form":
            self._action, self._fields = attributes["action"] if attributes.get("method") == "post" else None, {}
            self.forms |= {self._action: self._fields} if self._action else {}
        elif tag == "button" and self._action and "type" not in attributes:
            own = {attributes["name"]: attributes.get("value") or ""} if "name" in attributes else {}
            self.buttons.append((attributes.get("formaction", self._action), self._fields, own))
        elif tag == "select":
            self._textarea = attributes["name"]
        elif tag == "textarea":
            self._textarea = attributes.get("name")
        elif tag == "input" and "name" in attributes and not is_unchecked:
            self._fields[attributes["name"]] = attributes.get("value", "")
        if "required" in attributes and "name" in attributes:
            self.required.add((self._action, attributes["name"]))

    def handle_data(self, data):
        self.text += data
        if self._textarea:
            shown = data.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd").removeprefix("\n")
            self._fields[self._textarea] = shown.replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._textarea = None
