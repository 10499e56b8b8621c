"""One user's things of every kind, and arguments for any tool that point at them."""

from itertools import combinations

from codekeeper.core.actors import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from tests.origins import Origin

# In every text and label, and in no name or id that a call sends.
PRIVATE = "private-7c1e"
TEXT = f"# Title\n{PRIVATE} needle\n" + "filler\n" * 2_000


class World:
    """`values` has a value for each argument's name. A tool with a new required argument fails until it has one."""

    def __init__(self, agent, runtime, folder, place=""):
        self.agent, self.place = agent, place
        self.round = 0
        origin = Origin(folder / "origin")
        origin.commit({"guide.md": "start", f"{PRIVATE}.txt": "new"}, PRIVATE)
        origin.tag("start")
        origin.commit({"guide.md": TEXT}, PRIVATE)
        origin.tag(PRIVATE)
        RepoAdmin(local_actor(runtime, via="test")).add("project", origin.url)
        agent.ok("create_repo_note", repo_name="project", repo_path=f"{PRIVATE}.txt", content=PRIVATE)
        agent.save("code.py", f"def new(key='{PRIVATE}'): pass")
        self.renew()

    def renew(self):
        """New things, in place of those that a write may have used up."""
        self.round += 1
        ok, name, label = self.agent.ok, f"{self.place}plan{self.round}.md", f"{PRIVATE} {self.round}"
        self.agent.save(name, f"start [[{name}#{PRIVATE}]]", description=PRIVATE)
        file = ok("append_file", file_name=name, content=TEXT)["file"]
        board = ok("create_board", name=label)["board"]["id"]
        collection = ok("create_collection", name=label)["collection"]["id"]
        ok("add_to_collection", collection_id=collection, file_name=name, note=PRIVATE)
        ok("create_note", file_name=name, content=PRIVATE, line=1)
        ok("create_repo_note", repo_name="project", repo_path="guide.md", content=PRIVATE)
        note = ok("create_board_note", board_id=board, content=TEXT, title=f"needle {label}")["note"]["id"]
        change = ok("update_file_description", file_name=name, tags=[PRIVATE])["change_id"]
        edits = [{"old_string": "needle", "new_string": "pin"}]
        self.ids = [file["id"][:16], board, collection, note]
        self.values = {
            **edits[0],
            "file_name": name,
            "file_id": file["id"],
            "change_id": change,
            "note_id": note,
            "board_id": board,
            "collection_id": collection,
            "repo": "project",
            "repo_name": "project",
            "base": "start",
            "path": "guide.md",
            "repo_path": "guide.md",
            "query": "needle",
            "section": "Title",
            "key": "status",
            "value": "1",
            "version": 1,
            "lines": [1, 1],
            "name": "new",
            "new_name": f"{self.place}renamed{self.round}.md",
            "code": "new",
            "content": "new",
            "description": "new",
            "expected_content_sha256": file["content_sha256"],
            "edits": edits,
            "files": [{"file_name": name, "edits": edits}],
            "items": [
                {"kind": "saved", "file_id": file["id"]},
                {"kind": "note", "note_id": note},
                {"kind": "file", "repo": "project", "path": "guide.md"},
                {"kind": "section", "repo": "project", "path": "guide.md", "section": "Title"},
            ],
        }

    @property
    def links(self):
        """The `next` of every read that has one at the smallest budget."""
        reads = [tool for tool in self.agent.tools.values() if tool.annotations.read_only_hint]
        sent = [(tool.name, arguments) for tool in reads for arguments in self.argument_sets(tool.input_schema)]
        answers = [self.agent.call(name, **arguments, max_bytes=8_000) for name, arguments in sent]
        return [answer["next"] for answer in answers if "next" in answer]

    def argument_sets(self, schema, values=None):
        """The required arguments with every choice of up to two other known ones."""
        values = values or self.values
        required = {name: values[name] for name in schema.get("required", ())}
        optional = {name: values[name] for name in schema["properties"] if name in values.keys() - required}
        choices = [names for count in range(3) for names in combinations(optional, count)]
        return [required | {name: optional[name] for name in names} for names in choices]
