import pytest

from codekeeper.answers.budget import size
from codekeeper.answers.modes import query
from codekeeper.answers.modes.outline import OneSymbol, Outline
from codekeeper.answers.modes.query import Query
from codekeeper.answers.modes.sections import OneSection, Toc
from codekeeper.answers.modes.text import LineRange, Whole
from codekeeper.answers.paging import Excerpt, resumed_offset
from codekeeper.answers.refusals import refusal_answer
from codekeeper.refusal import Refusal
from codekeeper.text.match.query import Matcher
from tests.fitting import CUT, FILE, ROOMY, document, followed, ladder, options, request, sent

LABELS = {"description": "d" * 300, "tags": ("t" * 100,)}


def read(mode, text, budget=ROOMY, place=None, **fields):
    asked = request(budget) if place is None else sent(request().next("", place), budget)
    try:
        return mode.read(document(text, **fields), asked)
    except Refusal as refusal:
        return refusal_answer(refusal, budget)


def labels_of(answer):
    return bool(answer["file"].get("tags")), "description" in answer["file"], "file_name" in answer["file"]


def is_cut(answer):
    return answer | CUT == answer


class TestMetadata:
    @pytest.mark.parametrize("mode", [Whole(), LineRange(1, 2), OneSymbol("A"), OneSection("A")])
    def test_tags_and_then_the_description_go_to_save_a_cut_and_the_hint_says_which(self, mode):
        forms = ladder(lambda budget: read(mode, "# A\n" + "x" * 3_000, budget, **LABELS), steps=4)
        assert [labels_of(form)[:2] for form in forms[:3]] == [(True, True), (False, True), (False, False)]
        assert ["next" in form for form in forms] == [False, False, False, True]
        assert ("hint" in forms[0], "tags" in forms[1]["hint"], "description" in forms[2]["hint"]) == (
            False,
            True,
            True,
        )

    def test_a_cut_keeps_its_metadata_while_that_takes_at_most_half(self):
        half = size(document("", **LABELS).envelopes[0].view(""))
        budgets = (2 * half, 2 * half - 1, half + 50, 500)
        answers = [read(LineRange(1, 1), "x" * 9_000, budget, **LABELS) for budget in budgets]
        assert [labels_of(answer) for answer in answers] == [
            (True, True, True),
            (False, True, True),
            (False, False, True),
            (False, False, False),
        ]
        assert all(size(answer) <= budget for answer, budget in zip(answers, budgets, strict=True))

    def test_metadata_that_outweighs_the_rest_stays_if_only_labels_could_go(self):
        assert labels_of(read(LineRange(1, 1), "x" * 9_000, 1_200, name="n" * 400)) == (False, True, True)

    @pytest.mark.parametrize(
        ("name", "modes"), [("a.md", "toc and then section."), ("a.py", "outline and then symbol."), ("a", "query.")]
    )
    def test_a_whole_read_is_refused_with_its_full_size_and_the_modes_that_apply(self, name, modes):
        needed = size(read(Whole(), "x" * 3_000, name=name, **LABELS))
        refusals = [read(Whole(), "x" * 3_000, budget, name=name, **LABELS) for budget in (2_000, 600)]
        assert [labels_of(refusal) for refusal in refusals] == [(False, False, True), (False, False, False)]
        assert (refusals[0]["bytes"], refusals[0]["hint"].endswith(modes)) == (needed, True)
        assert options(refusals[0]["next"]) == {"file_id": FILE.id, "lines": [1, 1]}


class TestExcerpt:
    TEXT = "before" + ("x" * 99 + "\n") * 9 + "after"

    def fit(self, asked, **more):
        excerpt = Excerpt(self.TEXT, 6, 906, resumed_offset(asked, asked.arguments.get("offset", 0)))
        return excerpt.fit(asked, lambda text: {"text": text}, pin="", **more)

    def test_it_is_whole_to_the_last_byte_and_then_says_where_the_rest_starts(self):
        whole = self.fit(request(offset=100))
        assert whole == self.fit(request(size(whole), offset=100)) == {"text": self.TEXT[106:906], "truncated": False}
        cut = self.fit(request(size(whole) - 1, offset=100))
        sent_chars = len(cut["text"])
        assert (cut["next_offset"], cut["remaining_chars"], is_cut(cut)) == (100 + sent_chars, 800 - sent_chars, True)
        assert (size(whole) - size(cut) < 5, options(cut["next"])) == (True, {})

    @pytest.mark.parametrize("at_line_end", [False, True])
    @pytest.mark.parametrize("budget", [200, 400])
    def test_its_pieces_rejoin_and_end_on_a_line_only_if_asked_and_able(self, at_line_end, budget):
        pieces = [a["text"] for a in followed(lambda asked: self.fit(asked, at_line_end=at_line_end), request(budget))]
        assert "".join(pieces) == self.TEXT[6:906]
        assert pieces[0].endswith("\n") == (at_line_end and budget == 400)

    def test_a_line_end_is_not_the_default_place_to_cut(self):
        assert self.fit(request(400))["text"].endswith("x")

    def test_it_makes_progress_with_no_room_at_all(self):
        assert self.fit(request(1))["text"] == "x"
        assert self.fit(request(1, offset=899)) == {"text": "\n", "truncated": False}
        assert Excerpt("ab", 1, 1, 0).fit(request(1), lambda text: {"text": text}, pin="")["text"] == ""

    def test_an_offset_at_its_end_is_refused_with_its_length(self):
        with pytest.raises(Refusal, match="offset_out_of_bounds") as caught:
            self.fit(request(offset=900))
        assert caught.value.details == {"total_chars": 900}


class TestLines:
    TEXT = "one\ntwo\nthree"

    @pytest.mark.parametrize("lines", [[1], [1, 2, 3], [0, 1], [2, 1]])
    def test_a_range_is_two_numbers_in_order(self, lines):
        with pytest.raises(Refusal, match="invalid_line_range"):
            LineRange.parse(lines)

    def test_an_offset_reaches_the_end_of_the_first_line_and_no_further(self):
        file = read(LineRange.parse([2, 3], 3), self.TEXT)["file"]
        assert file["code"] == "\nthree"
        assert file["range"] == {"start": 2, "end": 3, "total_lines": 3, "offset": 3, "truncated": False}
        refusal = read(LineRange(2, 3, 4), self.TEXT)
        assert (refusal["error"], refusal["total_chars"]) == ("offset_out_of_bounds", 3)

    def test_a_cursor_stays_inside_its_range(self):
        answers = [read(LineRange(2, 2), self.TEXT, place=(at,)) for at in (3, 4, 7, 8)]
        assert [a.get("error") or a["file"]["code"] for a in answers] == ["invalid_cursor", "two", "", "invalid_cursor"]

    def test_an_empty_first_line_goes_alone_before_one_that_is_too_long(self):
        file = read(LineRange(1, 2), "\n" + "x" * 9_000, 1_000)["file"]
        assert (file["code"], file["range"]["end"], "partial_line" in file["range"]) == ("", 1, False)

    def test_a_line_is_partial_only_if_it_cannot_be_whole(self):
        text = "x" * 900 + "\n" + "y" * 900
        ranges = [read(LineRange(1, 2), text, budget)["file"] for budget in range(1_400, 1_550)]
        assert {(file["code"] == "x" * 900, "partial_line" in file["range"]) for file in ranges} == {
            (False, True),
            (True, False),
        }
        assert max(len(file["code"]) for file in ranges if "partial_line" in file["range"]) == 899

    def test_it_makes_progress_with_no_room_at_all(self):
        files = [read(LineRange(*lines), "ab\n\nc", 1)["file"] for lines in ((1, 1), (2, 2), (2, 3))]
        assert [(file["code"], file["range"].get("partial_line")) for file in files] == [
            ("a", True),
            ("", None),
            ("", None),
        ]
        assert [file["range"]["truncated"] for file in files] == [True, False, True]


class TestQuery:
    def mode(self, text="hit", context=0):
        return Query(text, Matcher(text), context, 100)

    @pytest.mark.parametrize("context", [0, 1, 3])
    def test_hits_and_their_context_are_the_same_wherever_a_block_ends(self, monkeypatch, context):
        text = "".join(f"{n} hit\n" if n % 4 else f"{n}\n" for n in range(1, 14)) + "hit"
        whole = read(self.mode(context=context), text)
        assert whole["count"] == 11
        for block in (1, 7, 20):
            monkeypatch.setattr(query, "BLOCK_BYTES", block)
            assert read(self.mode(context=context), text) == whole

    def test_a_cursor_stays_inside_the_text(self):
        answers = [read(self.mode(), "hit", place=(line, 1)) for line in (0, 1, 2)]
        assert [answer.get("error") for answer in answers] == ["invalid_cursor", None, "invalid_cursor"]
        assert read(self.mode(), "")["results"] == []

    def test_a_hit_gives_up_its_context_then_its_snippet_and_points_to_those_lines(self):
        text = "\n".join(["a" * 400] * 3 + ["hit" * 100] + ["b" * 400])
        forms = ladder(lambda budget: read(self.mode(context=2), text, budget), steps=3)
        rows = [form["results"][0] for form in forms]
        assert [("context_before" in row, "snippet" in row, is_cut(row), row["line"]) for row in rows] == [
            (True, True, False, 4),
            (False, True, True, 4),
            (False, False, True, 4),
        ]
        assert options(rows[1]["next"])["lines"] == options(rows[2]["next"])["lines"] == [2, 5]

    def test_only_a_snippet_of_a_long_line_says_where_it_starts(self):
        rows = read(self.mode(), "hit\n" + "x" * 900 + "hit")["results"]
        assert [row.get("offset") for row in rows] == [None, 403]

    def test_a_long_query_is_clipped_only_as_the_last_resort(self):
        assert [read(self.mode("q" * 900), "x", budget)["query"] for budget in (2_000, 900)] == [
            "q" * 900,
            "q" * 100 + "…",
        ]


class TestHeadings:
    LONG = "T" * 1_500

    def test_a_row_of_the_table_clips_its_titles_then_gives_up_its_breadcrumb_and_points_to_its_lines(self):
        forms = ladder(lambda budget: read(Toc(), f"intro\n\n# {self.LONG}\ntext", budget), steps=3)
        rows, clipped = [form["toc"][0] for form in forms], "T" * 200 + "…"
        assert [(row["title"], row.get("breadcrumb"), is_cut(row)) for row in rows] == [
            (self.LONG, [self.LONG], False),
            (clipped, [clipped], True),
            (clipped, None, True),
        ]
        assert options(rows[1]["next"])["lines"] == [3, 4]

    def test_a_row_of_an_outline_clips_its_name_and_points_to_its_lines(self):
        text = "".join(f"{'#' * level} {self.LONG}\n" for level in range(1, 5))
        (row,) = read(Outline(None, 1, 9), text, 1_400, place=(3,))["symbols"]
        assert (row["name"], is_cut(row), options(row["next"])["lines"]) == ("T" * 300 + "…", True, [4, 4])

    def test_an_outline_says_which_page_it_is(self):
        answer = read(Outline(None, 3, 2), "".join(f"# {n}\n" for n in range(9)))
        assert (answer["page"], [row["name"] for row in answer["symbols"]]) == (3, ["4", "5"])

    def test_a_page_that_is_refused_keeps_no_labels(self):
        text = "".join(f"# {n}\n" for n in range(10))
        forms = ladder(lambda budget: read(Outline(None, 1, 10), text, budget, **LABELS), steps=4)
        assert [form.get("error") for form in forms] == [None, None, None, "page_too_large"]

    @pytest.mark.parametrize(("mode", "most"), [(OneSymbol("Same"), 15), (OneSection("Same"), 40)])
    def test_only_too_many_candidates_are_cut_and_lead_to_the_whole_list(self, mode, most):
        whole, cut = (read(mode, "# Same\n" * count) for count in (most, most + 1))
        assert (len(whole["candidates"]), "next" in whole, "truncated" in whole) == (most, False, False)
        assert (cut["candidates"], cut["truncation_reason"]) == (whole["candidates"], "max_results")
        assert options(cut["next"]) == {"file_id": FILE.id, "outline" if most == 15 else "toc": True}

    def test_each_candidate_can_be_asked_for_by_the_name_that_it_is_given(self):
        text = f"# {'A' * 250}\n## Same\n# B\n## Same\n"
        for mode, key in ((OneSymbol, "name"), (OneSection, "section")):
            names = [row[key] for row in read(mode("Same"), text)["candidates"]]
            assert [read(mode(name), text)["line_range"] for name in names] == [[2, 2], [4, 4]]

    def test_a_miss_holds_the_rows_that_fit_whatever_the_budget(self):
        text = "".join(f"# Chapter {n}\n" for n in range(40))
        for budget in range(1_500, 1_600, 7):
            refusal = read(OneSection("Absent"), text, budget)
            assert (len(refusal["toc"]) > 5, is_cut(refusal), "next" in refusal) == (True, True, True)

    def test_a_blank_title_is_refused(self):
        with pytest.raises(Refusal, match="empty_section"):
            OneSection(" ")

    def test_a_section_gives_up_its_surroundings_step_by_step_before_its_text(self):
        text = f"# {self.LONG}\n# Top\n" + "".join(f"## {n} {'s' * 30}\n" for n in range(30)) + f"# {self.LONG}\n"
        answers = [read(OneSection("Top"), text, budget) for budget in (ROOMY, 6_000, 2_000)]
        assert [answer["truncated"] for answer in answers] == [False] * 3
        assert [len(answer["neighbors"]["prev"]["title"]) for answer in answers] == [1_500, 201, 21]
        assert [answer.get("subsections_truncated") for answer in answers] == [None, True, True]
        whole, some, none = (answer["subsections"] for answer in answers)
        assert (len(whole), some, none) == (30, whole[: len(some)], [])
        assert 10 < len(some) < 20

    def test_a_section_that_is_cut_anyway_keeps_the_surroundings_that_take_a_third_at_most(self):
        text = f"# {self.LONG}\n# Top\n" + "x" * 11_000
        answers = [read(OneSection("Top"), text, budget) for budget in (6_000, 4_000)]
        assert [(is_cut(each), len(each["neighbors"]["prev"]["title"])) for each in answers] == [
            (True, 1_500),
            (True, 201),
        ]

    def test_a_spoilt_heading_is_blamed_only_in_markdown(self):
        assert ["warning" in read(Toc(), "#\u00a0A\n", name=name) for name in ("a.md", "a.rst")] == [True, False]
