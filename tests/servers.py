"""Real servers on loopback, and the real command."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn

COMMAND = [sys.executable, "-m", "codekeeper"]
WAIT_SECONDS = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(settings, **more):
    """For a process that is to use the same store."""
    chosen = settings.model_dump(exclude_unset=True, exclude_none=True) | more
    return os.environ | {f"CODEKEEPER_{name.upper()}": str(value) for name, value in chosen.items()}


def wait_until(condition, seconds=WAIT_SECONDS):
    """For what happens in another process, where there is no event to wait on."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def serving(app, port=0):
    """An ASGI application in a thread. Yields its URL."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive())
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(WAIT_SECONDS)


@contextmanager
def serve_process(settings, *arguments, port=None, **more):
    """`codekeeper serve` as a process. Yields it with its URL."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*COMMAND, "serve", "--port", str(port), *arguments]
    with subprocess.Popen(command, env=environment(settings, **more), stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_healthy(url))
            assert process.poll() is None
            yield process, url
        finally:
            process.terminate()


def is_healthy(url):
    try:
        return httpx2.get(f"{url}/healthz", trust_env=False, verify=False).is_success
    except httpx2.TransportError:
        return False
