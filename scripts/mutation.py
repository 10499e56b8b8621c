"""Mutation testing: one pytest process collects the tests, and a fork of it tries each mutant."""

import argparse
import ast
import builtins
import gc
import hashlib
import importlib
import json
import os
import re
import resource
import signal
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import hypothesis
import pytest
from _pytest.runner import runtestprotocol

from codekeeper.server import threads
from scripts.mutants import Mutant, Node, first_line, mutants_of, rewrite, statements

PACKAGE = Path(__file__).resolve().parent.parent / "src" / "codekeeper"
CONFIG = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PYTEST_OPTIONS = ["-p", "no:terminal", "-p", "no:cacheprovider", "--assert=plain", "-k", "not postgresql"]
MEMORY_BYTES = 4 * 2**30
STUCK_SECONDS = 60
FAULT = 70


@dataclass(frozen=True)
class Test:
    """As it ran on the unchanged code. `reached` holds the ids of syntax nodes."""

    item: pytest.Item
    seconds: float
    reached: frozenset[int]

    @property
    def name(self) -> str:
        return self.item.nodeid


class Run:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, mutants: list[Mutant], seconds: float) -> None:
        self.mutants = mutants
        self.seconds = seconds
        self.outcomes: Counter[str] = Counter()
        self.kills: defaultdict[ast.AST | Path, Counter[str]] = defaultdict(Counter)
        self.sound: dict[str, bool] = {}

    def pytest_sessionstart(self) -> None:
        # Any failure will do, so none is shrunk.
        hypothesis.settings.register_profile(
            "mutation", hypothesis.settings.get_profile("seeded"), phases=["explicit", "generate"]
        )
        hypothesis.settings.load_profile("mutation")

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            sys.exit("The tests could not be collected. Run scripts/test.")
        self.live = _live_functions(self.mutants)
        self.warm_up(session)
        tests = list(self.trace(session.items))
        print(f"{len(tests)} tests pass in {sum(test.seconds for test in tests):.0f} s of CPU", flush=True)
        for mutant in self.mutants:
            outcome, detail = self.judge(mutant, tests)
            self.outcomes[outcome] += 1
            print(f"{outcome:10} {mutant.name}  (line {mutant.node.lineno}; {detail})", flush=True)
        return True

    def warm_up(self, session: pytest.Session) -> None:
        """Lazy imports and the empty store are paid for here, and not by every fork."""
        for item in session.items:
            if "agent" in item.fixturenames:
                runtestprotocol(item, log=False, nextitem=_Elsewhere(session))
                break
        # A fork has no threads but its own, and would wait for ever on a pool that counts the others as idle.
        threads._pool.shutdown()
        threads._pool = ThreadPoolExecutor(threads.THREADS)
        gc.collect()
        gc.freeze()

    def trace(self, items: list[pytest.Item]) -> Iterator[Test]:
        def work(report: Callable[[Any], None]) -> None:
            reached: set[int] = set()
            builtins.__reach__ = reached.add
            nodes = {mutant.node for mutant in self.mutants}.union(*map(statements, self.live))
            for function, live in self.live.items():
                rewrite(live, function, lambda node, twin: _probed(twin, id(node)) if node in nodes else twin)
            for item in items:
                reached.clear()
                signal.alarm(STUCK_SECONDS)
                start = time.process_time()
                report([_passes(item), time.process_time() - start, list(reached)])

        if len(reports := _forked(work)) < len(items):
            sys.exit(f"{items[len(reports)].nodeid} hangs or crashes with no mutant.")
        for item, (passed, seconds, reached) in zip(items, reports, strict=True):
            if passed:
                yield Test(item, seconds, frozenset(reached))
            else:
                print(f"left out   {item.nodeid}  (fails with no mutant)")

    def judge(self, mutant: Mutant, tests: list[Test]) -> tuple[str, str]:
        if reason := CONFIG["equivalent"].get(mutant.name):
            return "equivalent", reason
        covering = self.likeliest_first(mutant, tests)
        chosen = list(_within(self.seconds, covering))
        verdicts = self.attempt(mutant, mutant.replacement, chosen)
        if (passed := sum(verdicts)) == len(chosen):
            return "survived", f"passed {passed} of the {len(covering)} tests that reach it"
        killer = chosen[passed]
        if killer.name not in self.sound:
            self.sound[killer.name] = self.attempt(mutant, mutant.node, [killer]) == [True]
        if not self.sound[killer.name]:
            print(f"left out   {killer.name}  (fails alone with no mutant)")
            tests.remove(killer)
            return self.judge(mutant, tests)
        for scope in (mutant.function, mutant.path):
            self.kills[scope][killer.name] += 1
        return "killed" if len(verdicts) > passed else "stopped", killer.name[:150]

    def attempt(self, mutant: Mutant, replacement: Node, tests: list[Test]) -> list[bool]:
        """Whether each test passes, up to the first that does not. One that hangs or crashes gives no verdict."""

        def work(report: Callable[[Any], None]) -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
            live = self.live[mutant.function]
            rewrite(live, mutant.function, lambda node, twin: replacement if node is mutant.node else twin)
            for test in tests:
                # Either signal ends the process. CPU time finds an endless loop however busy the machine is.
                signal.setitimer(signal.ITIMER_PROF, 1 + 3 * test.seconds)
                signal.alarm(STUCK_SECONDS)
                report(passed := _passes(test.item))
                if not passed:
                    return

        return _forked(work)

    def likeliest_first(self, mutant: Mutant, tests: list[Test]) -> list[Test]:
        """The quick ones: sooner if they killed its neighbours, later if a quicker one took the same way."""
        module = {id(other.node) for other in self.mutants if other.path == mutant.path}
        function = set(map(id, statements(mutant.function)))
        ways: Counter[object] = Counter()
        ranked = []
        for test in sorted((test for test in tests if id(mutant.node) in test.reached), key=lambda test: test.seconds):
            ways.update([near := test.reached & function, wide := (test.item.path, test.reached & module)])
            promise = 1 + 10 * self.kills[mutant.function][test.name] + 3 * self.kills[mutant.path][test.name]
            ranked.append((test.seconds * ways[near] * ways[wide] / promise, test))
        return [test for _, test in sorted(ranked, key=lambda entry: entry[0])]


@dataclass(frozen=True)
class _Elsewhere:
    """As the next test, it has pytest tear down all but the session's fixtures."""

    session: pytest.Session

    def listchain(self) -> list[pytest.Session]:
        return [self.session]


def _passes(item: pytest.Item) -> bool:
    return not any(report.failed for report in runtestprotocol(item, log=False, nextitem=_Elsewhere(item.session)))


def _within(seconds: float, tests: list[Test]) -> Iterator[Test]:
    for test in tests:
        if seconds <= 0:
            return
        seconds -= test.seconds
        yield test


def _probed(node: Node, key: int) -> Node:
    probe = ast.Call(ast.Name("__reach__", ast.Load()), [ast.Constant(key)], [])
    return ast.BoolOp(ast.Or(), [probe, node]) if isinstance(node, ast.expr) else ast.If(probe, [ast.Pass()], [node])


def _live_functions(mutants: list[Mutant]) -> dict[ast.FunctionDef, FunctionType]:
    for path in {mutant.path for mutant in mutants}:
        importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    # Frozen objects are not listed.
    gc.unfreeze()
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    found = {
        (each.__code__.co_filename, each.__code__.co_firstlineno, each.__code__.co_name): each for each in functions
    }
    return {m.function: found[str(m.path), first_line(m.function), m.function.name] for m in mutants}


def _forked(work: Callable[[Callable[[Any], None]], None]) -> list[Any]:
    """What `work` reported in a process of its own, before it ended in whatever way."""
    with tempfile.TemporaryFile("w+") as reports:
        if not (child := os.fork()):
            try:
                os.setpgid(0, 0)
                work(lambda value: print(json.dumps(value), file=reports, flush=True))
            except BaseException:  # noqa: BLE001 - a fork must not return into pytest
                sys.excepthook(*sys.exc_info())
                os._exit(FAULT)
            os._exit(0)
        try:
            if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == FAULT:
                sys.exit("The tester itself failed, which says nothing of the mutant.")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        reports.seek(0)
        return [json.loads(line) for line in reports]


def every_mutant() -> list[Mutant]:
    paths = [path for pattern in CONFIG["modules"] for path in sorted(PACKAGE.glob(pattern))]
    return [mutant for path in paths for mutant in mutants_of(path, path.relative_to(PACKAGE).as_posix())]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/mutate", description="Fails if the tests miss a wrong change.")
    parser.add_argument("tests", nargs="*", default=CONFIG["tests"], help="in place of those in scripts/mutation.toml")
    parser.add_argument("--only", default="", metavar="REGEX", help="mutants whose name matches")
    parser.add_argument("--again", type=Path, metavar="FILE", help="the survivors in an earlier run's output")
    parser.add_argument("--sample", type=int, metavar="N", help="the first N, in the order that the seed gives")
    parser.add_argument("--seed", default="0", metavar="S")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="of tests for each mutant, at most")
    options = parser.parse_args()

    mutants = every_mutant()
    chosen = [mutant for mutant in mutants if re.search(options.only, mutant.name)]
    if options.again:
        survivors = re.findall(r"^survived +(.*)  \(line ", options.again.read_text(encoding="utf-8"), re.MULTILINE)
        chosen = [mutant for mutant in chosen if mutant.name in survivors]
    # By hash, so that a change to one function leaves the rest of a sample as it was.
    shuffled = sorted(chosen, key=lambda mutant: hashlib.sha256(f"{options.seed} {mutant.name}".encode()).digest())
    sample = set(shuffled[: options.sample])
    run = Run([mutant for mutant in chosen if mutant in sample], options.seconds)
    print(f"{len(run.mutants)} of {len(mutants)} mutants", flush=True)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        status = pytest.main([*PYTEST_OPTIONS, f"--basetemp={scratch}/tests", *options.tests], plugins=[run])
    print(", ".join(f"{count} {outcome}" for outcome, count in run.outcomes.most_common()))
    sys.exit(status or bool(run.outcomes["survived"]))


if __name__ == "__main__":
    main()
