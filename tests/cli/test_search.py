"""The commands of ranked search. The model is the smallest real one, which knows only English."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from codekeeper.refusal import Refusal
from codekeeper.search.meaning import vectors
from codekeeper.search.meaning.encoder import Encoder, _pools_by_first_token
from codekeeper.search.meaning.install import install
from codekeeper.search.meaning.model import DEFAULT_MODEL, FORMER_DEFAULT_MODEL, ModelFolder
from codekeeper.search.word_index import WordIndex
from tests.servers import wait_until

pytestmark = pytest.mark.database("sqlite")

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PETS = "# Money\n\nInvoices are due on the first of each month.\n\n# Walks\n\nThe puppy barks at the mailman.\n"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    models = ModelFolder(tmp_path_factory.mktemp("model"))
    try:
        install(models, MODEL)
    except Refusal as refusal:
        is_offline = refusal.code == "download_failed" and not os.environ.get("CI")
        (pytest.skip if is_offline else pytest.fail)(refusal.hint)
    return models.path


@pytest.fixture
def model(installed, settings):
    """Its folder in the test's data folder. No worker outlives the test."""
    folder = shutil.copytree(installed, settings.home / "model", copy_function=os.link)
    yield folder
    ModelFolder(settings.home).remove()
    wait_for_exit(folder)


def wait_for_exit(model):
    with FileLock(model / "worker.lock", timeout=60):
        pass


def worker_id(model):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect((model / "worker.address").read_text())
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def vector_files(settings):
    return [path for path in settings.home.glob("search/*/*/ranked/*/vectors-*") if not path.suffix]


def vector_count(settings):
    (path,) = vector_files(settings)
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM vectors").fetchone()[0]


def best(agent, query, **options):
    answer = agent.ok("search", query=query, **options)
    return answer["meaning"], [(row["file_name"], row.get("section")) for row in answer["results"][:1]]


def test_search_prints_passages_and_exits_as_grep_does(cli, mirrors):
    cli.put("pets.md", PETS + "\x1b[2J")
    mirrors.add({"a.py": "def bark():\n    pass\n"})
    assert cli.ok("index") == b"User owner: words of 1 document\nRepository r: words of 1 document\n"
    headline, snippet = cli.ok("search", "who", "barked", "--author", "owner").decode().splitlines()
    assert re.fullmatch(r"pets.md:5-8  Walks  \d{4}-\d\d-\d\d by owner \(\w+\)", headline)
    assert snippet == "    The puppy barks at the mailman. \\x1b[2J"
    assert cli.run("search", "barked", "--since", "2999-01-01").exit_code == 1
    assert cli.json("search", "barks", "--repo", "r")["results"][0]["symbol"] == "bark"
    assert [cli.run("search", *words).exit_code for words in (["walrus"], ["a", "--repo", "none"])] == [1, 2]


@pytest.mark.slow
def test_a_model_finds_what_has_no_word_in_common_and_embeds_only_what_changed(cli, agent, runtime, settings, model):
    agent.save("pets.md", PETS)
    agent.save("build.txt", "The compiler needs more memory.")
    assert cli.ok("index").endswith(b"User owner: vectors of 3 passages\n")
    assert best(agent, "noisy dog") == (True, [("pets.md", "Walks")])
    assert best(agent, "noisy dog", file_pattern="*.txt") == (True, [])

    agent.ok("edit_file", file_name="pets.md", old_string="Invoices are due", new_string="Tomatoes get watered")
    agent.ok("rename_file", file_name="pets.md", new_name="home.md")
    wait_until(lambda: runtime.index_upkeep.take_turns() or vector_count(settings) > 3)
    wait_until(lambda: best(agent, "vegetable garden") == (True, [("home.md", "Money")]))
    assert vector_count(settings) == 4
    # As a process leaves it that is killed in a commit. The words are indexed again, and the vectors stay.
    (vector_files(settings)[0].parent / "committing").touch()
    assert best(agent, "vegetable garden") == (True, [("home.md", "Money")])
    assert vector_count(settings) == 4
    agent.ok("delete_file", file_name="home.md")
    assert best(agent, "noisy dog") == (True, [])
    cli.ok("purge", "--yes")
    assert vector_files(settings) == []

    cli.ok("index")
    assert MODEL in cli.ok("model", "remove").decode()
    wait_for_exit(model)
    assert vector_files(settings) == []
    assert best(agent, "compiler") == (False, [("build.txt", None)])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who listens on a socket")
@pytest.mark.slow
def test_a_dead_worker_is_replaced_and_words_answer_when_none_can_start(cli, agent, settings, model):
    agent.save("pets.md", PETS)
    cli.ok("index")
    assert os.getpriority(os.PRIO_PROCESS, worker_id(model)) > 0
    os.kill(worker_id(model), signal.SIGKILL)
    wait_for_exit(model)
    vector_files(settings)[0].write_bytes(b"damaged" * 1_000)
    cli.ok("index", model_idle_seconds=1)
    assert vector_count(settings) == 2
    wait_for_exit(model)

    next(model.glob("*/model.bin")).unlink()
    assert best(agent, "puppy") == (False, [("pets.md", "Walks")])
    assert "model_failed" in cli.refused("index")


def test_vectors_that_no_passage_has_go_once_they_are_most(agent, settings, installed, monkeypatch):
    monkeypatch.setattr(vectors, "MIN_WASTE", 0)
    model = ModelFolder(installed.parent).installed()
    encoder, kept, counts = Encoder(installed / model.id, model), None, []
    agent.save("pets.md", PETS)
    for number in range(4):
        agent.ok("append_file", file_name="pets.md", content=f"Walk {number}.\n")
        agent.ok("search", query="walk")
        view = WordIndex(*settings.home.glob("search/users/*/ranked")).view()
        kept = kept or vectors.Vectors(view, model.id)
        kept.follow(view)
        assert kept.embed_some(encoder)
        counts.append(vector_count(settings))
        assert [kept.nearest(encoder.query(query), 1, (), None)[0][2] for query in ("billing", "dog")] == [0, 1]
    assert counts == [2, 3, 2, 3]


def test_a_folder_with_bfloat16_weights_gives_the_same_vectors(installed, tmp_path):
    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    folder = shutil.copytree(source, tmp_path / "halved", ignore=shutil.ignore_patterns("*.safetensors"))
    header, data = {}, bytearray()
    for name, values in load_file(source / "model.safetensors").items():
        if values.dtype == "float32":
            halves = values.ravel().view("<u2")[1::2].tobytes()
            offsets = [len(data), len(data) + len(halves)]
            header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
            data += halves
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(head)) + head + data)
    install(halved := ModelFolder(tmp_path), str(folder))
    first, second = (
        Encoder(models.path / models.installed().id, models.installed()).query("a noisy dog")
        for models in (halved, ModelFolder(installed.parent))
    )
    assert first @ second > 0.98


def test_a_failed_install_says_why_and_leaves_the_old_model(cli, model, tmp_path):
    before = {path for path in model.rglob("*") if path.suffix != ".lock"}, (model / "installed.json").read_bytes()
    assert "could not be downloaded" in cli.refused("model", "install", tmp_path / "missing")
    (folder := Path(tmp_path, "broken")).mkdir()
    assert "has no config.json" in cli.refused("model", "install", folder)
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (folder / name).write_text('{"model_type": "bert", "hidden_act": "gelu"}')
    assert "Cannot use" in cli.refused("model", "install", folder)
    assert ({p for p in model.rglob("*") if p.suffix != ".lock"}, (model / "installed.json").read_bytes()) == before


@pytest.mark.parametrize(
    ("pooling", "by_first_token"),
    [
        ({"pooling_mode": "cls"}, True),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, True),
        ({"pooling_mode": ["mean"]}, False),
    ],
)
def test_a_models_pooling_is_obeyed(pooling, by_first_token, tmp_path):
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(pooling))
    assert _pools_by_first_token("a", tmp_path, has_prompts=False) is by_first_token


@pytest.mark.parametrize("pooling", [{"pooling_mode": "max"}, {"pooling_mode_max_tokens": True}])
def test_any_other_pooling_is_refused(cli, pooling, tmp_path):
    (tmp_path / "m/1_Pooling").mkdir(parents=True)
    for name in ("config.json", "model.safetensors", "tokenizer.json", "1_Pooling/config.json"):
        (tmp_path / "m" / name).write_text(json.dumps(pooling))
    assert "pools by max" in cli.refused("model", "install", tmp_path / "m")


@pytest.mark.slow
def test_an_install_leaves_no_second_copy(installed, tmp_path):
    places = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "CODEKEEPER_HOME")}
    subprocess.run([sys.executable, "-m", "codekeeper", "model", "install", MODEL], env=os.environ | places, check=True)
    assert [path.name for path in tmp_path.rglob("*") if path.stat().st_size > 5_000_000] == ["model.bin"]


def test_the_former_default_model_stays_and_doctor_names_the_better_one(cli, model):
    record = json.loads((model / "installed.json").read_bytes()) | {"name": FORMER_DEFAULT_MODEL}
    del record["unrelated_cosine"]
    (model / "installed.json").unlink()
    (model / "installed.json").write_text(json.dumps(record))
    report = cli.ok("doctor").decode()
    assert FORMER_DEFAULT_MODEL in report
    assert DEFAULT_MODEL in report
