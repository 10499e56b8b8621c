"""The first page of a run and of a proposal, at 5,000 files of 5 KB and at 50; and accepting 1,000 files."""

import http.client
import itertools
import re
import statistics
from contextlib import closing
from urllib.parse import urlencode, urlsplit

from benchmarks import corpus, search, servers
from benchmarks.results import Result, medians, milliseconds
from codekeeper.auth.sessions import start_session
from codekeeper.core.actors import local_actor
from codekeeper.core.runtime import Runtime
from codekeeper.settings import Settings
from codekeeper.web.framework.visit import SESSION

ROUNDS = 5
# So many of the first files hold each word.
FILES = {"Large": 5_000, "Small": 50, "Thousand": 1_000}


def run(scratch):
    tree = scratch / "tree"
    home = scratch / "home"
    lines = itertools.chain.from_iterable(data.splitlines(keepends=True) for _, data in corpus.files())
    corpus.plant(tree, ((f"{n:04}.txt", words(n) + search.piece(lines)) for n in range(FILES["Large"])))
    servers.run_codekeeper(home, "import", tree)

    with servers.served(home) as server, closing(Runtime(Settings(home=home))) as runtime:
        browser = Browser(server.url, start_session(runtime.store, local_actor(runtime, via="benchmark").user))

        def token(right):
            return servers.run_codekeeper(home, "token", "create", right).strip()

        def replace(secret, word, step):
            change = {"old_string": f"Old{word}{step}", "new_string": f"Old{word}{step + 1}"}
            return server.answer(secret, "replace_in_files", expected_count=FILES[word], **change)

        runs = []
        proposals = []
        for word in ("Large", "Small"):
            writer = token("--write")
            replace(writer, word, 0)
            runs.append("/runs/" + server.answer(writer, "list_changes", by_run=True)["runs"][0]["run"])
        yield first_pages(browser, "run", runs)
        for word in ("Large", "Small"):
            proposals.append("/proposals/" + replace(token("--propose"), word, 1)["proposal"])
        yield first_pages(browser, "proposal", proposals)

        proposer = token("--propose")
        direct = []
        accepting = []
        for step in range(0, 2 * ROUNDS, 2):
            direct.append(milliseconds(lambda step=step: replace(writer, "Thousand", step)))
            accepting.append(
                browser.time_accepting("/proposals/" + replace(proposer, "Thousand", step + 1)["proposal"])
            )
    ours, theirs = map(statistics.median, (accepting, direct))
    yield Result("Accepting a proposal of 1,000 files", ours, "making the change", theirs, at_most=2)


def words(number):
    return "".join(f"Old{word}0\n" for word, count in FILES.items() if number < count).encode()


def first_pages(browser, noun, paths):
    large, small = medians(*(lambda path=path: browser.review(path) for path in paths), rounds=ROUNDS, warm_up=1)
    return Result(f"First page of a {noun} of 5,000 files", large, "50 files", small, at_most=3)


class Browser:
    """A signed-in person, without the drawing of pages."""

    def __init__(self, url, session):
        self._address = urlsplit(url).netloc
        self._headers = {"Cookie": f"{SESSION.name}={session}", "Content-Type": "application/x-www-form-urlencoded"}

    def review(self, path):
        status, page = self._send("GET", path)
        assert (status, page.count('class="code diff"')) == (200, FILES["Small"])
        return page

    def time_accepting(self, path):
        page = self.review(path)
        form = {name: re.search(f'name="{name}" value="(.*?)"', page)[1] for name in ("csrf", "revision")}

        def accept():
            assert self._send("POST", f"{path}/accept", urlencode(form))[0] == 303

        return milliseconds(accept)

    def _send(self, method, path, body=None):
        with closing(http.client.HTTPConnection(self._address)) as connection:
            connection.request(method, path, body, self._headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
