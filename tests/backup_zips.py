"""Backups laid out as the original CodeKeeper writes them."""

import io
import json
import zipfile


def day(number):
    return f"2024-03-{number:02}T10:00:00.123000+00:00"


def file(name, updated=2, **more):
    labels = {"programming_language": "text", "description": "", "tags": [], "is_favorite": False, "version": 3}
    return {"file_name": name, **labels, "created_at": day(1), "updated_at": day(updated)} | more


def note(content, created=3, **more):
    looks = {"color": "#FFFFCC", "is_minimized": False, "position_x": 120, "line_start": None, "anchor_text": None}
    return {"user_id": 11, "content": content, **looks, "created_at": day(created), "updated_at": day(9)} | more


def entries(texts, files=None, *, large=(), notes=(), collections=(), items=()):
    """`texts` is by name in the ZIP. Without `files`, each text under files/ gets a plain record."""
    if files is None:
        files = [file(name.removeprefix("files/")) for name in texts if name.startswith("files/")]
    metadata = {
        "backup_info.json": {"version": 1, "user_id": 11},
        "metadata/files.json": {"regular_files": files, "large_files": large},
        "metadata/sticky_notes.json": notes,
        "metadata/collections.json": {"collections": collections, "items": items},
        "metadata/bookmarks.json": [{"file_name": "deploy.py", "line_number": 1}],
        "metadata/preferences.json": {"theme": "dark"},
    }
    return texts | {name: json.dumps(value, ensure_ascii=False) for name, value in metadata.items()}


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


TEXTS = {
    "files/deploy.py": "import os\n\ndef deploy(stage):\n    run(stage)\n",
    "files/מסמכים/מסירה.md": "\ufeff# מסירה \r\n\x00\u200f",
    "files/empty": "",
    "large_files/big.log": "line\n" * 300,
}
DESCRIPTION = "תיאור " * 200
ON_BOARD = {"board_id": "6b2ea8a2ab479d81abe3776b", "board_name": "לוח עבודה"}
TYPICAL = entries(
    TEXTS,
    [
        file("deploy.py", 8, programming_language="python", description=DESCRIPTION, tags=["ops", "שחרור"]),
        file("מסמכים/מסירה.md", 4),
        file("empty", 2),
    ],
    large=[file("big.log", 6)],
    notes=[
        note("twin", 5, **ON_BOARD),
        note("twin", 5, **ON_BOARD),
        note("Rotate the key", 4, **ON_BOARD, title="todo", mode="screen", is_minimized=True),
        note("Check stage", file_name="deploy.py", line_start=3, color="#CCE5FF", anchor_text="def deploy"),
    ],
    collections=[{"id": "c1", "name": "Release", "description": "Kit", "created_at": day(3), "updated_at": day(7)}],
    items=[
        {"_collection_id": "c1", "file_name": "big.log", "folder": "", "note": "", "added_at": day(6)},
        {"collection_id": "c1", "file_name": "deploy.py", "folder": "scripts", "note": "first", "added_at": day(5)},
    ],
)
