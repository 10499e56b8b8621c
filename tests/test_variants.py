"""Files as people really save them read like clean ones, or the answer says why not: imported, and in a repository."""

import json
import unicodedata

import pytest

from tests.commands import CommandLine, plant
from tests.origins import Origin

pytestmark = pytest.mark.database("sqlite")

SETTINGS = {"name": "café", "שרת": {"משימה": "לתקן את הקובץ", "port": 80}}
CLEAN = {
    "a.md": "---\ntitle: café\n---\n# מדריך\n## משימות\nלתקן את הקובץ\n\nנספח\n====\nסוף\n",
    "a.json": json.dumps(SETTINGS, ensure_ascii=False, indent=2) + "\n",
    "a.yaml": "name: café\nשרת:\n  משימה: לתקן את הקובץ\n  port: 80\n",
    "a.txt": "café\nלתקן את הקובץ\nסוף\n",
}
# How each changes the text, and the encoding that it is saved in.
SAVED = {
    "clean": (str, "utf-8"),
    "bom": (str, "utf-8-sig"),
    "notepad": (lambda text: text.replace("\n", "\r\n"), "utf-16"),
    "mixed-line-ends": (lambda text: text.replace("\n", "\r\n", 3), "utf-8"),
    "no-final-newline": (str.rstrip, "utf-8"),
    "trailing-spaces": (lambda text: text.replace("\n", " \n"), "utf-8"),
    "decomposed": (lambda text: unicodedata.normalize("NFD", text), "utf-8"),
}
KEYS = ["name", "שרת", "שרת.משימה", "שרת.port"]
ENVELOPE = dict.fromkeys(("ok", "found", "file"))


@pytest.fixture
def stock(settings, tmp_path, agent):
    """Imports files and mirrors them. The result reads one both ways, and gives the answer that they agree on."""

    def read(name, **mode):
        saved = agent.call("get_file", file_name=name, **mode)
        mirrored = agent.call("get_repo_file", repo="r", path=name, **mode)
        if "code" in saved.get("file", ()):
            assert saved["file"]["code"] == mirrored["content"]
        else:
            assert saved | ENVELOPE == mirrored | ENVELOPE
        return mirrored

    def stock(files):
        cli, origin = CommandLine(settings), Origin(tmp_path / "origin")
        origin.commit(files)
        cli.ok("repo", "add", "r", origin.url)
        cli.ok("import", plant(tmp_path / "disk", files))
        return read

    return stock


def test_every_mode_reads_a_file_alike_however_it_was_saved(stock):
    texts = {f"{how}/{name}": change(text) for how, (change, _) in SAVED.items() for name, text in CLEAN.items()}
    read = stock({name: text.encode(SAVED[name.partition("/")[0]][1]) for name, text in texts.items()})
    for name, text in texts.items():
        assert read(name)["content"] == text, name
        for query, word in (("קובץ", "הקובץ"), ("CAFÉ", "caf")):
            (hit,) = read(name, query=query)["results"]
            assert word in read(name, lines=[hit["line"]] * 2)["content"], name
        if name.endswith(".md"):
            toc = read(name, toc=True)
            assert ([row["title"] for row in toc["toc"]], "warning" in toc) == (["מדריך", "משימות", "נספח"], False), (
                name
            )
            assert read(name, section="משימות")["content"].split() == ["##", "משימות", "לתקן", "את", "הקובץ"], name
        elif not name.endswith(".txt"):
            outline = read(name, outline=True)
            assert ([row["name"] for row in outline["symbols"]], "warning" in outline) == (KEYS, False), name
            assert read(name, symbol="משימה")["content"].replace('"', "").strip() == "משימה: לתקן את הקובץ", name


def test_what_makes_a_read_misleading_is_named(stock):
    guide, settings = CLEAN["a.md"], CLEAN["a.yaml"]
    causes = {
        "nbsp.md": (guide.replace("## ", "##\u00a0"), "Line 5 is no heading: it has an invisible U+00A0"),
        "mark.md": (guide.replace("## ", "\u200f## "), "Line 5 is no heading: it has an invisible U+200F"),
        "mac.md": (guide.replace("\n", "\r"), "CR alone"),
        "tab.yaml": (settings.replace("  משימה", "\tמשימה"), "Parsing failed at or after line 2"),
        "nbsp.yaml": (settings.replace("name: ", "name:\u00a0"), "Parsing failed at or after line 1"),
    }
    read = stock({name: text for name, (text, _) in causes.items()} | {"escaped.json": json.dumps(SETTINGS)})
    for name, (_, cause) in causes.items():
        modes = [{"outline": True}, {"symbol": "שרת"}, {"symbol": "absent"}]
        if name.endswith(".md"):
            modes += [{"toc": True}, {"section": "מדריך"}, {"section": "משימות"}]
        for mode in modes:
            assert cause in read(name, **mode)["warning"], (name, mode)
    for mode in ({"lines": [2, 3]}, {"query": "מ"}):
        assert "CR alone" in read("mac.md", **mode)["warning"]

    assert "escapes" in read("escaped.json", query="הקובץ")["warning"]
    assert "warning" not in read("escaped.json", query="איננו")
    assert read("escaped.json", query=json.dumps("הקובץ")[1:-1])["total"] == 1
    assert [row["name"] for row in read("escaped.json", outline=True)["symbols"]] == KEYS
