"""The same questions in English and in Hebrew, on the English pages of Python's `help()`, beside plain BM25.

The questions in `languages.tsv` are model-written and model-labelled.
"""

import csv
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.retrieval import measure

# These repeat other pages.
COMPILATIONS = {"compound", "else", "execmodel", "specialnames", "types"}


def run(scratch, model):
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    pages = {topic: text for topic, text in topics.items() if topic not in COMPILATIONS}
    groups = {
        f"{language}: ": [(row[language], set(row["Pages"].split())) for row in rows]
        for language in ("English", "Hebrew")
    }
    return measure(scratch, pages, groups, model)
