"""A read and an edit over stdio."""

from benchmarks import servers, texts
from benchmarks.results import Result, medians

PEER = "filesystem server"


def run(scratch):
    (folder := scratch / "files").mkdir()
    with servers.codekeeper(scratch / "home") as ours, servers.filesystem(folder) as theirs:
        for name, size in (("read.py", 30_000), ("edit.py", 90_000)):
            ours.answer("save_file", file_name=name, code=texts.source(size))
            (folder / name).write_bytes(texts.source(size).encode())
        pairs, read_path, edit_path = texts.edits(), str(folder / "read.py"), str(folder / "edit.py")

        def edit_theirs():
            old, new = next(pairs)
            theirs.text("edit_file", path=edit_path, edits=[{"oldText": old, "newText": new}])

        assert ours.answer("get_file", file_name="read.py")["file"]["code"] == theirs.text(
            "read_text_file", path=read_path
        )
        read = medians(
            lambda: ours.text("codekeeper_get_file", file_name="read.py"),
            lambda: theirs.text("read_text_file", path=read_path),
            rounds=3_000,
            warm_up=500,
            burst=50,
        )
        yield Result("Read of 30 KB", read[0], PEER, read[1], at_most=0.6)
        edit = medians(texts.editor(ours, "edit.py"), edit_theirs, rounds=1_000, warm_up=200, burst=50)
        yield Result("Durable edit of 90 KB", edit[0], f"{PEER}, which does not sync", edit[1], at_most=0.55)
