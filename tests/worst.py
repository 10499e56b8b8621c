"""The inputs that take the most room once they are JSON."""

from hypothesis import strategies as st

QUOTES = '"' * 250
NAME = f"{QUOTES}/{QUOTES}/{QUOTES}/{QUOTES}/{QUOTES[:17]}.md"
DESCRIPTION = "\x01" * 500
TAGS = [chr(0x1F600 + n) * 50 for n in range(20)]
QUERY = "\x01" * 1_000
LABELS = {"description": DESCRIPTION, "tags": TAGS, "language": "😀" * 50}

PIECES = [
    "שלום ",
    "👩‍👩‍👧",
    '"',
    "\\",
    "\x00",
    "\x01",
    "\n",
    "\r\n",
    "\r",
    "\u2028",
    "\x0c",
    "\ufeff",
    "\u200f",
    "x",
    "needle",
]

# Long runs of a few awkward pieces, so that a small example is still many times a budget.
_runs = st.tuples(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4), st.sampled_from([1, 3, 40, 900, 4_000]))
texts = st.lists(_runs, min_size=1, max_size=6).map(lambda runs: "".join("".join(run) * times for run, times in runs))
budgets = st.one_of(st.integers(8_000, 8_100), st.integers(8_000, 60_000), st.just(500_000))
