import base64
import hashlib
from contextlib import closing
from io import BytesIO

import httpx2
import pytest
from PIL import ExifTags, Image

from codekeeper import limits
from codekeeper.media import Decoder
from codekeeper.refusal import Refusal
from tests.agents import rejoin
from tests.attachments import encoded, locked_pdf, noise, pdf, picture, png_claiming
from tests.commands import CommandLine, plant, tree

sqlite_only = pytest.mark.database("sqlite")
REPORT = pdf("Quarterly report\nRevenue grew", "", "The walrus budget\nwas approved")


@pytest.fixture
def put(cli):
    return lambda name, data, *options: cli.json("put", name, *options, input=data)["file"]


def shown(agent):
    (block,) = agent.images
    image = Image.open(BytesIO(base64.b64decode(block.data)))
    assert block.mime_type == Image.MIME[image.format]
    return image


def test_an_attachment_has_versions_a_hash_and_a_way_back_from_the_trash(agent, cli, put):
    red, blue = picture("red"), picture("blue", kind="JPEG")
    assert put("a.png", red)["content_sha256"] == hashlib.sha256(red).hexdigest()
    assert put("a.png", red)["version"] == 1
    assert put("a.png", blue)["media_type"] == "image/jpeg"
    assert "media_type" not in put("a.png", b"now text\n")
    assert f"-Attachment: image/jpeg, {len(blue)} bytes" in agent.ok("diff_file", file_name="a.png")["diff"]
    agent.ok("delete_file", file_name="a.png")
    assert agent.ok("restore_file", file_name="a.png", version=1)["file"]["media_type"] == "image/png"
    versions = [cli.ok("cat", "a.png", "--version", number) for number in (1, 2, 3, 4)]
    assert versions == [red, blue, b"now text\n", red]
    assert cli.run("put", "a.png", "--merge", "--expect", hashlib.sha256(blue).hexdigest(), input=blue).exit_code == 1
    cli.ok("check")


def test_a_folder_with_attachments_survives_import_backup_and_export(cli, settings, tmp_path):
    files = {"תמונות/א.png": picture(), "a.pdf": REPORT, "program": b"\x7fELF\0\xff", "a.md": b"\xef\xbb\xbfa\r\n"}
    folder = plant(tmp_path / "in", files)
    assert b"add --attachments" in cli.ok("import", folder)
    assert cli.names() == ["a.md"]
    assert cli.json("import", folder, "--attachments")["added"] == 3
    plant(folder, changed := {"תמונות/א.png": picture("blue")})
    counts = cli.json("import", folder, "--attachments")
    assert (counts["updated"], counts["unchanged"]) == (1, 3)
    cli.ok("backup", "create", tmp_path / "backup")
    other = CommandLine(type(settings)(home=tmp_path / "other"))
    other.ok("backup", "restore", tmp_path / "backup")
    other.ok("export", tmp_path / "out")
    assert tree(tmp_path / "out") == files | changed


@sqlite_only
def test_an_attachment_is_taken_up_to_its_limit_and_no_further(cli, put, tmp_path):
    assert put("most.bin", b"\xff\0".ljust(limits.ATTACHMENT_BYTES))["file_size"] == limits.ATTACHMENT_BYTES
    folder = plant(tmp_path / "in", {"over.bin": b"\xff\0".ljust(limits.ATTACHMENT_BYTES + 1)})
    assert "25 MiB" in cli.refused("put", "over.bin", folder / "over.bin")
    assert cli.json("import", folder, "--attachments")["listed"][0]["reason"] == "larger than 25 MiB"


def test_an_upload_is_saved_as_an_attachment_and_downloaded_whole(agent, url, token):
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token()}"}, trust_env=False) as http:

        def uploaded(data):
            return http.put("/api/agent/upload", content=data).raise_for_status().json()["upload_id"]

        file = agent.ok("save_file", file_name="a.png", upload_id=uploaded(picture()))["file"]
        guard = {"expected_content_sha256": file["content_sha256"]}
        agent.ok("save_file", file_name="a.png", upload_id=uploaded(picture("blue")), **guard)
        assert agent.call("save_file", file_name="a.png", upload_id=uploaded(picture()), **guard)["error"] == "conflict"
        assert (
            agent.ok("save_file", file_name="a.pdf", upload_id=uploaded(REPORT))["file"]["media_type"]
            == "application/pdf"
        )
        agent.ok("save_file", file_name="nul.txt", upload_id=uploaded(b"a\0b"))
        assert agent.call("append_file", file_name="nul.txt", upload_id=uploaded(picture()))["error"] == "not_text"
        assert agent.text("nul.txt") == "a\0b"
        got = http.get("/api/agent/download", params={"file_name": "a.png"})
    assert (got.content, got.headers["content-type"]) == (picture("blue"), "image/png")


@sqlite_only
@pytest.mark.database("sqlite")
@pytest.mark.parametrize("versions", [(b"text", picture()), (picture(), b"text")], ids=["now", "then"])
def test_a_conflict_shows_no_changes_where_either_side_is_an_attachment(agent, cli, versions):
    guard = {"expected_content_sha256": hashlib.sha256(versions[0]).hexdigest()}
    for data in versions:
        cli.ok("put", "a", input=data)
    answer = agent.call("delete_file", file_name="a", **guard)
    assert (answer["error"], answer["base_version"], "changes" in answer) == ("conflict", 1, False)


def test_every_edit_of_an_attachment_is_refused(agent, put):
    guard = {"expected_content_sha256": put("a.pdf", REPORT)["content_sha256"]}
    pair = {"old_string": "Revenue", "new_string": "Loss"}
    edits = {
        "edit_file": pair,
        "multi_edit_file": {"edits": [pair]},
        "append_file": {"content": "more"},
        "replace_part": {"lines": [1, 1], "content": "", **guard},
        "set_value": {"key": "a", "value": "1"},
        "save_file": {"code": "Its text", **guard},
    }
    answers = [agent.call(tool, file_name="a.pdf", **more) for tool, more in edits.items()]
    answers.append(agent.call("edit_files", files=[{"file_name": "a.pdf", "code": "Its text", **guard}]))
    assert {answer["error"] for answer in answers} == {"not_text"}
    agent.save("a.md", "Revenue")
    assert agent.ok("replace_in_files", **pair)["counts"] == {"a.md": 1}


@sqlite_only
def test_a_picture_that_fits_comes_as_it_is_and_any_other_is_scaled_to_the_budget(agent, small, connect, put):
    put("small.png", picture())
    answer = agent.ok("get_file", file_name="small.png")
    assert (answer["found"], answer["status"], answer["file"]["media_type"]) == (True, "attachment", "image/png")
    assert base64.b64decode(agent.images[0].data) == picture()
    put("noise.png", noise((1_000, 500)), "--description", "ש" * 500)
    for reader in (agent, small, connect(answers="brief", max_bytes=20_000)):
        answer = reader.ok("get_file", file_name="noise.png")
        assert (answer["width"], answer["height"], answer["file"]["media_type"]) == (1_000, 500, "image/png")
        assert answer["scaled_to"] == list(shown(reader).size)
        assert reader.last_bytes > reader.budget * 0.85
    put("wide.png", picture(size=(4_000, 10)))
    assert agent.ok("get_file", file_name="wide.png")["scaled_to"] == [limits.PICTURE_SIDE, 4]
    assert agent.call("get_file", file_name="wide.png", lines=[1, 2])["error"] == "not_text"
    (item,) = agent.ok("read_batch", items=[{"kind": "saved", "file_name": "small.png"}])["items"]
    assert "shows the picture" in item["result"]["hint"]


@sqlite_only
def test_a_picture_is_shown_as_a_person_sees_it_whatever_its_format(agent, put):
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    grey = (128, 128, 128)
    pictures = {kind: picture(grey, (30, 40), kind) for kind in ("BMP", "TIFF", "WEBP", "GIF", "AVIF")}
    pictures["turned"] = picture(grey, (40, 30), "JPEG", exif=sideways)
    pictures["deep"] = encoded(Image.new("I;16", (30, 40), 128 * 257), "TIFF")
    pictures["print"] = encoded(Image.new("RGB", (30, 40), grey).convert("CMYK"), "TIFF")
    for name, data in pictures.items():
        put(name, data)
        answer, image = agent.ok("get_file", file_name=name), shown(agent)
        assert (answer["width"], answer["height"]) == image.size == (30, 40), name
        assert image.format in ("PNG", "JPEG", "GIF", "WEBP"), name
        assert image.convert("RGB").getpixel((5, 5)) == pytest.approx(grey, abs=3), name


@sqlite_only
def test_a_pdf_is_read_by_lines_query_and_page(small, put):
    put("report", REPORT.replace(b"%%EOF", b"%\xff\n%%EOF"))
    answer = small.ok("get_file", file_name="report")
    assert (answer["status"], answer["page_count"], answer["file"]["lines_count"]) == ("attachment", 3, 8)
    text = "Quarterly report\nRevenue grew\n\f\n\n\f\nThe walrus budget\nwas approved\n"
    assert rejoin(small.follow(small.send(answer["next"]))) == text
    assert small.ok("get_file", file_name="report", query="WALRUS")["results"][0]["line"] == 6
    toc = small.ok("get_file", file_name="report", toc=True)["toc"]
    assert [(row["title"], row["line_range"]) for row in toc] == [
        ("Page 1", [1, 3]),
        ("Page 2", [4, 5]),
        ("Page 3", [6, 7]),
    ]
    assert small.ok("get_file", file_name="report", section="page 3")["content"] == "The walrus budget\nwas approved\n"
    put("scan.pdf", pdf("", ""))
    assert "no text" in small.ok("get_file", file_name="scan.pdf")["warning"]


def test_every_search_finds_a_pdfs_text_and_no_attachments_bytes(agent, put):
    put("a.pdf", REPORT)
    put("walrus.png", picture() + b"Helvetica")
    put("locked.pdf", locked_pdf())
    assert agent.ok("grep_files", query="walrus")["results"] == [
        {"file_name": "a.pdf", "line": 6, "snippet": "The walrus budget"}
    ]
    assert agent.ok("grep_files", query="Helvetica")["total"] == 0
    assert [row["file_name"] for row in agent.ok("search_code", query="walrus")["results"]] == ["walrus.png", "a.pdf"]
    best = agent.ok("search", query="was the budget approved?")["results"][0]
    assert (best["file_name"], best["section"], best["line_range"]) == ("a.pdf", "Page 3", [6, 7])
    assert agent.ok("find_symbol", name="walrus")["definitions"] == []


@sqlite_only
def test_what_cannot_be_decoded_is_stored_and_says_why(agent, cli, put):
    broken = {
        "cut.png": (noise((100, 100))[:5_000], "damaged"),
        "bomb.png": (png_claiming(50_000, 50_000), "too_many_pixels"),
        "large.png": (png_claiming(12_000, 12_000), "too_many_pixels"),
        "cut.pdf": (REPORT[:40], "damaged"),
        "locked.pdf": (locked_pdf(), "encrypted"),
        "long.pdf": (pdf(*["a"] * (limits.PDF_PAGES + 1)), "too_many_pages"),
    }
    for name, (data, reason) in broken.items():
        put(name, data)
        answer = agent.ok("get_file", file_name=name)
        assert (answer["status"], answer["reason"], agent.images) == ("attachment", reason, []), name
        assert cli.ok("cat", name) == data
    assert agent.call("get_file", file_name="locked.pdf", query="secret")["error"] == "unreadable"
    put("sound.png", picture())
    agent.ok("get_file", file_name="sound.png")
    assert shown(agent).size == (40, 30)


def test_a_slow_attachment_is_stopped_at_the_deadline_and_not_tried_again():
    slow, reads = picture(size=(6_000, 6_000), compress_level=1), []
    with closing(Decoder(deadline_seconds=0.02)) as decoder:
        for budget in (8_000, 9_000):
            with pytest.raises(Refusal, match="takes too long"):
                decoder.picture("hash", lambda: reads.append(1) or slow, budget)
    assert reads == [1]
