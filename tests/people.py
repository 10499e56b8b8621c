"""A person in a real browser, behind a network that can be slow or down.

The browser is Chromium, and with --thorough also Firefox. Playwright cannot drive a stock Firefox, so that one is
spoken to in WebDriver, through geckodriver.
"""

import shutil
import subprocess
from contextlib import nullcontext, suppress

import anyio
import httpx2
import pytest
from starlette.responses import PlainTextResponse

from codekeeper.auth.sessions import issue_link, start_session
from codekeeper.store.identity.users import OWNER
from codekeeper.web.framework.visit import SESSION
from tests.browser import PAGE_SECONDS
from tests.servers import WAIT_SECONDS, free_port, serving, wait_until

TARGET = "[data-target]"
# Marks the first visible control of that name, or else the first match of a selector, and gives its middle.
MARK = """(name) => {
  document.querySelector("[data-target]")?.removeAttribute("data-target");
  const names = (each) => [each.ariaLabel, each.matches("a, button, summary") && each.innerText,
    ...[...each.labels ?? []].map((label) => label.innerText.trim().split("\\n")[0])];
  const every = /^[#.[]/.test(name) ? [...document.querySelectorAll(name)]
    : [...document.querySelectorAll("a, button, summary, input, textarea")]
        .filter((each) => names(each).some((own) => own && own.trim() === name));
  const found = every.find((each) => each.checkVisibility());
  found?.setAttribute("data-target", "");
  found?.scrollIntoView({ block: "center" });
  const box = found?.getClientRects()[0];
  return box && [box.x + box.width / 2, box.y + box.height / 2];
}"""


class Network:
    """Delays each reply to a form. While it is `down`, or `loses_replies`, it answers as a proxy would."""

    def __init__(self, app):
        self.app, self.latency, self.down, self.loses_replies = app, 0.05, False, False

    async def __call__(self, scope, receive, send):
        async def delayed(message):
            await anyio.sleep(self.latency if message["type"] == "http.response.start" else 0)
            if not self.loses_replies:
                await send(message)

        is_form = scope.get("method") == "POST"
        if not (is_form and self.down):
            await self.app(scope, receive, delayed if is_form else send)
        if is_form and (self.down or self.loses_replies):
            await PlainTextResponse("Bad gateway", 502)(scope, receive, send)


class Chromium:
    def __init__(self, page):
        self.page, self._errors = page, []
        page.set_default_timeout(PAGE_SECONDS * 1000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: self._errors.append(error))
        self.open, self.back, self.reload, self.run = page.goto, page.go_back, page.reload, page.evaluate

    def navigating(self):
        return self.page.expect_navigation(wait_until="commit")

    def take_errors(self):
        errors, self._errors = self._errors, []
        return errors

    def set_session(self, url, secret):
        self.page.context.add_cookies([{"name": SESSION.name, "value": secret, "url": url}])

    def click(self):
        # A locator would load Playwright's own scripts into every page, which costs more than the page.
        self.page.mouse.click(*self.middle)

    def double_click(self):
        self.page.mouse.dblclick(*self.middle, delay=40)

    def type(self, text):
        self.page.keyboard.insert_text(text)

    def enter(self, *, control):
        self.page.keyboard.press("Control+Enter" if control else "Enter")

    def attach(self, path):
        self.page.set_input_files(TARGET, path)


class Firefox:
    navigating = nullcontext

    def __init__(self, http):
        self.http = http

    def take_errors(self):
        """WebDriver reports no script's errors."""

    def set_session(self, url, secret):
        self.open(f"{url}/sign-in/link")
        self._post("cookie", cookie={"name": SESSION.name, "value": secret})

    def open(self, url):
        self._post("url", url=url)

    def back(self):
        self._post("back")

    def reload(self):
        self._post("refresh")

    def run(self, function, argument=None):
        return self._post("execute/sync", script=f"return ({function})(arguments[0])", args=[argument])

    def click(self):
        self._post(f"{self._target()}/click")

    def double_click(self):
        (origin,) = self._post("elements", using="css selector", value=TARGET)
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        steps = [{"type": "pointerMove", "origin": origin, "x": 0, "y": 0}, *press, {"type": "pause", "duration": 40}]
        self._post("actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps + press}])

    def type(self, text):
        self._post(f"{self._target()}/value", text=text)

    def enter(self, *, control):
        self.type("\ue009\ue007" if control else "\ue007")

    def attach(self, path):
        self.type(str(path))

    def _target(self):
        return "element/{}".format(*self._post("element", using="css selector", value=TARGET).values())

    def _post(self, command, /, **body):
        response = self.http.post(command, json=body)
        if response.is_error:
            raise RuntimeError(response.json()["value"]["message"])
        return response.json()["value"]


class Person:
    """Finds a control by its name, or by a selector that starts with # . or [."""

    def __init__(self, driver, url, link):
        self.driver, self.url, self.link, self.run = driver, url, link, driver.run
        self.back, self.reload = driver.back, driver.reload

    def sign_in(self, name=OWNER):
        self.open(self.link(name))
        self.press("Sign in")

    def open(self, path):
        self.driver.open(path if "://" in path else self.url + path)

    def find(self, name):
        self.driver.middle = self.run(MARK, name)
        assert self.driver.middle, f"no {name!r} in: {self.reads()}"
        return self.driver

    def click(self, name):
        self.find(name).click()

    def press(self, name, *, twice=False):
        """Clicks, and waits for the next page."""
        driver = self.find(name)
        self.leave(driver.double_click if twice else driver.click)

    def enter(self, name, *, control=False):
        self.find(name).run(f"() => document.querySelector('{TARGET}').focus()")
        self.leave(lambda: self.driver.enter(control=control))

    def leave(self, step, until="document.readyState === 'complete'"):
        def has_arrived():
            # A script fails while its page is being replaced.
            with suppress(Exception):
                return self.run(f"() => !document.isLeft && {until}")

        self.run("() => { document.isLeft = true }")
        with self.driver.navigating():
            step()
        wait_until(has_arrived, PAGE_SECONDS)

    def write(self, name, text, *, over=None):
        """Types in place of `over`, or else of all that the field holds. An empty `over` is its end."""
        select = """(over) => { const field = document.querySelector("[data-target]"); field.focus();
          const at = field.value.lastIndexOf(over);
          over === null ? field.select() : field.setSelectionRange(at, at + over.length) }"""
        self.find(name).run(select, over)
        self.driver.type(text)

    def value(self, name):
        return self.find(name).run(f"() => document.querySelector('{TARGET}').value")

    def reads(self, selector="body"):
        texts = self.run("(all) => [...document.querySelectorAll(all)].map((each) => each.innerText)", selector)
        return " ".join(" ".join(texts).split())

    def stored(self):
        return self.run("() => JSON.stringify({ ...localStorage })")


@pytest.fixture(scope="module")
def chromium_driver(chromium):
    """One tab serves every test: each has a port, and so a storage, of its own."""
    with chromium.new_context(viewport={"width": 700, "height": 400}) as context:
        yield Chromium(context.new_page())


@pytest.fixture(scope="module")
def firefox_driver():
    driver, program = shutil.which("geckodriver"), shutil.which("firefox-esr") or shutil.which("firefox")
    if not driver or not program:
        pytest.skip("Firefox is not installed: it or geckodriver was not found on PATH")
    port = free_port()
    # Nothing but loopback is reached: all else goes to a proxy on a port that is shut.
    proxy = dict.fromkeys(("httpProxy", "sslProxy"), f"127.0.0.1:{free_port()}") | {"proxyType": "manual"}
    preferences = {"dom.confirm_repost.testing.always_accept": True}
    wanted = {"moz:firefoxOptions": {"binary": program, "args": ["-headless"], "prefs": preferences}}
    wanted |= {"unhandledPromptBehavior": "accept", "proxy": proxy}
    with (
        subprocess.Popen([driver, "--port", str(port)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=WAIT_SECONDS, trust_env=False) as http,
    ):
        try:
            process.stdout.readline()
            session = http.post("session", json={"capabilities": {"alwaysMatch": wanted}}).raise_for_status().json()
            http.base_url = address = f"{http.base_url}/session/{session['value']['sessionId']}"
            yield Firefox(http)
            http.delete(address)
        finally:
            process.terminate()


@pytest.fixture
def network(settings):
    from codekeeper import create_app

    network = Network(create_app(**settings.model_dump(exclude_unset=True)))
    with serving(network) as network.url:
        yield network


@pytest.fixture
def stranger(browser_name, network, runtime, user, request):
    """A Person who has not signed in: an earlier test's session is unknown to this store."""

    def link(name):
        return issue_link(runtime.store, user(name), network.url)

    driver = request.getfixturevalue(f"{browser_name}_driver")
    yield Person(driver, network.url, link)
    driver.open("about:blank")
    assert not driver.take_errors()


@pytest.fixture
def person(stranger, runtime, user):
    stranger.driver.set_session(stranger.url, start_session(runtime.store, user()))
    return stranger
