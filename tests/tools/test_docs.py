import pytest

from codekeeper.answers.request import Request
from tests import worst
from tests.mirrors import FOLDER, NAME, PATH, REF

pytestmark = pytest.mark.database("sqlite")

GUIDE = "# Guide\nIntro\n## Install\nRun it\n"
FILES = {"docs/guide.md": GUIDE, "docs/api/index.rst": "API\n===\n", "docs/conf.py": "", "src/plan.md": "# Plan\n"}


@pytest.fixture
def reader(connect):
    return connect("dana", max_bytes=8_000)


@pytest.mark.database("sqlite", "postgresql")
def test_any_user_reads_a_published_page_by_any_of_its_names(mirrors, reader):
    assert reader.call("docs_get_section", path="guide")["error"] == "repo_not_allowed"
    commit = mirrors.add(FILES, docs_folder="docs/")
    for path in ("guide", "guide.md", "docs/guide", "/docs/guide.md"):
        toc = reader.ok("docs_get_section", path=path)
        assert (toc["repo"], toc["path"], toc["ref"], toc["resolved_commit"]) == ("r", "docs/guide.md", "main", commit)
        assert [row["title"] for row in toc["toc"]] == ["Guide", "Install"]
    assert reader.ok("docs_get_section", path="api", section="api")["path"] == "docs/api/index.rst"
    assert reader.ok("docs_get_section", path="guide", section="Guide")["content"] == GUIDE
    alone = reader.ok("docs_get_section", path="guide", section="Guide", include_subsections=False)
    assert alone["content"] == "# Guide\nIntro\n"


def test_a_page_with_bytes_that_are_not_utf8_says_so(mirrors, reader):
    mirrors.add({"docs/old.md": b"# Caf\xe9\n"} | FILES, docs_folder="docs")
    assert [reader.ok("docs_get_section", path=path).get("lossy") for path in ("old", "guide")] == [True, None]


def test_nothing_else_in_the_repository_shows(mirrors, reader):
    mirrors.add(FILES, docs_folder="docs")
    mirrors.add(FILES, "private")
    for arguments, code in [
        ({"path": "src/plan.md"}, "path_outside_root"),
        ({"path": "src/absent.md"}, "path_outside_root"),
        ({"path": "docs/../src/plan.md"}, "path_outside_root"),
        ({"path": "conf.py"}, "suffix_not_allowed"),
        ({"path": "secrets.md"}, "path_denied"),
        ({"path": "/"}, "missing_path"),
        ({"path": "guide", "repo": "private"}, "repo_not_allowed"),
    ]:
        assert reader.call("docs_get_section", **arguments)["error"] == code
    for path in ("plan", "conf", "api/guid"):
        answer = reader.call("docs_get_section", path=path)
        assert answer["suggestions"] == (["docs/guide.md"] if path == "api/guid" else [])
        assert set() < set(answer["suggestions"] or answer["pages"]) <= {"docs/guide.md", "docs/api/index.rst"}


def test_other_branches_need_a_share(mirrors, reader):
    mirrors.add(FILES, docs_folder="docs")
    draft = mirrors.push({"docs/guide.md": "# Draft\n"}, branch="draft")
    refusals = [reader.call("docs_get_section", path="guide", ref=ref) for ref in ("draft", "drafty", draft)]
    assert refusals == [refusals[0] | {"error": "invalid_ref"}] * 3
    forged = Request("codekeeper_docs_get_section", {"path": "guide"}, 8_000).next(draft)
    assert reader.send(forged)["error"] == "invalid_ref"
    mirrors.admin.share("r", ["dana"])
    assert reader.ok("docs_get_section", path="guide", ref="draft")["toc"][0]["title"] == "Draft"


def test_a_large_page_points_to_this_tool(mirrors, small):
    mirrors.add({"docs/big.md": "x" * 9_000, "big.md": "x" * 9_000}, docs_folder="docs")
    assert small.call("get_repo_file", repo="r", path="docs/big.md")["read_with"] == "codekeeper_docs_get_section"
    assert "read_with" not in small.call("get_repo_file", repo="r", path="big.md")


def test_docs_get_section_fits_in_the_worst_case(mirrors, reader):
    huge = f"# {worst.QUERY * 2}\n"
    last = f"# Last\n{worst.QUERY * 3}"
    mirrors.add_the_worst({PATH: huge + "# Same\n" * 50 + last}, docs_folder=FOLDER)
    page = {"repo": NAME, "ref": REF, "path": PATH}
    toc = reader.rows("toc", "docs_get_section", **page)
    assert len(toc) == 52
    pieces = reader.follow(reader.send(toc[0]["next"]))
    assert "".join(piece["content"] for piece in pieces) == huge.rstrip("\n")
    for section, code in [("Same", "ambiguous_section"), (worst.QUERY, "section_not_found")]:
        refusal = reader.call("docs_get_section", **page, section=section)
        assert (refusal["error"], reader.send(refusal["next"])["section_count"]) == (code, 52)
    pieces = reader.follow(reader.ok("docs_get_section", **page, section="Last"))
    assert "".join(piece["content"] for piece in pieces) == last


def test_a_whole_page_comes_in_pieces(mirrors, reader):
    page = GUIDE + "שורה\n" * 3_000
    mirrors.add({"docs/guide.md": page}, docs_folder="docs/")
    answers = reader.follow(reader.ok("docs_get_section", path="guide", whole_document=True))
    assert len(answers) > 1
    assert "".join(answer["content"] for answer in answers) == page
