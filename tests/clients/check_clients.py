"""What reaches the model in real clients, set up by `connect --install`. `scripts/clients` runs these."""

import base64
import json
import re
import sysconfig
import zipfile
from io import BytesIO

import pytest
from mcp import StdioServerParameters
from PIL import Image
from uv import find_uv_bin

from codekeeper.clients import find_client
from codekeeper.tools.framework.short_list import EVERYDAY, naming_only
from codekeeper.tools.registry import TOOLS
from scripts.bundles import build_bundle, build_plugin
from tests.agents import connected, rejoin
from tests.attachments import noise
from tests.clients.model import scripted
from tests.clients.programs import PROGRAMS, ClaudeCode, Codex, Gemini
from tests.commands import plant
from tests.vaults import held

pytestmark = pytest.mark.database("sqlite")

STANDING = "ענה תמיד בעברית."
HEBREW = 'שורה {:06}: "ציטוט" ועוד כמה מילים בעברית\r\n'
# A client may count characters or tokens, and of those ASCII has the most for its bytes.
ASCII = "{:06} x=1;y=2;z=3;\n"
BUDGETS = {"claude-code": 256_000, "gemini": 39_900, "codex": 19_900}


@pytest.fixture
def start(settings, tmp_path, cli):
    cli.ok("instructions", "set", "-", input=STANDING.encode())
    with scripted() as model:
        yield lambda program: program(tmp_path / "person", model, settings)


def install_plugin(client, settings, scratch, *options):
    client.server = "mcp__plugin_codekeeper_store"
    client.environment["CODEKEEPER_HOME"] = str(settings.home)
    client.environment["PATH"] = f"{sysconfig.get_path('scripts')}:{client.environment['PATH']}"
    client.run("claude", "plugin", "marketplace", "add", build_plugin(scratch))
    client.run("claude", "plugin", "install", "codekeeper@codekeeper", *options)


def answer_in(seen):
    """Our JSON, out of whatever the client put round it. It does not parse if the client cut it."""
    text = "\n".join(seen.texts)
    answer, end = json.JSONDecoder().raw_decode(text, begin := re.search(r'\{"(ok|found)"', text).start())
    return answer, len(text[begin:end].encode())


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("program", [ClaudeCode, Gemini, Codex])
def test_every_answer_reaches_the_model_whole(start, program, transport, cli, token, request):
    client, budget = start(program), BUDGETS[program.key]
    address = ["--url", request.getfixturevalue("url"), "--token", token()] if transport == "http" else []
    client.codekeeper("connect", program.key, "--install", *address)
    assert re.search(rf"^ok +{program.key} .* {budget:,} bytes$", client.codekeeper("doctor"), re.MULTILINE)

    def call(tool, **arguments):
        return answer_in(client.call(f"codekeeper_{tool}", arguments))[0]

    with client.session():
        # `connect` asks for the short list, which in an empty store has only these.
        described = client.load(sorted(EVERYDAY))
        assert described.keys() & TOOLS.keys() == EVERYDAY
        for name in EVERYDAY:
            assert naming_only(EVERYDAY, TOOLS[name].description) in described[name]

        for name, line in {"יומן/ארוך.md": HEBREW, "dense.txt": ASCII}.items():
            count = budget * 3 // 2 // len(line.encode())
            cli.put(name, text := "".join(map(line.format, range(count))))
            refusal = call("get_file", file_name=name)
            assert refusal["error"] == "answer_too_large"
            first, size = answer_in(client.call(**refusal["next"]))
            assert 0.98 * budget < size <= budget
            rest, _ = answer_in(client.call(**first["next"]))
            assert rejoin([first, {"file": {"range": {}} | rest["file"]}]) == text

        name, guard = "יומן/קצר.md", cli.put("יומן/קצר.md", "שלום\r\nעולם\r\n")["content_sha256"]
        edit = {"file_name": name, "old_string": "עולם", "new_string": '"לכולם" 😀', "expected_content_sha256": guard}
        assert call("edit_file", **edit)["file"]["version"] == 2
        assert cli.ok("cat", name).decode() == 'שלום\r\n"לכולם" 😀\r\n'

        conflict = call("edit_file", **edit | {"old_string": "שלום"})
        assert (conflict["error"], "לכולם" in conflict["changes"], bool(conflict["hint"])) == ("conflict", True, True)
        # This kind is marked as an error, which clients pass on in a way of their own.
        assert "did you mean version?" in str(client.call("codekeeper_get_file", {"file_name": name, "versoin": 1}))

        cli.ok("put", "noise.png", input=noise((900, 600)))
        seen = client.call("codekeeper_get_file", {"file_name": "noise.png"})
        (picture,) = seen.pictures
        assert list(Image.open(BytesIO(base64.b64decode(picture))).size) == answer_in(seen)[0]["scaled_to"]

        # Claude Code adds a server's instructions once it has connected. Codex adds them to each tool's description.
        assert client.was_told(STANDING) or STANDING in described["codekeeper_get_file"]


@pytest.mark.parametrize(
    ("program", "command"),
    [(ClaudeCode, "/mcp__codekeeper__start מסירה.md"), (Gemini, "/start --file_name=מסירה.md")],
)
def test_the_start_prompt_brings_the_primer_and_a_handover(start, cli, program, command):
    cli.put("מסירה.md", "נשאר לבדוק")
    client = start(program)
    client.codekeeper("connect", program.key, "--install")
    with client.session(command):
        assert client.was_told("## Latest files")
        assert client.was_told("נשאר לבדוק")


@pytest.mark.parametrize("program", [ClaudeCode, Gemini, Codex])
def test_a_client_proposes_reads_its_own_work_back_and_learns_the_decision(start, cli, program):
    cli.put("תוכנית.md", "ישן\n")
    client = start(program)
    client.codekeeper("connect", program.key, "--install", "--propose")

    def call(tool, **arguments):
        return answer_in(client.call(f"codekeeper_{tool}", arguments))[0]

    with client.session():
        client.load([f"codekeeper_{tool}" for tool in ("edit_file", "get_file", "list_changes")])
        edited = call("edit_file", file_name="תוכנית.md", old_string="ישן", new_string="חדש")
        assert edited["proposed"] is True
        assert call("get_file", file_name="תוכנית.md")["file"]["code"] == "חדש\n"
        assert cli.ok("cat", "תוכנית.md").decode() == "ישן\n"
        cli.ok("accept", edited["proposal"])
        assert [each["state"] for each in call("list_changes")["proposals"]] == ["accepted"]
    assert cli.ok("cat", "תוכנית.md").decode() == "חדש\n"


def test_a_mention_attaches_a_file_in_gemini(start, cli):
    cli.put("יומן/יום ראשון.md", "היה יפה")
    client = start(Gemini)
    client.codekeeper("connect", "gemini", "--install")
    with client.session("Read @codekeeper:codekeeper://files/יומן/יום%20ראשון.md"):
        assert client.was_told("היה יפה")


def test_an_answer_survives_being_escaped_again_in_codex(start, cli):
    cli.put("quotes.txt", '"' * 50_000)
    client = start(Codex)
    client.codekeeper("connect", "codex", "--install")
    script = "text(await tools.mcp__codekeeper__codekeeper_get_file({file_name: 'quotes.txt', lines: [1, 1]}))"
    with client.session():
        (part,) = json.loads(client.use("exec", script).texts[-1])["content"]
    assert len(json.loads(part["text"])["file"]["code"]) > 9_000


def test_codex_reads_a_resource(start, cli):
    cli.put("יומן/יום ראשון.md", "היה יפה")
    client = start(Codex)
    client.codekeeper("connect", "codex", "--install")
    script = """const {resources} = JSON.parse(await tools.list_mcp_resources({server: "codekeeper"}));
        text(await tools.read_mcp_resource({server: "codekeeper", uri: resources[1].uri}))"""
    with client.session():
        assert "היה יפה" in str(client.use("exec", script))


@pytest.mark.parametrize("typed", ["@ראשון", "@codekeeper:codekeeper://files/ראש"])
def test_a_mention_finds_a_file_in_claude_code(start, cli, typed):
    cli.put("יומן/יום ראשון.md", "היה יפה")
    client = start(ClaudeCode)
    client.codekeeper("connect", "claude-code", "--install")
    with client.terminal() as press:
        press("", until="❯")
        press(f"\x15{typed}", until="ראשון.md")
        press("\t", until="%20")
        press(" ok?", until="ok?")
        press("\r", until="MCP")
        client.next_turn()
        assert client.was_told("היה יפה")


def test_claude_codes_own_command_replaces_its_entry(start):
    client = start(ClaudeCode)
    client.codekeeper("connect", "claude-code", "--install")
    client.codekeeper("connect", "claude-code", "--install", "--force", "--prefix", "יומן")
    assert "already" in client.codekeeper("connect", "claude-code", "--install", "--prefix", "יומן")
    assert "--prefix יומן/" in client.run("claude", "mcp", "list")


@pytest.mark.parametrize("is_confined", [False, True])
def test_the_plugin_brings_the_primer_the_skill_and_the_tools(start, cli, settings, tmp_path, is_confined):
    cli.ok("instructions", "set", "-", input=b"Be brief.\n" * (10 if is_confined else 1_500))
    cli.put("outside.md", "x")
    cli.put("יומן/a.md", "x")
    client = start(ClaudeCode)
    install_plugin(client, settings, tmp_path, *["--config", "prefix=יומן"] * is_confined)
    with client.session():
        assert client.was_told("Be brief.\n" * (10 if is_confined else 800))
        assert client.was_told("reaches only יומן/" if is_confined else '"tool":"codekeeper_get_primer"')
        client.use("Skill", {"skill": "codekeeper:codekeeper"})
        assert client.was_told("are not on this disk")
        assert client.load(sorted(EVERYDAY)).keys() >= EVERYDAY
        # Some makers' APIs take no longer name.
        assert max(len(tool["name"]) for tool in client.turn["tools"]) <= 64
        assert "יומן/a.md" in (listed := str(client.call("codekeeper_list_files", {})))
        assert ("outside.md" in listed) is not is_confined


@pytest.mark.parametrize(("program", "by_plugin"), [(ClaudeCode, False), (ClaudeCode, True), (Gemini, False)])
def test_an_undo_takes_back_the_clients_own_tools_and_keeps_the_persons_typing(
    start, cli, settings, tmp_path, program, by_plugin
):
    client = start(program)
    old = {f"old/{number}.md": f"{number}\n".encode() for number in range(3)}
    folder = plant(client.project, {"plan.md": "one\ntwo\nthree\n"} | old)
    if by_plugin:
        client.codekeeper("sync", folder, "--prefix", "project")
        install_plugin(client, settings, tmp_path)
    else:
        assert re.search(rf"^ok +{program.key} ", client.codekeeper("init", "--yes", "--client", program.key), re.M)

    with client.session(with_own_tools=True):
        client.load(["codekeeper_save_file"])
        client.call("codekeeper_save_file", {"file_name": "project/saved.md", "code": "by a tool of ours"})
        assert "saved.md" in held(folder)
        plant(folder, {"plan.md": "before\none\ntwo\nthree\n"})
        client.shell("sed -i s/two/swordfish/ plan.md && rm -r old")
        client.write(folder / "חדש.md", "by its own tool")
        client.shell("echo half > failed.md; exit 1")
        assert held(folder).keys() == {"plan.md", "saved.md", "חדש.md", "failed.md"}
        with (folder / "plan.md").open("a") as plan:
            plan.write("after\n")

    assert [row["via"] for row in cli.json("log", "project/plan.md")] == [
        "sync",
        f"{program.key} (shell)",
        "sync",
        "sync",
    ]
    assert [row["via"] for row in cli.json("log", "project/חדש.md")] == [program.key]
    (run,) = (line.split()[0] for line in cli.ok("log", "--runs").decode().splitlines() if program.key in line)
    cli.ok("undo", run)
    assert held(folder) == {"plan.md": b"before\none\ntwo\nthree\nafter\n"} | old
    if not by_plugin:
        client.codekeeper("disconnect", program.key)
        assert json.loads(client.codekeeper("status", "--json"))["clients"].count(
            {"client": program.key, "state": "no", "hooks": "no"}
        )


def test_the_bundle_serves_as_its_manifest_says(start, cli, settings, tmp_path):
    """Its makers' library makes the command. This environment stands in for the one that uv would download."""
    cli.put("a.py", "def greet(): return 'שלום'\n")
    with zipfile.ZipFile(build_bundle(tmp_path)) as bundle:
        bundle.extractall(folder := tmp_path / "bundle")
    options = {
        "manifest": json.loads((folder / "manifest.json").read_text()),
        "extensionPath": str(folder),
        "userConfig": {"home": str(settings.home)},
    }
    library = json.dumps((PROGRAMS.parent / "@anthropic-ai/mcpb/dist/shared/config.js").as_uri())
    script = (
        f"console.log(JSON.stringify(await (await import({library})).getMcpConfigForManifest({json.dumps(options)})))"
    )
    server = json.loads(start(ClaudeCode).run("node", "--input-type=module", "--eval", script))
    assert server.pop("command") == "uv"
    server["env"] |= {"UV_PROJECT_ENVIRONMENT": sysconfig.get_path("data"), "UV_NO_SYNC": "1", "UV_OFFLINE": "1"}
    with connected(StdioServerParameters(command=find_uv_bin(), **server)) as agent:
        assert agent.budget == find_client("claude-desktop").budget
        assert "שלום" in str(agent.ok("get_file", file_name="a.py", symbol="greet"))
