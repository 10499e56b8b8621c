"""Writers that know what the store must hold, whatever befalls the server."""

import hashlib
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace

from mcp import MCPError

from tests.servers import WAIT_SECONDS, wait_until

JOURNAL = "journal.md"
FILES_IN_USE = 4


@dataclass(frozen=True)
class Expected:
    text: str
    # Of every version, oldest first.
    hashes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def holding(self, text):
        return replace(self, text=text, hashes=(*self.hashes, hashlib.sha256(text.encode()).hexdigest()))


@dataclass(frozen=True)
class Write:
    tool: str
    arguments: dict
    # What each name holds afterwards. None: no file.
    changes: dict
    journal_line: str | None = None


class Scribe:
    """Sends one write at a time, to files of its own and to a journal that all share."""

    def __init__(self, agent, name, seed):
        self.agent, self.name, self.chance = agent, name, random.Random(seed)
        self.files, self.journal, self.touched = {}, [], set()
        self.unanswered = self.failure = None
        # The last change, if it only edited files, and the texts that they had.
        self.undoable = None
        # Every key that a thread adds to is there, since the counts are summed meanwhile.
        self.counts = Counter(sent=0, acknowledged=0)

    def write_until_failure(self, given_up):
        while not given_up.is_set() and self.send(self.invent()):
            pass

    def send(self, write):
        self.unanswered = write
        self.touched |= write.changes.keys()
        try:
            answer = self.agent.call(write.tool, **write.arguments)
        except MCPError:
            answer = {"error": "no answer"}
        if answer.get("error") in ("no answer", "storage_unavailable"):
            self.failure = answer["error"]
            return None
        assert answer["ok"], answer
        self.unanswered = None
        self.counts["acknowledged"] += 1
        before = {name: self.files.get(name) for name in write.changes}
        is_edit = before and all(
            old and (new := write.changes[name]) and old.text != new.text for name, old in before.items()
        )
        self.undoable = (answer["change_id"], before) if is_edit else None
        self.files = {name: file for name, file in (self.files | write.changes).items() if file}
        self.journal += [write.journal_line] if write.journal_line else []
        return answer

    def settle(self, journal):
        """The unanswered write is there whole or not at all, and after a retry it is there once."""
        write, found = self.unanswered, self.found(self.touched)
        lines = [line for line in journal if line.startswith(f"{self.name}-")]
        landed = (found, lines) != (self.expected(self.files), self.journal)
        if landed:
            assert found == self.expected(self.files | write.changes)
            assert lines == self.journal + ([write.journal_line] if write.journal_line else [])
        self.touched = set()
        assert self.send(write).get("replayed", False) == landed
        self.counts["unanswered and made" if landed else "unanswered and not made"] += 1

    def expected(self, files):
        return {name: (file.text, len(file.hashes), file.notes) for name in self.touched if (file := files.get(name))}

    def found(self, names):
        answers = {name: self.agent.ok("get_file", file_name=name) for name in names}
        return {
            name: (answer["file"]["code"], answer["file"]["version"], self._notes(name))
            for name, answer in answers.items()
            if answer["found"]
        }

    def audit(self):
        """Every version of every file that it ever wrote, and no other file."""
        listed = self.agent.rows("files", "list_files", prefix=f"{self.name}-")
        assert sorted(row["file_name"] for row in listed) == sorted(self.files)
        for name, file in self.files.items():
            versions = self.agent.rows("versions", "list_versions", file_name=name)
            assert tuple(row["content_sha256"] for row in reversed(versions)) == file.hashes
            assert self._notes(name) == file.notes
        assert [line for line in self.agent.text(JOURNAL).split() if line.startswith(f"{self.name}-")] == self.journal

    def _notes(self, name):
        return tuple(note["content"] for note in self.agent.rows("notes", "list_notes", file_name=name))

    def invent(self):
        self.counts["sent"] += 1
        mark = f"{self.name}-{self.counts['sent']:06}"
        kinds = (self._edit, self._edit_files, self._append, self._log, self._note, self._rename, self._save_over)
        kinds += (self._replace_in_files, self._set_value, self._move_folder, *[self._undo] * 2 * bool(self.undoable))
        is_new = len(self.files) < 2 or self.chance.random() < 0.05
        names = [] if is_new else self.chance.sample(list(self.files)[-FILES_IN_USE:], 2)
        write = self._save(mark) if is_new else self.chance.choice(kinds)(mark, *names)
        return replace(write, arguments=write.arguments | {"request_id": f"request-{mark}"})

    def _name(self, mark):
        return self.chance.choice((f"{mark}.md", f"{mark}/page.md"))

    def _text(self, mark, name):
        # Some span many of the database's pages, even when compressed.
        noise = self.chance.randbytes(self.chance.choice((20, 2_000, 30_000))).hex()
        return f"---\nturn: 0\n---\n{mark} שלום {link_from(name)}\n{noise}\n"

    def _save(self, mark):
        text = self._text(mark, name := self._name(mark))
        return Write("save_file", {"file_name": name, "code": text}, {name: Expected("").holding(text)})

    def _save_over(self, mark, name, _):
        file, text = self.files[name], self._text(mark, name)
        arguments = {"file_name": name, "code": text, "expected_content_sha256": file.hashes[-1]}
        return Write("save_file", arguments, {name: file.holding(text)})

    def _edit(self, mark, name, _):
        file = self.files[name]
        pair = {"old_string": "שלום", "new_string": f"{mark} שלום"}
        return Write("edit_file", {"file_name": name, **pair}, {name: file.holding(file.text.replace(*pair.values()))})

    def _edit_files(self, mark, *names):
        edits = {name: self._edit(mark, name, None) for name in names}
        files = [
            {"file_name": name, "edits": [{key: edit.arguments[key] for key in ("old_string", "new_string")}]}
            for name, edit in edits.items()
        ]
        return Write("edit_files", {"files": files}, {name: edit.changes[name] for name, edit in edits.items()})

    def _replace_in_files(self, mark, *names):
        arguments = {"old_string": "שלום", "new_string": f"{mark} שלום", "file_pattern": ",".join(names)}
        return Write("replace_in_files", arguments, self._edit_files(mark, *names).changes)

    def _append(self, mark, name, _):
        file = self.files[name]
        arguments = {"file_name": name, "content": f"{mark}\n"}
        return Write("append_file", arguments, {name: file.holding(f"{file.text}{mark}\n")})

    def _log(self, mark, *_):
        return Write("append_file", {"file_name": JOURNAL, "content": mark}, {}, mark)

    def _note(self, mark, name, _):
        file = self.files[name]
        arguments = {"file_name": name, "content": mark, "line": 1}
        return Write("create_note", arguments, {name: replace(file, notes=(*file.notes, mark))})

    def _rename(self, mark, name, _):
        file, new_name = self.files[name], self._name(mark)
        text = file.text.replace(link_from(name), link_from(new_name))
        changes = {name: None, new_name: file if text == file.text else file.holding(text)}
        return Write("rename_file", {"file_name": name, "new_name": new_name, "update_links": True}, changes)

    def _move_folder(self, mark, name, _):
        folder, slash, rest = name.partition("/")
        if not slash:
            return self._rename(mark, name, None)
        changes = {name: None, f"{mark}/{rest}": self.files[name]}
        return Write("rename_file", {"file_name": f"{folder}/", "new_name": f"{mark}/"}, changes)

    def _set_value(self, _mark, name, _):
        file, turn = self.files[name], str(self.counts["sent"])
        changes = {name: file.holding(re.sub(r"turn: \d+", f"turn: {turn}", file.text))}
        return Write("set_value", {"file_name": name, "key": "turn", "value": turn}, changes)

    def _undo(self, *_):
        change_id, before = self.undoable
        changes = {name: self.files[name].holding(old.text) for name, old in before.items()}
        return Write("undo_changes", {"change_id": change_id}, changes)


def link_from(name):
    return f"[log]({'../' * name.count('/')}{JOURNAL})"


class Scribes:
    def __init__(self, agent, chance, count=4):
        self.agent = agent
        self.each = [Scribe(agent, f"scribe{number}", chance.random()) for number in range(count)]
        agent.save(JOURNAL, "start")

    @property
    def counts(self):
        return sum((scribe.counts for scribe in self.each), Counter())

    @contextmanager
    def writing(self, at_least=0):
        """The block starts after that many writes, and must make writing fail."""
        goal, given_up = self.counts["acknowledged"] + at_least, threading.Event()
        with ThreadPoolExecutor(len(self.each)) as pool:
            running = [pool.submit(scribe.write_until_failure, given_up) for scribe in self.each]
            try:
                wait_until(lambda: self.counts["acknowledged"] >= goal or any(each.done() for each in running))
                yield
                assert not wait(running, WAIT_SECONDS).not_done, "writing did not fail"
            finally:
                given_up.set()
        for each in running:
            each.result()
        assert self.counts["acknowledged"] >= goal

    def settle(self):
        # PostgreSQL may still be committing for a server that is dead. A write waits for that lock, even a refused one.
        assert self.agent.call("delete_file", file_name="absent")["error"] == "not_found"
        journal = self.agent.text(JOURNAL).split()
        for scribe in self.each:
            scribe.settle(journal)

    def audit(self):
        for scribe in self.each:
            scribe.audit()
        print(dict(self.counts))
