import json

import pytest
from sqlalchemy import select

from codekeeper.cli import redact as command
from codekeeper.core import redaction
from codekeeper.core.actors import local_actor, token_actor
from codekeeper.store.admin.redacted_versions import each_version
from codekeeper.store.columns import metadata
from codekeeper.store.content.versions import versions
from codekeeper.store.spaces import Space
from codekeeper.text.redaction import Redaction
from tests.commands import tree
from tests.credentials import sample

SECRET = "zq7kw9xp41"
MARKER = "[REDACTED]"


def redact(cli, text=SECRET, *options):
    return cli.ok("redact", "--yes", *options, input=f"{text}\n".encode()).decode()


def traces(runtime, text=SECRET):
    """List the files, tables and unpacked versions that hold the text."""
    found = [name for name, data in tree(runtime.settings.home).items() if text.encode() in data]
    with runtime.store.reading(Space("")) as reader:
        for table in metadata.sorted_tables:
            if text in str(reader.connection.execute(select(table)).all()):
                found.append(table.name)
        for subject in set(reader.connection.scalars(select(versions.c.subject))):
            found += [subject for _, content in each_version(reader, subject) if text.encode() in content.data]
    return found


def test_confinements_follow_a_folder_that_is_renamed(cli, runtime, token):
    cli.put(f"{SECRET}/a.md", "a")
    secret = token(prefix=SECRET)
    cli.ok("connect", "cursor", "--prefix", SECRET)
    redact(cli)
    assert traces(runtime) == []
    assert token_actor(runtime, secret).confinement.folders == (f"{MARKER}/",)
    assert [each["folders"] for each in cli.json("confinement", "list")] == [[f"{MARKER}/"]]


@pytest.mark.slow
def test_the_text_goes_from_everywhere_beside_a_running_server(cli, agent, connect, runtime):
    name = f"{SECRET}/a.md"
    save = {"file_name": name, "code": f"[[{SECRET}]]\n", "description": SECRET, "tags": [SECRET]}
    agent.ok("save_file", **save, request_id="1" * 16)
    agent.ok("update_file_description", file_name=name, description="plain")
    note = agent.ok("create_note", file_name=name, content=f"see {SECRET}", line=1, anchor_text=SECRET)["note"]
    board = agent.ok("create_board", name=SECRET)["board"]["id"]
    agent.ok("create_board_note", board_id=board, content="text", title=SECRET)
    kit = agent.ok("create_collection", name=SECRET, description=SECRET)["collection"]["id"]
    agent.ok("add_to_collection", collection_id=kit, file_name=name, note=SECRET, folder=SECRET)
    agent.save("trashed.json", json.dumps({"key": SECRET}))
    agent.ok("delete_file", file_name="trashed.json")
    connect("dana").save("hers.md", SECRET)
    for instructions in (SECRET, f"still {SECRET}"):
        cli.ok("instructions", "set", "-", input=instructions.encode())
    assert agent.ok("search_code", query=SECRET)["count"] == 1
    agent.ok("search", query=SECRET)

    assert SECRET not in redact(cli)

    assert traces(runtime) == []
    cli.ok("check")
    assert agent.text(f"{MARKER}/a.md") == f"[[{MARKER}]]\n"
    assert MARKER in str(agent.ok("get_note", note_id=note["id"]))
    assert agent.ok("search_code", query=SECRET)["count"] == 0
    assert SECRET not in str(agent.ok("search", query="see redacted"))
    assert agent.ok("save_file", **save, request_id="1" * 16) == {"ok": True, "redacted": True, "replayed": True}
    assert traces(runtime) == []


def test_the_rest_of_a_long_history_stays_whole_and_undo_still_works(cli, agent):
    texts = ["".join(f"line {number} of the plan\r\n" for number in range(200))]
    agent.save("a.md", texts[0])
    for number in range(2, 22):
        old = f"line {number} of"
        new = {3: f"{SECRET} {old}", 18: "gone"}.get(number, f"שורה {number}")
        if number == 18:
            old = SECRET
        change = agent.ok("edit_file", file_name="a.md", old_string=old, new_string=new)
        texts.append(texts[-1].replace(old, new))
        if number == 18:
            removal = change["change_id"]
    assert "versions 3-17" in redact(cli)
    cli.ok("check")
    assert [agent.text("a.md", version=n) for n in range(1, 22)] == [text.replace(SECRET, MARKER) for text in texts]
    agent.ok("undo_changes", change_id=removal)
    assert agent.text("a.md") == texts[-1].replace("gone", MARKER)


def test_a_key_block_goes_in_every_spelling_and_no_line_moves(cli, agent, runtime):
    key = sample("private key")
    cli.put("crlf.pem", key.replace("\n", "\r\n") + "\r\nlast")
    cli.put("a.json", json.dumps({"key": key}))
    cli.put("a.yaml", "key: |\n  " + key.replace("\n", "\n  "))
    redact(cli, key)
    lines = key.count("\n") + 1
    assert agent.text("crlf.pem") == f"{MARKER}\r\n" * lines + "last"
    assert json.loads(agent.text("a.json")) == {"key": MARKER}
    assert agent.text("a.yaml") == "key: |" + f"\n  {MARKER}" * lines


def test_two_names_never_become_one(cli):
    cli.put(f"{SECRET}.md", "one")
    cli.put(f"{MARKER}.md", "two")
    redact(cli)
    assert sorted(cli.names()) == ["[REDACTED-2].md", "[REDACTED].md"]


def test_it_asks_first_and_takes_in_what_was_written_meanwhile(cli, agent, runtime, tmp_path, monkeypatch):
    agent.save("a.md", SECRET)
    monkeypatch.setattr(command, "TERMINAL", tmp_path / "terminal")
    assert "--yes" in cli.refused("redact", input=SECRET.encode())
    command.TERMINAL.write_text("n\n")
    declined = cli.run("redact", input=SECRET.encode())
    assert (declined.exit_code, "a.md" in declined.stdout, agent.text("a.md")) == (1, True, SECRET)
    command.TERMINAL.write_text("y\n")
    confirm = command._confirm
    monkeypatch.setattr(command, "_confirm", lambda: (agent.save("late.md", SECRET), confirm()))
    cli.ok("redact", input=SECRET.encode("utf-16"))
    assert traces(runtime) == []


def test_a_write_that_was_planned_on_the_old_text_starts_over(cli, agent, runtime, monkeypatch):
    agent.save("a.md", f"{SECRET}\n" + "a line\n" * 100)
    person = local_actor(runtime, via="test", is_agent=False)
    text = Redaction(SECRET)
    writing = runtime.store.writing

    def redact_first(*arguments):
        monkeypatch.undo()
        redaction.redact(person, text, redaction.find(person, text))
        return writing(*arguments)

    monkeypatch.setattr(runtime.store, "writing", redact_first)
    agent.ok("append_file", file_name="a.md", content="more")
    cli.ok("check")
    assert agent.text("a.md").startswith(MARKER)


def test_one_user_can_be_named(cli, agent, connect):
    dana = connect("dana")
    agent.save("a.md", SECRET)
    dana.save("a.md", SECRET)
    redact(cli, SECRET, "--user", "dana")
    assert (agent.text("a.md"), dana.text("a.md")) == (SECRET, MARKER)


def test_an_attachment_that_holds_it_is_named_and_left_alone(cli, agent):
    data = b"\x89PNG\r\n\x1a\n\0\0" + SECRET.encode()
    cli.ok("put", "a.png", input=data)
    result = cli.run("redact", "--yes", input=SECRET.encode())
    assert (result.exit_code, "a.png" in result.stdout, "purge" in result.stderr) == (1, True, True)
    assert cli.ok("cat", "a.png") == data


@pytest.mark.parametrize("text", [b"", b" \n", b"ab", b"x" * 300_000, b"[REDACTED] (removed)"], ids=range(5))
@pytest.mark.database("sqlite")
def test_a_text_that_cannot_be_redacted_is_refused(cli, text):
    assert "invalid_text" in cli.refused("redact", "--yes", input=text)


def test_a_scan_lists_old_versions_and_never_the_value(cli):
    cli.put("a.md", f"one\n{sample()}\n")
    cli.put("a.md", "clean")
    listed = cli.ok("redact", "--scan").decode()
    assert listed.splitlines()[1].split() == ["owner", "GitHub", "token", "1", "2", "a.md"]


def test_the_history_page_offers_it_to_the_owner(visitor, agent, runtime):
    page = f"/files/{agent.save('a.md', f'key: {SECRET}')['id'][:16]}"
    person = visitor()
    assert f'href="{page}/redact"' in person.http.get(f"{page}/history").text
    assert "Text to redact" in person.http.get(f"{page}/redact").text
    assert "versions 1" in person.post(f"{page}/redact", text=SECRET).text
    assert SECRET in agent.text("a.md")
    person.post(f"{page}/redact", text=SECRET, confirmed="1")
    assert agent.text("a.md") == f"key: {MARKER}"
    assert traces(runtime) == []


def test_a_trashed_folder_still_comes_back_whole(cli):
    cli.put("d/a.md", SECRET)
    cli.put("d/b.md", "other")
    cli.ok("rm", "d/")
    redact(cli)
    cli.ok("restore", "d/")
    assert sorted(cli.names()) == ["d/a.md", "d/b.md"]
