"""Walks the application's own table of routes, so that a new page is covered without a word here."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import unquote, urlencode

import httpx2
import pytest
from sqlalchemy import select
from starlette.routing import compile_path

from codekeeper import create_app
from codekeeper.auth.passwords import set_password
from codekeeper.auth.sessions import issue_link
from codekeeper.auth.tokens import issue_token
from codekeeper.core import accounts, chats, stdio_confinements
from codekeeper.core.actors import local_actor, operator
from codekeeper.core.records import Confinement
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.columns import metadata
from codekeeper.store.identity.oauth import list_grants
from codekeeper.web.framework.pages import Endpoint
from tests.browser import Document
from tests.connectors import Connector
from tests.servers import WAIT_SECONDS

pytestmark = pytest.mark.slow

PUBLIC = ("/sign-in", "/sign-in/link", "/sign-out")
# These say nothing, since where they lead shows that they worked.
SELF_EVIDENT = (*PUBLIC, "/oauth/authorize", "/notes/{note_id}/look", "/settings/password")
PASSWORD = "correct horse battery"
# With no space in it, so that a branch can have it for a name.
MARKUP = "\"'></textarea></title><marquee>"
MARKDOWN = "\n\n<script>1</script>\n\n[a](javascript:1) <b onclick=1>b</b>\n\n```<marquee>\n<marquee>\n```\n"
KINDS = (
    *("agent", "name", "text", "description", "tag", "language", "trashed", "note", "title", "board", "collection"),
    *("folder", "remark", "token", "client", "path", "source", "message", "author", "branch", "instructions"),
    *("chat", "confined"),
)
# Each is the owner's alone, and none is ever sent by anyone else.
HOSTILE = {kind: f"{MARKUP}private-{kind}" for kind in KINDS}
# Git takes a < for the start of the address.
HOSTILE["author"] = HOSTILE["author"].replace("<", "")


class Site:
    """The owner's things of every kind. A route with a new path parameter fails until `ids` has a value for it."""

    def __init__(self, connect, mirrors, runtime, owner, visitor):
        self.owner, self._store = visitor(), runtime.store
        agent = connect(client=HOSTILE["agent"])
        self.ids = self._files(agent) | self._notes(agent) | self._repository(mirrors) | self._credentials(owner)
        proposer = connect(client=HOSTILE["agent"], proposes=True)
        proposer.ok("append_file", file_name=HOSTILE["name"], content=HOSTILE["text"])
        self.ids["proposal_id"] = proposer.ok("create_board", name=HOSTILE["title"])["proposal"]
        code = chats.invite(local_actor(runtime, via="test")).code
        self.ids["chat_id"] = chats.link(runtime, code, 1, HOSTILE["chat"]).chat.id
        person = local_actor(runtime, via="test")
        stdio_confinements.remember(person, Confinement.parse([HOSTILE["confined"]]))
        self.ids["confinement_id"] = stdio_confinements.listed(person)[0].id
        self._owned = {owner.id, *self.ids.values()}
        routes = [route for route in create_app().routes if isinstance(getattr(route, "endpoint", None), Endpoint)]
        self.pages = [route.path for route in routes if "GET" in route.methods and route.path not in PUBLIC]
        self.actions = [route.path for route in routes if "POST" in route.methods and route.path not in PUBLIC]
        assert {"/", "/admin/mcp"} < set(self.pages) and "/files/new" in self.actions

    def url(self, route, **query):
        if route == "/oauth/authorize":
            return self._connector.url()
        return f"{route.format(**self.ids)}?{urlencode(query)}"

    def rows(self, everyones=False):
        tables = [table for table in metadata.sorted_tables if table is not TABLES["usage"]]
        with self._store.connect() as connection:
            every = {tuple(row) for table in tables for row in connection.execute(select(table))}
        return {row for row in every if everyones or self._owned.intersection(row)}

    def _files(self, agent):
        labels = {"description": HOSTILE["description"], "tags": [HOSTILE["tag"]]}
        file = agent.save(HOSTILE["name"], "start", language="markdown", **labels)
        agent.ok("append_file", file_name=HOSTILE["name"], content=HOSTILE["text"] + MARKDOWN)
        agent.save(HOSTILE["trashed"], "gone", language=HOSTILE["language"])
        agent.ok("delete_file", file_name=HOSTILE["trashed"])
        made = agent.ok("create_collection", name=HOSTILE["collection"], description=HOSTILE["description"])
        place = {"collection_id": made["collection"]["id"], "folder": HOSTILE["folder"], "note": HOSTILE["remark"]}
        agent.ok("add_to_collection", file_name=HOSTILE["name"], **place)
        run = agent.ok("list_changes")["changes"][0]["run"]
        return {"key": file["id"][:16], "collection_id": made["collection"]["id"], "run_id": run}

    def _notes(self, agent):
        board, text = agent.ok("create_board", name=HOSTILE["board"])["board"]["id"], HOSTILE["note"] + MARKDOWN
        agent.ok("create_note", file_name=HOSTILE["name"], content=text, line=1)
        for is_kept in (False, True):
            note = agent.ok("create_board_note", board_id=board, content=text, title=HOSTILE["title"])["note"]["id"]
            if not is_kept:
                agent.ok("delete_note", note_id=note)
        return {"board_id": board, "note_id": note}

    def _repository(self, mirrors):
        origin = mirrors.origin("project", default_branch=HOSTILE["branch"])
        files = {HOSTILE["path"]: HOSTILE["source"], "README.md": MARKUP + MARKDOWN}
        commit = origin.commit(files, f"{HOSTILE['message']}\n\n{MARKUP}", author=HOSTILE["author"])
        mirrors.admin.add("project", origin.url)
        return {"repo": "project", "commit": commit}

    def _credentials(self, owner):
        self.owner.post("/settings/instructions", text=HOSTILE["instructions"])
        token, _ = issue_token(self._store, owner, name=HOSTILE["token"])
        self._connector = Connector(self.owner.http, client_name=HOSTILE["client"])
        self._connector.tokens()
        with self._store.connect() as connection:
            (grant,) = list_grants(connection, owner.id)
        return {"token_id": token.id, "grant_id": grant.id}


@pytest.fixture
def site(connect, mirrors, runtime, user, visitor):
    return Site(connect, mirrors, runtime, user(), visitor)


def fields(text):
    """Enough for most actions to do their work."""
    return dict.fromkeys(("name", "text", "title", "description", "folder", "tags"), text) | {"version": "1"}


def test_nothing_is_given_to_the_signed_out_or_done_without_the_csrf_token(site, visitor):
    nobody, before = visitor(None), site.rows(everyones=True)
    for route in site.pages:
        response = nobody.http.get(site.url(route))
        assert (response.status_code, response.text) == (303, ""), route
        assert response.headers["location"].startswith("/sign-in"), route
    for route in site.actions:
        assert nobody.post(site.url(route), **fields("new")).status_code == 403, route
    for route in (*site.actions, *PUBLIC):
        for token in ({}, {"csrf": nobody.csrf}):
            response = site.owner.http.post(site.url(route), data=fields("new") | token)
            assert (response.status_code, "out of date" in response.text) == (403, True), route
    assert site.rows(everyones=True) == before


def test_another_user_sees_and_changes_nothing_of_the_owners_or_an_admins(site, visitor):
    dana, before = visitor("dana"), site.rows()
    answers = [(route, dana.get(site.url(route, q="private"))) for route in site.pages]
    answers += [(route, dana.get(site.url(route))) for route in site.pages if "{" not in route]
    answers += [(route, dana.post(site.url(route), user="dana", **fields("new"))) for route in site.actions]
    for route, response in answers:
        if route.startswith("/admin") or "{" in route:
            assert response.status_code == (403 if route.startswith("/admin") else 404), route
        assert response.status_code < 500, route
        # A client's name is public: any user may be asked to let it in.
        assert "private-" not in response.text or route == "/oauth/authorize", route
    assert site.rows() == before


@pytest.mark.database("sqlite")
@pytest.mark.parametrize("role", ["read", "write", "former"])
def test_a_share_opens_no_page_outside_its_folder(site, visitor, agent, role):
    dana, share = visitor("dana"), {"folder": "notes", "user": "dana"}
    agent.save("notes-private-old.md", "![[linked]]")
    agent.save("private-folder/linked.md", "[[open]]")
    moved = agent.ok("rename_file", file_name="notes-private-old.md", new_name="notes/open.md")
    site.owner.post("/settings/sharing", scope=role, **share)
    if role == "former":
        site.owner.post("/settings/sharing/stop", **share)
    before, mount = site.rows(), "/shared/owner/"
    query = {"q": "private", "prefix": mount, "path": mount, "name": mount + HOSTILE["name"]}
    answers = [dana.get(site.url(route, **each)) for route in site.pages for each in ({}, query)]
    answers += [dana.post(site.url(route), **fields(mount + "new")) for route in site.actions]
    assert site.rows() == before
    site.ids |= {"key": moved["file"]["id"][:16], "run_id": agent.ok("list_changes")["changes"][-1]["run"]}
    answers += [dana.get(site.url(route)) for route in site.pages if "{key}" in route or "{run_id}" in route]
    assert answers[-1].status_code == (404 if role == "former" else 200)
    for response in answers:
        assert response.status_code < 500, response.url
        shown = response.text.replace("private-name", "") if "name=" in str(response.url) else response.text
        assert "private-" not in shown or response.url.path == "/oauth/authorize", response.url


def test_hostile_text_stays_text_on_every_page(site):
    query = {"q": MARKUP, "source": 1, "path": HOSTILE["path"], "name": HOSTILE["name"]}
    pages = [site.url(route, **each) for route in site.pages for each in ({}, query)]
    answers = [site.owner.get(page) for page in pages]
    assert {each.url.path for each in answers if each.is_error} == {
        "/boards/search",
        "/files/named",
    }
    answers += [site.owner.post(site.url(route), url="", **fields(MARKUP)) for route in site.actions]
    shown = ""
    for response in (each for each in answers if "text/html" in each.headers.get("content-type", "")):
        document = Document(response.text)
        assert response.status_code < 500, response.url
        assert "script-src 'self';" in response.headers["content-security-policy"], response.url
        assert not [tag for tag in document.tags if is_injected(*tag)], response.url
        shown += document.text
    assert [kind for kind, text in HOSTILE.items() if text not in shown] == []


def test_odd_ids_and_parameters_are_refused_in_a_persons_words(site):
    names = ("q", "page", "line", "from", "to", "ref", "path", "name", "folder", "tag", "prefix")
    odd, ids = dict.fromkeys(names, "\0") | {"version": "999999999"}, dict.fromkeys(site.ids, "%00")
    answers = [site.owner.get(site.url(route, **odd)) for route in site.pages]
    answers += [
        site.owner.post(site.url(route), user="\0", text="\0", **odd) for route in site.actions if "{" not in route
    ]
    missing = [site.owner.get(route.format(**ids)) for route in site.pages if "{" in route]
    missing += [site.owner.post(route.format(**ids)) for route in site.actions if "{" in route]
    assert [str(each.url) for each in missing if each.status_code != 404] == []
    assert [str(each.url) for each in answers if each.status_code >= 500 or "codekeeper_" in each.text] == []


@pytest.mark.database("sqlite")
def test_every_form_that_is_sent_twice_acts_once_and_reports_success(site, visitor, runtime, user, agent, url, mirrors):
    owner, stranger = site.owner, visitor(None)
    user("dana")
    owner.post("/settings/sharing", folder="shared", user="dana")
    agent.ok("update_note", note_id=site.ids["note_id"], title="Not that of the trashed note")
    accounts.disable_user(operator(runtime), user("disabled").name)
    set_password(runtime.store, user("noa"), PASSWORD)
    orphaned = agent.save("orphaned.txt", "one\ntwo\n")["id"][:16]
    agent.ok("create_note", file_name="orphaned.txt", content="lost", line=2)
    agent.ok("edit_file", file_name="orphaned.txt", old_string="two\n", new_string="")
    pages = [(owner, page) for page in (*map(site.url, site.pages), f"/files/{orphaned}")]
    pages += [(owner, "/repos/project?path=README.md"), (owner, site.url("/proposals/{proposal_id}/edit", step=1))]
    pages += [(stranger, page) for page in ("/sign-in", issue_link(runtime.store, user(), url))]
    typed = {"name": "new", "text": "new", "url": mirrors.admin.overview()[0].url, "line": "1", "docs_folder": "."}
    typed |= dict.fromkeys(("new", "again", "password"), PASSWORD) | {"hide": "*.new", "title": "new", "user": "dana"}
    # Where a name must be that of something.
    named = {"/sign-in": "noa", "/files/attach": "a.md", "/collections/{collection_id}": "orphaned.txt"}
    forms = {}
    for person, page in pages:
        response = person.get(page)
        document = Document(response.text if "html" in response.headers["content-type"] else "")
        for action, shown, own in document.buttons:
            route = next(each for each in (*site.actions, *PUBLIC) if compile_path(each)[0].match(action.split("?")[0]))
            filled = {
                name: typed.get(name, "new") for at, name in document.required if at == action and not shown.get(name)
            }
            filled |= {"name": named[route]} if route in named else {}
            filled |= {name: "changed" for name in ("text", "name", "folder") if f"old_{name}" in shown}
            forms.setdefault((route, *sorted({*shown, *filled, *own})), (person, action, shown | filled | own))
    assert {route for route, *_ in forms} == {*site.actions, *PUBLIC}

    def send(cookies, action, values):
        with httpx2.Client(base_url=url, cookies=cookies, timeout=WAIT_SECONDS, trust_env=False, verify=False) as http:
            reply = http.post(action, data=values, files={"files": ("new", b"a")} if "files" in values else None)
            return reply, (reply.status_code, reply.headers.get("location"), reply.text), cookies | dict(reply.cookies)

    with closing(sqlite3.connect(runtime.store.sqlite_file)) as live, closing(sqlite3.connect(":memory:")) as start:
        live.backup(start)
        # A removed repository's mirror does not come back with its row.
        for (route, *_), (person, action, values) in sorted(forms.items(), key=lambda form: "remove" in form[0][0]):
            start.backup(live)
            with ThreadPoolExecutor() as pool:
                sends = [pool.submit(send, dict(person.http.cookies), action, values) for _ in range(2)]
            (reply, first, cookies), (_, second, _) = (each.result() for each in sends)
            after = site.rows(everyones=True)
            assert (reply.status_code < 400, 'role="alert"' in reply.text) == (True, False), route
            if "has begun" not in unquote(str([each.result()[2] for each in sends])):
                assert first == second == send(cookies, action, values)[1], route
                assert site.rows(everyones=True) == after, route
                assert reply.is_success or "codekeeper_flash" in cookies or route in SELF_EVIDENT, route
            assert changes(live) <= changes(start) + 1, route


def changes(database):
    return database.execute("SELECT COUNT(DISTINCT change_id) FROM events").fetchone()[0]


def is_injected(tag, attributes):
    return (
        tag == "marquee"
        or (tag == "script" and not attributes.get("src", "").startswith("/static/"))
        or attributes.get("href", "").startswith("javascript:")
        or any(name.startswith("on") or name == "style" for name in attributes)
    )
