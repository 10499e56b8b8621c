"""Tools that read the same text by different ways give the same answer."""

import pytest

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def everywhere(agent, mirrors):
    """Puts a text in a file, a note and a repository. The result asks every tool that searches for its hits' lines."""

    def everywhere(text):
        agent.save("a.md", text)
        note = agent.ok("create_note", file_name="a.md", content=text)["note"]
        mirrors.add({"a.md": text})

        def lines_with(query):
            found = [
                agent.ok("get_file", file_name="a.md", query=query)["results"],
                agent.ok("get_note", note_id=note["id"], query=query)["results"],
                agent.ok("get_repo_file", repo="r", path="a.md", query=query)["results"],
                agent.ok("search_repo", repo="r", query=query)["results"],
                agent.ok("search_code", query=query)["results"][0]["matches"],
            ]
            return {tuple(hit["line"] for hit in hits) for hits in found}

        return note["id"], lines_with

    return everywhere


def test_every_search_finds_a_part_of_a_word_in_any_script(everywhere):
    _, lines_with = everywhere("see TCK-42.\nhello()\ngetUserName\nוהקובץ\n今天天气很好")
    for line, query in enumerate(("TCK-42", "hello(", "getUser", "קובץ", "天气"), 1):
        assert lines_with(query) == {(line,)}, query


def test_only_lf_ends_a_line_in_every_tool(agent, everywhere):
    note_id, lines_with = everywhere("a\x0cb\nc\u2028dd\ne")
    assert lines_with("dd") == {(2,)}
    assert agent.ok("get_note", note_id=note_id, lines=[2, 2])["note"]["content"] == "c\u2028dd"
    assert agent.ok("get_repo_file", repo="r", path="a.md", lines=[2, 2])["content"] == "c\u2028dd"
    assert agent.ok("list_repo_tree", repo="r", include_stats=True)["entries"][0]["lines"] == 3

    edited = agent.ok("edit_file", file_name="a.md", old_string="e", new_string="# E")
    assert (edited["changed_lines"], edited["file"]["lines_count"]) == ([[3, 3]], 3)
    assert "@@ -1,3 +1,3 @@" in agent.ok("diff_file", file_name="a.md")["diff"]
    assert agent.ok("get_file", file_name="a.md", section="E")["line_range"] == [3, 3]
    guard = edited["file"]["content_sha256"]
    agent.ok("replace_part", file_name="a.md", lines=[2, 2], content="x", expected_content_sha256=guard)
    assert agent.text("a.md") == "a\x0cb\nx\n# E"
