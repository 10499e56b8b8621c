"""Writes a store with every kind of record, its backup, and what reads of it answer. Run by scripts/sample-store."""

import gzip
import json
import sys
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import func, select

from codekeeper import Refusal
from codekeeper.auth import passwords, sessions
from codekeeper.auth.oauth.grants import mint
from codekeeper.auth.tokens import issue_token
from codekeeper.clock import now
from codekeeper.core import accounts, chats, edits, proposals, shares, stdio_confinements, uploads
from codekeeper.core.actors import Actor, local_actor
from codekeeper.core.records import Confinement
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.core.runtime import Runtime
from codekeeper.core.sent_forms import SentForm
from codekeeper.server.stdio import local_server
from codekeeper.settings import Settings
from codekeeper.store.admin.backups import create_backup
from codekeeper.store.admin.bots import hold_bot
from codekeeper.store.admin.purges import erase_deleted_rows
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.columns import metadata, new_id
from codekeeper.store.database import REVISION, STORE_FILE
from codekeeper.store.identity.oauth import Grant, OAuthClient, add_client, add_grant
from tests import backup_zips
from tests.agents import connected
from tests.commands import CommandLine, plant
from tests.origins import Origin

PASSWORD = "a sample password"
ON_DISK = {"wide.txt": "\ufeffשלום\r\n".encode("utf-16-le")}
CENTURY = timedelta(days=36_500)


def write_files(agent, runtime, scratch):
    text = "".join(f"line {n}: שורה {n * n}\r\n" for n in range(60)) + "\0 no line end"
    agent.save("draft.md", text, description="תיאור\0", tags=["one", "שתיים"], request_id="a sample request")
    agent.ok("create_note", file_name="draft.md", content="follows its line", line=40, color="pink")
    for n in range(12):
        agent.ok("edit_file", file_name="draft.md", old_string=f"line {n}:", new_string=f"new\nline {n}:")
    agent.ok("rename_file", file_name="draft.md", new_name="מסמכים/plan.md")
    agent.ok("update_file_description", file_name="מסמכים/plan.md", description="changed")
    for name in ("trashed.txt", "purged.txt"):
        agent.save(name, "gone")
        agent.ok("delete_file", file_name=name)
    cli = CommandLine(runtime.settings)
    cli.ok("purge", "purged.txt", "--yes")
    cli.ok("import", plant(scratch / "folder", ON_DISK))
    cli.ok("sync", "--once", plant(scratch / "vault", {"synced.md": "synced"}), "--prefix", "vault")
    (scratch / "old.zip").write_bytes(backup_zips.zipped(backup_zips.TYPICAL))
    cli.ok("import", scratch / "old.zip")


def write_notes(agent, admin, scratch):
    board = agent.ok("create_board", name="לוח")["board"]["id"]
    note = agent.ok("create_board_note", board_id=board, content="first", title="כותרת")["note"]["id"]
    agent.ok("update_note", note_id=note, content="second\0", is_minimized=True)
    origin = Origin(scratch / "origin")
    origin.commit({"docs/guide.md": "# Guide\n"})
    admin.add("project", origin.url, docs_folder="docs")
    admin.share("project", ["dana"])
    agent.ok("create_repo_note", repo_name="project", repo_path="docs/guide.md", content="on a repository")
    admin.change("project", url="https://git.example/project.git", hide=["*.secret"])


def write_proposal(caller):
    """Leave a proposal of which one part is decided and one still waits."""
    proposer = replace(caller, via="proposer", proposes=True)
    for name in ("rejected.md", "waiting.md"):
        edits.save(proposer, name, "הצעה")
    person = replace(caller, is_agent=False)
    (waiting,) = proposals.waiting(person)
    proposals.reject(person, waiting.proposal.id, proposals.Part(prefix="rejected"), "לא")


def write_credentials(runtime, owner):
    """Returns the bearer secrets that must go on working."""
    store = runtime.store
    passwords.set_password(store, owner, PASSWORD)
    with suppress(Refusal):
        passwords.sign_in_by_password(store, owner.name, "a wrong password", "192.0.2.1")
    sessions.start_session(store, owner)
    SentForm(runtime, b"a sample form").claim()
    sessions.issue_link(store, owner, "https://keeper.example")
    actor = Actor(runtime, owner, "web", credential="a browser", is_agent=False)
    accounts.set_instructions(actor, "ענה בעברית")
    accounts.set_instructions(actor, "בפרויקט", "מסמכים/")
    chats.link(runtime, chats.invite(actor).code, 1, "Sample")
    chats.invite(actor)
    shares.share(actor, "מסמכים", "dana", can_write=True)
    accounts.add_notify_target(actor, "json://hooks.example/codekeeper")
    stdio_confinements.remember(actor, Confinement.parse(["מסמכים"]))
    uploads.upload(actor, b"waiting")
    with store.transaction() as connection:
        connection.execute(TABLES["rate_windows"].insert().values(user_id=owner.id, ends_at=now(), leased=1))
        hold_bot(connection, "1", "a sample process", now())
        client = OAuthClient(new_id(), "Connector", ("https://client.example/callback",))
        add_client(connection, client)
        ends = now() + CENTURY
        grant = Grant(
            new_id(), owner.id, client.id, client.name, *client.redirect_uris, "", True, 9_000, now(), now(), ends
        )
        add_grant(connection, grant)
        access = mint(connection, grant, "access", ends)
    return [access, issue_token(store, owner, name="sample", max_bytes=9_000)[1]]


def read_everything(agent):
    reads = []

    def read(tool, **arguments):
        reads.append({"tool": tool, "arguments": arguments, "answer": agent.ok(tool, **arguments)})
        return reads[-1]["answer"]

    read("list_files", trashed=True)
    read("list_changes", since="2000-01-01")
    notes = read("list_repo_notes", repo_name="project", repo_path="docs/guide.md")["notes"][:]
    for file in read("list_files")["files"]:
        notes += read("list_notes", file_name=file["file_name"])["notes"]
        for version in read("list_versions", file_name=file["file_name"])["versions"]:
            read("get_file", file_id=version["id"])
    for board in read("list_boards")["boards"]:
        notes += read("list_board_notes", board_id=board["id"])["notes"]
    for note in notes:
        for version in read("list_note_versions", note_id=note["id"])["versions"]:
            read("get_note_version", note_id=note["id"], version=version["version"])
    for collection in read("list_collections")["collections"]:
        read("get_collection_items", collection_id=collection["id"])
    return reads


def write_sample(folder):
    with tempfile.TemporaryDirectory() as name, closing(Runtime(Settings(home=Path(name) / "home"))) as runtime:
        scratch, caller = Path(name), local_actor(runtime, via="sample")
        accounts.add_user(caller, "dana")
        with connected(local_server(caller), "sample") as agent:
            write_files(agent, runtime, scratch)
            write_notes(agent, RepoAdmin(caller), scratch)
            write_proposal(caller)
            expected = {"secrets": write_credentials(runtime, caller.user), "reads": read_everything(agent)}
        runtime.usage.flush()
        with runtime.store.connect() as connection:
            tables = metadata.sorted_tables
            expected["rows"] = {
                table.name: connection.scalar(select(func.count()).select_from(table)) for table in tables
            }
        assert all(expected["rows"].values()), f"write a record for every table: {expected['rows']}"
        folder.mkdir()
        create_backup(runtime.store, folder / "backup")
        erase_deleted_rows(runtime.store)
        (folder / f"{STORE_FILE}.gz").write_bytes(gzip.compress((scratch / "home" / STORE_FILE).read_bytes(), mtime=0))
        (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    target = Path(__file__).parent / REVISION
    if target.exists():
        sys.exit(f"Format {REVISION} has its sample, which must stay as its release wrote it.")
    write_sample(target)
