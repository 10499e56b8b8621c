"""A PDF's text: reading order, hyphens, filled fields and scans."""

from html import escape

import pytest

from codekeeper.media import Decoder
from codekeeper.search import documents
from codekeeper.text.content import Content
from tests.attachments import pdf

pytestmark = pytest.mark.database("sqlite")

HEBREW_LINES = [
    "מד הגשם Rain Pro 200 נמצא בחצר",
    "הריצו docker compose up ואז בדקו",
    "המחיר (כולל משלוח) נמוך",
    "לפני כ-40 יום ירד גשם",
    "השרת (Ubuntu) קורא ל-load(path) שוב.",
    "שָׁלוֹם לכל 25 המשתתפים",
    "אם x > 5 עוצרים",
]
ENGLISH_LINES = ["She wrote שלום לכל העולם on the board.", "The word (שלום) means peace."]


@pytest.fixture
def read(cli, agent):
    def put_and_read(data, name="a.pdf"):
        cli.json("put", name, input=data)
        return agent.ok("get_file", file_name=name, lines=[1, 100])["file"]["code"].splitlines()

    return put_and_read


def printed(chromium, html):
    with chromium.new_page() as page:
        page.set_content(html)
        return page.pdf()


def paragraphs(lines):
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


@pytest.mark.slow
def test_mixed_lines_come_back_as_typed_and_columns_stay_apart(chromium):
    right = ["טור ימני שורה 1", "טור ימני שורה 2"]
    left = ["טור שמאלי שורה 3", "טור שמאלי שורה 4"]
    columns = f"<div style='display:flex;gap:4em'><div>{paragraphs(right)}</div><div>{paragraphs(left)}</div></div>"
    pages = {
        f"<body dir=rtl>{paragraphs(HEBREW_LINES)}": HEBREW_LINES,
        paragraphs(ENGLISH_LINES): ENGLISH_LINES,
        f"<body dir=rtl>{columns}": right + left,
    }
    decoder = Decoder()
    try:
        for html, lines in pages.items():
            data = printed(chromium, html)
            assert decoder.pdf_text(html, lambda data=data: data).text.splitlines() == lines
    finally:
        decoder.close()


def test_a_hyphen_at_a_lines_end_stays_unless_it_divides_a_word(agent, read):
    lines = read(pdf("Pay INV-\n2041 now\nUse --dry-\nrun first\nA long docu-\nment\nwell-known and well-\nknown"))
    assert lines == ["Pay INV-2041 now", "Use --dry-run first", "A long document", "well-known and well-known"]
    assert agent.ok("grep_files", query="INV-2041")["count"] == 1


def test_a_form_gives_its_filled_fields(read):
    def field(entries):
        return f"<</Type/Annot/Subtype/Widget/Rect[50 50 200 70]{entries}>>"

    fields = [
        field("/FT/Tx/T(name)/TU(Full name)/V(Dana Levi)"),
        field("/FT/Tx/T(city)/V<FEFF05D705D905E405D4>"),
        field("/FT/Tx/T(empty)"),
        field("/FT/Tx/T(pin)/Ff 8192/V(1234)"),
        field("/FT/Btn/T(agrees)/V/Yes/AS/Yes/AP<</N<</Yes 3 0 R>>>>"),
        field("/FT/Btn/T(declines)/V/Off/AS/Off"),
    ]
    assert read(pdf("Application", fields=fields)) == [
        "Application",
        "Full name: Dana Levi",
        "city: חיפה",
        "agrees: Yes",
    ]


def test_a_query_on_a_scan_warns_as_a_plain_read_does(agent, cli):
    cli.json("put", "scan.pdf", input=pdf("", ""))
    warning = agent.ok("get_file", file_name="scan.pdf")["warning"]
    assert agent.ok("get_file", file_name="scan.pdf", query="rent")["warning"] == warning


@pytest.mark.parametrize("command", ["grep", "search"])
def test_a_text_that_an_earlier_release_indexed_is_extracted_again(cli, monkeypatch, command):
    cli.json("put", "a.pdf", input=pdf("walrus"))
    with monkeypatch.context() as earlier:
        earlier.setattr(documents, "PDF_TEXT_VERSION", 1)
        earlier.setattr(Decoder, "pdf_text", lambda *_: Content("surlaw\n"))
        assert "a.pdf" in str(cli.json(command, "surlaw"))
    assert "a.pdf" in str(cli.json(command, "walrus"))
