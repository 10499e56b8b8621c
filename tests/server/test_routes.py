import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import unquote

import httpx2
import pytest

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.store.admin.schema import TABLES

on_sqlite = pytest.mark.database("sqlite")

TEXT = "\ufeffשלום \0\r\n<script>alert(1)</script> "


@pytest.fixture
def http(url, token):
    headers = {"Authorization": f"Bearer {token()}"}
    with httpx2.Client(base_url=f"{url}/api/agent", headers=headers, trust_env=False, verify=False) as client:
        yield client


def instruct(cli, text):
    cli.ok("instructions", "set", "-", input=text.encode())


def upload(http, text=TEXT):
    return http.put("/upload", content=text.encode()).raise_for_status().json()["upload_id"]


def refusal(response):
    return response.status_code, response.json()["error"]


def test_the_primer_holds_the_instructions_and_only_this_users_latest_files(http, cli, agent, connect):
    assert "No files are saved yet" in http.get("/primer").text
    instruct(cli, "ענה בעברית.\r\nBe brief.\0\r\n")
    agent.save("old.md", "x", description="two\nlines")
    agent.save("חדש.md", "x")
    connect("dana").save("hers.md", "x")
    primer = http.get("/primer")
    assert primer.headers["content-type"] == "text/plain; charset=utf-8"
    assert "\nענה בעברית.\nBe brief.\0\n" in primer.text
    new, old = [line for line in primer.text.splitlines() if line.startswith("- ")]
    assert new.startswith("- חדש.md (version 1, 1 bytes")
    assert old.endswith("UTC): two lines")


@on_sqlite
def test_the_primer_fits_with_the_longest_instructions_and_names(http, cli, agent):
    longest = "😀" * (limits.INSTRUCTIONS_BYTES // 4)
    instruct(cli, longest)
    assert "instructions_too_long" in cli.refused("instructions", "set", "-", input=f"{longest}x".encode())
    for number in range(10):
        agent.save("/".join(["😀" * 63] * 4) + str(number), "x", description="😀" * 500)
    primer = http.get("/primer")
    assert limits.PRIMER_BYTES - 2_000 < len(primer.content) <= limits.PRIMER_BYTES
    assert longest in primer.text


@on_sqlite
def test_a_download_is_the_exact_text_and_never_a_page(http, agent):
    name = "עמוד\"; x='%0d\u2028.html"
    first = agent.save(f"site/{name}", TEXT)
    agent.ok("append_file", file_name=f"site/{name}", content="more")
    assert http.get("/download", params={"file_name": f"site/{name}"}).headers["x-file-version"] == "2"
    assert http.get("/download", params={"file_id": first["id"], "version": 2}).text.endswith("more")
    for wanted in ({"file_name": f"site/{name}", "version": 1}, {"file_id": first["id"]}):
        response = http.get("/download", params=wanted)
        assert response.content == TEXT.encode()
        assert response.headers["x-content-sha256"] == hashlib.sha256(TEXT.encode()).hexdigest()
    assert response.headers["content-type"] == "text/plain; charset=utf-8"
    assert response.headers["x-content-type-options"] == "nosniff"
    kind, plain, encoded = response.headers["content-disposition"].split("; ")
    assert (kind, plain) == ("attachment", 'filename="_______x___0d_.html"')
    assert unquote(encoded.removeprefix("filename*=UTF-8''")) == name


@on_sqlite
def test_a_download_of_what_is_not_there_says_why(http, agent, connect):
    agent.save("a.md", "x")
    trashed, hers = agent.save("b.md", "x"), connect("dana").save("hers.md", "x")
    agent.ok("delete_file", file_name="b.md")
    for query, expected in {
        "file_name=hers.md": (404, "not_found"),
        f"file_id={hers['id']}": (404, "not_found"),
        f"file_id={trashed['id']}": (404, "not_found"),
        "file_name=a.md&version=9999999999": (404, "version_not_found"),
        "file_name=a.md&version=two": (400, "invalid_arguments"),
        "file_name=a.md&verison=1": (400, "invalid_arguments"),
        "file_name=a%00": (400, "invalid_file_name"),
        "": (400, "missing_file_name"),
    }.items():
        assert refusal(http.get(f"/download?{query}")) == expected


def test_an_upload_is_used_up_by_a_write_that_commits_and_by_nothing_else(http, agent, connect):
    agent.save("taken.md", "x")
    sent = http.put("/upload", content=TEXT.encode())
    upload_id = sent.json()["upload_id"]
    assert (sent.status_code, sent.json()["bytes"], sent.json()["expires_in_seconds"]) == (201, len(TEXT.encode()), 600)
    save = {"file_name": "a.md", "upload_id": upload_id, "request_id": "r" * 16}
    assert connect("dana").call("save_file", **save)["error"] == "upload_not_found"
    assert "שלום" in agent.ok("save_file", **save, dry_run=True)["diff"]
    assert agent.call("save_file", **save | {"file_name": "taken.md"})["error"] == "file_exists"
    assert agent.call("save_file", **save, code="x")["error"] == "code_and_upload_id"

    assert agent.ok("save_file", **save)["file"]["content_sha256"] == sent.json()["content_sha256"]
    assert agent.text("a.md") == TEXT
    assert agent.ok("save_file", **save)["replayed"]
    for used in (upload_id, "\0"):
        assert agent.call("append_file", file_name="a.md", upload_id=used)["error"] == "upload_not_found"


def test_of_two_appends_with_one_upload_only_one_is_made(http, connect):
    agents = [connect(), connect()]
    agents[0].save("log.md", "start\n")
    upload_id = upload(http, "once")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda agent: agent.call("append_file", file_name="log.md", upload_id=upload_id), agents)
    assert sorted(answer["ok"] for answer in answers) == [False, True]
    assert agents[0].text("log.md") == "start\nonce"


def test_a_user_holds_five_uploads_and_an_expired_one_is_gone(http, agent, runtime):
    first, *_ = (upload(http) for _ in range(5))
    assert refusal(http.put("/upload", content=b"x")) == (409, "too_many_uploads")
    with runtime.store.transaction() as connection:
        expired = TABLES["uploads"].update().values(expires_at=now() - timedelta(seconds=1))
        connection.execute(expired.where(TABLES["uploads"].c.id == first))
    assert agent.call("save_file", file_name="a.md", upload_id=first)["error"] == "upload_not_found"
    assert http.put("/upload", content=b"x").status_code == 201


@on_sqlite
def test_an_upload_that_could_not_be_saved_is_refused(http, token):
    latin = http.put("/upload", content=b"caf\xe9")
    assert refusal(latin) == (400, "invalid_utf8")
    assert "0xe9 at offset 3" in latin.json()["hint"]
    assert refusal(http.put("/upload")) == (400, "empty_content")
    assert refusal(http.put("/upload", content=b"x" * (limits.FILE_BYTES + 1))) == (413, "body_too_large")
    reader = {"Authorization": f"Bearer {token(can_write=False)}"}
    assert refusal(http.put("/upload", content=b"x", headers=reader)) == (403, "insufficient_scope")
    assert refusal(http.get("/primer", headers={"Authorization": "Bearer ckmcp_x"})) == (401, "invalid_token")
