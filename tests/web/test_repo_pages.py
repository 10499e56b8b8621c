import pytest

from codekeeper.web.framework import progress

pytestmark = pytest.mark.database("sqlite")


def test_folders_files_commits_and_matches_are_shown_at_the_chosen_ref(mirrors, visitor):
    mirrors.add(
        {"README.md": "# Shop\n[code](src/מחיר.txt)", "src/מחיר.txt": "old price\n", "a.bin": b"\0"}, "acme/shop"
    )
    commit = mirrors.push({"src/מחיר.txt": "new price\n"}, "Raise it", name="acme/shop", branch="next")
    person, repo = visitor(), "/repos/acme~shop"
    assert "src 1 file" in person.text(repo)
    assert f'href="{repo}?path=src/%D7%9E%D7%97%D7%99%D7%A8.txt" rel=' in person.get(repo).text
    assert "old price" in person.text(repo, path="src/מחיר.txt")
    assert "new price" in person.text(repo, path="src/מחיר.txt", ref="next")
    assert "This file is binary" in person.text(repo, path="a.bin")
    assert ["Raise it" in person.text(f"{repo}/commits", ref=ref) for ref in ("", "next")] == [False, True]
    assert "<mark>new</mark> price" in person.get(f"{repo}/commits/{commit}").text
    assert "new <mark>price</mark>" in person.get(f"{repo}/search", q="PRICE", ref="next").text
    assert person.get(f"{repo}/search", q="((", regex="on").status_code == 400
    assert person.get(repo, ref="missing").status_code == 404


def test_a_secret_path_is_on_no_page(mirrors, visitor):
    first = mirrors.add({"open.txt": "needle", ".env": "needle hunter2", "keys/site.pem": "needle hunter2"})
    second = mirrors.push({"open.txt": "needle 2", ".env": "needle hunter3"})
    person = visitor()
    for page in ("", "/search?q=needle", f"/commits/{first}", f"/commits/{second}", f"/commits/{second}?path=.env"):
        text = person.text(f"/repos/r{page}")
        assert [word for word in ("open.txt", "hunter", ".env", "site.pem") if word in text] == ["open.txt"], page
    assert [person.get(page, path=".env").status_code for page in ("/repos/r", "/repos/r/commits")] == [403, 403]
    assert person.post("/repos/r?path=.env", text="a note").status_code == 403


def test_a_repository_and_the_notes_on_it_are_missing_unless_it_is_shared(mirrors, visitor):
    mirrors.add({"a.txt": "text"}, "project")
    admin, dana, file = visitor(), visitor("dana"), "/repos/project?path=a.txt"
    assert (dana.get(file).status_code, "project" in dana.text("/repos")) == (404, False)
    admin.post("/admin/repos/project/share", user="dana")
    note = dana.submit(file, text="her own").headers["location"].partition("#note-")[2]
    assert ("her own" in dana.text(file), "her own" in admin.text(file)) == (True, False)
    admin.post("/admin/repos/project/share", user="dana", stop="1")
    assert [dana.get(page).status_code for page in (file, f"/notes/{note}")] == [404, 404]
    assert "her own" not in dana.text("/boards/search", q="own")
    assert "a.txt" not in dana.text("/")


def test_an_admin_adds_syncs_changes_and_removes_a_repository(mirrors, visitor, tmp_path):
    origin, admin, path = mirrors.origin(), visitor(), "/admin/repos/r"
    origin.commit({"a.txt": "one"})
    assert "Nothing was added" in admin.submit("/admin/repos", name="r", url=str(tmp_path / "nothing")).text
    admin.submit("/admin/repos", name="r", url=origin.url)
    origin.commit({"b.vault": "two"})
    admin.submit(path, f"{path}/sync")
    assert "b.vault" in admin.text("/repos/r")
    admin.post(f"{path}/change", hide="*.vault")
    assert "b.vault" not in admin.text("/repos/r")
    admin.submit(path, f"{path}/remove")
    assert admin.get("/repos/r").status_code == 404


def test_a_slow_clone_shows_its_progress_and_then_its_end(mirrors, visitor, monkeypatch):
    monkeypatch.setattr(progress, "BEAT_SECONDS", 0.001)
    mirrors.origin().commit({"a.txt": "one"})
    page = visitor().submit("/admin/repos", name="r", url=mirrors.origin().url).text
    assert page.index("<progress") < page.index("Added the repository.") < page.index("</html>")


def test_blame_and_a_comparison_of_two_refs_are_shown(mirrors, visitor):
    mirrors.add({"a.txt": "one\ntwo\n"})
    mirrors.push({"a.txt": "one\ndeux\n", ".env": "hunter2"}, "Translate", branch="topic", author="Omer")
    mirrors.push({"later.txt": "x\n"}, "Go on")
    person = visitor()
    blamed = person.text("/repos/r/blame", path="a.txt", ref="topic")
    assert blamed.index("Dana") < blamed.index("one ") < blamed.index("Translate Omer") < blamed.index("deux")
    assert person.get("/repos/r/blame", path=".env", ref="topic").status_code == 403
    compared = person.text("/repos/r/compare", base="main", ref="topic")
    assert ["1 commit · 1 file changed" in compared, "deux" in compared, "hunter2" in compared] == [True, True, False]
    assert "later.txt deleted" in person.text("/repos/r/compare", base="main", ref="topic", direct="on")


def test_the_admins_page_names_hidden_files_and_allows_one(mirrors, visitor):
    mirrors.add({"auth/credentials.py": "def login(): ..."})
    person = visitor()
    page = person.text("/admin/repos/r")
    assert ("credentials* · 1 file" in page, "auth/credentials.py" in page) == (True, True)
    person.post("/admin/repos/r/change", allow="auth/credentials.py")
    assert "def login" in person.text("/repos/r", path="auth/credentials.py")
    person.post("/admin/repos/r/change", disallow="auth/credentials.py")
    assert person.get("/repos/r", path="auth/credentials.py").status_code == 403
