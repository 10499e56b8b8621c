import hashlib
import json
from collections import Counter

import pytest

from codekeeper.core import shares
from codekeeper.core.actors import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from tests.origins import Origin, Submodule, Symlink
from tests.reliability.arguments import Inventor
from tests.worlds import TEXT, World

PAGES_FOLLOWED = 4
TEXTS = {
    "docs/parts.md": "# Title\r\n" + "".join(f'## Part {n}\r\nשלום "filler"\r\n' for n in range(300)),
    "docs/page.rst": "Title\n=====\n\nPart\n----\n" + "filler\n" * 1_500 + "\nPart\n----\n",
    "box.py": "class Box:\n  def open(self):\n"
    + "    'filler'\n" * 900
    + "".join(f"def f{n}(): 0\n" for n in range(300)),
    "one line.json": json.dumps({f"k{n}": {"list": [{"שלום": '\\"\0' * 9}]} for n in range(200)}, ensure_ascii=False),
    "data.yaml": "# kept\r\nk1: &a\r\n  list: [1, {שלום: 2}]\r\nstatus: *a\r\n",
    "data.toml": 'status = "x" # kept\n[k1]\nlist = [{a = 1}]\n',
    "docs/links.md": "---\nstatus: 1\n---\n" + "[[parts#Part 1]] [[none]] [a](../box.py)\n" * 100,
    '"' * 200 + "/" + "ש" * 120: "\ufeff\x01" * 5_000,
}


@pytest.fixture
def inventor(agent, runtime, tmp_path, chance):
    """Its world has enough of everything to need several pages."""
    world = World(agent, runtime, tmp_path)
    origin, admin = Origin(tmp_path / "origin"), RepoAdmin(local_actor(runtime, via="test"))
    odd = {"empty": "", "image.png": b"\x89PNG\0\xff", "link": Symlink("box.py"), "module": Submodule(), ".env": "x"}
    commits = [origin.commit(TEXTS | odd | {b"caf\xe9.md": b"# caf\xe9"}, "שלום\n\n" + '"long" ' * 2_000)]
    commits.append(origin.commit({f"many/{n:0200}.md": "filler" for n in range(50)}, branch="wide"))
    admin.sync("project")
    admin.change("project", docs_folder=".")
    files = [agent.save(name, text, description='"' * 500) for name, text in TEXTS.items()]
    paths = [*TEXTS, *odd, "docs", "many", "caf\ufffd.md"]
    ids = [file["id"] for file in files]
    runs = [row["run"] for row in agent.ok("list_changes", by_run=True)["runs"]]
    more = {
        "run": runs,
        "commit": commits,
        "file_name": [*TEXTS, "docs/", *(f"/shared/owner/{each}" for each in TEXTS)],
    }
    more |= {"file_id": ids, "path": paths, "repo_path": paths, "pin": ids + commits}
    return Inventor(chance, world, more | dict.fromkeys(("ref", "base", "head"), commits))


def mend(world):
    """Undoes what the writes did to its files, so that the next tool finds something to work on."""
    agent, name = world.agent, world.values["file_name"]
    for each, text in {name: TEXT, **TEXTS}.items():
        file = agent.call("get_file", file_name=each, lines=[1, 1]).get("file")
        if not file or file["content_sha256"] != hashlib.sha256(text.encode()).hexdigest():
            agent.save(each, text, expected_content_sha256=file and file["content_sha256"])
    world.values["expected_content_sha256"] = hashlib.sha256(TEXT.encode()).hexdigest()


@pytest.fixture
def agents(inventor, connect, runtime):
    """The owner at the smallest budget, the likeliest; then whole, brief and confined; and a guest."""
    small, guest = connect(max_bytes=8_000), connect("guest", max_bytes=8_000)
    shares.share(local_actor(runtime, via="test"), "docs", "guest", can_write=True)
    return [small, small, inventor.world.agent, connect(answers="brief"), connect(prefix="docs/"), guest]


@pytest.mark.slow
def test_no_arguments_bring_an_internal_error_a_catch_by_the_net_or_a_hang(inventor, agents, caplog, chance, times):
    outcomes, faults = Counter(), []

    def call(agent, tool, sent):
        """The agent holds each answer to the budget and the shape of refusals, and waits only so long."""
        caplog.clear()
        try:
            answer = agent.call(tool, **sent)
        except AssertionError:
            answer = {"error": "broke a rule"}
        logged = [vars(record) for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
        if logged or answer.get("error") == "broke a rule":
            facts = [(each["msg"], each.get("cause"), each.get("where", "")[-400:]) for each in logged]
            faults.append(f"{tool} at {agent.budget}: {sent!r:.600} {facts}")
        outcomes[tool, answer.get("error", "ok")] += 1
        return answer

    def follow(agent, answer):
        links = []
        while (link := answer.get("next")) and len(links) < PAGES_FOLLOWED:
            answer = call(agent, link["tool"], link["arguments"])
            if link in links or answer.get("error") in ("invalid_arguments", "invalid_cursor"):
                faults.append(f"a dead end at {agent.budget}: {link!r:.600} {answer!r:.300}")
            links.append(link)
        return [(link["tool"], link["arguments"]) for link in links[:2]]

    tools = list(agents[0].tools.values())
    for _ in range(times(1, 40)):
        # Reads come first, while no write has used anything up.
        for tool in sorted(tools, key=lambda tool: not tool.annotations.read_only_hint):
            for _ in range(times(2, 4) + len(tool.input_schema["properties"]) // 2):
                agent, sent = chance.choice(agents), inventor.arguments(tool.input_schema)
                links = follow(agent, call(agent, tool.name, sent))
                for name, arguments in [(tool.name, sent), *links] if tool.annotations.read_only_hint else ():
                    call(agent, name, inventor.with_forged_cursor(name, arguments))
            if not tool.annotations.read_only_hint:
                mend(inventor.world)
        inventor.world.renew()

    served = {tool for tool, outcome in outcomes if outcome == "ok"}
    print(
        f"{outcomes.total()} calls, {len({code for _, code in outcomes})} outcomes, {len(served)}/{len(tools)} served"
    )
    assert not faults, "\n".join(faults)
    # Arguments that never got past validation would prove nothing.
    assert len(served) >= len(tools) * times(0.5, 1), {tool.name for tool in tools} - served
