"""The real clients, each run without a terminal, in a home folder of its own, against the scripted model."""

import itertools
import json
import os
import pty
import select
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.clients.model import GenerateContent, Messages, Responses, found
from tests.commands import plant
from tests.servers import COMMAND, wait_until

PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"
WAIT_SECONDS = 180


class Program:
    """`turn` is the last request that the model got.

    Each client has `load`, which returns the descriptions that the model can get of these tools, and `call`.
    """

    def __init__(self, home, model, settings):
        self.home, self.model = home, model
        self.project = home / "project"
        self.project.mkdir(parents=True)
        plant(home, self.files())
        self.environment = {
            "HOME": str(home),
            "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
            **self.variables(),
        }
        self._store = {"CODEKEEPER_HOME": str(settings.home)}
        self._ids = (f"call_{number}" for number in itertools.count())

    def files(self):
        return {}

    def variables(self):
        return {}

    def run(self, *command, **variables):
        done = subprocess.run(
            command, cwd=self.project, env=self.environment | variables, capture_output=True, timeout=WAIT_SECONDS
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode()

    def codekeeper(self, *arguments):
        """The client itself knows of the store only from its entry."""
        return self.run(*COMMAND, *arguments, **self._store)

    @contextmanager
    def session(self, prompt="Go.", *, with_own_tools=False):
        program, *options = self.command
        allowing = self.allowing_own_tools if with_own_tools else ()
        with self._running([program, *allowing, *options, prompt], stdin=subprocess.DEVNULL):
            self.next_turn()
            yield

    @contextmanager
    def _running(self, command, **streams):
        options = {"cwd": self.project, "env": self.environment, "start_new_session": True}
        with subprocess.Popen(command, **options, **streams) as self._process:
            try:
                yield
            finally:
                if self._process.poll() is None:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def use(self, name, arguments):
        """Has the model call one of the client's tools."""
        self.model.replies.put(self.api.call(call_id := next(self._ids), name, arguments))
        self.next_turn()
        return self.api.seen(call_id, self.turn)

    def next_turn(self):
        wait_until(lambda: not self.model.turns.empty() or self._process.poll() is not None, WAIT_SECONDS)
        assert not self.model.turns.empty(), "the client ended"
        self.turn = self.model.turns.get()

    def was_told(self, text):
        return any(text in each for key in ("text", "content") for each in found(self.turn, key))


class ClaudeCode(Program):
    key, api = "claude-code", Messages
    server = "mcp__codekeeper"
    allowing_own_tools = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")

    def shell(self, command):
        return self.use("Bash", {"command": command})

    def write(self, path, text):
        return self.use("Write", {"file_path": str(path), "content": text})

    @property
    def command(self):
        return ["claude", "--allowedTools", self.server, "-p"]

    def variables(self):
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }

    def load(self, tools):
        self.use("ToolSearch", {"query": "select:" + ",".join(f"{self.server}__{tool}" for tool in tools)})
        return {tool["name"].rpartition("__")[2]: tool["description"] for tool in self.turn["tools"]}

    def call(self, tool, arguments):
        return self.use(f"{self.server}__{tool}", arguments)

    @contextmanager
    def terminal(self):
        """Only here does it take mentions. Yields a function that types, until the screen shows a text."""
        state = self.home / ".claude.json"
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["scripted"]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        state.write_text(json.dumps(json.loads(state.read_text()) | answered))
        ours, theirs = pty.openpty()

        def press(keys, until):
            screen, deadline = b"", time.monotonic() + WAIT_SECONDS
            os.write(ours, keys.encode())
            while until.encode() not in screen:
                assert time.monotonic() < deadline, screen.decode(errors="replace")
                if select.select([ours], [], [], 5)[0]:
                    screen += os.read(ours, 65_536)
                else:
                    os.write(ours, keys.encode())  # It was not ready for them.

        with os.fdopen(ours), os.fdopen(theirs), self._running(["claude"], stdin=theirs, stdout=theirs, stderr=theirs):
            yield press


class Gemini(Program):
    key, api = "gemini", GenerateContent
    # With a model named, no other is asked to choose one.
    command = ("gemini", "--model", "pro", "--allowed-mcp-server-names", "codekeeper", "--prompt")
    allowing_own_tools = ("--approval-mode", "yolo")

    def shell(self, command):
        return self.use("run_shell_command", {"command": command})

    def write(self, path, text):
        return self.use("write_file", {"file_path": str(path), "content": text})

    def files(self):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        return {".gemini/settings.json": json.dumps(settings, indent=2)}

    def variables(self):
        return {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def load(self, tools):
        (declared,) = self.turn["tools"]
        return {
            tool["name"].removeprefix("mcp_codekeeper_"): tool["description"]
            for tool in declared["functionDeclarations"]
        }

    def call(self, tool, arguments):
        return self.use(f"mcp_codekeeper_{tool}", arguments)


class Codex(Program):
    """Its default model calls tools from JavaScript."""

    key, api = "codex", Responses
    # With nobody to ask, it would decline every write.
    command = ("codex", "exec", "--skip-git-repo-check", "-cmcp_servers.codekeeper.default_tools_approval_mode=approve")

    def files(self):
        lines = [
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "feedback.enabled = false",
            "features = { apps = false, plugins = false }",
            f'model_providers.scripted = {{ name = "Scripted", base_url = "{self.model.url}" }}',
        ]
        return {".codex/config.toml": "\n".join(lines) + "\n"}

    def load(self, tools):
        described = {}
        for start in range(0, len(tools), 8):
            names = json.dumps([f"mcp__codekeeper__{tool}" for tool in tools[start : start + 8]])
            seen = self.use("exec", f"text(ALL_TOOLS.filter(tool => {names}.includes(tool.name)))")
            described |= {tool["name"].rpartition("__")[2]: tool["description"] for tool in json.loads(seen.texts[-1])}
        return described

    def call(self, tool, arguments):
        show = "part.type === 'image' ? image(part) : text(part.text)"
        result = f"await tools.mcp__codekeeper__{tool}({json.dumps(arguments)})"
        return self.use("exec", f"for (const part of ({result}).content) {show}")
