import codecs

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.database("sqlite")


@pytest.mark.slow
def test_a_folder_is_opened_moved_deleted_and_restored(page, agent, console_errors):
    for name in ("מסמכים/a.md", "מסמכים/old/b.md", "taken/b.md"):
        agent.save(name, "text")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/files")
    page.get_by_role("link", name="Folders").click()
    page.get_by_role("link", name="מסמכים").click()
    page.get_by_text("Move", exact=True).click()
    page.get_by_label("New path").fill("taken")
    page.get_by_role("button", name="Move folder").click()
    expect(page.get_by_role("alert")).to_contain_text("taken/b.md")
    expect(page.get_by_label("New path")).to_have_value("taken")
    console_errors.clear()
    page.get_by_label("New path").fill("מסמכים/new")
    page.get_by_role("button", name="Move folder").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("Files moved to the trash: 1.")
    page.get_by_role("button", name="Undo last deletion").click()
    page.get_by_role("link", name="new", exact=True).click()
    page.get_by_role("link", name="b.md").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("new/b.md")


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("שלום\r\n".encode("utf-8-sig"), "utf-8"),
        (codecs.BOM_UTF16_BE + "שלום\r\n".encode("utf-16-be"), "utf-8"),
        ("שלום\r\n".encode("cp1255"), "windows-1255"),
    ],
)
def test_a_download_has_the_bytes_that_were_uploaded(visitor, agent, data, encoding):
    person = visitor()
    person.post("/files/upload", files={"files": ("a.txt", data)}, encoding=encoding)
    file = agent.ok("get_file", file_name="a.txt")["file"]
    assert file["code"].endswith("שלום\r\n")
    assert person.get(f"/files/{file['id'][:16]}/download").content == data
