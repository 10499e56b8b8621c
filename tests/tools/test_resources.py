"""Resources, prompts and completion, through the SDK's client."""

import base64
import json
from urllib.parse import quote

import pytest
from mcp import MCPError
from mcp.types import PromptReference, ResourceTemplateReference

from codekeeper.core.actors import local_actor
from codekeeper.server.stdio import local_server
from tests.agents import connected, over_http
from tests.attachments import noise, pdf

pytestmark = pytest.mark.database("sqlite")

FILES = "codekeeper://files/"
PRIMER = "codekeeper://primer"
TEMPLATE = ResourceTemplateReference(uri=FILES + "{+name}")
HEBREW = "".join(f'שורה {number}: "ציטוט"\r\n' for number in range(1_000))
PRIVATE = "private-7c1e"


class Person:
    """Picks resources and prompts in an agent's client. Every result is held to that agent's budget."""

    def __init__(self, agent):
        self.agent = agent

    def ask(self, method, *arguments):
        result = self.agent.portal.call(getattr(self.agent.client, method), *arguments)
        assert len(result.model_dump_json(by_alias=True, exclude_none=True).encode()) <= self.agent.budget
        return result

    def listed(self):
        return {resource.name: resource.uri for resource in self.ask("list_resources").resources}

    def read(self, uri):
        return self.ask("read_resource", uri).contents

    def complete(self, typed, reference=TEMPLATE, argument="name"):
        return self.ask("complete", reference, {"name": argument, "value": typed}).completion

    def prompt(self, name, **arguments):
        (message,) = self.ask("get_prompt", name, arguments).messages
        return message.content.text


def refusal(ask, *arguments, **more):
    with pytest.raises(MCPError) as caught:
        ask(*arguments, **more)
    return caught.value.error


@pytest.mark.parametrize("name", ["notes/plan.md", "יומן/יום א׳.md", "50% off? #1.txt", "a%20b.txt"])
def test_a_listed_file_is_read_exactly_with_a_hash_that_guards_an_edit(agent, name):
    agent.save("a b.txt", "another")
    agent.save(name, "\ufeffשלום\r\n")
    uri = Person(agent).listed()[name]
    assert [FILES + value for value in Person(agent).complete(uri.removeprefix(FILES)).values] == [uri]
    text, facts = Person(agent).read(uri)
    assert text.text == "\ufeffשלום\r\n"
    agent.save(name, "new", expected_content_sha256=json.loads(facts.text)["file"]["content_sha256"])
    assert Person(agent).read(FILES + quote(name))[0].text == "new"


@pytest.mark.parametrize("form", ["full", "brief"])
@pytest.mark.one_format
def test_a_long_file_is_cut_to_the_budget_and_next_gives_the_rest(connect, form):
    agent = connect(max_bytes=8_000, answers=form)
    agent.save(name := "/".join(["ארוך" * 20] * 4), HEBREW)
    start, facts = Person(agent).read(FILES + name)
    rest = agent.follow(json.loads(facts.text))[1:]
    assert "\n".join([start.text, *(answer["file"]["code"] for answer in rest)]) == HEBREW


def test_a_picture_is_a_blob_and_a_pdf_is_its_text(small, cli):
    cli.ok("put", "noise.png", input=noise((300, 300)))
    cli.ok("put", "paper.pdf", input=pdf("Abstract"))
    picture, _ = Person(small).read(FILES + "noise.png")
    assert (picture.mime_type, base64.b64decode(picture.blob)[:2]) == ("image/jpeg", b"\xff\xd8")
    assert "Abstract" in Person(small).read(FILES + "paper.pdf")[0].text


def test_the_primer_is_whole_or_goes_on_in_its_tool(agent, small, cli):
    cli.ok("instructions", "set", "-", input=HEBREW[:7_000].encode())
    whole = agent.ok("get_primer")["primer"]
    assert [part.text for part in Person(agent).read(PRIMER)] == [whole]
    start, facts = Person(small).read(PRIMER)
    assert start.text + "".join(answer["primer"] for answer in small.follow(json.loads(facts.text))[1:]) == whole
    assert '"tool":"codekeeper_get_primer"' in Person(small).prompt("start")
    assert cli.ok("primer").decode() == whole
    assert len(cut := cli.ok("primer", "--max-bytes", 8_000)) <= 8_000
    assert cut.startswith(start.text.encode()) and b'"next"' in cut


def test_the_list_is_one_page_of_the_latest_and_completion_finds_any_file(agent, small):
    names = [f"{'תיקייה' * 10}/{number:03}.md" for number in range(120)]
    for start in range(0, 120, 20):
        agent.ok("edit_files", files=[{"file_name": name, "code": "x"} for name in names[start : start + 20]])
    assert list(Person(agent).listed()) == ["primer", *reversed(names)]
    assert 5 < len(Person(small).listed()) < 100
    everything, few = Person(agent).complete(""), Person(small).complete("")
    assert (everything.values, everything.total, everything.has_more) == (names[:100], 120, True)
    assert few.values == names[: len(few.values)] != []
    assert Person(small).complete("007").values == [names[7]]


def test_completion_is_caseless_and_puts_the_likeliest_first(agent):
    for name in ("a/replan.md", "deep/er/plan.md", "b/Plan.md", "plans/x.md", "other.md"):
        agent.save(name, "x")
    expected = ["plans/x.md", "b/Plan.md", "deep/er/plan.md", "a/replan.md"]
    assert Person(agent).complete("PLAN").values == expected
    assert Person(agent).complete("plan", PromptReference(name="start"), "file_name").values == expected
    assert Person(agent).complete("\0").values == []


def test_work_is_handed_over_and_taken_up(connect, small):
    agent = connect(prefix="app/")
    assert "app/handover.md. Create it" in Person(agent).prompt("hand_over")
    agent.save("app/handover.md", "# Goal\nלסיים\n")
    assert "app/handover.md. That file exists" in Person(agent).prompt("hand_over")
    assert "# Goal\nלסיים\n" in Person(small).prompt("start", file_name="app/handover.md")
    agent.save("app/long.md", HEBREW)
    assert Person(small).prompt("start", file_name="app/long.md").endswith("with codekeeper_get_file.")
    assert refusal(Person(agent).prompt, "hand_over", file_name="elsewhere.md").data["error"] == "outside_prefix"


def test_what_is_wrong_is_named(agent):
    agent.save("plan.md", "x")
    person = Person(agent)
    missing = refusal(person.read, FILES + "plam.md")
    assert (missing.code, missing.data["uri"], missing.data["suggestions"]) == (-32602, FILES + "plam.md", ["plan.md"])
    agent.ok("delete_file", file_name="plan.md")
    assert "trash" in refusal(person.read, FILES + "plan.md").message
    assert "trash" in refusal(person.prompt, "start", file_name="plan.md").message
    assert PRIMER in refusal(person.read, "file:///plan.md").message
    assert "start, hand_over" in refusal(person.prompt, "finish").message
    assert "file_name" in refusal(person.prompt, "start", task="x").message
    assert "argument" in refusal(person.complete, "", argument="path").message
    for name in ("", "../x", "%00", "%ff", "x" * 100_000):
        error = refusal(person.read, FILES + name)
        assert (error.code, len(error.model_dump_json()) < 1_000) == (-32602, True)


def test_a_connection_is_offered_only_what_its_tools_give(agent, connect):
    agent.save("plan.md", "x")
    reader, of_notes = Person(connect(can_write=False)), Person(connect(toolsets=frozenset({"notes"})))
    assert [prompt.name for prompt in reader.ask("list_prompts").prompts] == ["start"]
    assert refusal(reader.prompt, "hand_over").data["error"] == "unknown_prompt"
    assert (list(of_notes.listed()), of_notes.complete("").total) == (["primer"], 0)
    assert of_notes.ask("list_resource_templates").resource_templates == []
    assert refusal(of_notes.read, FILES + "plan.md").data["error"] == "insufficient_scope"


@pytest.mark.database("sqlite", "postgresql")
def test_nothing_outside_a_guests_folder_shows(agent, cli, url, token, user):
    hidden = ["notes-private/plan.md", f"{PRIVATE}.md", "notes/moved.md"]
    for name in hidden:
        agent.save(name, PRIVATE, description=PRIVATE)
    agent.ok("rename_file", file_name="notes/moved.md", new_name=f"notes-private/{PRIVATE}.md")
    agent.save("notes/open.md", "open")
    for name in ("reader", "former", "stranger"):
        user(name)
    for command in ("share notes reader", "share notes former", "unshare notes former"):
        cli.ok(*command.split())
    guests = [
        (token(prefix="notes/"), ["notes/open.md"]),
        (token("reader"), ["/shared/owner/notes/open.md"]),
        (token("former"), []),
        (token("stranger"), []),
    ]
    for secret, visible in guests:
        with over_http(f"{url}/mcp", secret) as guest:
            person = Person(guest)
            assert (person.complete("").values, person.complete(".md").total) == (visible, len(visible))
            assert [person.read(FILES + name)[0].text for name in visible] == ["open"] * len(visible)
            assert list(person.listed()) == ["primer", *visible]
            shown = [person.read(PRIMER), person.prompt("start")]
            for name in (mount + name for mount in ("", "/shared/owner/") for name in hidden):
                shown.append(refusal(person.prompt, "start", file_name=name))
                shown.append(refusal(person.read, FILES + name).data | {"uri": None})
            assert "private" not in str(shown)
            errors = [refusal(person.prompt, "hand_over", file_name=f"/shared/owner/{n}") for n in (hidden[0], "no.md")]
            assert errors[0] == errors[1]


def test_a_missing_resource_has_the_code_of_the_older_protocol(runtime):
    with connected(local_server(local_actor(runtime, via="stdio")), mode="legacy") as agent:
        assert refusal(Person(agent).read, FILES + "missing.md").code == -32002
