"""This module asks the model's worker, and starts it when none runs. Whatever goes wrong, there is just no answer."""

import json
import logging
import os
import subprocess
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from codekeeper.processes import python_command
from codekeeper.search.fusion import Score
from codekeeper.search.meaning.model import Model, ModelFolder, has_libraries

logger = logging.getLogger(__name__)

ADDRESS_FILE = "worker.address"
# The exit code of a worker that found another.
BUSY = 75
# After a worker that could not start, searches do not wait for the next this long.
RETRY_SECONDS = 60
# A worker that was running already has this long to answer.
REPLY_SECONDS = 4
# While a worker starts, its address is tried this often.
CONNECT_SECONDS = 0.05

_BOOT = (
    "from pathlib import Path; from codekeeper.search.meaning.worker import serve; "
    "serve(Path(sys.argv[1]), float(sys.argv[2]))"
)


class Meaning:
    """This is a process's client of the worker that holds a data folder's search model."""

    def __init__(self, home: Path, idle_seconds: float) -> None:
        """Use the model of the data folder `home`. A worker that this starts ends after `idle_seconds` without work."""
        self.models = ModelFolder(home)
        self._arguments = [str(home.absolute()), str(idle_seconds)]
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        # The model whose worker could not start, and when to try it again.
        self._failed_model: Model | None = None
        self._retry_at = 0.0

    @property
    def is_on(self) -> bool:
        """Tell whether a model is installed, and so are the libraries that run it."""
        return self.models.installed() is not None and self._has_libraries

    @property
    def has_failed(self) -> bool:
        """Tell whether this model's worker lately could not start."""
        return time.monotonic() < self._retry_at and self._failed_model == self.models.installed()

    def nearest(
        self, index: Path, query: str, count: int, ids: Collection[int], only: Collection[int] | None, deadline: float
    ) -> dict[int, Score]:
        """Return the nearness of the `count` best documents and of those in `ids`, as far as they have vectors."""
        model = self.models.installed()
        if model is None:
            return {}
        if only is not None:
            only = list(only)
        rows = self._ask(index, deadline, query=query, count=count, ids=list(ids), only=only)
        return {document_id: Score(model.nearness(cosine), passage) for document_id, cosine, passage in rows or ()}

    def follow(self, index: Path, deadline: float) -> tuple[int, int] | None:
        """Have the worker embed what is missing. Return how many passages have a vector, and how many there are."""
        counts = self._ask(index, deadline)
        if counts is None:
            return None
        embedded, total = counts
        return embedded, total

    @cached_property
    def _has_libraries(self) -> bool:
        return has_libraries()

    def _ask(self, index: Path, deadline: float, **request: Any) -> Any:
        """Send the worker a request about an index, and return its reply, or None if none comes in time."""
        if not self.is_on:
            return None
        from multiprocessing.connection import Client

        child = None
        while time.monotonic() < deadline:
            try:
                connection = Client((self.models.path / ADDRESS_FILE).read_text())
            except (OSError, ValueError):
                if child and child.returncode not in (None, 0, BUSY):
                    logger.warning("model_worker_failed", extra={"cause": child.returncode})
                    self._failed_model = self.models.installed()
                    self._retry_at = time.monotonic() + RETRY_SECONDS
                child = self._started()
                if child is None:
                    break
                time.sleep(CONNECT_SECONDS)
                continue
            with connection, suppress(OSError, EOFError):
                connection.send_bytes(json.dumps({"folder": str(index.absolute()), **request}).encode())
                seconds = max(deadline - time.monotonic(), 0)
                if child is None:
                    seconds = min(seconds, REPLY_SECONDS)
                if connection.poll(seconds):
                    return json.loads(connection.recv_bytes())
            break
        return None

    def _started(self) -> "subprocess.Popen[bytes] | None":
        """Return the worker that this process has started, starting one if none runs, or None if that cannot be."""
        if self.has_failed or not self.is_on:
            return None
        with self._lock, suppress(OSError):
            if self._child is None or self._child.returncode is not None:
                # It outlives this process, so it must hold none of its pipes, nor its directory.
                self._child = subprocess.Popen(
                    python_command(_BOOT, *self._arguments),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd=self.models.path.anchor or None,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,
                    creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
                )
                threading.Thread(target=self._child.wait, daemon=True).start()
            return self._child
        return None
