"""Prints the client configuration for the server that scripts/run is about to start with these arguments."""

import shlex
import sys
from contextlib import closing
from pathlib import Path

import typer

from codekeeper.cli import serving
from codekeeper.clients import CLIENTS
from codekeeper.core import accounts
from codekeeper.core.actors import local_actor, token_actor
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings

# In the data folder, which is private to whoever can open the store without a token anyway.
TOKEN_FILE = "run-token"
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}


def standing_token(runtime: Runtime) -> str:
    """The same at every start, so that a pasted configuration keeps working, until it is revoked."""
    path = runtime.settings.home / TOKEN_FILE
    if path.exists() and token_actor(runtime, kept := path.read_text().strip()):
        return kept
    _, secret = accounts.create_token(local_actor(runtime, via="cli"), name="scripts/run", can_write=True)
    path.touch(mode=0o600)
    path.write_text(secret)
    return secret


def address(arguments: list[str]) -> str | None:
    """None if `serve` would not start: it then prints its help or its objection itself."""
    serve = typer.main.get_group(serving.app).commands["serve"]
    if "--help" in arguments:
        return None
    try:
        options = serve.make_context("serve", arguments).params
    except typer.TyperException:
        return None
    return f"http://{LOOPBACK_FOR.get(options['host'], options['host'])}:{options['port']}"


def main() -> None:
    if (local := address(sys.argv[1:])) is None:
        return
    with closing(Runtime(load_settings())) as runtime:
        url, token = runtime.settings.public_url or local, standing_token(runtime)
    first, *others = CLIENTS
    command = shlex.join([str(Path(sys.executable).with_name("codekeeper")), "connect"])
    print(f"For {first.title}: {first.place}", file=sys.stderr)
    print(first.http_configuration(url, token), flush=True)
    print(f"For {', '.join(client.key for client in others)}: {command} CLIENT", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except Refusal as refusal:
        sys.exit(f"codekeeper: {refusal.hint} ({refusal.code})")
