"""Reading public sets of questions, in the layouts in which they are published."""

import csv
import json
import math
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

# XQuAD asks the same 1,190 questions in each of twelve languages. At most so many are asked here, evenly spread.
XQUAD_QUESTIONS = 240


@dataclass(frozen=True)
class Question:
    # The words that begin its rows in the report.
    group: str
    text: str
    # The names of the documents that answer it.
    answers: set[str]
    is_held_out: bool


@dataclass(frozen=True)
class Archive:
    """An archive holds documents that are searched together, and the questions about them."""

    name: str
    documents: dict[str, str]
    questions: list[Question]
    # The git repository that has the documents, if they are not to be saved as files.
    clone: Path | None = None


def read(folder):
    """Return the archives of the set in a folder, whose files tell its layout."""
    if (folder / "corpus.jsonl").is_file():
        return [beir(folder)]
    layouts = {"data/Chat_*.json": realtalk, "xquad.*.json": xquad, "*.json": semble}
    for pattern, read_one in layouts.items():
        paths = sorted(folder.glob(pattern))
        if paths:
            return [read_one(path) for path in paths]
    raise SystemExit(f"{folder} holds no set of questions. docs/benchmarks.md has the layouts.")


def questions(group, pairs):
    """Make questions of texts and their answers, and hold out every second one."""
    return [Question(group, text, set(answers), number % 2 == 1) for number, (text, answers) in enumerate(pairs)]


def beir(folder):
    """Read a set in BEIR's layout. Of several splits, take the test."""
    names = {}
    documents = {}
    for number, row in enumerate(json_lines(folder / "corpus.jsonl")):
        name = names[str(row["_id"])] = f"{number}.md"
        title = f"# {row['title']}\n\n" if row.get("title") else ""
        documents[name] = title + row["text"]
    split = min((folder / "qrels").glob("*.tsv"), key=lambda path: (path.stem != "test", path.stem))
    answers = defaultdict(set)
    for question, document, score in list(csv.reader(split.read_text("utf-8").splitlines(), delimiter="\t"))[1:]:
        if float(score) > 0:
            answers[question].add(names[document])
    judged = [row for row in json_lines(folder / "queries.jsonl") if str(row["_id"]) in answers]
    pairs = [(row["text"], answers[str(row["_id"])]) for row in judged]
    return Archive("beir-" + re.sub(r"\W", "", folder.name), documents, questions(folder.name, pairs))


def realtalk(path):
    """Read one pair's conversations. Each is a document, which answers a question if it has a message cited for it."""
    chat = json.loads(path.read_bytes())
    documents = {}
    homes = {}
    for key, messages in chat.items():
        if re.fullmatch(r"session_\d+", key) and messages:
            name = f"{len(documents)}.md"
            day = datetime.strptime(messages[0]["date_time"], "%d.%m.%Y, %H:%M:%S")
            lines = [f"{message['speaker']}: {message['clean_text']}" for message in messages]
            documents[name] = "\n\n".join([f"# {day:%d %B %Y}", *lines]) + "\n"
            homes |= {message["dia_id"]: name for message in messages}
    pairs = []
    for asked in chat["qa"]:
        cited = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
        answers = {homes[message] for message in cited if message in homes}
        if answers:
            pairs.append((asked["question"], answers))
    return Archive(path.stem, documents, questions("REALTALK", pairs))


def xquad(path):
    """Read one language of XQuAD. Each paragraph is a document."""
    documents = {}
    pairs = []
    for article in json.loads(path.read_bytes())["data"]:
        for paragraph in article["paragraphs"]:
            name = f"{len(documents)}.md"
            documents[name] = paragraph["context"]
            pairs += [(asked["question"], {name}) for asked in paragraph["qas"]]
    language = path.stem.removeprefix("xquad.")
    step = math.ceil(len(pairs) / XQUAD_QUESTIONS)
    return Archive(path.stem, documents, questions(f"XQuAD {language}", pairs[::step]))


def semble(path):
    """Read semble's questions in NAME.json, about the whole of the clone in the folder NAME beside it."""
    clone = path.with_suffix("").absolute()
    listing = subprocess.run(["git", "-C", clone, "ls-files", "-z"], check=True, capture_output=True, text=True)
    contents = {name: (clone / name).read_bytes() for name in listing.stdout.split("\0") if (clone / name).is_file()}
    documents = {name: data.decode(errors="replace") for name, data in contents.items() if b"\0" not in data}
    pairs = []
    for asked in json.loads(path.read_bytes()):
        pairs.append((asked["query"], {each if isinstance(each, str) else each["path"] for each in asked["relevant"]}))
    asked = questions("Code", pairs) + questions("Docs, tests and examples", beside_the_code(clone.name))
    return Archive(clone.name, documents, asked, clone)


def beside_the_code(repository):
    """Return our own questions that no implementation answers. They are model-written and model-labelled."""
    with Path(__file__).with_name("beside_the_code.tsv").open(encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    return [(row["Question"], row["Files"].split()) for row in rows if row["Repository"] == repository]


def json_lines(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]
