"""Ten-word questions to `search` through stdio, beside one ripgrep for a rare word over the same files.

With `--model`, the question is embedded by the model, but the passages have random vectors: comparing them takes the
same time, and embedding them all would take hours.
"""

import itertools
import sqlite3
import statistics
from contextlib import closing
from functools import partial

from benchmarks import servers
from benchmarks.results import Result, medians, milliseconds
from benchmarks.search import output, plant_pieces
from codekeeper.search.word_index import WordIndex

ROUNDS = 24
QUESTIONS = (
    "how does the model return the attention mask for each layer",
    "where is the session cookie set when a user logs in",
    "what happens if the value of a name is not none",
    "איך אפשר לשנות את הסיסמה של משתמש ששכח אותה באתר",
)


def run(scratch, model):
    tree, home = scratch / "pieces", scratch / "saved"
    plant_pieces(tree)
    servers.run_codekeeper(home, "import", tree)

    def ripgrep():
        output(tree, "rg", "-uuliF", "Levenshtein", ".")

    first = milliseconds(lambda: servers.run_codekeeper(home, "index"))
    yield Result("`codekeeper index` of 20,000 files (100 MB)", first, "ripgrep", *medians(ripgrep, rounds=5))
    yield from questions(home, ripgrep, "by words", meaning=False)
    if model:
        count = plant_vectors(home, model)
        assert count >= 100_000
        yield from questions(home, ripgrep, f"with the model, among {count:,} passages", meaning=True)
        servers.run_codekeeper(home, "model", "remove")


def questions(home, ripgrep, method, *, meaning):
    with servers.codekeeper(home) as server:
        asked = itertools.cycle(QUESTIONS)

        def search(**options):
            answer = server.answer("search", query=next(asked), **options)
            assert len(answer["results"]) == 8 and answer["meaning"] == meaning and "warning" not in answer

        first = milliseconds(search)
        ours, theirs = medians(search, ripgrep, rounds=ROUNDS)
        yield Result(f"A question {method}", ours, "ripgrep", theirs, at_most=1 if meaning else 1 / 5)
        for options in ({"scope": "files"}, {"file_pattern": "!1/"}):
            ours, theirs = medians(partial(search, **options), ripgrep, rounds=ROUNDS)
            yield Result(f"… with `{next(iter(options))}`", ours, "ripgrep", theirs, at_most=1)
        times = []
        for number in range(ROUNDS):
            server.answer("append_file", file_name=f"{number}/{number}.txt", content=f"one more line {method}\n")
            times.append((milliseconds(search), milliseconds(ripgrep)))
        ours, theirs = zip(*times, strict=True)
        theirs = statistics.median(theirs)
        yield Result("… straight after an edit", statistics.median(ours), "ripgrep", theirs, at_most=1)
        yield Result(f"… the slowest of {ROUNDS} such", max(ours), "ripgrep", theirs)
        yield Result("… the first of a process", first, "ripgrep", theirs)


def plant_vectors(home, name):
    """Installs the model, and returns the number of distinct passages."""
    import numpy as np

    from codekeeper.search.meaning.encoder import Encoder
    from codekeeper.search.meaning.model import ModelFolder

    servers.run_codekeeper(home, "model", "install", name)
    models, (folder,) = ModelFolder(home), home.glob("search/users/*/ranked")
    model, view = models.installed(), WordIndex(folder).view()
    digests = set(list(view.digests(view.ids))[-1])
    vectors = np.random.default_rng(0).normal(
        size=(len(digests), len(Encoder(models.path / model.id, model).query("a")))
    )
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    with closing(sqlite3.connect(view.folder / f"vectors-{model.id}")) as database, database:
        database.execute("CREATE TABLE vectors (digest INTEGER PRIMARY KEY, vector BLOB)")
        database.executemany("INSERT INTO vectors VALUES (?, ?)", zip(digests, map(bytes, vectors), strict=True))
    return len(digests)
