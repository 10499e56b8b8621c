"""What is sent to the bot is saved whole, once, and can be taken back."""

from datetime import date

import pytest

from tests.bot_api import entity
from tests.commands import plant

pytestmark = pytest.mark.database("sqlite")

JPEG = b"\xff\xd8\xff\xe0" + bytes(range(256))


def saved(cli, shown):
    assert shown.text.startswith("Saved as "), shown.text
    return cli.ok("cat", shown.verbatim[0])


@pytest.mark.database("sqlite", "postgresql")
def test_a_text_is_saved_in_the_inbox_as_a_person_and_can_be_undone_once(phone, cli, api):
    first = phone.say("לקנות חָלָב, key=sk-12 ולחם 🥖\nand <b>eggs</b>")
    assert first.verbatim == [f"inbox/{date.today()} לקנות חָלָב ולחם.md"]
    assert saved(cli, first).decode() == "לקנות חָלָב, key=sk-12 ולחם 🥖\nand <b>eggs</b>\n"
    second = phone.say("לקנות חָלָב ולחם")
    assert second.verbatim == [f"inbox/{date.today()} לקנות חָלָב ולחם 2.md"]
    assert phone.press(first, "Undo").text == "Undid 1 change."
    assert cli.names() == second.verbatim
    cli.ok("restore", first.verbatim[0])
    assert phone.toast(first, "Undo") == "A button of that message was used already."
    assert len(cli.names()) == 2
    assert "reply_markup" not in api.messages[phone.chat["id"]][first.id]


def test_code_and_formatting_come_back_as_they_were_typed(phone, cli):
    code = "x = 1\nprint('שלום 🙂')"
    block = phone.say(code, [entity("pre", code, code, language="py")])
    assert (block.verbatim[0][-8:], saved(cli, block).decode()) == (" code.py", "x = 1\nprint('שלום 🙂')\n")
    text = "🙂 ראו init כאן\nls -l"
    marks = [entity("italic", text, "init"), entity("text_link", text, "כאן", url="https://example.com/a")]
    mixed = phone.say(text, [*marks, entity("pre", text, "ls -l", language="sh")])
    assert saved(cli, mixed).decode() == "🙂 ראו __init__ [כאן](<https://example.com/a>)\n```sh\nls -l\n```\n"


def test_files_keep_their_bytes_whatever_they_are(phone, cli):
    sent = {
        "דוח.txt": "\ufeffשלום\r\n".encode("utf-16-le"),
        "old.txt": "שלום\r\n".encode("windows-1255"),
        "../up\n.bin": b"\0\1\2",
        "א" * 200 + ".md": b"long name",
    }
    names = []
    for name, data in sent.items():
        names += phone.upload(name, data).verbatim
        assert phone.say(f"/download {names[-1]}").document[1] == data
    assert names == ["inbox/דוח.txt", "inbox/old.txt", "inbox/up .bin", f"inbox/{'א' * 100}.md"]
    assert phone.upload("old.txt", b"other").verbatim == ["inbox/old 2.txt"]

    sizes = [phone.api.keep_file(data, width=side, height=side) for side, data in ((90, JPEG[:9]), (800, JPEG))]
    assert saved(cli, phone.say("הלוח", photo=sizes)) == JPEG
    assert cli.json("ls")[0]["description"] == "הלוח"
    phone.upload("scan.jpg", JPEG, caption="מילה " * 150)
    assert cli.ok("cat", "inbox/scan.jpg.md").decode() == "מילה " * 150
    assert "20 MB" in phone.upload("huge.bin", bytes(20_000_001)).text
    assert phone.say(location={"latitude": 32.0, "longitude": 34.8}).text.startswith("Nothing was saved.")


def test_save_chooses_the_name_in_each_of_its_forms(phone, cli):
    assert phone.say("\u200f/save@keeper_test_bot רשימה.md\u200f\nאחת").text == "Saved as inbox/רשימה.md"
    again = phone.say("/save רשימה.md\nשתיים")
    assert (again.text, saved(cli, again).decode()) == ("Saved as version 2 of inbox/רשימה.md", "שתיים\n")
    assert phone.say("/save רשימה.md\nשתיים").buttons == {}
    assert phone.upload("a.txt", b"a", caption="/save work/").verbatim == ["work/a.txt"]
    text = "/save קוד.py x = 1\ny = 2"
    assert saved(cli, phone.say(text, [entity("pre", text, "x = 1\ny = 2")])) == b"x = 1\ny = 2\n"
    question = phone.say("/save notes/plan b.md")
    assert phone.say("The plan", replying_to=question.id).verbatim == ["notes/plan b.md"]
    earlier = phone.send("Keep this")["message"]["message_id"]
    phone.read()
    assert saved(cli, phone.say("/save kept.md", replying_to=earlier)) == b"Keep this\n"
    assert phone.say("/save ../out.md\nx").text.startswith("Not done. A file name cannot")


def test_a_forwarded_command_and_a_path_are_texts_and_an_unknown_command_is_not(phone, cli):
    cli.put("a.md", "a")
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    assert saved(cli, phone.say("/delete a.md", forward_origin=origin)) == b"/delete a.md\n"
    assert saved(cli, phone.say("/etc/hosts is wrong")) == b"/etc/hosts is wrong\n"
    assert "no such command" in phone.say("/serch x").text
    assert len(cli.names()) == 3


def test_the_bot_reads_and_writes_a_linked_folder(phone, cli, tmp_path):
    folder = plant(tmp_path / "vault", {"a.md": "old\n"})
    cli.ok("sync", folder)
    plant(folder, {"a.md": "חדש\n"})
    assert phone.say("/show a.md").verbatim == ["a.md", "חדש"]
    data = "שלום".encode("windows-1255")
    shown = phone.upload("old.txt", data)
    assert (folder / "inbox" / "old.txt").read_bytes() == data
    phone.press(shown, "Undo")
    assert not (folder / "inbox" / "old.txt").exists()
