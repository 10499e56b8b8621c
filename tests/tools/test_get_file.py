import hashlib
import re

import pytest
from inline_snapshot import snapshot

from tests import worst
from tests.agents import rejoin

on_sqlite = pytest.mark.database("sqlite")

GUIDE = "# Guide\nintro\n## K1. Locks\none\n### Detail\ntwo\n## K10. Queues\nthree\n# Appendix\nend\n"


def without_file(answer):
    return {key: value for key, value in answer.items() if key != "file"}


def test_a_whole_read_has_the_text_and_its_metadata(agent):
    agent.save("app.py", "print('שלום')\n", description="Greets", tags=["demo"])
    answer = agent.ok("get_file", file_name="app.py")
    file = answer.pop("file")
    assert answer == {"found": True}
    assert re.fullmatch("[0-9a-f]{24}", file.pop("id"))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00", file["created_at"])
    assert file.pop("created_at") == file.pop("updated_at")
    assert file.pop("content_sha256") == hashlib.sha256("print('שלום')\n".encode()).hexdigest()
    assert file == snapshot(
        {
            "file_name": "app.py",
            "language": "python",
            "programming_language": "python",
            "description": "Greets",
            "tags": ["demo"],
            "version": 1,
            "file_size": 18,
            "lines_count": 2,
            "description_age_versions": 0,
            "code": "print('שלום')\n",
        }
    )


def test_a_version_is_read_by_number_or_by_its_id(agent):
    first = agent.save("a.txt", "one")
    agent.ok("edit_file", file_name="a.txt", old_string="one", new_string="three")
    assert agent.ok("get_file", file_name="a.txt", version=1)["file"] == first | {"code": "one"}
    assert agent.ok("get_file", file_id=first["id"], file_name="other")["file"]["code"] == "one"
    assert agent.ok("get_file", file_id=first["id"], version=2)["file"]["code"] == "three"


def test_a_missing_file_comes_with_what_may_have_been_meant(agent):
    agent.save("docs/plan.md", "a")
    trashed = agent.save("old.md", "a")
    agent.ok("delete_file", file_name="old.md")
    assert agent.ok("get_file", file_name="plan.md") == {"found": False, "suggestions": ["docs/plan.md"]}
    assert agent.ok("get_file", file_name="old.md") == {"found": False, "in_trash": True}
    assert agent.ok("get_file", file_id=trashed["id"]) == {"found": False, "in_trash": True}
    assert agent.ok("get_file", file_name="zzzzzzzz") == agent.ok("get_file", file_id="\0") == {"found": False}
    assert agent.call("get_file")["error"] == "missing_file_name"


def test_a_name_is_the_same_in_either_unicode_form(agent):
    agent.save(" e\u0301.md ", "accent")
    assert agent.text("\u00e9.md") == "accent"
    assert not agent.ok("get_file", file_name="\u00c9.md")["found"]


@on_sqlite
def test_hebrew_is_counted_as_it_is_sent_so_a_long_text_arrives_whole(agent):
    text = "\n".join(["א" * 4_011] * 12 + ["א" * 4_014])
    agent.save("long.md", text)
    assert (len(text), agent.ok("get_file", file_name="long.md")["file"]["code"]) == (52_158, text)


@on_sqlite
def test_too_large_a_file_gets_a_small_refusal_whose_next_leads_through_it(agent):
    text = ("שלום עולם " * 10 + "\n") * 3_000
    agent.save("big.md", text, **worst.LABELS | {"language": "markdown"})
    refusal = agent.call("get_file", file_name="big.md")
    assert agent.last_bytes < 1_000
    assert (refusal["error"], refusal["max"]) == ("answer_too_large", 256_000)
    assert refusal["bytes"] > len(text.encode())
    assert all(mode in refusal["hint"] for mode in ("lines", "query", "toc", "section"))
    assert rejoin(agent.follow(refusal)) == text


@on_sqlite
def test_an_answer_of_exactly_the_budget_is_not_altered(agent):
    agent.save("a.txt", "x" * 9_000)
    for mode in ({}, {"lines": [1, 1]}):
        whole, needed = agent.ok("get_file", file_name="a.txt", **mode), agent.last_bytes
        assert agent.ok("get_file", file_name="a.txt", max_bytes=needed, **mode) == whole
        assert "next" in agent.call("get_file", file_name="a.txt", max_bytes=needed - 1, **mode)


def test_next_stays_on_its_version_through_an_edit_a_rename_and_a_deletion(small):
    text = "".join(f"line {n}\n" for n in range(4_000))
    small.save("a.txt", text)
    first = small.ok("get_file", file_name="a.txt", lines=[1, 9_999])
    small.ok("edit_file", file_name="a.txt", old_string="line 3000\n", new_string="")
    small.ok("rename_file", file_name="a.txt", new_name="b.txt")
    small.ok("delete_file", file_name="b.txt")
    assert rejoin(small.follow(first)) == text


def test_a_cursor_grants_nothing(small, connect):
    for name in ("a.txt", "b.txt"):
        small.save(name, "line\n" * 4_000)
    link = small.ok("get_file", file_name="a.txt", lines=[1, 4_000])["next"]
    assert connect("dana").send(link) == {"found": False}
    assert small.call("get_file", **link["arguments"] | {"file_name": "b.txt"})["error"] == "invalid_cursor"
    assert small.call("list_files", cursor=link["arguments"]["cursor"])["error"] == "invalid_cursor"


@on_sqlite
class TestLines:
    def test_a_range_is_inclusive_and_an_end_past_the_file_is_clipped(self, agent):
        agent.save("a.txt", "a\r\nb\nc\n")

        def read(*lines):
            answer = agent.call("get_file", file_name="a.txt", lines=lines)
            return (answer["file"]["code"], answer["file"]["range"], "next" in answer) if "file" in answer else answer

        assert read(1, 2) == ("a\r\nb", {"start": 1, "end": 2, "total_lines": 4, "truncated": False}, False)
        assert read(3, 9) == ("c\n", {"start": 3, "end": 4, "total_lines": 4, "truncated": True}, False)
        assert read(4, 4)[0] == ""
        assert (read(5, 5)["error"], read(5, 5)["total_lines"]) == ("range_out_of_bounds", 4)

    def test_a_cut_ends_on_a_line_and_says_which(self, small):
        small.save("a.txt", "".join(f'"{n}\\\n' for n in range(1, 5_000)))
        file = small.ok("get_file", file_name="a.txt", lines=[10, 4_000])["file"]
        assert file["code"].split("\n")[-1] == f'"{file["range"]["end"]}\\'
        assert (file["range"]["truncation_reason"], "partial_line" in file["range"]) == ("byte_budget", False)
        assert small.last_bytes > 7_900

    def test_only_lf_ends_a_line_in_every_mode(self, agent):
        assert agent.save("a.txt", "a\x0cb\nc\u2028d\ne")["lines_count"] == 3
        (hit,) = agent.ok("get_file", file_name="a.txt", query="d")["results"]
        assert agent.text("a.txt", lines=[hit["line"]] * 2) == "c\u2028d"

    def test_a_hit_in_a_huge_line_can_be_read_from_its_offset(self, small):
        small.save("a.json", "אב" * 250_000 + "needle!")
        (hit,) = small.ok("get_file", file_name="a.json", query="NEEDLE")["results"]
        assert "needle" in hit["snippet"]
        assert small.text("a.json", lines=[1, 1], offset=hit["offset"]) == hit["snippet"]
        first = small.ok("get_file", file_name="a.json", lines=[1, 1])
        assert first["file"]["range"]["partial_line"]
        assert rejoin(small.follow(first)) == "אב" * 250_000 + "needle!"
        assert small.call("get_file", file_name="a.json", lines=[1, 1], offset=10**6)["error"] == "offset_out_of_bounds"


@on_sqlite
class TestQuery:
    def test_hits_are_caseless_stripped_and_one_to_a_line(self, agent):
        agent.save("a.txt", "one\n  Straße strasse \ntwo\nSTRASSE")
        assert without_file(agent.ok("get_file", file_name="a.txt", query="strasse", context_lines=1)) == snapshot(
            {
                "found": True,
                "status": "query",
                "query": "strasse",
                "count": 2,
                "total": 2,
                "results": [
                    {"line": 2, "snippet": "Straße strasse", "context_before": ["one"], "context_after": ["two"]},
                    {"line": 4, "snippet": "STRASSE", "context_before": ["two"], "context_after": []},
                ],
                "truncated": False,
            }
        )

    def test_no_hit_is_a_success(self, agent):
        agent.save("a.txt", "one")
        assert without_file(agent.ok("get_file", file_name="a.txt", query="two")) == snapshot(
            {
                "found": True,
                "status": "query",
                "query": "two",
                "count": 0,
                "total": 0,
                "results": [],
                "truncated": False,
            }
        )

    def test_next_yields_every_hit_once_with_its_context_across_a_large_file(self, agent):
        lines = [f"{n} needle" if n % 97 == 0 else f"{n} {'hay ' * 10}".strip() for n in range(1, 20_001)]
        agent.save("a.txt", "\n".join(lines))
        answers = agent.follow(agent.ok("get_file", file_name="a.txt", query=r"\d n", regex=True, context_lines=10))
        assert {(answer["total"], answer.get("truncation_reason")) for answer in answers} == {
            (206, "max_results"),
            (206, None),
        }
        hits = [hit for answer in answers for hit in answer["results"]]
        assert [hit["line"] for hit in hits] == list(range(97, 20_001, 97))
        for hit in hits:
            assert [*hit["context_before"], hit["snippet"], *hit["context_after"]] == lines[
                hit["line"] - 11 : hit["line"] + 10
            ]

    def test_a_hit_too_big_to_go_alone_gives_up_its_context_and_points_to_it(self, small):
        lines = ["\x01" * 400] * 10 + ["needle"] + ["\x01" * 400] * 10
        small.save("a.txt", "\n".join(lines))
        (hit,) = small.ok("get_file", file_name="a.txt", query="needle", context_lines=10)["results"]
        assert (hit["snippet"], "context_before" in hit) == ("needle", False)
        assert rejoin(small.follow(small.send(hit["next"]))) == "\n".join(lines)

    def test_a_pattern_that_backtracks_elsewhere_is_answered(self, agent):
        agent.save("a.txt", "a" * 40 + "!")
        assert agent.ok("get_file", file_name="a.txt", query="(a+)+$", regex=True)["total"] == 0


@on_sqlite
class TestSections:
    def test_the_table_of_contents(self, agent):
        agent.save("guide.md", GUIDE)
        assert without_file(agent.ok("get_file", file_name="guide.md", toc=True)) == snapshot(
            {
                "found": True,
                "ok": True,
                "status": "toc",
                "mode": "toc",
                "toc": [
                    {"title": "Guide", "level": 1, "line_range": [1, 8], "breadcrumb": ["Guide"], "approx_bytes": 67},
                    {
                        "title": "K1. Locks",
                        "level": 2,
                        "line_range": [3, 6],
                        "breadcrumb": ["Guide", "K1. Locks"],
                        "approx_bytes": 32,
                    },
                    {
                        "title": "Detail",
                        "level": 3,
                        "line_range": [5, 6],
                        "breadcrumb": ["Guide", "K1. Locks", "Detail"],
                        "approx_bytes": 15,
                    },
                    {
                        "title": "K10. Queues",
                        "level": 2,
                        "line_range": [7, 8],
                        "breadcrumb": ["Guide", "K10. Queues"],
                        "approx_bytes": 21,
                    },
                    {
                        "title": "Appendix",
                        "level": 1,
                        "line_range": [9, 10],
                        "breadcrumb": ["Appendix"],
                        "approx_bytes": 15,
                    },
                ],
                "toc_truncated": False,
                "section_count": 5,
            }
        )

    def test_a_section_is_found_by_its_id_and_says_where_it_stands(self, agent):
        agent.save("guide.md", GUIDE)
        assert without_file(agent.ok("get_file", file_name="guide.md", section="k1")) == snapshot(
            {
                "found": True,
                "ok": True,
                "status": "section",
                "mode": "section",
                "section": "K1. Locks",
                "breadcrumb": ["Guide", "K1. Locks"],
                "level": 2,
                "line_range": [3, 6],
                "subsections": [{"title": "Detail", "level": 3, "line_range": [5, 6]}],
                "neighbors": {"prev": None, "next": {"title": "K10. Queues", "level": 2, "line_range": [7, 8]}},
                "offset": 0,
                "content": """\
## K1. Locks
one
### Detail
two
""",
                "truncated": False,
            }
        )

    @pytest.mark.parametrize(
        ("text", "titles"),
        [
            ("# A\n  ~~~\n# no\n  ~~~~\n# B", ["A", "B"]),
            ("\ufeff# Top\n", ["Top"]),
            ("\ufeff# Top\r\n", ["Top"]),
            ("---\n# c\nt: 1\n---\n# Body", ["Body"]),
        ],
    )
    def test_only_headings_are_headings(self, agent, text, titles):
        agent.save("a.md", text)
        assert [row["title"] for row in agent.rows("toc", "get_file", file_name="a.md", toc=True)] == titles

    def test_a_title_is_found_with_or_without_its_markup(self, agent):
        agent.save("a.md", "## **משימות**")
        (row,) = agent.rows("toc", "get_file", file_name="a.md", toc=True)
        for title in ("משימות", row["title"]):
            assert agent.ok("get_file", file_name="a.md", section=title)["content"] == "## **משימות**"

    def test_each_candidate_of_an_ambiguous_title_says_how_to_ask_for_it(self, agent):
        agent.save("a.md", "# v2\n## Fixed\n# v1\n## Fixed")
        refusal = agent.call("get_file", file_name="a.md", section="Fixed")
        assert refusal == snapshot(
            {
                "ok": False,
                "error": "ambiguous_section",
                "requested": "Fixed",
                "candidates": [
                    {
                        "title": "Fixed",
                        "level": 2,
                        "line_range": [2, 2],
                        "breadcrumb": ["v2", "Fixed"],
                        "approx_bytes": 9,
                        "section": "v2 > Fixed",
                    },
                    {
                        "title": "Fixed",
                        "level": 2,
                        "line_range": [4, 4],
                        "breadcrumb": ["v1", "Fixed"],
                        "approx_bytes": 8,
                        "section": "v1 > Fixed",
                    },
                ],
                "hint": "Several headings match. Send a path such as 'Parent > Child', or add ' #2' for the second of them.",
            }
        )
        assert agent.ok("get_file", file_name="a.md", section=refusal["candidates"][1]["section"])["line_range"] == [
            4,
            4,
        ]

    def test_a_miss_is_small_and_leads_to_the_whole_table(self, agent):
        agent.save("a.md", "".join(f"# Chapter {n}\n" for n in range(3_000)))
        refusal = agent.call("get_file", file_name="a.md", section="Chaptre 7")
        assert agent.last_bytes < 8_000
        assert (refusal["error"], refusal["suggestions"][0]) == ("section_not_found", "Chapter 7")
        assert sum(len(answer["toc"]) for answer in agent.follow(refusal)[1:]) == 3_000

    def test_a_long_section_continues_by_next_or_by_offset(self, agent):
        text = "# A\n" + "שורה\n" * 300
        agent.save("a.md", text + "# B\n")
        first = agent.ok("get_file", file_name="a.md", section="A", max_chars=1)
        assert (first["truncation_reason"], first["next_offset"], first["remaining_chars"]) == ("max_chars", 500, 1_004)
        assert "".join(answer["content"] for answer in agent.follow(first)) == text
        assert agent.ok("get_file", file_name="a.md", section="A", offset=500)["content"] == text[500:]

    def test_thousands_of_subsections_do_not_crowd_out_the_text(self, small):
        small.save("a.md", "# Top\n" + "".join(f"## Part {n}\n" for n in range(3_000)))
        answer = small.ok("get_file", file_name="a.md", section="Top")
        assert answer["subsections_truncated"]
        assert len(answer["content"]) > 3_500

    def test_another_kind_of_file_has_no_sections(self, agent):
        agent.save("a.py", "# comment")
        assert agent.call("get_file", file_name="a.py", toc=True)["error"] == "not_markdown"


@on_sqlite
class TestOutlines:
    CODE = "class A:\n    @cached\n    def run(self):\n        pass\n\n\nclass B:\n    def run(self): ...\n"

    def test_an_outline_and_one_symbol(self, agent):
        agent.save("a.py", self.CODE)
        assert without_file(agent.ok("get_file", file_name="a.py", outline=True, symbol="RUN")) == snapshot(
            {
                "found": True,
                "ok": True,
                "status": "outline",
                "symbols": [{"name": "A.run", "start": 2, "end": 4}, {"name": "B.run", "start": 8, "end": 8}],
                "total": 2,
                "page": 1,
                "per_page": 100,
            }
        )
        assert without_file(agent.ok("get_file", file_name="a.py", symbol="A.run")) == snapshot(
            {
                "found": True,
                "ok": True,
                "status": "symbol",
                "symbol": "A.run",
                "line_range": [2, 4],
                "content": """\
    @cached
    def run(self):
        pass\
""",
                "truncated": False,
            }
        )
        assert agent.call("get_file", file_name="a.py", symbol="run") == snapshot(
            {
                "ok": False,
                "error": "ambiguous_symbol",
                "candidates": [{"name": "A.run", "start": 2, "end": 4}, {"name": "B.run", "start": 8, "end": 8}],
                "hint": "Send the name of one candidate.",
            }
        )
        assert agent.call("get_file", file_name="a.py", symbol="A.ran")["suggestions"][0] == "A.run"

    def test_one_key_of_a_large_one_line_file_is_one_small_answer(self, agent):
        agent.save(
            "a.json", "{" + ",".join(f'"service{n}":{{"port":{n},"pad":"{"x" * 60}"}}' for n in range(4_400)) + "}"
        )
        answer = agent.ok("get_file", file_name="a.json", symbol="service4000.port")
        assert answer["file"]["file_size"] > 400_000
        assert (answer["content"], agent.last_bytes < 1_500) == ('"port":4000', True)

    def test_headings_are_an_outline_too(self, agent):
        agent.save("guide.md", GUIDE)
        names = [
            row["name"] for row in agent.rows("symbols", "get_file", file_name="guide.md", outline=True, per_page=2)
        ]
        assert names == snapshot(
            ["Guide", "Guide > K1. Locks", "Guide > K1. Locks > Detail", "Guide > K10. Queues", "Appendix"]
        )
        assert agent.ok("get_file", file_name="guide.md", symbol=names[2])["content"] == "### Detail\ntwo\n"

    def test_a_page_that_does_not_fit_loses_no_symbol(self, small):
        small.save("a.py", "".join(f"def function_number_{n}(): ...\n" for n in range(700)))
        refusal = small.call("get_file", file_name="a.py", outline=True, page=2, per_page=300)
        assert refusal["error"] == "page_too_large"
        assert [row["start"] for answer in small.follow(refusal)[1:] for row in answer["symbols"]] == list(
            range(301, 701)
        )

    @pytest.mark.parametrize(
        ("name", "text", "reason"),
        [("a.txt", "a", "unsupported_language"), ("a.yaml", "- " * 260 + "a", "parser_crashed")],
    )
    def test_a_file_without_an_outline_says_why_and_the_next_call_works(self, agent, name, text, reason):
        agent.save(name, text)
        answer = agent.ok("get_file", file_name=name, outline=True)
        assert (answer["status"], answer["reason"]) == ("no_outline", reason)
        assert "`query` or `lines`" in answer["hint"]
        agent.save("b.yaml", "a: 1")
        assert agent.ok("get_file", file_name="b.yaml", symbol="a")["content"] == "a: 1"


@on_sqlite
class TestMetadata:
    @pytest.mark.parametrize(("mode", "key"), [({}, "file"), ({"toc": True}, "toc"), ({"section": "Guide"}, "content")])
    @pytest.mark.one_format
    def test_a_huge_description_gives_way_to_the_content(self, agent, described, mode, key):
        described("guide.md", GUIDE, "א" * 200_000)
        answer = agent.ok("get_file", file_name="guide.md", **mode)
        assert answer[key]
        assert (answer["file"]["description_bytes"], "description" in answer["file"]) == (400_000, False)
        assert "codekeeper_update_file_description" in answer["hint"]
        assert agent.text("guide.md", part="description") == "א" * 200_000
        described = agent.ok("get_file", file_name="guide.md", part="description", query="absent")["file"]
        assert (described["file_name"], described.keys() & {"description", "description_bytes"}) == ("guide.md", set())

    @pytest.mark.one_format
    def test_tags_go_first_and_only_when_that_saves_a_cut(self, small):
        labels = {"description": "d" * 500, "tags": [f"{n:050}" for n in range(20)]}
        for name, length in (("fits", 5_000), ("tags", 6_500), ("both", 7_200), ("cut", 20_000)):
            small.save(name, "x" * length, **labels)

        def kept(name):
            answer = small.ok("get_file", file_name=name, lines=[1, 1])
            return bool(answer["file"]["tags"]), "description" in answer["file"], "next" in answer

        assert kept("fits") == (True, True, False)
        assert kept("tags") == (False, True, False)
        assert kept("both") == (False, False, False)
        assert kept("cut") == (True, True, True)

    def test_metadata_that_outweighs_a_cut_text_goes_too(self, small, described):
        described("a.txt", "x" * 20_000, "d" * 6_000)
        assert len(small.ok("get_file", file_name="a.txt", lines=[1, 1])["file"]["code"]) > 6_500


@on_sqlite
def test_get_file_fits_in_the_worst_case(small):
    titles = [f"{'#' * level} {worst.QUERY * 3}{level}" for level in range(2, 7)]
    text = "\n".join([f"# {worst.QUERY}", *titles, *titles, *[worst.QUERY] * 25])
    small.save(worst.NAME, text, **worst.LABELS)

    def read(**mode):
        return small.follow(small.call("get_file", file_name=worst.NAME, **mode))

    assert rejoin(read()) == text
    assert "".join(answer["content"] for answer in read(section=worst.QUERY)) == text
    assert "".join(answer["content"] for answer in read(symbol=worst.QUERY)) == text
    assert sum(len(answer["toc"]) for answer in read(toc=True)) == 11
    assert sum(len(answer.get("symbols", ())) for answer in read(outline=True, symbol="\x01" * 300)) == 11
    assert sum(answer["count"] for answer in read(query=worst.QUERY, context_lines=10)) == 36
    assert read(section="\x02" * 1_000)[0]["error"] == "section_not_found"
