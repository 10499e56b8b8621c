"""The same questions in English and in Hebrew, on the English pages of Python's `help()`, beside plain BM25.

The questions in `languages.tsv` are model-written and model-labelled. Every second one is held out.
"""

import csv
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.question_sets import Archive, questions
from benchmarks.retrieval import measure

# These repeat other pages.
COMPILATIONS = {"compound", "else", "execmodel", "specialnames", "types"}


def run(scratch, model):
    return measure(scratch, [archive()], model)


def archive():
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    # Numbers for names, since a topic's name would give its page away.
    kept = [topic for topic in topics if topic not in COMPILATIONS]
    names = {topic: f"{number}.md" for number, topic in enumerate(kept)}
    asked = []
    for language in ("English", "Hebrew"):
        pairs = [(row[language], [names[topic] for topic in row["Pages"].split()]) for row in rows]
        asked += questions(language, pairs)
    return Archive("help", {name: topics[topic] for topic, name in names.items()}, asked)
