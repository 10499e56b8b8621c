"""How well `search` ranks a set in BEIR's layout, through stdio, beside plain BM25. MRR counts the first 10 results."""

import csv
import json
import math
import re
from collections import Counter, defaultdict
from statistics import mean

from benchmarks import corpus, servers
from benchmarks.results import Result

RECALL_AT = 5
MRR_AT = 10
BRIEF_BYTES = 2_500
K1, B = 1.2, 0.75


def run(scratch, folder, model):
    documents, questions = read_set(folder)
    return measure(scratch, documents, {"": questions}, model)


def measure(scratch, documents, groups, model):
    """`groups` has lists of questions, each under the words that begin its rows."""
    names = {f"{number}.md": key for number, key in enumerate(documents)}
    tree, home = scratch / "set", scratch / "home"
    corpus.plant(tree, ((name, documents[key].encode()) for name, key in names.items()))
    servers.run_codekeeper(home, "import", tree)
    plain = {group: quality(questions, plain_bm25(documents)) for group, questions in groups.items()}
    for method in ("by words", "with the model")[: 2 if model else 1]:
        if has_model := method != "by words":
            servers.run_codekeeper(home, "model", "install", model)
        servers.run_codekeeper(home, "index")
        with servers.codekeeper(home) as server:

            def search(question, server=server, has_model=has_model):
                answer = server.answer("search", query=question[:1_000], limit=MRR_AT)
                assert answer["meaning"] == has_model and "warning" not in answer, answer
                return [names[row["file_name"]] for row in answer["results"]]

            for group, questions in groups.items():
                for name, ours in quality(questions, search).items():
                    yield Result(f"{group}{name}, {method}", ours, "plain BM25", plain[group][name], "", at_least=1)
    servers.run_codekeeper(home, "model", "remove")
    with servers.codekeeper(home, answers="brief") as server:
        asked = (question[:1_000] for questions in groups.values() for question, _ in questions)
        largest = max(len(server.text("codekeeper_search", query=question).encode()) for question in asked)
    yield Result("The largest brief answer of eight results", largest, "the limit", BRIEF_BYTES, "B", at_most=1)


def read_set(folder):
    """The texts by id, and each judged question with the ids that answer it. Of several splits, it takes the test."""
    documents = {
        row["_id"]: f"# {row['title']}\n\n{row['text']}" if row.get("title") else row["text"]
        for row in rows(folder / "corpus.jsonl")
    }
    split = min((folder / "qrels").glob("*.tsv"), key=lambda path: (path.stem != "test", path.stem))
    relevant = defaultdict(set)
    for question, document, score in list(csv.reader(split.read_text("utf-8").splitlines(), delimiter="\t"))[1:]:
        if float(score) > 0:
            relevant[question].add(document)
    asked = rows(folder / "queries.jsonl")
    return documents, [(row["text"], relevant[row["_id"]]) for row in asked if row["_id"] in relevant]


def rows(path):
    with path.open(encoding="utf-8") as lines:
        return [row | {"_id": str(row["_id"])} for row in map(json.loads, filter(str.strip, lines))]


def quality(questions, search):
    recalls, reciprocal_ranks = [], []
    for question, relevant in questions:
        found = search(question)
        recalls.append(len(relevant.intersection(found[:RECALL_AT])) / len(relevant))
        reciprocal_ranks.append(next((1 / rank for rank, key in enumerate(found, 1) if key in relevant), 0))
    return {f"Recall at {RECALL_AT}": mean(recalls), "MRR": mean(reciprocal_ranks)}


def plain_bm25(documents):
    """On whole documents and lower-cased words."""
    counts = {key: Counter(words(text)) for key, text in documents.items()}
    average, postings = mean(count.total() for count in counts.values()), defaultdict(dict)
    for key, count in counts.items():
        norm = K1 * (1 - B + B * count.total() / average)
        for word, times in count.items():
            postings[word][key] = times * (K1 + 1) / (times + norm)

    def search(question):
        scores = Counter()
        for word in words(question):
            rarity = math.log((len(documents) + 1) / (len(postings[word]) + 0.5))
            for key, weight in postings[word].items():
                scores[key] += rarity * weight
        return [key for key, _ in scores.most_common(MRR_AT)]

    return search


def words(text):
    return re.findall(r"\w+", text.lower())
