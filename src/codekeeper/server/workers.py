"""This module runs the application on a socket, in this process or in several."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess

import uvicorn
from starlette.applications import Starlette
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from codekeeper.logs import start_logging
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings
from codekeeper.startup import uncollected

# Longer than a write waits for its lock.
DRAIN_SECONDS = 40
# Longer than proxies keep an idle connection, so that none sends into one that is being closed.
KEEP_ALIVE_SECONDS = 75
UNRESPONSIVE_SECONDS = 60


def listen(host: str, port: int) -> socket.socket:
    """Open the socket that all workers accept connections on. The refusal says why that failed."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise Refusal("cannot_listen", "--host is neither an address nor a known host name.") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Refusal("cannot_listen", f"Cannot listen on {host} port {port}: {cause}.") from None
    # Connections inherit it. Without it, an answer sent in two pieces can wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_workers(listener: socket.socket, count: int) -> None:
    """Serve with `count` workers until SIGTERM or SIGINT, and then until the calls in flight are answered."""
    config = uvicorn.Config(
        f"{__name__}:{worker_app.__name__}",
        factory=True,
        workers=count,
        ws="none",
        lifespan="on",
        log_config=None,
        # Its lines hold the query string.
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=UNRESPONSIVE_SECONDS,
    )
    if count > 1:
        _Supervisor(config, [listener]).run()
        return
    # Once it has drained, uvicorn raises the signal again. Being asked to stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def worker_app() -> Starlette:
    """Return a worker's application. A worker is a new interpreter, whose settings come in its environment."""
    with uncollected():
        from codekeeper.server.app import create_app

    start_logging(load_settings().log_level, log_calls=True)
    supervisor = multiprocessing.parent_process()
    if supervisor:
        threading.Thread(target=_stop_after, args=(supervisor,), name="orphan", daemon=True).start()
    return create_app()


def _stop_after(supervisor: BaseProcess) -> None:
    """Stop this worker once its supervisor has ended. The workers of one that was killed would keep its port."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


class _Supervisor(Multiprocess):
    """This is uvicorn's supervisor, made to report a worker that cannot start and to free the port early."""

    def run(self) -> None:
        """Run the workers until they are told to stop. Refuses if one of them could not start."""
        super().run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in self.processes):
            raise Refusal("worker_failed", "A worker could not start. The log says why.")

    def terminate_all(self) -> None:
        """Close the port, and then tell every worker to stop."""
        # Left open here, the port would take connections that no worker is going to answer.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()
