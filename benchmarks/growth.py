"""Work that must grow no faster than its job, at ten times its size and at one."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks import servers, texts
from benchmarks.results import Result, milliseconds
from benchmarks.wire import call_message

LINEAR = 12
# Memory and disk that are bounded still vary with how the work falls.
BOUNDED = 2
SETTLE_SECONDS = 12


def purge(home, scale):
    with servers.codekeeper(home) as server:
        for number in range(1_000 * scale):
            server.answer("save_file", file_name=f"old/{number}", code=f"{number}", request_id=f"{number:016}")
        server.answer("delete_file", file_name="old/")
    return [milliseconds(lambda: servers.run_codekeeper(home, "purge", "--yes"))]


def hebrew_form(home, scale):
    with servers.served(home) as server:
        link = urlsplit(servers.run_codekeeper(home, "login").strip())

        def fields(page):
            return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', server.http.get(page).text))

        server.http.post(link.path, data=fields(f"{link.path}?{link.query}") | dict(parse_qsl(link.query)))
        body = urlencode(fields("/files/new") | {"name": "a.txt", "text": "שלום עולם\r\n" * 49_600 * scale})
        headers = {"Content-Type": "application/x-www-form-urlencoded"}

        def send():
            assert server.http.post("/files/new", content=body, headers=headers).status_code == 303

        return cost(server, send)


def empty_items(home, scale):
    token, message = new_token(home), call_message("read_batch", items=[{}] * 500_000 * scale)
    with servers.served(home) as server:

        def send():
            assert server.post(token, message)["ok"] is False

        server.answer(token, "list_files")
        return cost(server, send)


def parallel_edits(home, scale):
    names, text, token = [f"{number}.txt" for number in range(6 * scale)], texts.source(10_000_000), new_token(home)
    with servers.codekeeper(home) as server:
        for name in names:
            server.answer("save_file", file_name=name, code=f"# {name}\n{text}")
    with servers.served(home) as server, ThreadPoolExecutor(len(names)) as pool:
        edit = partial(server.answer, token, "edit_file", old_string=texts.MARK.format(0), new_string="")
        figures = cost(server, lambda: list(pool.map(lambda name: edit(file_name=name), names)))
        time.sleep(SETTLE_SECONDS)
        return [*figures, server.memory_mb()]


def edit_and_search(home, scale):
    corpus = log = 0
    with servers.codekeeper(home) as server:
        server.answer("save_file", file_name="a.py", code=texts.source(5_000_000))
        edit = texts.editor(server, "a.py")
        for _ in range(6 * scale):
            edit()
            server.answer("search_code", query="BENCHMARK_MARK")
            corpus = max(corpus, sum(path.stat().st_size for path in home.glob("search/users/*/corpus")))
            log = max(log, (home / "store.sqlite-wal").stat().st_size)
    return [corpus / 1e6, log / 1e6]


def new_token(home):
    return servers.run_codekeeper(home, "token", "create", "--write").strip()


def cost(server, action):
    idle = server.memory_mb()
    return [milliseconds(action), server.memory_mb("VmHWM") - idle]


PEAK = "… peak memory above idle"
# Each work, its smaller size, and for each of its figures a name, a unit and a bound.
WORKS = (
    (purge, "1,000 files", [("`purge` of 10,000 files with retry keys", "ms", LINEAR)]),
    (hebrew_form, "0.9 MiB", [("A urlencoded form with 9 MiB of Hebrew", "ms", LINEAR), (PEAK, "MB", LINEAR)]),
    (empty_items, "500,000", [("Refusing `read_batch` of 5,000,000 `{}`", "ms", LINEAR), (PEAK, "MB", LINEAR)]),
    (
        parallel_edits,
        "6 edits",
        [
            ("60 edits at once, of 10 MB files", "ms", LINEAR),
            (PEAK, "MB", BOUNDED),
            ("… all memory, 12 seconds later", "MB", BOUNDED),
        ],
    ),
    (
        edit_and_search,
        "6 rounds",
        [("The corpus, in 60 rounds of editing and searching 5 MB", "MB", BOUNDED), ("… the WAL", "MB", BOUNDED)],
    ),
)


def run(scratch):
    for work, beside, figures in WORKS:
        large, small = (work(scratch / f"{work.__name__}{scale}", scale) for scale in (10, 1))
        for (name, unit, at_most), ours, theirs in zip(figures, large, small, strict=True):
            yield Result(name, ours, beside, theirs, unit, at_most)
