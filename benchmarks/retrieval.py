"""How well `search` ranks, beside plain BM25. MRR counts the first 10 results.

Every second question of a set is held out: the ranking was tuned without it.
"""

import math
import re
from collections import Counter, defaultdict
from functools import partial
from statistics import mean

from benchmarks import question_sets, servers
from benchmarks.results import Result
from codekeeper import Keeper
from codekeeper.core import accounts
from codekeeper.core.actors import operator
from codekeeper.core.runtime import Runtime
from codekeeper.settings import load_settings

RESULTS = 10
K1 = 1.2
B = 0.75


def run(scratch, folders, model):
    sets = [question_sets.read(folder) for folder in folders]
    return measure(scratch, [archive for archives in sets for archive in archives], model)


def measure(scratch, archives, model):
    """Yield the figures of each group of questions, by words and then with the model."""
    home = scratch / "home"
    load(home, archives)
    plain = figures(archives, [rankings(archive, plain_bm25(archive.documents)) for archive in archives])
    servers.run_codekeeper(home, "index")
    yield from rows(home, archives, plain, has_model=False)
    if model:
        servers.run_codekeeper(home, "model", "install", model)
        servers.run_codekeeper(home, "index")
        yield from rows(home, archives, plain, has_model=True)
        servers.run_codekeeper(home, "model", "remove")


def load(home, archives):
    """Mirror each repository, and save the documents of any other archive as the files of a user of its own."""
    runtime = Runtime(load_settings(home=home))
    for archive in archives:
        if archive.clone:
            servers.run_codekeeper(home, "repo", "add", archive.name, archive.clone)
            continue
        accounts.add_user(operator(runtime), archive.name)
        with Keeper(home, user=archive.name) as keeper:
            for name, text in archive.documents.items():
                answer = keeper.call("save_file", file_name=name, code=text)
                assert answer["ok"], answer
    runtime.close()


def rows(home, archives, plain, *, has_model):
    ours = figures(archives, [our_rankings(home, archive, has_model) for archive in archives])
    method = "with the model" if has_model else "by words"
    for name, value in ours.items():
        yield Result(f"{name}, {method}", value, "plain BM25", plain[name], "", at_least=1)


def our_rankings(home, archive, has_model):
    with Keeper(home, user="owner" if archive.clone else archive.name) as keeper:
        ask = partial(keeper.call, "search", limit=RESULTS, repo=archive.name if archive.clone else None)

        def search(question):
            answer = ask(query=question[:1_000])
            assert answer["ok"] and answer["meaning"] == has_model and "warning" not in answer, answer
            return [row.get("path") or row["file_name"] for row in answer["results"]]

        return rankings(archive, search)


def rankings(archive, search):
    return [search(question.text) for question in archive.questions]


def figures(archives, found_by_archive):
    """Return the mean of each measure, for each group's held-out questions and for all of them."""
    values = defaultdict(list)
    for archive, found_by_question in zip(archives, found_by_archive, strict=True):
        for question, found in zip(archive.questions, found_by_question, strict=True):
            for name, value in measures(question.answers, found, is_code=bool(archive.clone)).items():
                values[question.group, name, "all"].append(value)
                if question.is_held_out:
                    values[question.group, name, "held-out"].append(value)
    return {
        f"{group}: {name}, {part} {len(each):,}": mean(each) for (group, name, part), each in sorted(values.items())
    }


def measures(answers, found, *, is_code):
    reciprocal_rank = next((1 / rank for rank, name in enumerate(found, 1) if name in answers), 0)
    if is_code:
        return {"in the first three": float(not answers.isdisjoint(found[:3])), "MRR": reciprocal_rank}
    return {"recall at 5": len(answers.intersection(found[:5])) / len(answers), "MRR": reciprocal_rank}


def plain_bm25(documents):
    """Return a search of whole documents, by their lower-cased words."""
    counts = {name: Counter(words(text)) for name, text in documents.items()}
    average_length = mean(count.total() for count in counts.values())
    postings = defaultdict(dict)
    for name, count in counts.items():
        norm = K1 * (1 - B + B * count.total() / average_length)
        for word, times in count.items():
            postings[word][name] = times * (K1 + 1) / (times + norm)

    def search(question):
        scores = Counter()
        for word in words(question):
            rarity = math.log((len(documents) + 1) / (len(postings[word]) + 0.5))
            for name, weight in postings[word].items():
                scores[name] += rarity * weight
        return [name for name, _ in scores.most_common(RESULTS)]

    return search


def words(text):
    return re.findall(r"\w+", text.lower())
