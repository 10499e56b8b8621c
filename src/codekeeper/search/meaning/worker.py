"""One process of a data folder holds the model. It embeds passages, answers queries, and exits when idle."""

import json
import os
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any

from filelock import FileLock

from codekeeper.search.meaning.client import ADDRESS_FILE, BUSY
from codekeeper.search.meaning.model import Model, ModelFolder
from codekeeper.search.word_index import WordIndex

NICENESS = 10
POLL_SECONDS = 0.5


def serve(home: Path, idle_seconds: float) -> None:
    """Run as the worker of the data folder `home`, at low priority, or exit with `BUSY` if it has one."""
    models = ModelFolder(home)
    try:
        lock = FileLock(models.path / "worker.lock", timeout=0, mode=0o600).acquire()
    except TimeoutError:
        sys.exit(BUSY)
    if sys.platform != "win32":
        import resource

        os.nice(NICENESS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold users' text.
    with lock:
        model = models.installed()
        if model:
            ModelWorker(models, model).run(idle_seconds)


class ModelWorker:
    """The worker answers each request in a thread, and in its main one embeds the indexes it was asked about."""

    def __init__(self, models: ModelFolder, model: Model) -> None:
        # Only now, so that a process that finds another at work ends without loading the libraries.
        from codekeeper.search.meaning.encoder import Encoder
        from codekeeper.search.meaning.vectors import Vectors

        self._models = models
        self._model = model
        self._encoder = Encoder(models.path / model.id, model)
        self._lock = threading.Lock()
        self._indexes: dict[str, WordIndex] = {}
        self._vectors: dict[str, Vectors] = {}
        self._asked = threading.Event()

    def run(self, idle_seconds: float) -> None:
        """Publish an address, and work until the model is replaced or nothing has happened for `idle_seconds`."""
        # A socket in a folder that only this account can enter, or on Windows a named pipe.
        with Listener(backlog=64) as listener:
            threading.Thread(target=self._listen, args=(listener,), daemon=True).start()
            (self._models.path / ADDRESS_FILE).write_text(str(listener.address))
            busy_at = time.monotonic()
            while self._models.installed() == self._model and time.monotonic() < busy_at + idle_seconds:
                if self._embed_some() or self._asked.wait(POLL_SECONDS):
                    self._asked.clear()
                    busy_at = time.monotonic()
            (self._models.path / ADDRESS_FILE).unlink(missing_ok=True)

    def _embed_some(self) -> bool:
        """Embed a little of each index, so that a large one holds up no other. Return whether there was work."""
        worked = False
        for folder, vectors in self._vectors.copy().items():
            try:
                vectors.folder.stat()
                worked |= vectors.embed_some(self._encoder)
            except (OSError, sqlite3.Error):
                # It was purged, or its file is damaged. The next request reads what there is.
                with self._lock:
                    if self._vectors.get(folder) is vectors:
                        del self._vectors[folder], self._indexes[folder]
        return worked

    def _listen(self, listener: Listener) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._reply, args=(listener.accept(),), daemon=True).start()

    def _reply(self, connection: "Connection[Any, Any]") -> None:
        with connection, suppress(OSError, EOFError):
            request = json.loads(connection.recv_bytes())
            connection.send_bytes(json.dumps(self._answer(**request)).encode())
        self._asked.set()

    def _answer(self, folder: str, query: str | None = None, **choice: Any) -> Any:
        """Return an index's nearest documents for a query, or without one how far its embedding has come."""
        from codekeeper.search.meaning.vectors import Vectors

        with self._lock:
            view = self._indexes.setdefault(folder, WordIndex(Path(folder))).view()
            vectors = self._vectors.get(folder)
            if view and (vectors is None or vectors.folder != view.folder):
                vectors = self._vectors[folder] = Vectors(view, self._model.id)
        if vectors is None:
            return None
        if view:
            vectors.follow(view)
        if query is None:
            return vectors.counts
        return vectors.nearest(self._encoder.query(query), **choice)
