import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from codekeeper.core.actors import token_actor
from scripts import announce
from tests.commands import CommandLine, plant
from tests.servers import WAIT_SECONDS


@pytest.mark.database("sqlite")
def test_every_start_prints_the_same_working_token_until_it_is_revoked(settings, runtime, monkeypatch, capsys):
    monkeypatch.setenv("CODEKEEPER_HOME", str(settings.home))
    monkeypatch.setattr(sys, "argv", ["announce.py", "--port=9001", "--host", "0.0.0.0"])

    def start():
        announce.main()
        server = json.loads(capsys.readouterr().out)["mcpServers"]["codekeeper"]
        assert server["url"] == "http://127.0.0.1:9001/mcp?answers=brief&toolsets=auto"
        return token_actor(runtime, server["headers"]["Authorization"].removeprefix("Bearer "))

    first = start()
    assert first.can_write
    assert start() == first
    assert (settings.home / announce.TOKEN_FILE).stat().st_mode & 0o077 == 0
    CommandLine(settings).ok("token", "revoke", first.credential)
    assert start().credential != first.credential


def test_a_skipped_test_fails_the_run_in_ci(tmp_path):
    plant(tmp_path, {"test_it.py": "import pytest\ndef test_it(): pytest.skip('no browser')"})
    variables = {"CI": "true", "PYTHONPATH": str(Path(__file__).parent.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tests.skips"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, timeout=WAIT_SECONDS)
    assert (done.returncode, b"1 skipped, and CI is set" in done.stdout) == (1, True)
