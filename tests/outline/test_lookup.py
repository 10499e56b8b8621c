import pytest
from hypothesis import given
from hypothesis import strategies as st

from codekeeper.outline import Symbol, SymbolTable, address, find_symbol
from codekeeper.refusal import Refusal


def symbols_named(*names):
    return [Symbol(name, n + 1, n + 1, n, n + 1) for n, name in enumerate(names)]


SYMBOLS = symbols_named("run", "Job.run", "Job.Stop", "Task.stop", "Job.size", "Job.size", 'deps."a.js"', "Café.open")


@pytest.mark.parametrize(
    ("requested", "index"),
    [
        ("run", 0),
        (" Job.run ", 1),
        ("Stop", 2),
        ("stop", 3),
        ("RUN", 0),
        ("job::run", 1),
        ("Job.size #1", 4),
        ("size #2", 5),
        ("a.js", 6),
        ("cafe\u0301.open", 7),
    ],
)
def test_a_name_or_its_tail_finds_one_symbol(requested, index):
    assert find_symbol(SYMBOLS, requested) == SYMBOLS[index]


@pytest.mark.parametrize(("requested", "indexes"), [("STOP", [2, 3]), ("Job.size", [4, 5])])
def test_several_matches_are_all_offered(requested, indexes):
    with pytest.raises(Refusal, match="ambiguous_symbol") as refused:
        find_symbol(SYMBOLS, requested)
    assert refused.value.details == {"candidates": [SYMBOLS[index] for index in indexes]}


@pytest.mark.parametrize(
    ("requested", "suggestions"),
    [("opn", ["Café.open"]), ("pen", ["Café.open"]), ("size #3", ["Job.size #1"]), ("size #0", ["Job.size #1"])],
)
def test_a_miss_suggests_names_that_resolve(requested, suggestions):
    with pytest.raises(Refusal, match="symbol_not_found") as refused:
        find_symbol(SYMBOLS, requested)
    assert refused.value.details == {"suggestions": suggestions}


@pytest.mark.parametrize(("count", "suggested"), [(0, 0), (50, 5)])
def test_at_most_five_names_are_suggested(count, suggested):
    with pytest.raises(Refusal) as refused:
        find_symbol(symbols_named(*(f"item{n}" for n in range(count))), "item")
    assert len(refused.value.details["suggestions"]) == suggested


@given(st.lists(st.sampled_from(["a", "A", "b.a", "a #1", "a #2", "a #02", "a #2 #1", " a", ""]), max_size=12))
def test_every_symbol_has_an_address(names):
    symbols = symbols_named(*names)
    assert [find_symbol(symbols, address(symbols, symbol)) for symbol in symbols] == symbols


def test_a_table_reads_like_a_list():
    table = SymbolTable.of(SYMBOLS)
    assert (list(table), table[-1], table[2:99:2]) == (SYMBOLS, SYMBOLS[-1], SYMBOLS[2:99:2])
